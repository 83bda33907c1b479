"""Chapters 1 and 2: the city's statistics, and how well each way of learning fits them."""

from dataclasses import asdict, replace
from functools import partial

import numpy as np
import torch

from xgail_lib.course.records import Lab, Result, recorded_as, with_interval
from xgail_lib.course.studies.taxi import san_francisco
from xgail_lib.course.studies.taxi.runs import cost, seeds, trained
from xgail_lib.taxi.learning.baselines import action_frequencies, cell_table, cell_time_table
from xgail_lib.taxi.learning.evaluation import (
    Predictor,
    direction_nll,
    gap_closed,
    nll,
    predict,
    roll_out,
    rollout_errors,
)
from xgail_lib.taxi.learning.observations import Observer
from xgail_lib.taxi.learning.recipes import PRESETS, Recipe
from xgail_lib.taxi.learning.strategy import load_strategy
from xgail_lib.taxi.learning.training import train
from xgail_lib.taxi.world.city import TEST, City, city_folder, load_city
from xgail_lib.taxi.world.grid import STAY

SHIPPED = ("default", "rollouts", "cloning")
# Eq. 4 with an ordinary discriminator. It collapses at the default rate, so it gets a gentler one.
UNSHIPPED = {"paper": PRESETS["paper"], "plain": Recipe(knows_policy=False, rate=2e-4)}


@recorded_as("taxi_statistics")
def statistics(lab: Lab) -> Result:
    """What Stage 1 read and counted."""
    city = load_city()
    counts = {
        name: city.summary[name] for name in ("rows_read", "rows_kept", "taxis", "pickups", "decisions")
    }
    counts |= {
        "reachable_cells": int(city.reachable.sum()),
        "training_states": len(city.train.states),
        "training_decisions": int(city.train.counts.sum()),
        "stay_share": city.summary["action_counts"][STAY] / city.summary["decisions"],
        "mean_length": np.average(np.arange(city.lengths.shape[1]), weights=city.lengths[TEST]),
    }
    return Result({f"taxi.city.{name}": value for name, value in counts.items()}, settings=asdict(city.grid))


def rebuild_city() -> str:
    """Make the shipped statistics anew if the archive is at hand, and say what was done."""
    if (archive := san_francisco.archive()) is None:
        return (
            f"Starting from the shipped statistics. To rebuild them, download Cabspotting from "
            f"{san_francisco.ARCHIVE_SOURCE} and set {san_francisco.ARCHIVE_VARIABLE} to its path."
        )
    san_francisco.prepare_san_francisco(archive).save(city_folder())
    return "Rebuilt the statistics from the archive."


@recorded_as("taxi_training")
def training(lab: Lab) -> Result:
    """Train every recipe, ship seed 0 of three of them, and score all seeds on the test days."""
    city = load_city()
    observe, (states, counts) = Observer(city, lab.device), city.test
    floor, table = (nll(baseline(city)(states), counts) for baseline in (action_frequencies, cell_time_table))
    figures: dict[str, float] = {}
    curves, runs = {}, []
    for name, recipe in (PRESETS | UNSHIPPED).items():
        chosen = seeds(lab) if name in SHIPPED else [0]
        strategies = [trained(lab, city, replace(recipe, seed=seed)) for seed in chosen]
        guesses = [predict(strategy.policy, observe, states) for strategy in strategies]
        scores = [nll(guess, counts) for guess in guesses]
        gaps = [gap_closed(score, floor, table) for score in scores]
        if name in SHIPPED:
            strategies[0].save(city_folder(), name)
            figures |= with_interval(f"taxi.seeds.{name}.gap_closed", gaps)
            figures |= with_interval(f"taxi.seeds.{name}.nll", scores)
        else:
            figures[f"taxi.{name}.direction_nll"] = direction_nll(guesses[0], counts)
            figures |= {f"taxi.{name}.nll": scores[0], f"taxi.{name}.gap_closed": gaps[0]}
        curves[name] = strategies[0].log
        runs += strategies
    recipes = {name: asdict(recipe) for name, recipe in (PRESETS | UNSHIPPED).items()}
    return Result(figures, seeds(lab), recipes, curves, **cost(runs))


def predictors(city: City, device: str) -> dict[str, Predictor]:
    """The three count tables and the three shipped policies."""
    observe = Observer(city, device)
    tables = {"frequencies": action_frequencies, "cell_table": cell_table, "cell_time_table": cell_time_table}
    policies = {name: load_strategy(None, name, city=city, device=device).policy for name in SHIPPED}
    return {name: table(city) for name, table in tables.items()} | {
        name: partial(predict, policy, observe) for name, policy in policies.items()
    }


@recorded_as("taxi_fit")
def fit(lab: Lab) -> Result:
    """Each predictor's negative log-likelihood of the test days' decisions."""
    city = load_city()
    figures = {}
    for name, predictor in predictors(city, lab.device).items():
        probabilities = predictor(city.test.states)
        figures[f"taxi.{name}.nll"] = nll(probabilities, city.test.counts)
        figures[f"taxi.{name}.direction_nll"] = direction_nll(probabilities, city.test.counts)
    scores = (figures[f"taxi.{name}.nll"] for name in ("default", "frequencies", "cell_time_table"))
    return Result(figures | {"taxi.gap_closed": gap_closed(*scores)}, seed=0)


@recorded_as("taxi_driving")
def driving(lab: Lab) -> Result:
    """How far each predictor's own searches land from the test days' visits and episode lengths."""
    city, episodes = load_city(), lab.scaled(20_000, least=50)
    figures: dict[str, float] = {}
    details, drivers, observe = {}, predictors(city, lab.device), Observer(city, lab.device)
    for name, recipe in UNSHIPPED.items():
        drivers[name] = partial(predict, trained(lab, city, recipe).policy, observe)
    for name, predictor in drivers.items():
        drives = [roll_out(predictor, city, episodes, seed) for seed in seeds(lab)]
        errors = [rollout_errors(*drive, city) for drive in drives]
        for measure in errors[0]:
            figures |= with_interval(f"taxi.{name}.{measure}", [error[measure] for error in errors])
        if name in ("frequencies", "default"):
            details[name] = {"visits": np.sum([visits for visits, _ in drives], 0)}
    return Result(figures, seeds(lab), {"episodes": episodes}, details)


@recorded_as("taxi_training_time")
def training_time(lab: Lab) -> Result:
    """The default recipe from scratch on a processor with two threads, whatever the lab's device."""
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        log = train(load_city(), Recipe(steps=lab.scaled(Recipe.steps)), device="cpu").log
    finally:
        torch.set_num_threads(threads)
    figures = {"taxi.default.cpu_minutes": log["seconds"] / 60}
    return Result(figures, 0, {"validation_nll": min(log["validation_nll"])}, hardware=log["hardware"])
