"""The paper's three findings, tested by intervention, and whether the policy reads traffic at all."""

import os
from collections import defaultdict
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import torch
from scipy.ndimage import gaussian_filter

from xgail_lib.course.records import Lab, Result, recorded, recorded_as, with_intervals
from xgail_lib.course.studies.taxi import san_francisco
from xgail_lib.course.studies.taxi.runs import SEEDS, cost, seeds, trained
from xgail_lib.support import storage
from xgail_lib.taxi.explaining.interventions import pulls, usual_swings
from xgail_lib.taxi.learning.baselines import action_frequencies, cell_table, cell_time_table
from xgail_lib.taxi.learning.evaluation import Predictor, direction_nll, nll, predict
from xgail_lib.taxi.learning.observations import Observer
from xgail_lib.taxi.learning.recipes import Recipe
from xgail_lib.taxi.world.channels import TRAFFIC
from xgail_lib.taxi.world.city import SPLITS, ActionCounts, City, city_folder, load_city, narrowest
from xgail_lib.taxi.world.grid import ACTIONS, PICKUP, SLOTS, STAY

VIEWS = {"with_context": Recipe(), "maps_only": Recipe(reads_context=False)}
SMALLER_STEPS = 3000  # for parts of the city or the fleet
BLOCK = 4  # cells along a held-out block's side
GAINS = {"gain": nll, "direction_gain": direction_nll}
FIFTHS = ("top", "bottom")
SHENZHEN_VARIABLE = "XGAIL_SHENZHEN"


@recorded_as("taxi_interventions")
def interventions(lab: Lab) -> Result:
    """Each channel's pull on a moving driver, for policies with and without channel 0."""
    city = load_city()
    observe, states = Observer(city, lab.device), city.sample_states(lab.scaled(1000, least=4))
    found, runs = defaultdict(list), []
    between_places = observe.maps.mean(0)[:, city.reachable].std(1)
    for (view, recipe), seed in product(VIEWS.items(), seeds(lab)):
        runs.append(trained(lab, city, replace(recipe, seed=seed)))
        for name, pull in zip(
            TRAFFIC, pulls(runs[-1].policy, observe, states, between_places).T, strict=True
        ):
            found[f"{view}.{name}_large"].append(pull.mean())
        for name, pull in zip(TRAFFIC, pulls(runs[-1].policy, observe, states).T, strict=True):
            found[f"{view}.{name}"].append(pull.mean())
            found[f"{view}.{name}_positive"].append((pull > 0).mean())
    settings = {"states": len(states), "swings": usual_swings(observe), "large_swings": between_places}
    return Result(with_intervals("taxi.pull", found), seeds(lab), settings, dict(found), **cost(runs))


