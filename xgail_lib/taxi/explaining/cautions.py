"""What a reader must know before trusting a sentence."""

import numpy as np

from xgail_lib.explain.models import Model
from xgail_lib.taxi.learning.evaluation import predict
from xgail_lib.taxi.learning.fit import Fit, leads
from xgail_lib.taxi.learning.observations import Observer
from xgail_lib.taxi.world.city import SLOTS_PER_PERIOD

CAUTION_STATES = 3000


def cautions(policy: Model, observe: Observer, state: int) -> list[str]:
    """What a reader must know before trusting a sentence about this state. Quick enough to ask each time."""
    city, found = observe.city, []
    sample = city.test.where(np.random.default_rng(0).permutation(len(city.test.states))[:CAUTION_STATES])
    fit = Fit({}, *leads(predict(policy, observe, sample.states), sample, city))
    if not fit.is_worth_explaining:
        found.append("this policy does not clearly beat action frequencies, so draw no conclusions from it")
    if city.space.arrival(state) and not getattr(policy, "sees_heading", False):
        found.append("this policy was trained without headings, and so ignores the one given")
    day, slot = city.space.day(state), city.space.slot(state)
    if not np.roll(city.hours[day], 2 - slot // SLOTS_PER_PERIOD)[:5].any():
        found.append("there is no training data within an hour of this time on such a day (see --day)")
    return [f"Caution: {caution}." for caution in found]
