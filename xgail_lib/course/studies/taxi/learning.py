"""Chapters 1 and 2: the city's statistics, and how well each way of learning fits them."""

import copy
from dataclasses import asdict, replace
from functools import partial

import numpy as np

from xgail_lib.course.records import Lab, Result, recorded_as, with_interval
from xgail_lib.course.studies.taxi import san_francisco
from xgail_lib.course.studies.taxi.runs import PAPER_VIEW, cost, seeds, trained
from xgail_lib.taxi.learning.baselines import (
    action_frequencies,
    cell_table,
    heading_tables,
    table_predictions,
)
from xgail_lib.taxi.learning.decisions import decisions_of
from xgail_lib.taxi.learning.evaluation import (
    Predictor,
    direction_nll,
    gap_closed,
    nll,
    predict,
    roll_out,
    rollout_errors,
)
from xgail_lib.taxi.learning.fit import lead_over
from xgail_lib.taxi.learning.nets import Policy
from xgail_lib.taxi.learning.observations import Observer
from xgail_lib.taxi.learning.recipes import PAPER_EPOCHS, PRESETS, Recipe
from xgail_lib.taxi.learning.strategy import load_strategy
from xgail_lib.taxi.world.city import TEST, City, city_folder, load_city
from xgail_lib.taxi.world.grid import STAY

# The names of figures, and of the presets and tables that they are about.
SHIPPED = {
    "default": "default",
    "cloning": "cloning",
    "rollouts": "rollouts",
    "paper_observation": PAPER_VIEW,
}
TABLES = {
    "frequencies": "action frequencies",
    "cell_table": "table by cell",
    "cell_time_table": "table by cell and time",
    "heading_table": "table by cell and heading",
    "standing_table": "table by cell, heading and standing",
    "full_table": "table by cell, heading, standing and time",
}
UNSHIPPED = {
    "plain": Recipe(knows_policy=False, rate=3e-4),  # eq. 4's own classifier; at 3e-3 it diverges
    "paper": replace(PRESETS["paper"], steps=300),  # enough to time it
    "paper_layers": replace(PRESETS["paper"], method="cloning", steps=3000, rate=0.003, anneal=True),
}
EVERY_SEED = ("default", "cloning", "paper_observation")  # the others are trained once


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


def scored(name: str, probabilities: np.ndarray, counts: np.ndarray) -> dict[str, float]:
    return {
        f"taxi.{name}.nll": nll(probabilities, counts),
        f"taxi.{name}.direction_nll": direction_nll(probabilities, counts),
    }


def on_test_days(policy: Policy, observe: Observer, headings: bool = True) -> tuple[np.ndarray, np.ndarray]:
    """A policy's probabilities at the test states, and what the drivers did there."""
    states, counts = decisions_of(observe.city, "test", headings and policy.sees_heading)
    return predict(policy, observe, states), counts


