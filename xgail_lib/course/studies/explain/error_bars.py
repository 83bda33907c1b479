"""Do the standard errors of the default method cover the truth? Simulated weather."""

import time
from collections import defaultdict

import numpy as np
import torch

from xgail_lib import explain
from xgail_lib.course.records import Lab, Result, recorded_as, with_intervals
from xgail_lib.course.studies.explain.weather import TEST_SEEDS, Case, cases_for
from xgail_lib.explain.adaptive import DEFAULT_CALLS, Tree

BUDGETS = (100, DEFAULT_CALLS)
ENTRIES, CONTEXTS = 12, 64
ROUNDING = 1e-7  # of a probability in single precision


def owen_value(case: Case, tree: Tree, entry: int, rng: np.random.Generator) -> float:
    """One entry's value from the definition: its mean effect, when each region beside it may be there or not.

    Those regions are the other halves on its way down the tree. Their patterns come in opposite pairs.
    """
    part, beside = tree.root, np.zeros(case.observation.numel(), int)
    while tree.can_halve(part):
        part, other = sorted(tree.halves(part), key=lambda half: entry not in half.entries)
        beside[other.entries] = other.depth
    present = rng.random((CONTEXTS // 2, part.depth + 1)) < 0.5
    shown, outputs = torch.tensor(np.concatenate([present, ~present])[:, beside]), []
    for is_there in (False, True):
        shown[:, entry] = is_there
        maps = torch.where(shown.view(-1, *case.observation.shape), case.observation, case.baseline)
        outputs.append(case.model(maps).double().mean())
    return float(outputs[1] - outputs[0])


def truths(case: Case, rng: np.random.Generator) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Entries picked at random from the causes, and from the whole map, with their true values."""
    tree = Tree((case.observation - case.baseline).double().numpy())
    pools = {"causes": np.flatnonzero(case.causes.any(0)), "anywhere": tree.root.entries}
    picked = {name: rng.choice(pool, ENTRIES) for name, pool in pools.items()}
    return {name: (at, np.array([owen_value(case, tree, e, rng) for e in at])) for name, at in picked.items()}


@recorded_as("explain_error_bars")
def coverage(lab: Lab) -> Result:
    """The share of true values within 1.96 standard errors. Entries that do nothing at all are left out."""
    started = time.process_time()
    rng, covered = np.random.default_rng(0), defaultdict(list)
    widths: dict[int, list[float]] = defaultdict(list)
    for case in cases_for(lab, TEST_SEEDS):
        known = truths(case, rng)
        for calls in BUDGETS:
            found = explain.spatial_rise(case.model, case.observation, 0, n_masks=calls)
            for name, (at, truth) in known.items():
                held = np.abs(found.signed.flat[at] - truth) <= 1.96 * found.stderr.flat[at]
                if name == "causes":
                    widths[calls] += list(found.stderr.flat[at] / np.maximum(np.abs(truth), ROUNDING))
                # A formula ignores most of the map, where an estimate of exactly 0 is right for free.
                if name == "causes" or case.groups[0] == "net":
                    covered[f"calls_{calls}.{name}"].append(held[np.abs(truth) > ROUNDING])
    shares = {name: [held.mean() for held in cases if len(held)] for name, cases in covered.items()}
    figures = with_intervals("explain.coverage", shares)
    figures |= {f"explain.stderr_share.calls_{calls}": float(np.median(widths[calls])) for calls in BUDGETS}
    return Result(figures, list(TEST_SEEDS), {"entries": ENTRIES}, seconds=time.process_time() - started)
