"""Sentences about policies whose reasons are known, because the test wrote them."""

import re
from dataclasses import replace

import numpy as np
import pytest
import torch

from xgail_lib import taxi
from xgail_lib.course.studies.taxi.words import agrees_with_rule
from xgail_lib.errors import InputError
from xgail_lib.taxi.explaining.interventions import sectors
from xgail_lib.taxi.explaining.sentences import Region, describe

PICKUPS, VOLUME, SPEED, WAITING = 1, 2, 3, 4
NORTH_EAST, SOUTH = 1, 4
CELL = 8 * 16 + 8


class Staged(taxi.Observer):
    """A flat city, but for a hotspot of pickups to the north-east, of waits to the south, and a decoy."""

    def __call__(self, states):
        seen = super().__call__(states)
        seen[..., 1:, :, :] = 0.3
        seen[..., PICKUPS, 4:7, 8:11] = 0.9
        seen[..., WAITING, 8:11, 6:9] = 0.9
        seen[..., SPEED, 4:7, 8:11] = 1.0
        return seen


def liking(**tastes):
    weights = torch.tensor([0.0, *(tastes.get(name, 0.0) for name in taxi.TRAFFIC)])
    ahead = torch.as_tensor(sectors() / sectors().sum((1, 2), keepdims=True)).float()

    def policy(seen):
        appeal = torch.einsum("nchw,c,dhw->nd", seen, weights, ahead)
        return torch.cat([appeal.softmax(1) / 2, torch.full((len(seen), 2), 0.25)], 1)

    return policy


@pytest.fixture(scope="module")
def city(small_traces):
    return taxi.prepare_city(small_traces, taxi.Settings((1, 1, 1.08, 1.08), 0.005))


@pytest.fixture(scope="module")
def state(city):
    return city.state(*city.grid.centre(CELL), "18:50")


def test_it_names_the_cause_and_not_the_brighter_decoy(city, state):
    market = taxi.Place("the market", *city.grid.centre(CELL - 2 * 16 + 2))
    observe, policy = Staged(replace(city, places=(market,))), liking(pickups=3)
    sentence = describe(policy, observe, state)
    chance = 2 * float(policy(observe([state]))[0, NORTH_EAST])
    assert sentence.text == (
        f"At 18:50 the learned policy, when it moves, heads north-east ({chance:.0%}, usually {chance:.0%}), "
        "toward the many pickups round the market."
    )


def test_a_clauses_effect_is_that_of_levelling_its_region(city, state):
    observe, policy = Staged(city), liking(pickups=3)
    sentence = describe(policy, observe, state)
    [clause] = sentence.clauses
    seen = observe([state, state])
    seen[1, PICKUPS][clause.subject.cells] = seen[0, PICKUPS][observe.valid(state)].mean()
    before, after = (2 * policy(seen)[:, NORTH_EAST]).tolist()
    assert clause.effect == pytest.approx(1 - (after / (1 - after)) / (before / (1 - before)), abs=1e-5)
    assert sentence.evidence() == [
        f"Without {clause.phrase}, the odds fall by {clause.effect:.0%}, and the chance to {after:.0%}."
    ]


def test_a_small_chance_does_not_read_as_none(city, state):
    said = [describe(liking(pickups=taste), Staged(city), state, SOUTH).text for taste in (6, 60)]
    assert re.search(r"south \(\d\.\d%", said[0]) and "south (under 0.1%" in said[1]


def test_a_dislike_is_said_as_away_from(city, state):
    sentence = describe(liking(waiting=-4), Staged(city), state, NORTH_EAST, least_effect=0.05)
    assert sentence.text.endswith("), away from long waits to the south.")


def test_two_reasons_in_one_place_name_it_once(city, state):
    text = describe(liking(pickups=2, speed=1), Staged(city), state, least_pull=0).text
    assert text.endswith("toward the many pickups and fast traffic to the north-east.")


def test_nothing_is_said_for_a_move_that_traffic_does_not_help(city, state):
    for policy, direction in ((liking(), None), (liking(pickups=3), SOUTH)):
        sentence = describe(policy, Staged(city), state, direction)
        assert not sentence.clauses
        assert sentence.text.endswith("No one region of traffic accounts for that.")
    assert "prefers north-east but may head south (" in sentence.text


def test_a_quirk_against_the_policys_general_taste_is_not_said(city, state):
    def quirky(seen):
        probabilities = liking(pickups=-6)(seen)
        probabilities[:, NORTH_EAST] = seen[:, PICKUPS, 4:7, 8:11].mean((1, 2)) ** 2 / 4
        return probabilities

    def reasons(**options):
        return [
            clause.phrase for clause in describe(quirky, Staged(city), state, NORTH_EAST, **options).clauses
        ]

    assert "the many pickups to the north-east" in reasons(least_pull=-1)
    assert "the many pickups to the north-east" not in reasons()


def test_usually_is_the_mean_over_the_cells_moves(city, state):
    observe, policy = taxi.Observer(city), liking(pickups=9)
    sentence = describe(policy, observe, state)
    states, counts = city.train.where(city.train.states % 256 == CELL)
    each_move = np.repeat(states, counts[:, :8].sum(1))
    assert sentence.usually == pytest.approx(
        2 * policy(observe(each_move))[:, sentence.direction].mean().item(), abs=1e-5
    )


def test_staying_has_no_direction_to_explain(city, state):
    with pytest.raises(InputError, match="direction"):
        describe(liking(), Staged(city), state, 8)


@pytest.mark.parametrize(
    ("channel", "high", "rows", "agrees"),
    [
        (PICKUPS, True, slice(5, 7), True),
        (SPEED, False, slice(5, 7), True),
        (SPEED, True, slice(5, 7), False),
        (WAITING, True, slice(5, 7), False),
        (PICKUPS, True, slice(0, 4), False),
    ],
    ids=["liked", "disliked", "wrong sign", "ignored", "out of sight"],
)
def test_the_judge_of_precision_can_say_no(city, state, channel, high, rows, agrees):
    cells = np.zeros((15, 15), bool)
    cells[rows, 7] = True
    region = Region(channel, cells, high, "to the north")
    assert agrees_with_rule(taxi.SimulatedCity(), taxi.Observer(city), state, 0, region) == agrees
