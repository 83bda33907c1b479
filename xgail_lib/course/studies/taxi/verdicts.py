"""How often each procedure tells the truth about simulated drivers, and what feedback does to it."""

import json
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from itertools import product
from typing import Any

import numpy as np

from xgail_lib.course.records import Lab, Result, recorded_as
from xgail_lib.course.studies.taxi import procedures
from xgail_lib.course.studies.taxi.cities import KINDS, TEST_SEED, benchmark_cities, planted_directions
from xgail_lib.course.studies.taxi.runs import PAPER_OBSERVATION, trained
from xgail_lib.support import storage
from xgail_lib.support.intervals import clustered_mean, mean_interval
from xgail_lib.taxi.explaining.findings import retest_findings
from xgail_lib.taxi.explaining.measures import PAPERS_WAY, WAYS
from xgail_lib.taxi.explaining.tastes import measure_tastes
from xgail_lib.taxi.learning.observations import Observer
from xgail_lib.taxi.learning.recipes import Recipe
from xgail_lib.taxi.learning.strategy import Strategy
from xgail_lib.taxi.world.channels import TRAFFIC
from xgail_lib.taxi.world.simulate import SimulatedCity

Trial = dict[str, Any]  # what was found in one city, as plain JSON

LARGE_FLEET = 100
FEEDBACKS = (0.0, 0.25, 0.5, 0.75, 1.0)
SWEPT_LIKES = ((0.0, 0.0, 0.0, 0.0), (0.8, 0.0, -0.8, 0.0))
SWEPT_CITY = SimulatedCity(seed=0, taxis=150, sharing=0.0, hidden=1.0)
NOON = 12 * 60


@recorded_as("taxi_verdicts")
def benchmark(lab: Lab) -> Result:
    """Every procedure's verdicts in every test city, scored against the planted tastes."""
    cities = benchmark_cities()
    # A small budget takes cities from all over the list.
    chosen = np.linspace(0, len(cities) - 1, lab.scaled(len(cities), least=2)).round().astype(int)
    trials: list[Trial] = []
    for kind, world in (cities[index] for index in chosen):
        trial = _resumed(lab, _all_procedures, _within_budget(world, lab))
        trials.append({"kind": kind, "taxis": world.taxis, "truth": planted_directions(world)} | trial)

    figures: dict[str, float] = {"taxi.verdicts.cities": len(trials)}
    for name in trials[0]["said"]:
        prefix = "taxi.verdicts" if name == "ours" else f"taxi.verdicts.{name}"
        figures |= {f"{prefix}.{score}": value for score, value in scores(trials, name).items()}
    details = {"cities": [_one_line(trial) for trial in trials]}
    settings = {"kinds": KINDS, "pictures": procedures.PICTURES, "large_fleet": LARGE_FLEET}
    return Result(figures, TEST_SEED, settings, details, sum(trial["seconds"] for trial in trials))


def scores(trials: Sequence[Trial], name: str) -> dict[str, float]:
    """One procedure's shares of false verdicts and of tastes found, with 95% intervals over cities.

    A verdict is false if it is not "unclear" and is not the truth. Jams are no further taste to find.
    """
    rows = [
        (city, trial["kind"], trial["taxis"], channel, truth, trial["said"][name][channel])
        for city, trial in enumerate(trials)
        for channel, truth in trial["truth"].items()
    ]
    city, kind, taxis, channel, truth, said = map(np.array, zip(*rows, strict=True))
    right, firm = said == truth, np.not_equal(said, None)  # type: ignore[call-overload]
    indifferent = np.array([not any(trial["truth"].values()) for trial in trials])[city]
    everywhere, single = np.ones(len(rows), bool), np.isin(channel, TRAFFIC)
    large, tastes = taxis >= LARGE_FLEET, single & (truth != 0)
    shares = {
        "false": (firm & ~right, everywhere),
        "false_of_firm": (~right, firm),
        "false_if_indifferent": (firm & ~right, indifferent),
        "found": (right, tastes & large),
        "cleared": (right, single & large & (truth == 0)),
        **{f"false.{each}": (firm & ~right, kind == each) for each in KINDS},
        **{f"found.{each}": (right, tastes & large & (channel == each)) for each in TRAFFIC},
    }
    figures = {}
    for score, (counted, among) in shares.items():
        mean, low, high = clustered_mean(counted & among, among, city)
        figures[score] = mean
        if "." not in score:
            figures |= {f"{score}.low": max(low, 0), f"{score}.high": min(high, 1)}
    figures["false.worst_kind"] = max(figures[f"false.{each}"] for each in KINDS)
    return figures


