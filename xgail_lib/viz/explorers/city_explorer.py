"""Pick a place, a time and a direction; see the policy, SpatialAM, SpatialRISE and the sentence."""

import base64
from collections.abc import Iterator
from io import BytesIO
from itertools import product

import numpy as np
from PIL import Image

from xgail_lib import taxi
from xgail_lib.errors import InputError
from xgail_lib.taxi.learning.evaluation import given_a_move
from xgail_lib.taxi.learning.observations import Observer
from xgail_lib.taxi.world.channels import TRAFFIC, UNITS
from xgail_lib.taxi.world.city import City
from xgail_lib.taxi.world.grid import (
    ACTIONS,
    DIRECTIONS,
    METRES_PER_DEGREE,
    PICKUP,
    SLOT_SECONDS,
    STAY,
    metres,
)
from xgail_lib.viz.explorers.stored import Shelf
from xgail_lib.viz.explorers.widget import Explorer, View, Views, amounts, key, signed
from xgail_lib.viz.maps import SHORT_ACTIONS

PLACES = 36
MINUTES = (18 * 60 + 50, 8 * 60 + 30, 23 * 60 + 30)  # the paper's example, the morning rush and late evening
LIKELIEST = ANY_HEADING = -1


class Cab:
    """The shipped city, and one of its policies."""

    def __init__(self, strategy: str = "default") -> None:
        self.city = taxi.load_city()
        self.observe, self.policy = (
            Observer(self.city),
            taxi.load_strategy(name=strategy, city=self.city).policy,
        )

    def state(self, cell: int, minute: int, weekend: int = 0, heading: int = ANY_HEADING) -> int:
        grid = self.city.grid
        if cell not in range(grid.cells) or not self.city.reachable.flat[cell] or not 0 <= minute < 24 * 60:
            raise InputError("Choose a cell that taxis reach, and a minute of the day from 0 to 1439.")
        if heading not in range(ANY_HEADING, DIRECTIONS):
            raise InputError("The heading must be from 0 (north) to 7 (north-west), or -1 for any.")
        state = self.city.space.at(bool(weekend), int(minute) * 60 // SLOT_SECONDS, cell)
        return state if heading == ANY_HEADING else self.city.space.arriving(state, int(heading))

    def said(self, state: int, direction: int) -> View:
        """All but SpatialAM, which takes longer than the rest together."""
        sentence = taxi.describe(self.policy, self.observe, state, None if direction < 0 else direction)
        seen, valid = self.observe(state), self.observe.valid(state)
        chances = self.policy(seen[None])
        named: list[list[int]] = [[] for _ in TRAFFIC]
        for clause in sentence.clauses:
            named[clause.subject.channel - 1] += np.flatnonzero(clause.subject.cells).tolist()
        return {
            "text": sentence.text,
            "evidence": " ".join(sentence.evidence()),
            "place": place_name(self.city, self.city.space.cell(state)),
            "direction": sentence.direction,
            "chances": [round(100 * chance) for chance in given_a_move(chances)[0].tolist()],
            "otherwise": f"stays {chances[0, STAY]:.0%} of the time and picks up {chances[0, PICKUP]:.0%}",
            "traffic": amounts(seen[1:], valid),
            "importance": signed(100 * sentence.importance[1:], valid),
            "named": named,
        }

    def ideal(self, state: int, directions: list[int]) -> list[View]:
        best = taxi.ideal_traffic(self.policy, self.observe, state, np.array(directions))
        changes = best.observation - self.observe.mean(state).numpy()
        return [{"ideal": signed(change[1:], self.observe.valid(state))} for change in changes]

    def scenery(self) -> View:
        """What any explorer needs to draw windows over the streets."""
        grid = self.city.grid
        ink = Image.fromarray(np.rint((self.city.drawn_streets / 255) ** 2 * 7).astype(np.uint8), "P")
        ink.putpalette([0, 0, 0] * 8)
        ink.save(picture := BytesIO(), "png", transparency=bytes(range(0, 256, 36)), optimize=True)
        squeeze = float(np.cos(np.radians(grid.south)))
        tops = [float(f"{self.observe.in_units(channel, 1):.2g}") for channel in taxi.TRAFFIC_CHANNELS]
        return {
            "streets": f"data:image/png;base64,{base64.b64encode(picture.getvalue()).decode()}",
            "rows": grid.rows,
            "columns": grid.columns,
            "squeeze": round(squeeze, 3),
            "kilometres": round(grid.cell_size * squeeze * METRES_PER_DEGREE / 1000, 3),  # across a cell
            "channels": TRAFFIC,
            "units": [f"0 to {top:g} {unit}" for top, unit in zip(tops, UNITS, strict=True)],
        }


def city() -> Explorer:
    """Click a place in San Francisco; choose a time and a direction. Live, any cell, time and heading."""
    cab, views = Cab(), SHELF.views()

    def answer(cell: int, minute: int, weekend: int, heading: int, direction: int) -> Iterator[View]:
        state = cab.state(cell, minute, weekend, heading)
        yield (view := cab.said(state, direction))
        yield view | cab.ideal(state, [view["direction"]])[0]

    cells = list(dict.fromkeys(int(name.partition(",")[0]) for name in views))
    scenery = cab.scenery() | {
        "places": [[cell, place_name(cab.city, cell)] for cell in cells],
        "reachable": np.flatnonzero(cab.city.reachable).tolist(),
        "minutes": sorted(MINUTES),
        "directions": list(zip(SHORT_ACTIONS[:DIRECTIONS], ACTIONS, strict=False)),
    }
    choice: dict[str, float] = {
        "cell": cells[0],
        "minute": MINUTES[0],
        "weekend": 0,
        "heading": ANY_HEADING,
        "direction": LIKELIEST,
    }
    return Explorer("city", scenery, choice, views, answer)


def place_name(city: City, cell: int) -> str:
    """A named place in the cell, or else how far off the nearest one is."""
    lat, lon = city.grid.centre(cell)
    name, *spot = min(city.places, key=lambda place: float(metres(lat, lon, place.lat, place.lon)))
    if city.grid.cell_of(*spot) == cell:
        return name[0].upper() + name[1:]
    way = round(np.arctan2(lon - spot[1], lat - spot[0]) / (np.pi / 4)) % DIRECTIONS
    return f"{metres(lat, lon, *spot) / 1000:.1f} km {SHORT_ACTIONS[way]} of {name}"


def _offered_cells(city: City, count: int) -> list[int]:
    """The named places, and then the busiest cells that are at least three from any other."""
    grid = city.grid
    cells = list(dict.fromkeys(int(grid.cell_of(place.lat, place.lon)) for place in city.places))
    for cell in np.argsort(-city.by_cell().sum(1), kind="stable").tolist():
        apart = np.divmod(cells, grid.columns) - np.array(divmod(cell, grid.columns))[:, None]
        if len(cells) < count and city.reachable.flat[cell] and np.abs(apart).max(0).min() >= 3:
            cells.append(cell)
    return cells[:count]


def _compute(share: float) -> Views:
    cab, views, directions = Cab(), {}, list(range(DIRECTIONS))
    for cell, minute in product(_offered_cells(cab.city, max(1, round(PLACES * share))), MINUTES):
        state = cab.state(cell, minute)
        for direction, ideal in enumerate(cab.ideal(state, directions)):
            views[key(cell, minute, 0, ANY_HEADING, direction)] = cab.said(state, direction) | ideal
        likeliest = int(cab.policy(cab.observe([state]))[0, :DIRECTIONS].argmax())
        views[key(cell, minute, 0, ANY_HEADING, LIKELIEST)] = views[
            key(cell, minute, 0, ANY_HEADING, likeliest)
        ]
    return views


SHELF = Shelf("city", ("taxi/city.npz", "taxi/strategy-default.safetensors"), _compute)
