"""SpatialRISE (section 5.2): which parts of one observation does an output depend on?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch

from xgail_lib.errors import InputError
from xgail_lib.explain.adaptive import DEFAULT_CALLS, Shares, adaptive_shares
from xgail_lib.explain.estimators import (
    NO_GUESS,
    PILOT_MASKS,
    MaskedModel,
    estimate,
    estimate_in_blocks,
    fit_guess,
)
from xgail_lib.explain.hotspots import segment
from xgail_lib.explain.labels import channel_numbers, labelled
from xgail_lib.explain.masks import ClusterMasks, SmoothMasks
from xgail_lib.explain.models import Model, as_array
from xgail_lib.explain.question import Question, asking

AS_PUBLISHED: dict[str, Any] = {"sampler": "spatial", "baseline": 0.0, "estimator": "eq11"}
SAMPLERS = ("rise", "pixel", "solid", "spatial", "mixed")  # those that draw masks at random
ESTIMATORS = ("controlled", "balanced", "eq11")
RANDOM_MASKS = 3000
# Outputs times entries. Above the first a result is kept in single precision; above the second, refused.
LARGE_RESULT, LARGEST_RESULT = 2**22, 2**28


@dataclass(frozen=True)
class Importance:
    """Maps (C, H, W) for a target, or (outputs, C, H, W) without one. A DataArray's labels are kept."""

    signed: Any  # positive where an entry raises the output, compared with the baseline; 0 if never covered
    stderr: Any  # from the finite number of calls
    mean_output: Any  # for each output: its mean over the random masks, or its value at the baseline
    clusters: Any  # (C, H, W) entries covered together, or -1 where never covered
    observation: Any  # (C, H, W) with NaN where it is missing
    output: Any  # for each output: its value with nothing covered
    calls: int  # observations put to the model

    @property
    def importance(self) -> Any:
        """Eq. 10, for the random samplers. An entry that changes nothing scores `mean_output`."""
        return self.signed + np.asarray(self.mean_output, self.signed.dtype)[..., None, None, None]


def spatial_rise(
    model: Model,
    observation: Any,
    target: Any = None,
    *,
    channels: Sequence[int | str] | None = None,
    valid: Any = None,
    baseline: Any = "mean",
    n_masks: int | None = None,
    seed: int = 0,
    sampler: Literal["adaptive", "spatial", "solid", "pixel", "rise", "mixed"] | None = None,
    together: bool = False,
    finest: float = 0.0,
    threshold: Any = None,
    max_size: int | None = None,
    alpha: float | None = None,
    cover: float | None = None,
    estimator: Literal["controlled", "balanced", "eq11"] | None = None,
    batch_size: int | None = None,
) -> Importance:
    """How much each entry of an observation (C, H, W) raises or lowers the model's output.

    `target` is an output's number, a cell or region of an output map, or a function of the outputs; without
    one, every output is explained. Only `channels` (None for all) and `valid` cells, (H, W) or (C, H, W),
    are covered, and never a missing one. A covered entry takes `baseline`: "mean" for its channel's mean,
    a number, one for each channel, or an array.

    The default sampler, "adaptive", halves the regions that matter, in at most `n_masks` (1,000) calls. Its
    map is in the output's units, and adds up to f(observation) - f(baseline). `together` covers all channels
    of a cell at once, and regions under the share `finest` of the whole are not halved.
    For a photograph, use `together=True, finest=0.04`.

    The other samplers estimate eq. 10, E[f(masked observation) m] / E[m], from `n_masks` (3,000) random
    masks: SpatialRISE, SolidRISE, PixelRISE, RISE, or "mixed", the mean of the first and the last. Their
    settings are `threshold` (0.8; or one for each channel) and `max_size` for `segment`, eq. 9's `alpha`
    and `cover` (0.3), and the `estimator`: "eq11" is the paper's; "controlled", the default, has the same
    expectation and less noise, and "balanced" less again. Any of these settings alone selects "spatial".
    `**AS_PUBLISHED` is the paper's method.
    """
    given = {
        "threshold": threshold,
        "max_size": max_size,
        "alpha": alpha,
        "cover": cover,
        "estimator": estimator,
    }
    settings: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    sampler = sampler or ("spatial" if settings else "adaptive")
    if sampler not in ("adaptive", *SAMPLERS):
        raise InputError(f"sampler must be one of {('adaptive', *SAMPLERS)}, not {sampler!r}.")
    is_adaptive, masking = sampler == "adaptive", _Masking(**settings)
    if settings if is_adaptive else (together or finest):
        raise InputError(
            f"Sampler {sampler!r} takes no {', '.join(settings) if is_adaptive else 'together or finest'}."
        )
    if not 0 <= finest < 1:
        raise InputError(f"finest must be a share of the map, from 0 to under 1, not {finest}.")
    if n_masks is None:
        n_masks = DEFAULT_CALLS if is_adaptive else RANDOM_MASKS
    if n_masks < 2 or seed < 0:
        raise InputError(f"n_masks must be 2 or more, and seed must be 0 or more, not {n_masks} and {seed}.")

    with asking(model, observation, target, channels, valid, baseline, batch_size) as question:
        shape = (len(question.output), *question.seen.shape)
        if np.prod(shape) > LARGEST_RESULT:
            raise InputError(
                f"Maps of all {shape[0]:,} outputs would fill the memory. Choose one with `target`."
            )
        maps = np.zeros((2, *shape), np.float64 if np.prod(shape) <= LARGE_RESULT else np.float32)
        if is_adaptive:
            level, clusters = _adaptive(
                question, adaptive_shares(question, n_masks, seed, together, finest), maps
            )
        else:
            clusters = masking.clusters(question, sampler, channel_numbers(channels, observation))
            level = _random(
                question, masking.families(question, sampler, clusters, seed), n_masks, masking, maps
            )

    signed, stderr = maps if target is None else maps[:, 0]
    return Importance(
        labelled(signed, observation),
        labelled(stderr, observation),
        level if target is None else float(level[0]),
        labelled(clusters, observation),
        labelled(as_array(observation).copy(), observation),
        as_array(question.output) if target is None else float(question.output),
        question.calls,
    )