def _all_procedures(lab: Lab, world: SimulatedCity) -> Trial:
    city = world.prepare()
    observe, tastes = Observer(city, lab.device), measure_tastes(city)
    ours, papers = (trained(lab, city, recipe).policy for recipe in (Recipe(), PAPER_OBSERVATION))
    random = Strategy.untrained(PAPER_OBSERVATION, city).policy.to(lab.device)
    count = lab.scaled(procedures.PICTURES, least=2)
    pictures = procedures.read_pictures(papers, observe, count)
    as_count, *_, as_rate = WAYS
    said = {
        "ours": {found.channel: found.direction for found in retest_findings(ours, observe, tastes)},
        "choices": {taste.channel: taste.direction for taste in tastes},
        "count": procedures.by_one_way(tastes, as_count),
        "rate": procedures.by_one_way(tastes, as_rate),
        "papers_maps": procedures.by_one_way(tastes, PAPERS_WAY),
        "pulls": procedures.by_pulls(papers, observe),
        "paper": procedures.by_pictures(pictures),
        "two_pictures": procedures.by_two_pictures(pictures),
        "random_net": procedures.by_two_pictures(procedures.read_pictures(random, observe, 2)),
        "repeat": procedures.by_repeating_the_paper(),
    }
    return {"said": said}


def _one_line(trial: Trial) -> str:
    """As "shared 100 truth=+0-0 ours=?0-0? ...", with a mark for each of `TRAFFIC` and then for jams."""
    marks = {1: "+", -1: "-", 0: "0", None: "?"}
    spelt = (
        f"{name}={''.join(marks[found.get(channel)] for channel in (*TRAFFIC, 'jams'))}"
        for name, found in ({"truth": trial["truth"]} | trial["said"]).items()
    )
    return " ".join([trial["kind"], str(trial["taxis"]), *spelt])


@recorded_as("taxi_feedback")
def feedback_sweep(lab: Lab) -> Result:
    """One city at each level of feedback, with indifferent drivers and with drivers who have tastes."""
    feedbacks = FEEDBACKS if lab.budget >= 1 else FEEDBACKS[:: len(FEEDBACKS) - 1]
    trials = [
        _resumed(
            lab, _paper_and_ours, _within_budget(replace(SWEPT_CITY, likes=likes, feedback=feedback), lab)
        )
        for likes, feedback in product(SWEPT_LIKES, feedbacks)
    ]
    without, *_, full = trials[: len(feedbacks)]
    figures = {
        f"taxi.feedback.{name}.{channel}": trial["paper"][channel]["mean"]
        for name, trial in (("none", without), ("full", full))
        for channel in TRAFFIC
    }
    seconds = sum(trial.pop("seconds") for trial in trials)
    return Result(figures, SWEPT_CITY.seed, asdict(SWEPT_CITY), {"cities": trials}, seconds)


def _paper_and_ours(lab: Lab, world: SimulatedCity) -> Trial:
    from xgail_lib.viz.explorers.feedback_explorer import shades

    city = world.prepare()
    observe = Observer(city, lab.device)
    ours, papers = (trained(lab, city, recipe).policy for recipe in (Recipe(), PAPER_OBSERVATION))
    pictures = procedures.read_pictures(papers, observe, lab.scaled(procedures.PICTURES, least=2))
    claimed = procedures.by_pictures(pictures)
    findings = {finding.channel: finding for finding in retest_findings(ours, observe)}
    measured = observe.maps[city.space.moment(city.state_at(city.places[0].name, "12:00"))]
    return {
        "likes": world.likes,
        "feedback": world.feedback,
        "maps": [shades(field) for field in (world.fields(NOON)[0], world.hidden_field(NOON), *measured[:2])],
        "paper": {
            channel: mean_interval(column)._asdict() | {"direction": claimed[channel]}
            for channel, column in zip(TRAFFIC, pictures.T, strict=True)
        },
        "ours": {
            channel: {
                "means": [e.mean for e in findings[channel].estimates if e.decides and e.reach == "near"],
                "direction": findings[channel].direction,
            }
            for channel in TRAFFIC
        },
    }


def _within_budget(world: SimulatedCity, lab: Lab) -> SimulatedCity:
    return replace(world, taxis=min(world.taxis, lab.scaled(world.taxis, least=10)))


def _resumed(lab: Lab, work: Callable[[Lab, SimulatedCity], Trial], world: SimulatedCity) -> Trial:
    """Do the work for one city, with its processor seconds, unless an interrupted run already has."""
    name = storage.fingerprint({}, {"work": work.__name__, "budget": lab.budget, **asdict(world)})[:16]
    path = lab.scratch / "verdicts" / f"{name}.json"
    if not path.exists():
        start = time.process_time()
        trial = work(lab, world)
        storage.write_atomically(path, json.dumps(trial | {"seconds": time.process_time() - start}).encode())
    return json.loads(path.read_bytes())
