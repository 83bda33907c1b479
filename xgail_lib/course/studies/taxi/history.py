"""How much of the heading's worth is real, and how much leaks from the next move?

A taxi's position on the minute is interpolated toward its next fix, so its latest move holds a little of the
move that follows. History that is one minute older cannot.
"""

from dataclasses import replace

import numpy as np

from xgail_lib.course.records import Lab, Result, recorded, recorded_as
from xgail_lib.course.studies.taxi import san_francisco
from xgail_lib.taxi.learning.baselines import cell_time_table, heading_tables
from xgail_lib.taxi.learning.evaluation import direction_nll, nll
from xgail_lib.taxi.world.city import SPLIT_OF_FOLD, SPLITS, ActionCounts, load_city
from xgail_lib.taxi.world.grid import ACTIONS
from xgail_lib.taxi.world.states import standing_bin
from xgail_lib.taxi.world.tally import Tally

SCORES = {"nll": nll, "directions": direction_nll}


@recorded_as("taxi_older_history")
def older_history(lab: Lab) -> Result:
    """The finest table with headings, on test days. Without the archive, the last record stands."""
    if (archive := san_francisco.archive()) is None:
        return recorded(older_history)
    from xgail_lib.taxi.preparing.episodes import arrivals

    city = load_city()
    space, parts = city.space, []
    for driving, decisions in san_francisco.drives(archive):
        index = np.arange(len(decisions.tick))
        heading, stays = (part[index - ~decisions.first] for part in arrivals(decisions))
        cell = driving.cell[decisions.tick]
        state = space.at_half_hour(space.half_hour(space.pack(driving.moment[decisions.tick], cell)), cell)
        key = (
            space.arriving(state, heading, standing_bin(stays * city.step)) * len(ACTIONS) + decisions.action
        )
        split = SPLIT_OF_FOLD[driving.day_fold[decisions.tick]]
        parts.append(np.stack([key, split])[:, city.reachable.ravel()[cell]])
    keys, splits = np.concatenate(parts, 1)
    older = {name: ActionCounts.of(Tally.of(keys[splits == number])) for number, name in enumerate(SPLITS)}

    guesses = {"none": (cell_time_table(city)(city.test.states), city.test.counts)}
    for name, decided in (("latest", city.with_heading), ("older", older)):
        assert decided is not None
        *_, finest = heading_tables(replace(city, with_heading=decided)).values()
        guesses[name] = finest(decided["test"].states), decided["test"].counts
    figures: dict[str, float] = {}
    for measure, score in SCORES.items():
        found = {name: score(*guess) for name, guess in guesses.items()}
        found["kept"] = (found["none"] - found["older"]) / (found["none"] - found["latest"])
        figures |= {f"taxi.history.{name}.{measure}": value for name, value in found.items()}
    return Result(figures, settings={"decisions": int(older["test"].counts.sum())})
