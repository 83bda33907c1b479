"""Drop a taxi on the map; see the advised route, and the minutes to a fare with and without the advice."""

from collections.abc import Iterator

import numpy as np

from xgail_lib.errors import InputError
from xgail_lib.taxi.advising.advice import THIN_VISITS, advise, follow, goal_of, minutes_saved
from xgail_lib.taxi.advising.adviser import Adviser, adviser_for
from xgail_lib.taxi.advising.counts import ANY_HEADING, middle_of, period_of, periods
from xgail_lib.taxi.advising.wording import name_of_cell, name_of_period
from xgail_lib.taxi.world.grid import ACTIONS, DIRECTIONS
from xgail_lib.viz.explorers.city_explorer import Cab
from xgail_lib.viz.explorers.widget import Explorer, View, levels

SCALE = (5, 45)  # minutes, at the two ends of the colours


def advice() -> Explorer:
    """Click any street of San Francisco, and choose the hours. It answers alike with a kernel and without."""
    cab = Cab()
    city, adviser = cab.city, adviser_for(cab.city)
    cells = np.flatnonzero(city.reachable).tolist()

    def answer(cell: int, period: int) -> Iterator[View]:
        if cell not in cells or period not in periods(city):
            raise InputError(f"Choose a cell that taxis reach, and a period from 0 to {periods(city)[-1]}.")
        yield {"text": advise(city, middle_of(city, int(period), int(cell))).headline}

    scenery = cab.scenery() | {
        "reachable": cells,
        "names": [name_of_cell(city, cell) for cell in range(city.grid.cells)],
        "places": [[int(city.grid.cell_of(lat, lon)), name] for name, lat, lon in city.places],
        "directions": ACTIONS[:DIRECTIONS],
        "scale": SCALE,
        "periods": [_period(adviser, period, cells) for period in periods(city)],
    }
    start = city.state_at("Glen Park Station", "18:50")
    choice = {"cell": float(city.space.cell(start)), "period": float(period_of(city, start))}
    return Explorer("advice", scenery, choice, {}, answer)


def _period(adviser: Adviser, period: int, cells: list[int]) -> View:
    """Lists in the order of `cells`, with minutes in tenths, and None where no saving is given."""
    city, plan = adviser.city, adviser.plan(period)
    usual = plan.model.usual_minutes[:, ANY_HEADING]
    routes = [follow(plan, cell, ANY_HEADING) for cell in cells]
    minutes = np.vstack([usual, minutes_saved(adviser, period)[..., ANY_HEADING]])[:, cells]
    visits = adviser.train.visits(period).exits[cells, ANY_HEADING].sum(-1)
    return {
        "name": name_of_period(city, period),
        "map": levels(np.log(usual), np.log(SCALE[0]), np.log(SCALE[1]), city.reachable.ravel()),
        "ways": plan.directions[cells, ANY_HEADING].tolist(),
        "routes": [np.diff(route).tolist() for route in routes],
        "goals": [goal_of(plan, route) for route in routes],
        "tenths": [[None if np.isnan(one) else round(10 * one) for one in row] for row in minutes.tolist()],
        "thin": (visits < THIN_VISITS).astype(int).tolist(),
    }