@recorded_as("taxi_swapped_maps")
def swapped_maps(lab: Lab) -> Result:
    """How much worse the fit gets when the traffic, or channel 0's clock, is twelve hours wrong."""
    city = load_city()
    observe, space = Observer(city, lab.device), city.space
    states, counts = city.test.where(np.isin(city.test.states, city.sample_states(lab.scaled(30_000))))
    twelve_hours_on = space.at(space.day(states), space.slot(states) + SLOTS // 2, space.cell(states))
    right, wrong = (observe(states), observe(twelve_hours_on))
    inputs = {
        "maps": torch.cat([right[:, :1], wrong[:, 1:]], 1),
        "clock": torch.cat([wrong[:, :1], right[:, 1:]], 1),
    }
    found = defaultdict(list)
    for (view, recipe), seed in product(VIEWS.items(), seeds(lab)):
        policy = trained(lab, city, replace(recipe, seed=seed)).policy
        usual = nll(predict(policy, observe, states), counts)
        found[f"{view}.nll"].append(usual)
        for name, seen in inputs.items():
            swapped = torch.cat([policy(part) for part in seen.split(256)]).cpu().numpy()
            found[f"{view}.wrong_{name}"].append(nll(swapped, counts) - usual)
    return Result(with_intervals("taxi.swap", found), seeds(lab), {"states": len(states)})


def block_folds(city: City) -> np.ndarray:
    """(cells,): five folds of square blocks, laid so that no two blocks of a fold touch."""
    row, column = np.divmod(np.arange(city.grid.cells), city.grid.columns)
    return (row // BLOCK + 2 * (column // BLOCK)) % len(SEEDS)


def without_fold(city: City, fold: int) -> City:
    """A city whose training and validation decisions avoid a fold, and whose test decisions lie in it."""
    held_out = block_folds(city) == fold
    train, validation, test = (
        split.where(held_out[city.space.cell(split.states)] == wanted)
        for split, wanted in ((city.train, False), (city.validation, False), (city.test, True))
    )
    return replace(city, train=train, validation=validation, test=test)


def neighbours_table(city: City) -> Predictor:
    """Frequencies borrowed from the nearest cells that have any. It reads no traffic."""
    counts = city.by_cell()
    nearby = gaussian_filter(counts.reshape(*city.grid.shape, -1), BLOCK / 3, axes=(0, 1)).reshape(
        counts.shape
    )
    nearby += len(ACTIONS) * counts.sum(0) / counts.sum()
    return lambda states: (nearby / nearby.sum(1, keepdims=True))[city.space.cell(states)]


@recorded_as("taxi_unseen_blocks")
def unseen_blocks(lab: Lab) -> Result:
    """The gain over action frequencies, in nats, on test days in blocks that training never saw."""
    city = load_city()
    observe, found, runs = Observer(city, lab.device), defaultdict(list), []
    for fold in seeds(lab):
        partial = without_fold(city, fold)
        states, counts = partial.test
        usual, guesses = (
            action_frequencies(partial)(states),
            {"neighbours": neighbours_table(partial)(states)},
        )
        for view, recipe in VIEWS.items():
            runs.append(trained(lab, partial, replace(recipe, steps=SMALLER_STEPS, seed=fold)))
            guesses[view] = predict(runs[-1].policy, observe, states)
        for (name, guess), (gain, score) in product(guesses.items(), GAINS.items()):
            found[f"{name}.{gain}"].append(score(usual, counts) - score(guess, counts))
    for gain in GAINS:
        found[f"lead.{gain}"] = np.subtract(found[f"maps_only.{gain}"], found[f"neighbours.{gain}"]).tolist()
    settings = {"block": BLOCK, "steps": SMALLER_STEPS}
    return Result(with_intervals("taxi.blocks", found), seeds(lab), settings, dict(found), **cost(runs))


def fleet_fifths(city: City) -> dict[str, City]:
    """The city with only the decisions of its most, or least, occupied fifth of cabs, on the fleet's maps."""
    arrays, _ = storage.load(city_folder() / "fifths.npz", "table of decisions")
    return {
        fifth: replace(
            city,
            **{  # type: ignore[arg-type]
                split: ActionCounts(
                    *(arrays[f"{fifth}/{split}/{part}"].astype(np.int64) for part in ActionCounts._fields)
                )
                for split in SPLITS
            },
        )
        for fifth in FIFTHS
    }


def rebuild_fifths(archive: Path) -> None:
    arrays = {}
    for fifth in FIFTHS:
        group = san_francisco.prepare_san_francisco(archive, drivers=f"{fifth}-fifth")
        for split, part in product(SPLITS, ActionCounts._fields):
            arrays[f"{fifth}/{split}/{part}"] = narrowest(getattr(getattr(group, split), part))
    storage.save(city_folder() / "fifths.npz", "table of decisions", arrays)


@recorded_as("taxi_fifths")
def fifths(lab: Lab) -> Result:
    """Do the cabs that are occupied most seek differently from those that are occupied least?"""
    if archive := san_francisco.archive():
        rebuild_fifths(archive)
    city = load_city()
    observe, states = Observer(city, lab.device), city.sample_states(lab.scaled(300, least=4))
    figures, found, runs = {}, defaultdict(list), []
    for fifth, group in fleet_fifths(city).items():
        actions = np.sum([getattr(group, split).counts.sum(0) for split in SPLITS], 0)
        figures[f"taxi.fifths.{fifth}.minutes_a_pickup"] = actions.sum() / actions[PICKUP] * city.step / 60
        figures[f"taxi.fifths.{fifth}.stay_share"] = actions[STAY] / actions.sum()
        for (view, recipe), seed in product(VIEWS.items(), seeds(lab)):
            runs.append(trained(lab, group, replace(recipe, steps=SMALLER_STEPS, seed=seed)))
            for name, pull in zip(TRAFFIC, pulls(runs[-1].policy, observe, states).mean(0), strict=True):
                found[f"{fifth}.{view}.{name}"].append(pull)
    for view, name in product(VIEWS, TRAFFIC):
        top, bottom = (found[f"{fifth}.{view}.{name}"] for fifth in FIFTHS)
        found[f"difference.{view}.{name}"] = np.subtract(top, bottom).tolist()
    settings = {"states": len(states), "steps": SMALLER_STEPS}
    return Result(figures | with_intervals("taxi.fifths", found), seeds(lab), settings, **cost(runs))


@recorded_as("taxi_shenzhen")
def shenzhen(lab: Lab) -> Result:
    """A policy for each of five Shenzhen drivers, on the paper's grid, with maps from the other four.

    Without the files, the last record stands.
    """
    if not (source := os.environ.get(SHENZHEN_VARIABLE)):
        return recorded(shenzhen)
    from xgail_lib.taxi.preparing.prepare import Settings, prepare_city
    from xgail_lib.taxi.reading import ReadOptions

    paper_grid = Settings(bounds=(113.75, 22.44, 114.63, 22.87), cell_size=0.01)
    found, runs = defaultdict(list), []
    for driver in "01234":
        city = prepare_city(
            source, replace(paper_grid, drivers=driver), ReadOptions(timezone="Asia/Shanghai")
        )
        runs.append(trained(lab, city, Recipe(steps=1000)))
        states, counts = city.test
        found["policy"].append(nll(predict(runs[-1].policy, Observer(city, lab.device), states), counts))
        for baseline in (action_frequencies, cell_table, cell_time_table):
            found[baseline.__name__].append(nll(baseline(city)(states), counts))
        found["decisions"].append(city.summary["decisions"])
    found["gain"] = np.subtract(found["action_frequencies"], found["policy"]).tolist()
    found["gain_over_table"] = np.subtract(found["cell_time_table"], found["policy"]).tolist()
    return Result(with_intervals("taxi.shenzhen", found), 0, {"steps": 1000}, **cost(runs))
