import subprocess
import sys

import gymnasium
import numpy as np
import pytest

from xgail_lib.course.records import recorded
from xgail_lib.course.studies.pacman.agents import replays
from xgail_lib.errors import InputError
from xgail_lib.pacman import Episode, Game, play
from xgail_lib.pacman.emulator import load_episodes, require_ale, save_episodes
from xgail_lib.pacman.replays import shipped_episodes


def test_a_game_is_frame_for_frame_the_stock_environment():
    gymnasium.register_envs(require_ale())
    stock = gymnasium.make("ALE/MsPacman-v5", obs_type="ram")
    ram, _ = stock.reset(seed=5)
    actions = np.random.default_rng(0).integers(9, size=300)
    assert not np.array_equal(Episode(5, actions).rams(), Episode(6, actions).rams())
    for game, action in zip(Episode(5, actions).replay(), actions, strict=True):
        assert np.array_equal(game.ram, ram)
        ram, *_ = stock.step(action)


def test_a_stored_episode_replays_to_the_same_score(agent, tmp_path):
    episodes, scores = play(agent, [1], most_steps=150)
    save_episodes(tmp_path / "games.npz", {"mine": episodes})
    (episode,) = load_episodes(tmp_path / "games.npz")["mine"]
    game = Game(episode.seed)
    assert sum(map(game.step, episode.actions)) == scores[0] > 0


@pytest.mark.slow
def test_a_shipped_episode_replays_to_its_recorded_end():
    episode = shipped_episodes("test")[0]
    game = Game(episode.seed)
    assert sum(map(game.step, episode.actions)) == recorded(replays).details["test"][0]
    assert game.over


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "ale_py", None)
    with pytest.raises(InputError, match=r"pip install .*\[pacman\]"):
        Game(0)


@pytest.mark.slow
def test_the_game_runs_without_gymnasium():
    script = "import sys; sys.modules['gymnasium'] = None; from xgail_lib import pacman"
    script += "; print(len(pacman.Game(0).ram))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "128\n"


@pytest.mark.parametrize("seed", [-1, 0.5, None])
def test_an_impossible_seed_is_refused(seed):
    with pytest.raises(InputError, match="whole number"):
        Game(seed)
