"""Random masks for RISE and its three relatives. 1 keeps a value and 0 covers it.

Every mask uses the same number of random draws, so a seed gives the same masks however they are batched.
"""

from collections.abc import Iterator
from math import ceil

import numpy as np
import torch
from torch import Tensor


class ClusterMasks:
    """Eq. 9: each cluster is covered with probability `cover`, and each cell then strays by up to `alpha`.

    SpatialRISE uses Algorithm 1's clusters, SolidRISE the same with alpha = 0, and PixelRISE makes every
    cell a cluster. `clusters` (C, H, W) numbers them from 0, with no number shared between channels.
    """

    def __init__(self, clusters: Tensor, cover: float, alpha: float, seed: int) -> None:
        self.clusters, self.cover, self.alpha = clusters.flatten(), cover, alpha
        self.count = int(clusters.max()) + 1
        self.mean = (1 - alpha) * (1 - cover) + alpha / 2
        self._trends, self._strays = np.random.default_rng(seed).spawn(2)

    def draw(self, count: int) -> tuple[Tensor, Tensor]:
        """Masks (count, C * H * W), and the trend (count, clusters) behind them, 1 for kept."""
        return self._masks(self._trends.random((count, self.count)), self._stray_bytes(count))

    def balanced_blocks(self, size: int) -> Iterator[tuple[Tensor, Tensor]]:
        """Blocks of an even `size` of masks, each distributed as in `draw`, with little luck left in a block.

        Each cluster is covered in just its share of a block: a Latin hypercube, shifted at random each time.
        The cells of the second half stray the opposite way to those of the first.
        """
        strata = self._trends.permuted(np.tile(np.arange(size)[:, None] / size, self.count), axis=0)
        while True:
            shifted, strays = strata + self._trends.random(self.count), self._stray_bytes(size // 2)
            yield self._masks(shifted - (shifted >= 1), np.concatenate([strays, ~strays]))

    def _stray_bytes(self, count: int) -> np.ndarray:
        """Raw bytes give u in 256 levels, several times faster than drawing floats."""
        words = ceil(len(self.clusters) / 8) if self.alpha else 0
        return self._strays.bit_generator.random_raw((count, words)).view(np.uint8)

    def _masks(self, chances: np.ndarray, strays: np.ndarray) -> tuple[Tensor, Tensor]:
        device = self.clusters.device
        trend = torch.as_tensor(chances >= self.cover, device=device).float()
        masks = trend.index_select(1, self.clusters)
        if self.alpha:
            # 1 - alpha u is distributed as (1 - alpha) + alpha u, so one line serves both cases of eq. 9.
            masks.lerp_(torch.as_tensor(strays, device=device)[:, : len(self.clusters)] / 255, self.alpha)
        return masks, trend


class SmoothMasks:
    """The original RISE: coarse grids of 0s and 1s, enlarged bilinearly and cropped at a random offset.

    For 15x15 maps, 7x7 grids grow to 17x17, as in A.3.
    """

    def __init__(self, like: Tensor, cover: float, seed: int, coarse: int = 7) -> None:
        self.channels, self.cover, self.coarse, self.mean = len(like), cover, coarse, 1 - cover
        down, across = (self._enlargements(side).to(like.device) for side in like.shape[1:])
        self._shifts = len(down), len(across)
        # A coarse row is one of few patterns, so each is enlarged across, at every offset, just once.
        self._bits = 2 ** torch.arange(coarse, device=like.device)
        patterns = torch.arange(2**coarse, device=like.device)[:, None] & self._bits > 0
        self._wide_rows = (patterns.float() @ across.mT).flatten(0, 1)
        # Each row of a mask then blends two of those.
        self._blend, self._sources = (part.flatten(1) for part in down.topk(2))
        self._grids, self._offsets = np.random.default_rng([seed, 1]).spawn(2)  # apart from ClusterMasks'

    def draw(self, count: int) -> tuple[Tensor, Tensor]:
        """Masks (count, C * H * W), and no trend, as they have no clusters."""
        device, grids = self._bits.device, count * self.channels
        kept = self._grids.random((grids, self.coarse, self.coarse)) >= self.cover
        offsets = self._offsets.random((grids, 2)) * self._shifts
        row, column = torch.as_tensor(offsets, device=device).long().T
        pattern = (torch.as_tensor(kept, device=device).float() @ self._bits.float()).long()
        sources = pattern.add_(column[:, None] << self.coarse).gather(1, self._sources.index_select(0, row))
        masks = torch.nn.functional.embedding_bag(
            sources.view(-1, 2),
            self._wide_rows,
            per_sample_weights=self._blend.index_select(0, row).view(-1, 2),
            mode="sum",
        ).view(count, -1)
        return masks, masks.new_zeros(count, 0)

    def _enlargements(self, side: int) -> Tensor:
        """(offsets, side, coarse): linear interpolation followed by each possible crop."""
        enlarged = side + ceil(side / self.coarse) - 1
        weights = torch.nn.functional.interpolate(torch.eye(self.coarse)[None], enlarged, mode="linear")[0]
        return weights.unfold(1, side, 1).permute(1, 2, 0).contiguous()
