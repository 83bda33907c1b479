"""Our eighth explainer: look from where Pac-Man stands, decide what to say, and only then say it.

It reads the same three inputs as the paper's model, and nothing else.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor, nn

from xgail_lib.explain.sentences import octant
from xgail_lib.pacman.language import DIRECTIONS, NAMED_KINDS, Explanation, compose, mention_of
from xgail_lib.pacman.learned.pairs import HISTORY, SALIENCY_SCALE, Inputs
from xgail_lib.pacman.maze import MAZE_HEIGHT, SCREEN_WIDTH
from xgail_lib.pacman.pixels import BACKGROUND
from xgail_lib.pacman.rules import MOST_OBJECTS
from xgail_lib.pacman.saliency import MAP_SIZE
from xgail_lib.pacman.scene import MOVES

EXTENT = np.array([SCREEN_WIDTH, MAZE_HEIGHT])
RINGS = np.array([8, 16, 24, 32, 40, 56, 80, 120])  # outer radii in screen pixels; one more ring has no end
CELLS_PER_OBJECT = np.array([80, 80, 80, 28, 8]) * MAP_SIZE**2 / EXTENT.prod()
BOARD = (len(DIRECTIONS), len(RINGS) + 1, len(NAMED_KINDS), 5)
CLOSE, WIDE = (15, 2), (19, 6)  # cells on a side, and screen pixels to a cell


class View(NamedTuple):
    """The inputs, moved so that Pac-Man is in the middle. No weights take part in making it."""

    board: Tensor  # (B, *BOARD) saliency by direction, ring and kind
    close: Tensor  # (B, 1, 15, 15) walls and dots round her
    wide: Tensor  # (B, 6, 19, 19) the same further out, and saliency
    trail: Tensor  # (B, 4, 2) her last four steps


def centred_view(inputs: Inputs) -> View:
    frames, positions, saliency = (image.cpu() for image in inputs)
    places = _centres(positions.numpy())
    her, saliency = places[:, -1], saliency[:, : len(NAMED_KINDS)]
    steps = (np.diff(places, axis=1) + EXTENT / 2) % EXTENT - EXTENT / 2
    ink = (frames[:, -3:] - torch.tensor(BACKGROUND)[:, None, None] / 255).abs().sum(dim=1, keepdim=True)
    ink = ink / ink[..., :1, MAP_SIZE // 2, None].clamp(min=0.1)  # walls look alike in every maze
    blurred = nn.functional.avg_pool2d(torch.cat([ink, saliency], dim=1), 4)
    blurred[:, 1:] = (blurred[:, 1:] / SALIENCY_SCALE).asinh()
    board = torch.from_numpy(dartboard(saliency.numpy(), her))
    view = board, _crop(ink, her, *CLOSE), _crop(blurred, her, *WIDE), torch.tensor(steps.clip(-6, 6) / 3)
    return View(*(part.to(inputs.frames.device, torch.float32) for part in view))


def dartboard(saliency: np.ndarray, her: np.ndarray) -> np.ndarray:
    """(B, *BOARD): for each bin the highest and lowest cell, the same for whole blobs, and the area inked."""
    within_planes = np.zeros((3, 3, 3, 3), bool)
    within_planes[1, 1] = True
    labels, _ = ndimage.label(saliency != 0, within_planes)
    inked = np.flatnonzero(labels)
    frame, kind, row, column = np.unravel_index(inked, labels.shape)
    value, blob = saliency.ravel()[inked], labels.ravel()[inked] - 1
    offset = (np.stack([column, row], axis=1) + 0.5) * EXTENT / MAP_SIZE - her[frame]
    mass = np.bincount(blob, abs(value))
    blob_offset = np.stack([np.bincount(blob, abs(value) * axis) / mass for axis in offset.T], axis=1)
    blob_value = np.bincount(blob, value)[blob] / CELLS_PER_OBJECT[kind]

    def bins(offsets: np.ndarray) -> np.ndarray:
        sector, ring = octant(offsets[:, 0], -offsets[:, 1]), np.searchsorted(RINGS, np.hypot(*offsets.T))
        return np.ravel_multi_index((frame, sector, ring, kind), (len(her), *BOARD[:-1]))

    board = np.zeros((BOARD[-1], len(her) * np.prod(BOARD[:-1])), np.float32)
    by_cell, by_blob = bins(offset), bins(blob_offset[blob])
    layers = [(by_cell, value), (by_cell, -value), (by_blob, blob_value), (by_blob, -blob_value)]
    for layer, (where, amount) in zip(board, layers, strict=False):
        np.maximum.at(layer, where, np.arcsinh(amount / (SALIENCY_SCALE / 10)).astype(np.float32) / 3)
    board[-1] = np.bincount(by_cell, 0.5 / CELLS_PER_OBJECT[kind], board.shape[1])
    return board.T.reshape(len(her), *BOARD)


class CentredExplainer(nn.Module):
    """Predicts the move, and how many objects of each kind to name in each direction.

    All eight directions share weights, and so do all four moves. The template does the wording.
    """

    def __init__(self, width: int = 128, dropout: float = 0.1) -> None:
        super().__init__()
        self.settings: dict[str, Any] = {"width": width, "dropout": dropout}
        self.sector = _layers(2 * int(np.prod(BOARD[1:])), width, dropout)
        self.compare = _layers(4 * width, width, dropout)
        self.counts = nn.Sequential(
            _layers(2 * width, width, dropout), nn.Linear(width, 5 * (MOST_OBJECTS + 1))
        )
        self.close = nn.Sequential(nn.Flatten(), _layers(CLOSE[0] ** 2, width // 2, dropout))
        self.wide = nn.Sequential(
            nn.Conv2d(6, 16, 3, stride=2), nn.ReLU(), nn.Conv2d(16, 24, 3, stride=2), nn.ReLU(), nn.Flatten()
        )
        self.narrow = nn.Linear(width, width // 4)
        self.trail = _layers(2 * (HISTORY - 1), width // 2, 0)
        self.move = _layers(3 * width + 24 * 4 * 4, 2 * width, dropout)
        self.score = nn.Sequential(_layers(6 * width, width, dropout), nn.Linear(width, 1))

    def forward(self, view: View) -> tuple[Tensor, Tensor]:
        """Logits of the move (B, 4), and of the counts (B, 8 directions, 5 kinds, 0 to 4)."""
        up_to_ring = view.board.cummax(dim=2).values
        own = self.sector(torch.cat([view.board, up_to_ring], dim=2).flatten(2))
        strongest = own.amax(dim=1, keepdim=True) - own
        sectors = own + self.compare(torch.cat([own, own.roll(1, 1), own.roll(-1, 1), strongest], dim=2))
        counts = self.counts(torch.cat([sectors, sectors.amax(dim=1, keepdim=True) - sectors], dim=2))

        def turned(picture: Tensor) -> Tensor:
            return torch.stack([picture.rot90(turns, (2, 3)) for turns in range(4)], dim=1).flatten(0, 1)

        dx, dy = view.trail.unbind(2)
        trails = torch.stack([torch.cat(pair, 1) for pair in ((dx, dy), (dy, -dx), (-dx, -dy), (-dy, dx))], 1)
        narrow = self.narrow(sectors)
        around = torch.stack([narrow.roll(-2 * turns, 1).flatten(1) for turns in range(4)], dim=1)
        pictures = torch.cat([self.close(turned(view.close)), self.wide(turned(view.wide))], dim=1)
        moves = self.move(torch.cat([around, self.trail(trails), pictures.unflatten(0, (-1, 4))], dim=2))
        rivals = [moves.roll(2, 1), torch.maximum(moves.roll(1, 1), moves.roll(-1, 1))]
        return self.score(torch.cat([moves, *rivals], dim=2))[..., 0], counts.unflatten(2, (5, -1))

    def loss(self, view: View, targets: Tensor) -> Tensor:
        """The negative log likelihood of an explanation in nats, averaged over the batch."""
        moves, counts = self(view)
        of_counts = nn.functional.cross_entropy(
            counts.flatten(0, 2), targets[:, 1:].flatten(), reduction="sum"
        )
        return nn.functional.cross_entropy(moves, targets[:, 0]) + of_counts / len(targets)

    @staticmethod
    def targets(explanations: Sequence[Explanation]) -> Tensor:
        """(N, 41): the move, and then the count for each direction and kind."""
        rows = np.zeros((len(explanations), 1 + len(DIRECTIONS) * len(NAMED_KINDS)), int)
        for row, explanation in zip(rows, explanations, strict=True):
            row[0] = MOVES.index(explanation.action)
            for mention in explanation.mentions:
                row[1 + DIRECTIONS.index(mention.direction) * 5 + NAMED_KINDS.index(mention.kind)] += 1
        return torch.from_numpy(rows)

    @torch.no_grad()
    def decide(self, view: View) -> list[Explanation]:
        moves, counts = (logits.argmax(dim=-1).cpu().numpy() for logits in self(view))
        explanations = []
        for move, named in zip(moves, counts, strict=True):
            places = np.repeat(np.argwhere(named), named[named > 0], axis=0)[:MOST_OBJECTS]
            mentions = [mention_of(NAMED_KINDS[kind], DIRECTIONS[way], MOVES[move]) for way, kind in places]
            explanations.append(compose(MOVES[move], mentions))
        return explanations

    def speak(self, inputs: Inputs) -> list[str]:
        return [explanation.text for explanation in self.decide(centred_view(inputs))]


def _layers(before: int, after: int, dropout: float) -> nn.Sequential:
    return nn.Sequential(nn.Linear(before, after), nn.LayerNorm(after), nn.ReLU(), nn.Dropout(dropout))


def _centres(positions: np.ndarray) -> np.ndarray:
    """(B, 5, 2) screen pixels. The mean is taken on a circle, since a tunnel can split her in two."""
    phases = np.exp(2j * np.pi * (np.arange(MAP_SIZE) + 0.5) / MAP_SIZE)
    angles = np.angle(np.stack([positions.sum(axis=2) @ phases, positions.sum(axis=3) @ phases], axis=-1))
    return angles / (2 * np.pi) % 1 * EXTENT


def _crop(maps: Tensor, her: np.ndarray, cells: int, pixels: int) -> Tensor:
    offsets = (np.stack(np.meshgrid(range(cells), range(cells)), axis=-1) - cells // 2) * pixels
    grid = torch.tensor(2 * (her[:, None, None] + offsets) / EXTENT - 1, dtype=maps.dtype)
    return nn.functional.grid_sample(maps, grid, padding_mode="border", align_corners=False)
