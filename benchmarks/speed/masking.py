"""RISE and SpatialRISE."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.apart import call_apart
from benchmarks.timing import agree, medians, race, ratio, timed
from xgail_lib import explain, taxi
from xgail_lib.course.records import Lab, Result, recorded_as, with_interval
from xgail_lib.explain.models import Model
from xgail_lib.taxi.learning.nets import paper_net

MASKS, COVER, ALPHA = 3000, 0.3, 0.3
BATCHES = (125, 250, 500, 1000)


def plain_rise(model: Model, observation: Tensor, masks: int, batch: int) -> Tensor:
    """RISE as one would write it in torch: 7x7 grids grow to 17x17 and are cropped, for each channel."""
    (channels, side, _), total = observation.shape, torch.zeros(())
    for count in np.diff([*range(0, masks, batch), masks]) * channels:
        grids = (torch.rand(count, 1, 7, 7) >= COVER).float()
        crops = nn.functional.interpolate(grids, side + 2, mode="bilinear")[:, 0].unfold(1, side, 1)
        m = crops.unfold(2, side, 1)[torch.arange(count), *torch.randint(3, (2, count))]
        m = m.view(-1, *observation.shape)
        total = total + model(observation * m).T @ m.flatten(1)
    return total.view(-1, *observation.shape) / masks / (1 - COVER)


def plain_eq11(model: Model, observation: Tensor, clusters: Tensor, masks: int, batch: int) -> Tensor:
    """Eq. 9 and eq. 11 as one would write them. `clusters` is -1 where nothing is masked."""
    free, total = clusters >= 0, torch.zeros(())
    for count in np.diff([*range(0, masks, batch), masks]):
        trend = (torch.rand(count, int(clusters.max()) + 1) >= COVER).float()[:, clusters]
        m = torch.where(free, trend.lerp_(torch.rand(trend.shape), ALPHA), 1)
        total = total + model(observation * m).T @ m.flatten(1)
    return total.view(-1, *observation.shape) / masks / ((1 - ALPHA) * (1 - COVER) + ALPHA / 2)


def best_batch(job: Callable[[int], Any]) -> int:
    return min(BATCHES, key=lambda batch: min(timed(partial(job, batch))[0] for _ in range(3)))


def at_its_best_batch(job: Callable[[int], Any]) -> Callable[[], Any]:
    return partial(job, best_batch(job))


def forward_passes(model: Model, observation: Tensor, masks: int) -> Callable[[], Any]:
    inputs = observation * torch.rand(max(BATCHES), *observation.shape)
    return at_its_best_batch(
        lambda batch: [model(inputs[: min(batch, masks - done)]) for done in range(0, masks, batch)]
    )


@recorded_as("speed_rise")
def rise(lab: Lab) -> Result:
    masks = lab.scaled(MASKS, least=500)
    figures, _ = call_apart(
        "benchmarks.peers.torchray_rise:race_with_torchray", masks, lab.scaled(20, least=2)
    )
    return Result(figures, 0, {"masks": masks})


@torch.no_grad()
def race_rise(torchray: Callable[..., Tensor], masks: int, rounds: int) -> dict[str, float]:
    """The ratio is to the faster peer, on the `paper` net. Then each net against its bare forward passes."""
    torch.manual_seed(0)
    city = taxi.load_city()
    seen, logits = taxi.Observer(city)(city.sample_states(1))[0], _lively(paper_net((3, 2, 2), (120, 84, 10)))
    policy = nn.Sequential(logits, nn.Softmax(1))
    ours = partial(explain.spatial_rise, n_masks=masks, sampler="rise", baseline=0, cover=COVER)
    sides: dict[str, Callable[[], Any]] = {
        "ours": partial(ours, policy, seen),
        "loop": at_its_best_batch(partial(plain_rise, policy, seen, masks)),
        "torchray": at_its_best_batch(partial(torchray, logits, seen, masks)),
        "forward": forward_passes(policy, seen, masks),
    }
    seconds, _ = race(sides, rounds)
    _check_rise(torchray, seen)
    peer = min(seconds["loop"], seconds["torchray"], key=np.median)
    figures = ratio("speed.rise", peer, seconds["ours"]) | medians("speed.rise", seconds)
    for name in ("loop", "torchray"):
        figures |= ratio(f"speed.rise.against_{name}", seconds[name], seconds["ours"])
    figures |= ratio("speed.rise.over_forward.paper", seconds["ours"], seconds["forward"])

    wide = nn.Sequential(nn.Conv2d(3, 16, 3, 2), nn.ReLU(), nn.Conv2d(16, 32, 3, 2), nn.ReLU(), nn.Flatten())
    others = {
        "default": (taxi.load_strategy(city=city).policy, seen),
        "wide": (wide.append(nn.Linear(32 * 15 * 15, 10)), torch.rand(3, 64, 64)),
    }
    for name, (net, given) in others.items():
        sides = {"ours": partial(ours, net, given), "forward": forward_passes(net, given, masks)}
        seconds, _ = race(sides, max(2, rounds // 4))
        figures |= ratio(f"speed.rise.over_forward.{name}", seconds["ours"], seconds["forward"])
    return figures


@torch.no_grad()
@recorded_as("speed_rise_equal_error")
def rise_equal_error(lab: Lab) -> Result:
    """Our estimator at 3,000 masks, and eq. 11 with as many as it needs for that error, as published.

    `with_shift` counts all of the error. The other figure forgives a shift of the whole map, as chapter 4
    does.
    """
    torch.manual_seed(0)
    city = taxi.load_city()
    observe, policy = taxi.Observer(city), taxi.load_strategy(name="paper-observation", city=city).policy
    masks, states = lab.scaled(MASKS, least=500), city.sample_states(lab.scaled(12, 2), split="validation")
    settings, found = taxi.AS_PUBLISHED | {"estimator": "balanced"}, defaultdict(list)
    coverage = []
    for state in states:
        ours = partial(taxi.important_traffic, policy, observe, state, **settings)
        exact = ours(n_masks=30 * masks, seed=99)
        runs = [timed(partial(ours, n_masks=masks, seed=seed)) for seed in range(8)]
        peer = partial(plain_eq11, policy, observe(state), torch.tensor(exact.clusters))
        batch = best_batch(partial(peer, masks))
        held = [np.abs(run.importance - exact.importance) <= 1.96 * run.stderr for _, run in runs]
        coverage.append(np.mean(held, 0)[:, exact.clusters >= 0].mean())
        pilots = [peer(masks, batch) for _ in range(8)]
        for name, shift in (("speed.rise_equal_error", False), ("speed.rise_equal_error.with_shift", True)):
            error = partial(_error, exact=exact, shift=shift)
            our_error = error([answer.importance for _, answer in runs])
            # Error falls as the root of the number of masks, so the pilots tell how many the peer needs.
            needed = round(masks * (error(pilots) / our_error) ** 2)
            spent, answer = timed(partial(peer, needed, batch))
            found[name].append(
                (np.median([run[0] for run in runs]), spent, our_error, error([answer]), needed)
            )
    figures = with_interval("speed.rise_equal_error.coverage", coverage)
    for name, rows in found.items():
        our_seconds, peer_seconds, our_errors, peer_errors, needs = np.array(rows).T
        figures |= ratio(name, peer_seconds, our_seconds) | {f"{name}.peer.masks": float(np.median(needs))}
        figures |= medians(name, {"ours": our_seconds, "peer": peer_seconds})
        figures |= ratio(f"{name}.error_ratio", peer_errors, our_errors)
        agree(1 / 2 < figures[f"{name}.error_ratio"] < 2, "the map, or on its error")
    return Result(figures, 0, {"masks": masks, "states": len(states), **taxi.AS_PUBLISHED})


def _error(estimates: list[Any], exact: explain.Importance, shift: bool) -> float:
    """Root mean square over all outputs and masked entries."""
    errors = (np.stack(estimates) - exact.importance)[..., exact.clusters >= 0]
    return float(np.sqrt(np.mean(errors**2 if shift else errors.var(-1))))


def _lively(net: nn.Module) -> nn.Module:
    """So narrow a net is often dead as torch starts it, and a constant is no work for a processor."""
    for layer in net.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            nn.init.kaiming_normal_(layer.weight)
    return net


def _check_rise(torchray: Callable[..., Tensor], seen: Tensor) -> None:
    """On a model of two patches, whose maps stand clear of the noise after few masks."""

    def patches(maps: Tensor) -> Tensor:
        return 8 * (maps[:, :1, 3:6, 3:6].mean((2, 3)) - maps[:, :1, 9:12, 8:11].mean((2, 3)))

    def model(maps: Tensor) -> Tensor:
        return patches(maps).sigmoid()

    ones = torch.ones_like(seen[:1])
    ours = explain.spatial_rise(
        model, ones, sampler="rise", baseline=0, cover=COVER, n_masks=50_000
    ).importance
    agree(np.abs(plain_rise(model, ones, 50_000, 500).numpy() - ours).max() < 0.02, "the RISE map")
    # TorchRay's grids are a little coarser, so its map is a little more blurred.
    theirs = torchray(patches, ones, 50_000, 500).numpy()
    agree(np.corrcoef(theirs.ravel(), ours.ravel())[0, 1] > 0.9, "the shape of the RISE map")
