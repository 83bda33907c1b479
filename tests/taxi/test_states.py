from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from xgail_lib.errors import InputError
from xgail_lib.taxi.world.packing import narrowest, pack, unpack
from xgail_lib.taxi.world.states import NO_HEADING, StateSpace, standing_bin
from xgail_lib.taxi.world.tally import Tally


@pytest.mark.parametrize("array", [np.array, torch.tensor])
def test_every_state_comes_apart_as_it_was_put_together(array):
    space = StateSpace(cells=3, day_classes=2)
    heading, standing, day, slot, cell = array(np.indices((9, 6, 2, 288, 3)).reshape(5, -1))
    plain = space.at(day, slot, cell)
    state = space.arriving(plain, heading, standing)
    assert state.tolist() == list(range(space.size, space.full_size))
    parts = {"heading": heading, "standing": standing, "day": day, "slot": slot, "cell": cell, "plain": plain}
    assert all((getattr(space, name)(state) == part).all() for name, part in parts.items())
    assert (space.heading(plain) == -1).all() and (space.standing(plain) == -1).all()


def test_standing_is_binned_in_seconds():
    assert standing_bin(np.array([0, 5, 60, 61, 120, 240, 480, 481])).tolist() == [0, 1, 1, 2, 2, 3, 4, 5]


def test_a_heading_is_named_and_a_plain_state_keeps_its_number(san_francisco):
    space, place = san_francisco.space, ("Powell Station", "18:50", "friday")
    plain = san_francisco.state_at(*place)
    assert plain == 226 * 1496 + 260
    state = san_francisco.state_at(*place, heading="North East", standing=90)
    assert (space.plain(state), space.heading(state), space.standing(state)) == (plain, 1, 2)
    assert space.heading(san_francisco.state_at(*place, heading="none")) == NO_HEADING


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ({"heading": "up"}, "one of north"),
        ({"standing": 60}, "needs a heading"),
        ({"heading": "east", "standing": -1}, "0 seconds"),
    ],
)
def test_a_bad_arrival_is_named(san_francisco, how, message):
    with pytest.raises(InputError, match=message):
        san_francisco.state_at("Powell Station", "18:50", **how)


@given(
    st.lists(
        st.lists(st.integers(0, 9) | st.integers(2**32 - 2, 2**32 + 2), max_size=20), min_size=1, max_size=4
    )
)
def test_tallies_add_up_as_counters_do(parts):
    tallies = [Tally.of(np.array(part, np.int64)) for part in parts]
    expected = sorted(Counter(key for part in parts for key in part).items())
    total = Tally.total(tallies)
    assert list(zip(total.keys, total.counts, strict=True)) == expected
    rows = Tally.total([Tally(tally.keys, tally.counts[:, None] * [1, 2]) for tally in tallies])
    assert rows.counts.tolist() == [[count, 2 * count] for _, count in expected]


@pytest.mark.parametrize("largest", [1, 300, 2**20, 2**40])
@pytest.mark.parametrize("shape", [(0,), (7,), (0, 3), (4, 3), (2, 3, 4)])
def test_packed_counts_come_back_unchanged(largest, shape):
    counts = np.random.default_rng(0).integers(largest + 1, size=shape)
    arrays = {"a/counts": counts, "a/states": np.unique(counts), "hours": counts / 2, "flags": counts > 0}
    np.testing.assert_equal(unpack(pack({name: narrowest(array) for name, array in arrays.items()})), arrays)
