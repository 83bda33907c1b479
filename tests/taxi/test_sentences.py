"""Sentences about policies whose reasons are known, because the test wrote them."""

import re
from dataclasses import replace

import numpy as np
import pytest
import torch

from xgail_lib import taxi
from xgail_lib.course.studies.taxi.words import agrees_with_rule
from xgail_lib.errors import InputError
from xgail_lib.explain import Region
from xgail_lib.taxi.explaining.interventions import sectors
from xgail_lib.taxi.explaining.sentences import describe, observed_moves

PICKUPS, VOLUME, SPEED, WAITING = 1, 2, 3, 4
NORTH_EAST, SOUTH = 1, 4
CELL = 8 * 16 + 8
TASTES = {"pickups": 1, "speed": 1, "waiting": -1}


class Staged(taxi.Observer):
    """A flat city, but for a hotspot of pickups to the north-east, of waits to the south, and a decoy."""

    def __call__(self, states):
        seen = super().__call__(states)
        seen[..., 1:, :, :] = 0.3
        seen[..., PICKUPS, 4:7, 8:11] = 0.9
        seen[..., WAITING, 8:11, 6:9] = 0.9
        seen[..., SPEED, 4:7, 8:11] = 1.0
        return seen

    def usual(self, states):
        usual = super().usual(states)
        usual[..., 1:, :, :] = 0.3
        return usual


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
    market, namesake = (taxi.Place("the market", *city.grid.centre(at)) for at in (CELL - 2 * 16 + 2, 0))
    observe, policy = Staged(replace(city, places=(namesake, market))), liking(pickups=3)
    sentence = describe(policy, observe, state, tastes=TASTES)
    [clause], chance = sentence.clauses, 2 * float(policy(observe([state]))[0, NORTH_EAST])
    assert (sentence.chance, sentence.usually) == pytest.approx((chance, 1 / 8))
    assert (clause.phrase, sentence.places) == ("unusually many pickups round the market", [market])


def test_a_clauses_figures_are_those_of_setting_its_region_to_the_usual(city, state):
    observe, policy = Staged(city), liking(pickups=3)
    sentence = describe(policy, observe, state, tastes=TASTES)
    [clause] = sentence.clauses
    seen = observe([state, state])
    seen[1, PICKUPS][clause.subject.cells] = 0.3
    before, after = (2 * policy(seen)[:, NORTH_EAST]).tolist()
    assert clause.effect == pytest.approx(1 - (after / (1 - after)) / (before / (1 - before)), abs=1e-5)
    assert (
        f"makes that {before:.0%}, with {100 * (before - after):.0f} points from {clause.phrase}."
        in sentence.text
    )
    assert sentence.evidence() == [
        f"Without {clause.phrase}, the odds fall by {clause.effect:.0%}, and the chance to {after:.0%}."
    ]
    assert sentence.as_json(city)["reasons"][0]["chance_without"] == pytest.approx(after, abs=1e-5)


def test_no_reason_is_given_unless_the_drivers_choices_show_the_taste(city, state):
    """The policy is drawn by pickups, but this city's twelve taxis cannot show that drivers are."""
    for tastes in ({}, {"pickups": -1}, {"volume": 1}):
        assert not describe(liking(pickups=3), Staged(city), state, tastes=tastes).clauses
    sentence = describe(liking(pickups=3), Staged(replace(city, folds=None)), state)
    assert not sentence.clauses and "no map is shown to sway these drivers" in sentence.text


@pytest.mark.parametrize(
    ("heading", "opening"),
    [
        (None, "Taxis that move on from here mostly head north (65%)."),
        ("north", "Coming from the south, taxis that move on from here mostly keep going north (65%)."),
        ("east", "Coming from the west, taxis that move on from here mostly turn north (65%)."),
        ("none", "At the start of a search, taxis that move on from here mostly head north (65%)."),
    ],
)
def test_habit_is_said_from_the_heading(city, heading, opening):
    def northward(seen):
        return torch.tensor([0.65, *[0.05] * 7, 0, 0]).expand(len(seen), -1)

    state = city.state(*city.grid.centre(CELL), "18:50", heading=heading)
    assert describe(northward, Staged(city), state, tastes={}).text.startswith(opening)


def test_a_small_chance_does_not_read_as_none(city, state):
    said = [describe(liking(pickups=like), Staged(city), state, SOUTH, tastes={}).text for like in (6, 60)]
    assert re.search(r"that \d\.\d%", said[0]) and "that under 0.1%" in said[1]


def test_a_disliked_region_is_a_reason_to_go_another_way(city, state):
    sentence = describe(liking(waiting=-4), Staged(city), state, NORTH_EAST, tastes=TASTES)
    assert [clause.phrase for clause in sentence.clauses] == ["unusually long waits to the south"]


def test_nothing_is_said_for_a_move_that_traffic_does_not_help(city, state):
    for policy, direction in ((liking(), None), (liking(pickups=3), SOUTH)):
        sentence = describe(policy, Staged(city), state, direction, tastes=TASTES)
        assert not sentence.clauses and "no one region is a clear reason" in sentence.text
    assert "but may head south (" in sentence.text


def test_a_quirk_against_the_policys_general_taste_is_not_said(city, state):
    def quirky(seen):
        probabilities = liking(pickups=-6)(seen)
        probabilities[:, NORTH_EAST] = seen[:, PICKUPS, 4:7, 8:11].mean((1, 2)) ** 2 / 4
        return probabilities

    def reasons(**options):
        said = describe(quirky, Staged(city), state, NORTH_EAST, tastes=TASTES, **options)
        return [clause.phrase for clause in said.clauses]

    assert "unusually many pickups to the north-east" in reasons(least_pull=-1)
    assert "unusually many pickups to the north-east" not in reasons()


@pytest.mark.parametrize(("heading", "time"), [(None, "18:50"), ("west", "18:50"), ("west", "00:10")])
def test_what_drivers_did_is_counted_on_held_out_days_at_nearby_hours(san_francisco, heading, time):
    city, space = san_francisco, san_francisco.space
    state, moves = city.state_at("Powell Station", time, heading=heading), np.zeros(8, int)
    for name in ("validation", "test"):
        states, counts = city.with_heading[name]
        apart = (space.half_hour(states) - space.half_hour(state) + 2) % 48
        alike = (space.cell(states) == space.cell(state)) & (space.day(states) == 0) & (apart <= 4)
        moves += counts[
            alike & ((space.arrival(states) == space.arrival(state)) | (heading is None)), :8
        ].sum(0)
    assert observed_moves(city, state, 2) == (moves.sum(), moves[2])


def test_a_handful_of_moves_is_not_shown(city, state):
    assert (
        observed_moves(replace(city, validation=city.test.where([]), test=city.test.where([])), state, 0)
        is None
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
    region = Region(channel, cells, high, cells * 1.0, 0.0)
    assert agrees_with_rule(taxi.SimulatedCity(), city, (state, 0), region) == agrees


def test_a_reason_that_is_outweighed_says_so(city, state):
    said = describe(liking(pickups=1, speed=-2), Staged(city), state, NORTH_EAST, tastes={"pickups": 1})
    assert said.clauses and said.chance < said.usually and "other regions pull against it" in said.text
