"""The paper's findings in San Francisco, for its busiest and idlest cabs, and for five Shenzhen taxis."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter

from xgail_lib.course.records import Lab, Result, recorded, recorded_as, with_intervals
from xgail_lib.course.studies.taxi import san_francisco
from xgail_lib.course.studies.taxi.runs import PAPER_OBSERVATION, seeds, trained
from xgail_lib.support import storage
from xgail_lib.taxi.explaining.findings import Finding, retest_findings
from xgail_lib.taxi.explaining.interventions import pulls, usual_swings
from xgail_lib.taxi.explaining.measures import PERIOD_HALF_HOURS
from xgail_lib.taxi.explaining.tastes import REACHES, measure_tastes
from xgail_lib.taxi.learning.fit import FREQUENCIES, POLICY, measure_fit
from xgail_lib.taxi.learning.observations import Observer
from xgail_lib.taxi.learning.recipes import Recipe
from xgail_lib.taxi.learning.strategy import load_strategy
from xgail_lib.taxi.world.channels import TRAFFIC
from xgail_lib.taxi.world.city import City, city_folder, load_city
from xgail_lib.taxi.world.folds import pack_moves
from xgail_lib.taxi.world.grid import PICKUP, STAY
from xgail_lib.taxi.world.layers import Layer
from xgail_lib.taxi.world.packing import narrowest, pack, unpack
from xgail_lib.taxi.world.states import SLOTS_PER_PERIOD
from xgail_lib.taxi.world.tally import Tally

VIEWS = {"default": Recipe(), "paper_observation": PAPER_OBSERVATION}
PLACEBO_WIDTHS = (1, 1.5, 2, 3, 4, 6)  # cells; one layer of each in every trial
FIFTHS = ("top", "bottom")
_FIFTHS_KIND = "table of decisions"
SHENZHEN_VARIABLE = "XGAIL_SHENZHEN"


def figures_of(prefix: str, found: Sequence[Finding]) -> dict[str, float]:
    """Whether each finding is `settled`, its `direction`, and the range of its deciding estimates."""
    figures: dict[str, float] = {}
    for finding in found:
        name = f"{prefix}.{finding.channel}"
        figures[f"{name}.settled"] = int(finding.direction is not None)
        figures[f"{name}.direction"] = finding.direction or 0
        for reach in REACHES:
            deciding = [each for each in finding.estimates if each.decides and each.reach == reach]
            figures[f"{name}.{reach}.least"] = min(each.mean for each in deciding)
            figures[f"{name}.{reach}.most"] = max(each.mean for each in deciding)
    return figures


@recorded_as("taxi_findings")
def verdicts(lab: Lab) -> Result:
    """What a report on San Francisco says, from the shipped policy."""
    city = load_city()
    found = retest_findings(load_strategy(city=city, device=lab.device).policy, Observer(city, lab.device))
    return Result(figures_of("taxi.finding", found), details={"findings": [f.as_json() for f in found]})


@recorded_as("taxi_interventions")
def interventions(lab: Lab) -> Result:
    """Each channel's pull on a moving driver, for our policy and for one on the paper's observation."""
    city = load_city()
    observe, states = Observer(city, lab.device), city.sample_states(lab.scaled(500, least=4))
    found = defaultdict(list)
    for (view, recipe), seed in product(VIEWS.items(), seeds(lab)):
        policy = trained(lab, city, replace(recipe, seed=seed)).policy
        for name, pull in zip(TRAFFIC, pulls(policy, observe, states).mean(0), strict=True):
            found[f"{view}.{name}"].append(pull)
    settings = {"states": len(states), "swings": usual_swings(observe)}
    return Result(with_intervals("taxi.pull", found), seeds(lab), settings, dict(found))


def placebo_layers(city: City, seed: int) -> tuple[Layer, ...]:
    """Smooth random maps that drift through the day. No driver has ever seen them."""
    noise = np.random.default_rng(seed).normal(
        size=(len(PLACEBO_WIDTHS), *city.hours.shape, *city.grid.shape)
    )
    return tuple(
        Layer(f"placebo {width}", gaussian_filter(values, (0, PERIOD_HALF_HOURS, width, width), mode="wrap"))
        for width, values in zip(PLACEBO_WIDTHS, noise, strict=True)
    )


@recorded_as("taxi_placebo_layers")
def placebos(lab: Lab) -> Result:
    """How often San Francisco's real drivers are said to like or dislike a made-up map."""
    city, trials, said = load_city(), list(range(lab.scaled(10))), []
    for seed in trials:
        tastes = measure_tastes(replace(city, layers=placebo_layers(city, seed)))
        said += [taste.direction for taste in tastes[-len(PLACEBO_WIDTHS) :]]
    counts = {"layers": len(said), "claimed": said.count(1) + said.count(-1), "cleared": said.count(0)}
    return Result({f"taxi.placebo.{name}": count for name, count in counts.items()}, trials)


