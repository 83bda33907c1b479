"""Ways of measuring each channel, chosen for what they do with the drivers' own choices.

A pickup happens only where a vacant taxi went, so a count of pickups flatters the places that drivers
choose for any reason. Pickups for each vacant minute err the other way, since rivals share passengers.
The other channels are measured on taxis with a fare, whose drivers are not choosing where to seek. If
fares steered round crowds of vacant taxis, that would pass for a dislike of traffic.
"""

from typing import NamedTuple

import numpy as np

from xgail_lib.taxi.world.city import City

PERIOD_HALF_HOURS = 4  # maps and choices are compared two hours at a time
DOUBT = 3  # a ratio is drawn toward its usual value as if by this many further events


class Measure(NamedTuple):
    """A channel as one of a city's sums over another, or over the hours observed if `per` is None."""

    channel: str
    amount: str
    per: str | None = None


def _flow(taxis: str) -> tuple[Measure, Measure]:
    speed = Measure("speed", f"{taxis}metres", f"{taxis}moving")
    return speed, Measure("waiting", f"{taxis}standing", f"{taxis}visits")


COUNT, RATE = Measure("pickups", "pickups"), Measure("pickups", "pickups", "seeking")
# Fares begin where vacant taxis went, so volume counts only taxis that are well into one.
THROUGH_TRAFFIC = Measure("volume", "midfare_visits")

# A way has one measure for each channel, in the order of `TRAFFIC`. A verdict must survive all of these.
WAYS = {
    "pickups as a count; occupied taxis": (COUNT, THROUGH_TRAFFIC, *_flow("occupied_")),
    "pickups as a count; taxis in mid-fare": (COUNT, THROUGH_TRAFFIC, *_flow("midfare_")),
    "pickups as a rate; occupied taxis": (RATE, THROUGH_TRAFFIC, *_flow("occupied_")),
    "pickups as a rate; taxis in mid-fare": (RATE, THROUGH_TRAFFIC, *_flow("midfare_")),
}
# The maps that the policy sees count vacant taxis too. We fit them for comparison, and they decide nothing.
PAPERS_WAY = "the paper's maps"
ALL_WAYS = WAYS | {PAPERS_WAY: (COUNT, Measure("volume", "visits"), *_flow(""))}
MEASURES = tuple(dict.fromkeys(measure for way in ALL_WAYS.values() for measure in way))


def log_maps(city: City, held_out: bool) -> np.ndarray:
    """(periods, rows, columns, maps): the log of each of `MEASURES`, and then each of the user's layers.

    They come from the training days, or from all the others.
    """
    hours = np.asarray(city.held_out_hours if held_out else city.hours)
    maps = []
    for measure in MEASURES:
        amount = by_period(city.total(measure.amount, held_out))
        per = by_period(city.total(measure.per, held_out) if measure.per else hours[..., None, None])
        maps.append(log_ratio(amount, np.broadcast_to(per, amount.shape), counted=measure.channel != "speed"))
    for layer in city.layers:
        values = by_period(layer.values)
        maps.append((values - values.mean()) / (values.std() or 1))
    return np.stack(maps, -1)


def by_period(sums: np.ndarray) -> np.ndarray:
    """(day classes, 48, ...) summed into (periods, ...)."""
    return sums.reshape(-1, PERIOD_HALF_HOURS, *sums.shape[2:]).sum(1, dtype=float)


def log_ratio(amount: np.ndarray, per: np.ndarray, counted: bool = True) -> np.ndarray:
    """log(amount / per) by period and cell, over the whole city's in that period.

    Thin data is drawn toward the cell's all-week ratio, and that toward the city's. The events that make
    data thin are those in `amount` if it is `counted`, and else those in `per`.
    """
    in_period = amount.sum((1, 2), keepdims=True) / np.maximum(per.sum((1, 2), keepdims=True), 1e-9)
    expected = per * in_period
    doubt = DOUBT if counted else DOUBT * max(amount.sum(), 1) / max(per.sum(), 1)
    usual = (amount.sum(0) + doubt) / (expected.sum(0) + doubt)
    return np.log(usual * (amount + doubt) / (expected * usual + doubt))
