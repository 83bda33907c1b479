"""Turn up a simulated city's feedback, and watch indifferent drivers acquire tastes."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from xgail_lib.errors import InputError
from xgail_lib.taxi.world.channels import TRAFFIC
from xgail_lib.viz.explorers.widget import Explorer, View, key, levels

_SAID = {1: "like", -1: "avoid"}


def shades(values: np.ndarray) -> str:
    """A map as text, from two standard deviations below its mean to two above."""
    return levels(values - values.mean(), -2 * values.std(), 2 * values.std())


def feedback(cities: Sequence[dict[str, Any]]) -> Explorer:
    """Slide through the recorded `cities` of the feedback study. Each took a city and two nets to make."""
    drivers = list(dict.fromkeys(tuple(city["likes"]) for city in cities))
    steps = sorted({city["feedback"] for city in cities})
    views = {key(city["feedback"], drivers.index(tuple(city["likes"]))): _view(city) for city in cities}

    def answer(feedback: float, kind: int) -> Iterator[View]:
        if kind not in range(len(drivers)) or not 0 <= feedback <= 1:
            raise InputError(f"The feedback must be from 0 to 1, and the kind from 0 to {len(drivers) - 1}.")
        yield views[key(min(steps, key=lambda step: abs(step - feedback)), kind)]

    readings = [reading for city in cities for reading in city["paper"].values()]
    means = [mean for city in cities for found in city["ours"].values() for mean in found["means"]]
    scenery = {
        "channels": TRAFFIC,
        "step": steps[1] - steps[0],
        "drivers": [_tastes(np.sign(likes)) or "ignore every channel" for likes in drivers],
        "limits": {
            "paper": max(max(-reading["low"], reading["high"]) for reading in readings),
            "ours": max(map(abs, means)),
        },
    }
    return Explorer("feedback", scenery, {"feedback": 0, "kind": 0}, views, answer)


def _view(city: dict[str, Any]) -> View:
    truth = np.sign(city["likes"]).astype(int).tolist()
    ranges = {
        "paper": [(found["low"], found["high"]) for found in city["paper"].values()],
        "ours": [(min(found["means"]), max(found["means"])) for found in city["ours"].values()],
    }
    said = {who: [found["direction"] for found in city[who].values()] for who in ranges}

    def claims(who: str) -> str:
        tastes = _tastes(said[who])
        return f"says that they {tastes}" if tastes else "claims no taste"

    return {
        "text": f"These drivers {_tastes(truth) or 'ignore every channel'}. The paper's procedure "
        f"{claims('paper')}. Ours {claims('ours')}.",
        "maps": city["maps"],
        "truth": truth,
        "ranges": ranges,
        "said": said,
    }


def _tastes(directions: Any) -> str:
    """As "like pickups and volume, and avoid speed", or "" for none."""
    named = {
        verb: [channel for channel, way in zip(TRAFFIC, directions, strict=True) if way == sign]
        for sign, verb in _SAID.items()
    }
    return ", and ".join(f"{verb} {' and '.join(channels)}" for verb, channels in named.items() if channels)