def rebuild_fifths(archive: Path) -> None:
    """Store the moves of the most and the least occupied fifth of cabs, only as finely as verdicts need."""
    arrays = {}
    for fifth in FIFTHS:
        group = san_francisco.prepare_san_francisco(archive, drivers=f"{fifth}-fifth")
        space, moves = group.space, group.moves_by_fold()
        assert moves is not None
        period_start = moves.half_hour // PERIOD_HALF_HOURS * PERIOD_HALF_HOURS * SLOTS_PER_PERIOD
        state = space.arriving(space.pack(period_start, moves.cell), moves.heading, 0)
        keys = pack_moves(space, state, moves.direction, moves.day_fold, moves.cab_fold)
        folds = Tally.of(keys, moves.count)
        arrays[f"{fifth}/states"], arrays[f"{fifth}/counts"] = folds.keys, narrowest(folds.counts)
        arrays[f"{fifth}/actions"] = np.array(group.summary["action_counts"])
    storage.save(city_folder() / "fifths.npz", _FIFTHS_KIND, pack(arrays))


@recorded_as("taxi_fifths")
def fifths(lab: Lab) -> Result:
    """The verdicts for the cabs that are occupied most, and least, with the whole fleet's maps and policy."""
    if archive := san_francisco.archive():
        rebuild_fifths(archive)
    city, arrays = load_city(), unpack(storage.load(city_folder() / "fifths.npz", _FIFTHS_KIND)[0])
    policy, observe = load_strategy(city=city, device=lab.device).policy, Observer(city, lab.device)
    figures, details = {}, {}
    for fifth in FIFTHS:
        group = replace(city, folds=Tally(arrays[f"{fifth}/states"], arrays[f"{fifth}/counts"]))
        found = retest_findings(policy, observe, measure_tastes(group))
        actions = arrays[f"{fifth}/actions"]
        figures[f"taxi.fifths.{fifth}.minutes_a_pickup"] = actions.sum() / actions[PICKUP] * city.step / 60
        figures[f"taxi.fifths.{fifth}.stay_share"] = actions[STAY] / actions.sum()
        figures |= figures_of(f"taxi.fifths.{fifth}", found)
        details[fifth] = [finding.as_json() for finding in found]
    return Result(figures, details=details)


@recorded_as("taxi_shenzhen")
def shenzhen(lab: Lab) -> Result:
    """The fit and the verdicts for five taxis, on the paper's grid. Without the files, the record stands."""
    if not (source := os.environ.get(SHENZHEN_VARIABLE)):
        return recorded(shenzhen)
    from xgail_lib.taxi.preparing.prepare import Settings, prepare_city
    from xgail_lib.taxi.reading import ReadOptions

    paper_grid = Settings(bounds=(113.75, 22.44, 114.63, 22.87), cell_size=0.01)
    city = prepare_city(source, paper_grid, ReadOptions(timezone="Asia/Shanghai"))
    policy, observe = trained(lab, city, Recipe()).policy, Observer(city, lab.device)
    fit, found = measure_fit(policy, observe), retest_findings(policy, observe)
    figures = {
        "taxi.shenzhen.decisions": city.summary["decisions"],
        "taxi.shenzhen.policy": fit.scores[POLICY][0],
        "taxi.shenzhen.action_frequencies": fit.scores[FREQUENCIES][0],
        "taxi.shenzhen.best_table": fit.scores[fit.best_table][0],
    }
    details = {"findings": [finding.as_json() for finding in found]}
    return Result(figures | figures_of("taxi.shenzhen", found), 0, {"step": city.step}, details)
