"""Advice in simulated cities, where it can really be followed. Seed 100 served to try these studies out."""

import time
from collections import defaultdict
from typing import Any

from xgail_lib.course.records import Lab, Result, recorded_as, with_intervals
from xgail_lib.taxi.advising.adviser import Adviser
from xgail_lib.taxi.advising.drivers import compare_drivers
from xgail_lib.taxi.advising.trial import TrialCity, advised

TAXIS, DAYS = 100, 15
FEW = 0.03  # of the fleet: enough to measure, and too few to crowd one another much
WORLDS: dict[str, dict] = {
    "plain": {"sharing": 0},
    "shared": {"sharing": 0.5},
    "outages": {"sharing": 0, "outages": 0.1},
    "even": {"sharing": 0, "even_demand": True},
}
SHARINGS = {"none": 0.0, "some": 0.5, "all": 1.0}
SHARES = {"tenth": 0.1, "half": 0.5, "whole": 1.0}


@recorded_as("taxi_advice_estimator")
def estimator(lab: Lab) -> Result:
    """The off-policy estimate and the comparison of drivers, each beside the truth.

    In the world "skilled", a fifth of the logged fleet already follows good directions. In the others all
    drivers are alike.
    """
    start, seeds = time.process_time(), list(range(lab.scaled(8, least=2)))
    size: dict[str, Any] = {"taxis": lab.scaled(TAXIS, least=20), "days": lab.scaled(DAYS, least=7)}
    found: dict[str, list[float]] = defaultdict(list)
    covered, too_high, differs = [], [], defaultdict(list)
    for seed in seeds:
        worlds = {name: TrialCity(seed, **size, **dials) for name, dials in WORLDS.items()}
        advisers = {name: Adviser(world.prepare()) for name, world in worlds.items()}
        worlds["skilled"] = advised(worlds["plain"], advisers["plain"], 0.2)
        advisers["skilled"] = Adviser(worlds["skilled"].prepare())
        for name, world in worlds.items():
            adviser = advisers[name]
            # Without rivals for its passengers, the whole fleet can try the advice at once.
            trial = advised(world, adviser, FEW if world.sharing else 1)
            true = 1 - trial.minutes_per_fare().followers / world.minutes_per_fare().fleet
            estimate = adviser.saving.share
            assert estimate is not None
            for kind, value in {
                "promised": adviser.saving.promised,
                "estimated": estimate.mean,
                "true": true,
            }.items():
                found[f"{name}.{kind}"].append(value)
            covered.append(estimate.low <= true <= estimate.high)
            too_high.append(true < estimate.low)
            differs["skilled" if name == "skilled" else "alike"].append(compare_drivers(adviser.city).differs)
    figures = with_intervals("taxi.advice.trial", found) | {
        "taxi.advice.trial.cities": len(covered),
        "taxi.advice.trial.covered": sum(covered),
        "taxi.advice.trial.too_high": sum(too_high),
    }
    for kind, verdicts in differs.items():
        figures |= {
            f"taxi.drivers.{kind}.fleets": len(verdicts),
            f"taxi.drivers.{kind}.differ": sum(verdicts),
        }
    return Result(figures, seeds, size | {"worlds": WORLDS}, dict(found), time.process_time() - start)


@recorded_as("taxi_advice_crowding")
def crowding(lab: Lab) -> Result:
    """What followers, and the whole fleet, save when a tenth, half and all of it follow the same advice."""
    start, seeds = time.process_time(), list(range(lab.scaled(5, least=2)))
    size: dict[str, Any] = {"taxis": lab.scaled(TAXIS, least=10), "days": lab.scaled(DAYS, least=5)}
    found: dict[str, list[float]] = defaultdict(list)
    for seed in seeds:
        for name, sharing in SHARINGS.items():
            world = TrialCity(seed, **size, sharing=sharing)
            adviser, usual = Adviser(world.prepare()), world.minutes_per_fare().fleet
            for part, share in SHARES.items():
                minutes = advised(world, adviser, share).minutes_per_fare()
                found[f"{name}.{part}"].append(1 - minutes.followers / usual)
                found[f"{name}.{part}.fleet"].append(1 - minutes.fleet / usual)
    figures = with_intervals("taxi.advice.crowding", found)
    return Result(figures, seeds, size | {"sharing": SHARINGS}, dict(found), time.process_time() - start)
