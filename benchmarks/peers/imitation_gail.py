"""imitation's GAIL with PPO on our environment, with our nets and the settings of its own tutorial."""

import tempfile
import time
from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np
from imitation.algorithms.adversarial.gail import GAIL
from imitation.rewards.reward_nets import RewardNet
from imitation.util.logger import configure
from seals.util import AutoResetWrapper
from stable_baselines3 import PPO
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import DummyVecEnv
from torch import Tensor

from xgail_lib import taxi
from xgail_lib.taxi.learning.evaluation import nll, predict
from xgail_lib.taxi.learning.nets import Layout, WindowNet

ENVIRONMENTS, ROUND_STEPS, HORIZON, EXPERT_BATCH = 32, 2048, 64, 1024
ROUNDS_BETWEEN_SCORES = 4
LAYOUT, WIDTHS = Layout(maps=4, headings=True), taxi.PRESETS["paper-observation"].widths


class Features(BaseFeaturesExtractor):
    """Our policy net, less the last layer, which PPO adds itself."""

    def __init__(self, space: gymnasium.Space) -> None:
        super().__init__(space, WIDTHS[-1])
        self.net = WindowNet(LAYOUT, WIDTHS, reads_context=True)
        del self.net.dense[-1]

    def forward(self, observations: Tensor) -> Tensor:
        return self.net(observations)


class Discriminator(RewardNet):
    def __init__(self, observations: gymnasium.Space, actions: gymnasium.Space) -> None:
        super().__init__(observations, actions, normalize_images=False)
        self.net = WindowNet(LAYOUT, WIDTHS, reads_context=True)

    def forward(self, state: Tensor, action: Tensor, next_state: Tensor, done: Tensor) -> Tensor:
        return (self.net(state) * action).sum(1)


def demonstrations(observe: taxi.Observer, seed: int) -> Iterator[dict[str, Any]]:
    """Batches of training decisions without end. The discriminator does not look at the next state."""
    (states, counts), rng = observe.city.train, np.random.default_rng(seed)
    running = counts.ravel().cumsum()
    while True:
        drawn = np.searchsorted(running, rng.integers(running[-1], size=EXPERT_BATCH), "right")
        row, action = np.divmod(drawn, counts.shape[1])
        seen = observe(states[row]).numpy()
        yield {"obs": seen, "acts": action, "next_obs": seen, "dones": np.zeros(EXPERT_BATCH, bool)}


def train(target: float, most_seconds: float, seed: int) -> dict[str, list[float]]:
    """Validation NLL against processor seconds, until it reaches `target`. Set-up and scoring are free."""
    city = taxi.load_city()
    observe = taxi.Observer(city)

    def environment() -> gymnasium.Env:
        # imitation asks for a fixed horizon: otherwise its reward pays a taxi never to pick anybody up.
        return gymnasium.wrappers.TimeLimit(AutoResetWrapper(taxi.SeekingEnv(city)), HORIZON)

    fleet = DummyVecEnv([environment] * ENVIRONMENTS)
    learner = PPO(
        "MlpPolicy",
        fleet,
        n_steps=ROUND_STEPS // ENVIRONMENTS,
        batch_size=256,
        learning_rate=4e-4,
        gamma=0.95,
        n_epochs=5,
        policy_kwargs={"features_extractor_class": Features, "net_arch": [], "ortho_init": False},
        seed=seed,
        device="cpu",
    )

    def score(states: np.ndarray, counts: np.ndarray) -> float:
        def policy(seen: Tensor) -> Tensor:
            return learner.policy.get_distribution(seen).distribution.probs  # type: ignore[union-attr]

        return nll(predict(policy, observe, states), counts)

    # A sample says when the whole of the validation days are worth scoring.
    sample = city.validation.where(np.random.default_rng(0).permutation(len(city.validation.states))[:10_000])
    seconds: list[float] = []
    scores: list[float] = []
    spent = 0.0
    with tempfile.TemporaryDirectory() as logs:
        trainer = GAIL(
            demonstrations=demonstrations(observe, seed),
            demo_batch_size=EXPERT_BATCH,
            n_disc_updates_per_round=8,
            venv=fleet,
            gen_algo=learner,
            reward_net=Discriminator(fleet.observation_space, fleet.action_space),
            custom_logger=configure(logs, []),
            log_dir=logs,
        )
        while spent < most_seconds and min(scores, default=np.inf) > target:
            started = time.process_time()
            trainer.train(ROUNDS_BETWEEN_SCORES * ROUND_STEPS)
            spent += time.process_time() - started
            rough = score(*sample)
            seconds.append(spent)
            scores.append(score(*city.validation) if rough < target + 0.05 else rough)
    return {"seconds": seconds, "validation_nll": scores}