def _adaptive(question: Question, found: Shares, maps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fill in `maps`, one output at a time. Returns the outputs at the baseline, and the regions."""
    for signed, stderr, effect, error in zip(*maps, found.effect.T, found.stderr.T, strict=True):
        effects = effect[found.region]
        signed[:] = effects * found.share
        stderr[:] = np.sqrt((effects * found.doubt) ** 2 + (error[found.region] * found.share) ** 2)
    return as_array(question.covered_output).astype(float), found.region


@dataclass(frozen=True)
class _Masking:
    """The settings of the random samplers."""

    threshold: Any = 0.8
    max_size: int | None = None
    alpha: float = 0.3
    cover: float = 0.3
    estimator: str = "controlled"

    def __post_init__(self) -> None:
        if not 0 < self.cover < 1 or not 0 <= self.alpha <= 1 or self.estimator not in ESTIMATORS:
            raise InputError(f"Need 0 < cover < 1, 0 <= alpha <= 1, and an estimator from {ESTIMATORS}.")

    def clusters(self, question: Question, sampler: str, channels: Sequence[int] | None) -> np.ndarray:
        free = question.free
        labels = np.broadcast_to(np.arange(free[0].size).reshape(free[0].shape), free.shape).copy()
        if sampler in ("spatial", "solid", "mixed"):
            chosen = list(range(len(free)) if channels is None else channels)
            seen = question.seen[chosen]
            labels[chosen] = segment(seen, self.threshold, valid=free[chosen], max_size=self.max_size)
        return _largest_first(labels, free)

    def families(
        self, question: Question, sampler: str, clusters: np.ndarray, seed: int
    ) -> list[ClusterMasks | SmoothMasks]:
        families: list[ClusterMasks | SmoothMasks] = []
        if sampler != "rise":
            numbers = np.where(question.free, clusters, clusters.max() + 1)
            alpha = 0 if sampler in ("solid", "pixel") else self.alpha
            device = question.seen.device
            families.append(ClusterMasks(torch.as_tensor(numbers, device=device), self.cover, alpha, seed))
        if sampler in ("rise", "mixed"):
            families.append(SmoothMasks(question.seen, self.cover, seed))
        return families


def _random(
    question: Question,
    families: list[ClusterMasks | SmoothMasks],
    n_masks: int,
    masking: _Masking,
    maps: np.ndarray,
) -> np.ndarray:
    """Fill in `maps` with the mean of the families' estimates. Returns the mean outputs."""
    is_plain = masking.estimator == "eq11"
    run = MaskedModel(question, centred=not is_plain)
    each, free = max(2, n_masks // len(families)), question.free.ravel()
    signed, variance = maps.reshape(*maps.shape[:2], -1)
    level = as_array(run.offset).astype(float)
    for masks in families:
        guess = NO_GUESS if is_plain else fit_guess(run, masks, each // 10 - PILOT_MASKS)
        if masking.estimator == "balanced" and isinstance(masks, ClusterMasks):
            estimates = estimate_in_blocks(run, masks, each, guess)
        else:
            estimates = estimate(run, masks, each, guess)
        for outputs, means, errors in estimates:
            signed[outputs] += np.where(free, means[:, :-1] - means[:, -1:], 0) / len(families)
            variance[outputs] += (np.where(free, errors[:, :-1], errors[:, -1:]) / len(families)) ** 2
            level[outputs] += means[:, -1] / len(families)
    np.sqrt(variance, out=variance)
    return level


def _largest_first(labels: np.ndarray, masked: np.ndarray) -> np.ndarray:
    """Number the clusters of all channels 0, 1, ... by falling size, with -1 for what is not masked."""
    distinct = labels + labels[0].size * np.arange(len(labels))[:, None, None]
    _, inverse, sizes = np.unique(distinct[masked], return_inverse=True, return_counts=True)
    clusters = np.full(labels.shape, -1)
    clusters[masked] = np.argsort(np.argsort(-sizes, kind="stable"))[inverse]
    return clusters
