"""Our default against other libraries' explainers, call for call, on simulated weather with known causes.

Every peer's settings are tuned for each budget on validation cases, as are two ways to touch up its map.
Our method's constants were chosen on the same cases. The scores come from other worlds.
"""

import time
from collections import defaultdict
from itertools import product
from typing import Any

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from xgail_lib import explain
from xgail_lib.course.records import Lab, Result, recorded, recorded_as, with_intervals
from xgail_lib.course.studies.explain.peers import BLACK_BOX, WHITE_BOX, Explainer
from xgail_lib.course.studies.explain.weather import TEST_SEEDS, VALIDATION_SEEDS, Case, cases_for
from xgail_lib.explain.adaptive import DEFAULT_CALLS
from xgail_lib.explain.models import Model

BUDGETS = (32, 64, 125, 250, 500, DEFAULT_CALLS)
WHITE_BOX_PASSES = 250  # forward and backward; more changes nothing
# A blur, as a share of the map's side, and a power of the distance from the baseline to weight by.
TOUCHES = list(product((0, 0.015, 0.03, 0.06), (0, 0.5)))
LEVELS, HEADLINE_LEVEL = (0.7, 0.8, 0.85), 0.8


def ours(model: Model, seen: Tensor, fill: Tensor, calls: int) -> np.ndarray:
    return explain.spatial_rise(model, seen, 0, n_masks=calls).signed


def touched_up(importance: np.ndarray, case: Case, blur: float, power: float) -> np.ndarray:
    blurred = ndimage.gaussian_filter(importance, blur * importance.shape[2], axes=(1, 2))
    return blurred * (case.observation - case.baseline).abs().numpy() ** power


def entrants(lab: Lab) -> list[tuple[str, int, dict[str, Explainer]]]:
    """Each peer at each of its budgets, with the settings to choose from."""
    budgets = BUDGETS[: lab.scaled(len(BUDGETS), least=2)]
    black = [(name, calls, settings) for name, settings in BLACK_BOX.items() for calls in budgets]
    return black + [(name, WHITE_BOX_PASSES, settings) for name, settings in WHITE_BOX.items()]


@recorded_as("explain_tuning")
def tuning(lab: Lab) -> Result:
    torch.manual_seed(0)
    started, cases, figures, chosen = time.process_time(), cases_for(lab, VALIDATION_SEEDS), {}, {}
    for name, calls, settings in entrants(lab):
        scores = defaultdict(list)
        for (setting, explainer), case in product(settings.items(), cases):
            importance = explainer(case.model, case.observation, case.baseline, calls)
            for touch in TOUCHES:
                scores[setting, *touch].append(case.score(touched_up(importance, case, *touch)))
        best = max(scores, key=lambda choice: np.mean(scores[choice]))
        chosen[f"{name}.{calls}"] = best
        figures[f"explain.validation.{name}.calls_{calls}"] = float(np.mean(scores[best]))
    figures["explain.validation.cases"] = len(cases)
    return Result(figures, list(VALIDATION_SEEDS), {}, chosen, time.process_time() - started)


@recorded_as("explain_contest")
def contest(lab: Lab) -> Result:
    started, cases, chosen = time.process_time(), cases_for(lab, TEST_SEEDS), recorded(tuning).details
    torch.manual_seed(0)
    rows = defaultdict(list)  # for each method, (budgets, cases, [score, calls, seconds])
    for name, calls, settings in entrants(lab):
        setting, *touch = chosen[f"{name}.{calls}"]
        rows[name].append(_trials(settings[setting], cases, calls, touch))
        if name == "partition":  # in turn with our closest rival, so that both meet the same machine
            rows["ours"].append(_trials(ours, cases, calls))
    runs = {name: np.array(trials) for name, trials in rows.items()}

    final = {name: run[-1, :, 0] for name, run in runs.items()} | _references(cases)
    figures = with_intervals("explain.score", {name: _by_world(scores) for name, scores in final.items()})
    for (name, scores), group in product(final.items(), sorted({g for case in cases for g in case.groups})):
        inside = scores[[group in case.groups for case in cases] & ~np.isnan(scores)]
        if inside.size:
            figures[f"explain.score.{name}.{group}"] = float(inside.mean())
    white = max(WHITE_BOX, key=lambda name: final[name].mean())
    figures |= with_intervals("explain", {"lead_over_white_box": _by_world(final["ours"] - final[white])})
    figures |= _savings(runs)
    fits = [case.fit for case in cases if case.groups[0] == "net"]
    figures |= {
        "explain.cases": len(cases),
        "explain.net_fit": np.median(fits),
        "explain.net_fit.least": min(fits),
    }
    curves = {name: run.mean(1) for name, run in runs.items()}
    return Result(figures, list(TEST_SEEDS), {"budgets": BUDGETS}, curves, time.process_time() - started)


