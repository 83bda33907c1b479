from dataclasses import replace

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env

from xgail_lib import taxi
from xgail_lib.errors import InputError
from xgail_lib.taxi.environment import PIXELS, TAXI
from xgail_lib.taxi.world.grid import PICKUP, STAY


@pytest.fixture(scope="module")
def env(city):
    return taxi.SeekingEnv(city, render_mode="rgb_array")


def minutes(env, action, state, seed):
    env.reset(seed=seed, options={"state": state})
    earned, done = 0, False
    while not done:
        _, reward, found, cut_off, _ = env.step(action)
        earned, done = earned + reward, found or cut_off
    return -earned


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("render_mode", [None, "rgb_array"])
def test_the_environment_passes_gymnasiums_check(small_city, render_mode):
    name = "xgail_lib.taxi.environment:xgail/Seeking-v0"
    check_env(gymnasium.make(name, city=small_city, render_mode=render_mode).unwrapped)


def test_a_waiting_taxi_finds_fares_as_often_as_real_ones_did(env, city):
    demand = env.demand[3]
    for cell in (demand.argmax(), np.argsort(demand)[128]):
        state = city.space.at(0, 12 * 12, int(cell))
        waits = [minutes(env, PICKUP, state, seed) for seed in range(150)]
        assert np.mean(waits) == pytest.approx(1 / demand[cell], rel=0.25)
    assert minutes(env, PICKUP, state, 3) == minutes(env, STAY, state, 3)
    states, counts = city.train
    expected = env.demand[city.space.moment(states) // 48, city.space.cell(states)] @ counts.sum(1)
    assert expected == pytest.approx(counts[:, PICKUP].sum(), rel=0.05)


def test_it_starts_where_it_is_told_and_tracks_the_heading(env, city):
    for heading, standing in ((None, 0), ("west", 100), ("none", 900)):
        state = city.state_at("Hazel Square", "18:50", "sunday", heading=heading, standing=standing)
        observation, info = env.reset(seed=1, options={"state": state})
        assert info["state"] == state and np.array_equal(observation, taxi.Observer(city)(state))
    row, column = divmod(city.space.cell(state), city.grid.columns)
    assert (env.render()[row * PIXELS, column * PIXELS] == TAXI).all()
    after = env.step(0)[-1]["state"]
    assert (city.space.heading(after), city.space.cell(after)) == (
        0,
        city.space.cell(state) - city.grid.columns,
    )


def test_no_reward_pays_for_lingering_and_a_search_is_cut_off(small_city):
    env = taxi.SeekingEnv(
        replace(small_city, searches=None), reward=lambda x: torch.arange(10.0).expand(len(x), -1)
    )
    env.demand[:] = 0
    env.reset(seed=0)
    steps = [env.step(step % 10) for step in range(120)]
    assert [step[1] for step in steps[:10]] == pytest.approx(-np.log1p(np.exp(-np.arange(10))), abs=1e-6)
    assert [step[2:4] for step in steps] == [(False, False)] * 119 + [(False, True)]


def test_misuse_is_refused(small_city):
    with pytest.raises(InputError, match="render_mode"):
        taxi.SeekingEnv(small_city, render_mode="human")
    env = taxi.SeekingEnv(small_city)
    with pytest.raises(InputError, match="reset"):
        env.step(0)
    with pytest.raises(InputError, match="from 0 to 9"):
        env.step(10)
    for options in ({"state": -1}, {"start": 0}):
        with pytest.raises(InputError, match="state"):
            env.reset(options=options)
