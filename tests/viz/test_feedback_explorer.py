"""The feedback explorer's Python side, on made-up cities."""

import numpy as np
import pytest

from xgail_lib import taxi
from xgail_lib.errors import InputError
from xgail_lib.viz import explorers
from xgail_lib.viz.explorers.feedback_explorer import shades


def city(feedback, said):
    paper = [{"low": 0.1, "high": 0.3, "direction": direction} for direction in said]
    return {
        "likes": [0, 0, 0, 0],
        "feedback": feedback,
        "maps": [shades(np.eye(16))] * 4,
        "paper": dict(zip(taxi.TRAFFIC, paper, strict=True)),
        "ours": {channel: {"means": [-0.2, 0.4], "direction": None} for channel in taxi.TRAFFIC},
    }


def test_the_nearest_recorded_city_is_shown_and_its_claims_are_spelt_out():
    explorer = explorers.feedback([city(0.0, [None] * 4), city(1.0, [1, 1, -1, None])])
    assert "The paper's procedure claims no taste." in explorer.view["text"]
    explorer.choose(feedback=0.8)
    assert "says that they like pickups and volume, and avoid speed. Ours claims no" in explorer.view["text"]
    assert set(explorer.views) == {"0,0", "1,0"}
    with pytest.raises(InputError, match="from 0 to 1"):
        explorer.choose(feedback=2)
