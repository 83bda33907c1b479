import numpy as np
import pytest
import torch

from xgail_lib.course.studies.pacman.agents import stock_scores
from xgail_lib.errors import InputError
from xgail_lib.pacman import Move, load_agent, read_scene
from xgail_lib.pacman.agent import untrained_agent
from xgail_lib.pacman.observations import CHANNELS, HISTOGRAMS, KNOTS, distance_features, object_channels
from xgail_lib.pacman.scene import States, without


@pytest.fixture
def lone_ghost(start):
    """Nothing but Pac-Man at x = 80, facing left, and a ghost 16 pixels (8 nodes) to her left, facing her."""
    ram = without(start, [read_scene(start).others])[0]
    ram[[10, 1, 6, 12]] = 88, 1, 72, 98
    return ram


def test_a_ghost_is_counted_at_its_distance_down_its_corridor(lone_ghost):
    features = distance_features(States(lone_ghost[None]))[0, :, : len(HISTOGRAMS) * len(KNOTS)]
    counts = dict(zip(HISTOGRAMS, np.expm1(features).reshape(4, -1, len(KNOTS)).swapaxes(0, 1), strict=True))
    right, left = 1, 3
    assert counts["approaching ghosts"][left] == pytest.approx((KNOTS == 8).astype(float))
    assert counts["surely safe corridor"][left].sum() < 2 < 10 < counts["surely safe corridor"][right].sum()
    assert not counts["dots"].any()


def test_each_view_is_turned_so_that_its_move_is_up(lone_ghost):
    ghosts = object_channels(States(lone_ghost[None]))[0, :, CHANNELS.index("ghosts")]
    her_row, her_column = 11, 7
    assert np.argwhere(ghosts[3]).tolist() == [[her_row - 4, her_column]]  # going left, it is ahead
    assert np.argwhere(ghosts[0]).tolist() == [[her_row, her_column - 4]]  # going up, it is on the left
    assert np.argwhere(ghosts[2]).tolist() == [[her_row, her_column + 4]]


@pytest.mark.parametrize("name", ["distances", "channels"])
def test_a_shipped_agent_turns_back_from_a_ghost(name, lone_ghost):
    assert load_agent(name).act(lone_ghost) == Move.RIGHT


@pytest.mark.parametrize("name", ["distances", "channels"])
def test_q_is_finite_for_just_the_open_moves_whatever_the_batch(name, rams):
    agent, frames = untrained_agent(name, 0), rams[::2]
    together = agent.q_values(frames)
    for ram, q in zip(frames[::20], together[::20], strict=True):
        assert set(np.flatnonzero(np.isfinite(q))) == set(read_scene(ram).moves)
        np.testing.assert_allclose(agent.q_values(ram), q, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["distances", "channels"])
def test_a_shipped_agent_far_outscores_random_play_in_the_stock_game(name):
    agent = load_agent(name)
    points = stock_scores(lambda rams: agent.q_values(rams).argmax(axis=1), range(3), most_steps=800)
    assert points.mean() > 2500  # random play averages about 250 in a whole game


def test_an_agent_survives_saving_and_leaves_the_random_stream_alone(tmp_path, start):
    state = torch.get_rng_state()
    agent = untrained_agent("channels", 3)
    agent.save(tmp_path / "mine.safetensors")
    assert np.array_equal(load_agent(tmp_path / "mine.safetensors").q_values(start), agent.q_values(start))
    assert torch.equal(state, torch.get_rng_state())


def test_an_unknown_agent_lists_the_known():
    with pytest.raises(InputError, match="distances, channels"):
        load_agent("strong")
