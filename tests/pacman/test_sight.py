"""What we rebuild is what the agent saw, under the wrappers that people really use."""

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import wrappers

from xgail_lib import pacman
from xgail_lib.errors import InputError
from xgail_lib.pacman.emulator import RawFrame
from xgail_lib.pacman.frames import PixelGame
from xgail_lib.pacman.pixels import BACKGROUND, owners

pytest.importorskip("cv2")
atari = pytest.importorskip("stable_baselines3.common.atari_wrappers")
vectors = pytest.importorskip("stable_baselines3.common.vec_env")


def gymnasiums(env, **options):
    return wrappers.FrameStackObservation(wrappers.AtariPreprocessing(env, **options), 4)


def cleanrls(env):
    env = atari.EpisodicLifeEnv(atari.MaxAndSkipEnv(atari.NoopResetEnv(env, noop_max=30), skip=4))
    return plain(atari.ClipRewardEnv(env))


def plain(env):
    return wrappers.FrameStackObservation(
        wrappers.GrayscaleObservation(wrappers.ResizeObservation(env, (84, 84))), 4
    )


class Baselines:
    """Stable-Baselines3's vector of one game, behind Gymnasium's interface."""

    def __init__(self, env):
        self.games = vectors.VecFrameStack(vectors.DummyVecEnv([lambda: atari.AtariWrapper(env)]), 4)

    def reset(self, seed=None):
        self.games.seed(seed)
        return self.games.reset(), {}

    def step(self, action):
        return self.games.step([action])[0], 0, False, False, {}


STACKS = {
    "gymnasium": ("MsPacmanNoFrameskip-v4", gymnasiums),
    "scaled": ("MsPacmanNoFrameskip-v4", lambda env: gymnasiums(env, scale_obs=True, screen_size=(64, 96))),
    "baselines": ("MsPacmanNoFrameskip-v4", Baselines),
    "cleanrl": ("MsPacmanNoFrameskip-v4", cleanrls),
    "own frame skip": ("ALE/MsPacman-v5", plain),
}


@pytest.mark.slow
@pytest.mark.parametrize("stack", STACKS)
def test_every_step_is_rebuilt_exactly_through_a_lost_life(stack):
    name, wrap = STACKS[stack]
    env, rng = wrap(recorder := pacman.Recorder(name)), np.random.default_rng(0)
    observation, _ = env.reset(seed=0)
    for step in range(400):
        if step % 9 == 0 or recorder.unwrapped.ale.lives() < 3:
            sight = recorder.sight(observation)
            if step == 0 or pacman.read_scene(sight.ram).playing:
                assert np.array_equal(sight.without([[]])[0], np.squeeze(observation))
                if recorder.unwrapped.ale.lives() < 3:
                    return
        observation, _, ended, *_ = env.step(int(rng.integers(9)))
        if ended:
            observation, _ = env.reset()
    pytest.fail("She never lost a life.")


class Painted(gymnasium.ObservationWrapper):
    """The oracle: some objects are painted out of every raw screen, before the real wrappers see it."""

    def __init__(self, env, slots):
        super().__init__(env)
        self.slots = slots

    def observation(self, screen):
        gone = np.isin(owners(RawFrame(screen, self.unwrapped.ale.getRAM())), self.slots)
        return np.where(gone[..., None], BACKGROUND, screen).astype(np.uint8)


@pytest.mark.slow
@pytest.mark.parametrize("stack", ["baselines", "cleanrl", "own frame skip"])
def test_painting_out_gives_what_the_real_wrappers_make_of_painted_screens(stack):
    name, wrap = STACKS[stack]
    slots, recorder = [0, 3, 6, 7, 24], pacman.Recorder(name)
    seen = []
    for env in (wrap(recorder), wrap(Painted(gymnasium.make(name), slots))):
        env.reset(seed=1)
        seen.append(np.squeeze([env.step(3)[0] for _ in range(80)][-1]))
    sight = recorder.sight(seen[0])
    group = [item for item in pacman.read_scene(sight.ram).objects if item.slot in slots]
    assert np.abs(seen[0].astype(int) - seen[1]).max() > 50
    assert np.abs(sight.without([group])[0] - seen[1]).max() <= 1


def test_painting_out_everything_under_gymnasiums_wrappers_leaves_a_still_maze():
    env = gymnasiums(recorder := pacman.Recorder())
    env.reset(seed=0)
    sight = recorder.sight([env.step(0)[0] for _ in range(66)][-1])
    with_all, without_any = sight.without([[], pacman.read_scene(sight.frames[-16].ram).objects])[:, :, :68]
    assert np.ptp(with_all, axis=0).max() > 50
    assert np.ptp(without_any, axis=0).max() <= 2


def test_our_pixel_game_is_gymnasiums():
    env, game = gymnasiums(pacman.Recorder("ALE/MsPacman-v5", frameskip=1), noop_max=0), PixelGame(5)
    env.reset(seed=5)
    for action in np.random.default_rng(0).integers(9, size=120).tolist():
        observation, reward, *_ = env.step(action)
        assert game.step(action) == reward
        assert np.abs(game.stack.astype(int) - observation).max() <= 1


def test_a_network_that_looks_at_one_pellet_is_explained_by_it():
    def network(frames):  # it goes left while it has seen the pellet in the top left corner
        scores = torch.zeros(len(frames), 9)
        scores[:, 3] = frames[:, :, 6:9, 4:6].amax(dim=(1, 2, 3)) - 20
        return scores

    env = gymnasiums(pacman.Recorder())
    sight, action = next(pacman.watch(network, env=env))
    said = pacman.describe(network, sight)
    assert said.action == action
    assert said.text == "Pac-Man moves left, toward the pellet in the upper-left."


def test_what_cannot_be_rebuilt_is_refused():
    env = gymnasiums(recorder := pacman.Recorder())
    with pytest.raises(InputError, match="Nothing is recorded"):
        recorder.sight(np.zeros((4, 84, 84)))
    env.reset(seed=0)
    *_, stale, latest = (env.step(3)[0] for _ in range(80))
    for wrong in (stale, latest[::-1], latest[:, ::-1], latest - latest.mean()):
        with pytest.raises(InputError, match="cannot be rebuilt"):
            recorder.sight(wrong).without([[]])
    with pytest.raises(InputError, match="use pixel_probe"):
        recorder.sight(np.zeros((210, 160, 3), np.uint8)).without([[]])
    with pytest.raises(InputError, match="inside every other wrapper"):
        pacman.Recorder(env)
    with pytest.raises(InputError, match="Recorder inside"):
        next(pacman.watch(lambda frames: frames, env=gymnasium.make("ALE/MsPacman-v5")))