def _trials(
    explainer: Explainer, cases: list[Case], calls: int, touch: Any = (0, 0)
) -> list[tuple[float, int, float]]:
    """Each case's score, calls made and processor seconds. Imports and set-up for a size are not timed."""
    trials, asked, sizes = [], [], set()
    for case in cases:

        def counted(maps: Tensor, case: Case = case) -> Tensor:
            asked.append(len(maps))
            return case.model(maps)

        if case.observation.shape not in sizes:
            sizes.add(case.observation.shape)
            explainer(counted, case.observation, case.baseline, BUDGETS[0])
        asked.clear()
        started = time.process_time()
        importance = explainer(counted, case.observation, case.baseline, calls)
        seconds = time.process_time() - started
        trials.append((case.score(touched_up(importance, case, *touch)), sum(asked), seconds))
    return trials


def _references(cases: list[Case]) -> dict[str, np.ndarray]:
    """The paper's method, and maps that know nothing. A formula has no weights to shuffle, and gets NaN."""
    scores = defaultdict(list)
    for case in cases:
        seen = case.observation
        maps = {
            "published": explain.spatial_rise(
                case.model, seen, 0, n_masks=DEFAULT_CALLS, **explain.AS_PUBLISHED
            ).signed,
            "channel_only": np.zeros(seen.shape),  # also what a model with no effect gets
            "input": (seen - case.baseline).abs().numpy(),
        }
        for name, importance in maps.items():
            scores[name].append(case.score(importance))
        scores["shuffled"].append(np.nan)
        if isinstance(case.model, torch.nn.Module):
            shuffled = explain.randomised(case.model)
            scores["shuffled"][-1] = case.score(ours(shuffled, seen, case.baseline, DEFAULT_CALLS))
    return {name: np.array(values) for name, values in scores.items()}


def _by_world(scores: np.ndarray) -> np.ndarray:
    """A formula and its net share their causes, so intervals count worlds."""
    return np.nanmean(scores.reshape(-1, 2), 1)


def cost_to_reach(level: float, scores: np.ndarray, costs: np.ndarray) -> float:
    """Interpolated in the logarithm. A method that never gets there is charged no more than it was given."""
    return float(np.exp(np.interp(level, np.maximum.accumulate(scores), np.log(costs))))


def _savings(runs: dict[str, np.ndarray]) -> dict[str, float]:
    """What the cheapest black-box peer spends to reach a mean score, over what we spend."""

    def saving(level: float, column: int, picked: np.ndarray) -> float:
        means = {name: runs[name][:, picked].mean(1) for name in ("ours", *BLACK_BOX)}
        costs = {name: cost_to_reach(level, mean[:, 0], mean[:, column]) for name, mean in means.items()}
        reached = [name for name in BLACK_BOX if means[name][:, 0].max() >= level]
        return min(costs[name] for name in reached or BLACK_BOX) / costs["ours"]

    worlds = np.arange(runs["ours"].shape[1]).reshape(-1, 2)
    resampled = np.random.default_rng(0).choice(worlds, (500, len(worlds))).reshape(500, -1)
    figures: dict[str, float] = {}
    for (column, what), level in product(enumerate(("calls", "time"), 1), LEVELS):
        name = f"explain.{what}_saved" + ("" if level == HEADLINE_LEVEL else f".at_{100 * level:.0f}")
        low, high = np.quantile([saving(level, column, picked) for picked in resampled], [0.025, 0.975])
        figures |= {name: saving(level, column, worlds.ravel()), f"{name}.low": low, f"{name}.high": high}
    return figures