@recorded_as("taxi_training")
def training(lab: Lab) -> Result:
    """Train every recipe, ship seed 0 of four of them, and score all seeds on the test days."""
    city = load_city()
    observe = Observer(city, lab.device)
    floor, *tables = (nll(*pair) for pair in table_predictions(city).values())
    recipes = {name: PRESETS[preset] for name, preset in SHIPPED.items()} | UNSHIPPED
    figures: dict[str, float] = {}
    curves, runs = {}, []
    for name, recipe in recipes.items():
        chosen = seeds(lab) if name in EVERY_SEED else [0]
        strategies = [trained(lab, city, replace(recipe, seed=seed)) for seed in chosen]
        answers = [on_test_days(strategy.policy, observe) for strategy in strategies]
        if name in SHIPPED:
            strategies[0].save(city_folder(), SHIPPED[name])
        else:
            figures |= scored(name, *answers[0])
        if name in EVERY_SEED:
            scores = [nll(*answer) for answer in answers]
            gaps = [gap_closed(score, floor, min(tables)) for score in scores]
            figures |= with_interval(f"taxi.seeds.{name}.nll", scores)
            figures |= with_interval(f"taxi.seeds.{name}.gap_closed", gaps)
        figures[f"taxi.{name}.seconds"] = cost(strategies)["seconds"] / len(strategies)
        figures[f"taxi.{name}.updates"] = strategies[0].recipe.steps
        curves[name] = {key: strategies[0].log[key] for key in ("steps", "validation_nll")}
        runs += strategies

    as_in_the_paper = PAPER_EPOCHS * city.train.counts.sum() / recipes["paper"].batch
    share = figures["taxi.paper.updates"] / as_in_the_paper
    figures |= {
        "taxi.paper.share_of_epochs": share,
        "taxi.paper.million_updates_in_all": as_in_the_paper / 1e6,
        "taxi.paper.days_in_all": figures["taxi.paper.seconds"] / share / 86_400,
    }
    return Result(figures, seeds(lab), {name: asdict(r) for name, r in recipes.items()}, curves, **cost(runs))


@recorded_as("taxi_fit")
def fit(lab: Lab) -> Result:
    """The negative log-likelihood of the test days' decisions, under each table and each shipped policy."""
    city = load_city()
    observe, tables = Observer(city, lab.device), table_predictions(city)
    policies = shipped_policies(city, lab.device)
    habit_alone = copy.deepcopy(policies["default"])
    habit_alone.get_parameter("logits.taste.weights").zero_()
    answers = {name: tables[label] for name, label in TABLES.items()}
    answers |= {name: on_test_days(policy, observe) for name, policy in policies.items()}
    answers["habit_alone"] = on_test_days(habit_alone, observe)
    answers["heading_hidden"] = on_test_days(policies["default"], observe, headings=False)

    figures = {key: value for name, answer in answers.items() for key, value in scored(name, *answer).items()}
    best = min(TABLES, key=lambda name: figures[f"taxi.{name}.nll"])
    figures["taxi.best_table.nll"] = figures[f"taxi.{best}.nll"]
    scores = (figures[f"taxi.{name}.nll"] for name in ("default", "frequencies", best))
    figures["taxi.gap_closed"] = gap_closed(*scores)
    cells = city.space.cell(decisions_of(city, "test").states)
    lead = lead_over(answers["default"][0], *answers["full_table"], cells)
    figures |= {
        f"taxi.lead_over_table{end}": part for end, part in zip(("", ".low", ".high"), lead, strict=True)
    }
    return Result(figures, seed=0)


def shipped_policies(city: City, device: str) -> dict[str, Policy]:
    return {
        name: load_strategy(None, file, city=city, device=device).policy for name, file in SHIPPED.items()
    }


@recorded_as("taxi_driving")
def driving(lab: Lab) -> Result:
    """How far each predictor's own searches land from the test days' visits and episode lengths."""
    city, episodes = load_city(), lab.scaled(10_000, least=50)
    observe = Observer(city, lab.device)
    drivers: dict[str, Predictor] = {
        "frequencies": action_frequencies(city),
        "cell_table": cell_table(city),
        "standing_table": heading_tables(city)[TABLES["standing_table"]],
    }
    drivers |= {
        name: partial(predict, net, observe) for name, net in shipped_policies(city, lab.device).items()
    }
    figures: dict[str, float] = {}
    details = {}
    for name, predictor in drivers.items():
        drives = [roll_out(predictor, city, episodes, seed, headings=True) for seed in seeds(lab)]
        errors = [rollout_errors(*drive, city) for drive in drives]
        for measure in errors[0]:
            figures |= with_interval(f"taxi.{name}.{measure}", [error[measure] for error in errors])
        if name in ("frequencies", "default"):
            details[name] = {"visits": np.sum([visits for visits, _ in drives], 0)}
    return Result(figures, seeds(lab), {"episodes": episodes}, details)
