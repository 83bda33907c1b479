"""What a statistician would try before any net: a conditional logit, and boosted trees.

Both get the policy's inputs, and also the count tables' answers, so that they need not learn each place anew.
They are fitted on training days, and their settings are chosen on validation days.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

from xgail_lib.course.records import Lab, Result, recorded_as
from xgail_lib.course.studies.taxi.learning import scored
from xgail_lib.taxi.learning.baselines import heading_tables
from xgail_lib.taxi.learning.decisions import decisions_of, thinned
from xgail_lib.taxi.learning.evaluation import nll
from xgail_lib.taxi.learning.observations import REACH, Observer
from xgail_lib.taxi.world.city import SPLITS, City, load_city
from xgail_lib.taxi.world.grid import ACTIONS, DIRECTIONS, STEPS

FOLDS = 4
AHEAD = (1, 2)  # cells
PENALTIES = (0.0, 0.03, 0.3)  # on the squares of the logit's weights for the maps
LEAVES = (31, 127)
MOST_ROUNDS = 120
MOST_STATES = {"train": 250_000, "validation": 50_000, "test": 500_000}  # the last is all of them


class Sample(NamedTuple):
    """Some states of a split, with what the rivals are told of each action there."""

    states: np.ndarray
    counts: np.ndarray
    tables: np.ndarray  # (n, 10, tables): log probabilities
    maps: np.ndarray  # (n, 10, maps * len(AHEAD)): how unusual each map is, that way


Rival = Callable[[Sample], np.ndarray]  # to the probability of each action (n, 10)


def samples(observe: Observer, lab: Lab) -> list[Sample]:
    """Training, validation and test. No state's tables have counted that state's own decisions."""
    city = observe.city
    everything, by_split = decisions_of(city, "train"), []
    for split in SPLITS:
        states, counts = thinned(decisions_of(city, split), lab.scaled(MOST_STATES[split], least=500))
        fold = city.space.half_hour(states) % FOLDS if split == "train" else np.full(len(states), -1)
        tables = np.empty((len(states), len(ACTIONS), 3), np.float32)
        for left_out in np.unique(fold):
            counted = everything.where(city.space.half_hour(everything.states) % FOLDS != left_out)
            answers = [table(states[fold == left_out]) for table in heading_tables(city, counted).values()]
            tables[fold == left_out] = np.log(np.stack(answers, -1))
        by_split.append(Sample(states, counts, tables, unusual_ahead(observe, states)))
    return by_split


def unusual_ahead(observe: Observer, states: np.ndarray) -> np.ndarray:
    city = observe.city
    unusual = observe.maps - observe.usual_maps
    unusual /= unusual[..., city.reachable].std((0, 2))[:, None, None]
    unusual = np.pad(unusual, [(0, 0), (0, 0), (REACH, REACH), (REACH, REACH)])
    moment = city.space.moment(states)[:, None]
    row, column = (part[:, None] + REACH for part in np.divmod(city.space.cell(states), city.grid.columns))
    return np.concatenate(
        [unusual[moment, :, row + far * STEPS[:, 0], column + far * STEPS[:, 1]] for far in AHEAD], -1
    )


def conditional_logit(train: Sample, penalty: float) -> Rival:
    """Each action's score is a weighted sum of its features. The eight directions share their weights."""
    model = _Logit(train.tables.shape[-1], train.maps.shape[-1])
    counts = torch.as_tensor(train.counts / train.counts.sum(), dtype=torch.float32)
    optimiser = torch.optim.LBFGS(model.parameters(), max_iter=15, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        value = -(counts * model(train)).sum() + penalty * model.maps.square().sum()
        value.backward()
        return value

    optimiser.step(loss)
    return lambda sample: model(sample).detach().exp().numpy()


class _Logit(torch.nn.Module):
    def __init__(self, tables: int, maps: int) -> None:
        super().__init__()
        self.tables = torch.nn.Parameter(torch.eye(tables)[-1])  # it starts as the best table
        self.maps = torch.nn.Parameter(torch.zeros(3, maps))  # for a move, a stay and a pickup
        self.constants = torch.nn.Parameter(torch.zeros(len(ACTIONS)))

    def forward(self, sample: Sample) -> torch.Tensor:
        kind = (torch.arange(len(ACTIONS)) - DIRECTIONS + 1).clamp(min=0)
        of_maps = (torch.as_tensor(sample.maps) * self.maps[kind]).sum(-1)
        return (torch.as_tensor(sample.tables) @ self.tables + of_maps + self.constants).log_softmax(1)


def boosted_trees(city: City, train: Sample, validation: Sample, leaves: int, rounds: int) -> Rival:
    """Trees that start from the best table, and learn by what factor it misses each action's count."""
    from sklearn.ensemble import HistGradientBoostingRegressor

    def features(sample: Sample) -> np.ndarray:
        space, states, action = city.space, sample.states[:, None], np.arange(len(ACTIONS))
        turn = np.where(action < DIRECTIONS, (action - space.heading(states)) % DIRECTIONS, action)
        place = np.divmod(space.cell(states), city.grid.columns)
        facts = (
            action,
            turn,
            space.heading(states),
            space.standing(states),
            space.slot(states),
            space.day(states),
        )
        columns = np.stack(np.broadcast_arrays(*facts, *place), -1).astype(np.float32)
        return np.concatenate([columns, sample.tables, sample.maps], -1).reshape(sample.counts.size, -1)

    def factor_and_weight(sample: Sample) -> tuple[np.ndarray, np.ndarray]:
        expected = sample.counts.sum(1, keepdims=True) * np.exp(sample.tables[..., -1])
        return (sample.counts / expected).ravel(), expected.ravel()

    trees = HistGradientBoostingRegressor(
        loss="poisson",
        max_iter=rounds,
        max_leaf_nodes=leaves,
        l2_regularization=100.0,
        categorical_features=[0, 1, 2],
        early_stopping=True,
        random_state=0,
    )
    (factor, weight), (held_factor, held_weight) = factor_and_weight(train), factor_and_weight(validation)
    held_out = {"X_val": features(validation), "y_val": held_factor, "sample_weight_val": held_weight}
    trees.fit(features(train), factor, weight, **held_out)

    def rival(sample: Sample) -> np.ndarray:
        weights = trees.predict(features(sample)).reshape(sample.counts.shape) * np.exp(
            sample.tables[..., -1]
        )
        return weights / weights.sum(1, keepdims=True)

    return rival


@recorded_as("taxi_rivals")
def rivals(lab: Lab) -> Result:
    """Each rival on the test days, with the setting that did best on validation days."""
    city = load_city()
    train, validation, test = samples(Observer(city), lab)
    rounds = lab.scaled(MOST_ROUNDS)
    tried: dict[str, dict[float, Rival]] = {
        "logit": {penalty: conditional_logit(train, penalty) for penalty in PENALTIES},
        "trees": {leaves: boosted_trees(city, train, validation, leaves, rounds) for leaves in LEAVES},
    }
    figures: dict[str, float] = {}
    settings = {}
    for name, models in tried.items():
        scores = {setting: nll(model(validation), validation.counts) for setting, model in models.items()}
        figures |= scored(name, models[min(scores, key=scores.__getitem__)](test), test.counts)
        settings[f"{name}_validation_nll"] = scores
    return Result(figures, 0, settings | {"states": len(train.states), "most_rounds": rounds})
