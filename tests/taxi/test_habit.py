"""The policy of habit and taste: its two parts, its two ways of being called, and what it is told."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from xgail_lib import taxi
from xgail_lib.errors import InputError
from xgail_lib.taxi.learning.decisions import WITHOUT_HEADING, FewMoments, has_headings
from xgail_lib.taxi.learning.evaluation import nll, predict
from xgail_lib.taxi.learning.fit import measure_fit
from xgail_lib.taxi.learning.habit import Taste
from xgail_lib.taxi.world.layers import Layer
from xgail_lib.taxi.world.mdp import Motion
from xgail_lib.taxi.world.states import NO_HEADING

QUICK = taxi.Recipe(steps=20, batch=64)


@pytest.fixture(scope="module")
def observe(san_francisco):
    return taxi.Observer(san_francisco)


@pytest.fixture(scope="module")
def policy(san_francisco):
    return taxi.load_strategy(city=san_francisco).policy


@pytest.fixture(scope="module")
def states(san_francisco):
    return san_francisco.with_heading["test"].states[::3000]


def test_habit_reads_no_map_and_taste_reads_only_what_is_unusual(policy, observe, states):
    habit, taste = policy.parts(observe(states))
    usual_habit, usual_taste = policy.parts(observe.usual(states))
    assert torch.equal(habit, usual_habit) and usual_taste.abs().max() < 1e-4 < taste.abs().max()
    assert torch.equal(taste, policy.parts(observe(observe.city.space.plain(states)))[1])
    torch.testing.assert_close(policy(observe(states)), (habit + taste).softmax(1))


def test_the_policy_can_be_differentiated_by_its_maps(policy, observe, states):
    seen = observe(states[:1]).requires_grad_()
    policy(seen)[0, 0].backward()
    assert seen.grad[0, 1:, 0, 0].all()  # out to the corner of the window


def test_a_taste_turns_and_mirrors_with_the_map():
    torch.manual_seed(0)
    taste, maps = Taste(maps=2).requires_grad_(False), torch.randn(3, 2, 15, 15)
    taste.weights.normal_()
    quarter_turn, mirror = [6, 7, 0, 1, 2, 3, 4, 5, 8, 9], [0, 7, 6, 5, 4, 3, 2, 1, 8, 9]
    torch.testing.assert_close(taste(maps.rot90(-1, (2, 3))), taste(maps)[:, quarter_turn])
    torch.testing.assert_close(taste(maps.flip(3)), taste(maps)[:, mirror])
    assert len(taste(maps)[0].unique()) == 10


@pytest.mark.parametrize("name", ["default", "paper-observation"])
def test_one_pass_over_the_city_equals_a_pass_over_each_window(observe, name):
    space, policy = observe.city.space, taxi.load_strategy(name=name).policy
    every_cell = space.pack(np.array([[5], [500]]), np.arange(space.cells))
    states = np.random.default_rng(0).permutation(space.with_arrival(every_cell, every_cell % 55).ravel())
    np.testing.assert_allclose(predict(policy, observe, states), policy(observe(states)), atol=1e-4)


def test_without_a_heading_the_policy_answers_for_all_headings(policy, observe):
    space, (states, counts) = observe.city.space, observe.city.with_heading["test"]
    for place in ("Civic Center", "the Castro", "Nob Hill"):
        here = space.cell(states) == space.cell(observe.city.state_at(place, "12:00"))
        told, untold = (predict(policy, observe, some) for some in (states[here], space.plain(states[here])))
        assert nll(told, counts[here]) < nll(untold, counts[here]) - 0.05
        shares = counts[here].sum(0) / counts[here].sum()
        np.testing.assert_allclose(np.average(untold, 0, counts[here].sum(1)), shares, atol=0.03)


@pytest.mark.parametrize("preset", ["paper-observation", "paper"])
def test_the_papers_nets_are_blind_to_the_heading(small_city, preset):
    observe, states = taxi.Observer(small_city), small_city.with_heading["test"].states[::500]
    strategy = taxi.Strategy.untrained(taxi.PRESETS[preset], small_city)
    for net in (strategy.policy, strategy.reward):
        assert torch.equal(net(observe(states)), net(observe(small_city.space.plain(states))))
    with pytest.raises(InputError, match="habit apart from taste"):
        strategy.policy.parts(observe(states))


def test_a_city_without_headings_trains_and_ignores_one(small_city):
    city = replace(small_city, with_heading=None)
    observe, policy = taxi.Observer(city), taxi.train(city, QUICK, progress=False).policy
    plain = city.test.states[:5]
    assert torch.equal(policy(observe(plain)), policy(observe(city.space.arriving(plain, 2, 1))))
    assert len(measure_fit(policy, observe).scores) == 4


def test_headings_are_not_used_once_the_decisions_are_replaced(small_city):
    assert has_headings(small_city)
    assert not has_headings(replace(small_city, train=small_city.train.where(slice(100))))


def test_batches_follow_the_decisions_and_share_their_moments(small_city):
    space, generator = small_city.space, torch.Generator().manual_seed(0)
    states, shares = FewMoments(small_city, True, torch.device("cpu"), moments=2000).draw(100_000, generator)
    counts = small_city.train.counts
    assert (space.moment(states) == space.moment(states[:, :1])).all()
    assert (space.heading(states) < 0).float().mean() == pytest.approx(WITHOUT_HEADING, abs=0.02)
    np.testing.assert_allclose(shares.mean((0, 1)), counts.sum(0) / counts.sum(), atol=0.01)


def test_a_taxi_remembers_its_last_move_and_how_long_it_has_stood():
    motion, seen = Motion.at_rest(torch.zeros(1, dtype=torch.long)), []
    for action in (8, 2, 8, 8, 5):
        motion = motion.after(torch.tensor([action]), 60)
        seen.append(tuple(map(int, motion)))
    assert seen == [(NO_HEADING, 60), (2, 0), (2, 60), (2, 120), (5, 0)]


@pytest.mark.parametrize("habit", [True, False])
def test_a_layer_is_one_more_map_from_training_to_explaining(small_city, tmp_path, habit):
    shape = small_city.traffic.shape[1:]
    rain = np.random.default_rng(0).uniform(-5, 20, shape).astype(np.float32)
    city = replace(small_city, layers=(Layer("rain", rain), Layer("flat", np.full(shape, 3, np.float32))))
    observe, state = taxi.Observer(city), city.test.states[0]
    row, column = divmod(city.space.cell(state), city.grid.columns)
    here = rain.reshape(-1, *shape[2:])[city.space.half_hour(state), row, column]
    assert observe.in_units(5, observe(state)[5, 7, 7]) == pytest.approx(here, abs=1e-3)
    assert observe.in_units(6, observe(state)[6, 7, 7]) == pytest.approx(3)

    taxi.train(city, replace(QUICK, habit=habit), progress=False).save(tmp_path)
    policy = taxi.load_strategy(tmp_path, city=city).policy
    assert taxi.important_traffic(policy, observe, state, n_masks=50).signed[0, 5].any()


def test_spatial_am_finds_the_hour_that_a_planted_model_likes(observe):
    def evening(seen):  # the sine of the time of day is lowest at 18:00
        return 1 - seen[:, 0, 0, 2:3] + 0.01 * seen[:, 1, 7, 7:8]

    state = observe.city.state_at("the Castro", "09:00", "sunday", heading="east")
    moment, ideal = taxi.ideal_moment(evening, observe, state, 0, steps=10)
    assert moment == observe.city.state_at("the Castro", "18:00", "sunday", heading="east")
    assert ideal.output > 1
