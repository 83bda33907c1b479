"""One trainer for both agents: multi-step double Q-learning from replayed experience."""

import copy
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from xgail_lib.errors import InputError
from xgail_lib.pacman.agent import Agent, untrained_agent
from xgail_lib.pacman.emulator import Game
from xgail_lib.pacman.scene import IN_PLAY, MOVES, PHASE
from xgail_lib.support import storage
from xgail_lib.support.checkpoints import Part, restore_checkpoint, save_checkpoint
from xgail_lib.support.devices import resolve_device
from xgail_lib.support.progress import progress_bar


@dataclass(frozen=True)
class Recipe:
    """`steps` counts decisions in all games together. A round is one step of each game, then one update."""

    design: str
    steps: int
    seed: int = 0
    games: int = 32
    batch: int = 128
    memory: int = 200_000
    horizon: int = 5
    discount: float = 0.99
    learning_rate: float = 1e-3
    death_penalty: float = 3.0
    rounds_per_target: int = 100
    rounds_per_checkpoint: int = 2_000


class Memory:
    """The latest rounds of play, in a ring of shape (rounds, games, ...)."""

    def __init__(self, rounds: int) -> None:
        self.rounds, self.count = rounds, 0
        self.columns: list[Tensor] = []

    def add(self, *row: Tensor) -> None:
        """One round's views, legal moves, moves, rewards and discounts (zero where she died)."""
        self.columns = self.columns or [value.new_empty(self.rounds, *value.shape) for value in row]
        for column, value in zip(self.columns, row, strict=True):
            column[self.count % self.rounds] = value
        self.count += 1

    def sample(self, size: int, horizon: int, rng: np.random.Generator) -> tuple[Any, ...]:
        """States, moves, the discounted rewards of `horizon` steps, the discount left, and later states."""
        views, legal, moves, rewards, discounts = self.columns
        start = rng.integers(max(0, self.count - self.rounds), self.count - horizon, size)
        rows = torch.as_tensor((start + np.arange(horizon + 1)[:, None]) % self.rounds, device=views.device)
        game = torch.as_tensor(rng.integers(views.shape[1], size=size), device=views.device)
        kept = discounts[rows[:-1], game].cumprod(dim=0)
        returns = rewards[rows[0], game] + (kept[:-1] * rewards[rows[1:-1], game]).sum(dim=0)
        now, later = ((views[row, game], legal[row, game]) for row in (rows[0], rows[-1]))
        return now, moves[rows[0], game], returns, kept[-1], later


def td_loss(agent: Agent, target: Agent, batch: tuple[Any, ...]) -> Tensor:
    """Huber loss between Q(s, a) and y = R + γⁿ Q_target(s', argmax Q(s', ·))."""
    now, moves, returns, discount, later = batch
    with torch.no_grad():
        best = agent(*later).argmax(dim=1, keepdim=True)
        y = returns + discount * target(*later).gather(1, best)[:, 0]
    return torch.nn.functional.smooth_l1_loss(agent(*now).gather(1, moves[:, None])[:, 0], y)


def train_agent(
    recipe: Recipe, checkpoint: Path | None = None, *, device: str = "cpu", progress: bool = True
) -> tuple[Agent, dict[str, Any]]:
    """Train, and return the agent with a log: the `steps` and `scores` of finished games, and time taken.

    A run with the same recipe resumes from `checkpoint`, with new games and an empty memory.
    """
    if min(recipe.steps, recipe.games, recipe.batch, recipe.horizon) < 1:
        raise InputError(f"Steps, games, batch and horizon must each be at least 1, unlike in {recipe}.")
    agent = untrained_agent(recipe.design, recipe.seed).to(resolve_device(device))
    target = copy.deepcopy(agent)
    optimiser = torch.optim.Adam(agent.parameters(), fused=True)
    parts: dict[str, Part] = {"agent": agent, "target": target, "optimiser": optimiser}
    run = storage.fingerprint({}, asdict(recipe))
    log: dict[str, Any] = {"rounds": 0, "steps": [], "scores": [], "seconds": 0.0, "cpu_seconds": 0.0}
    if checkpoint and (restored := restore_checkpoint(checkpoint, run, parts)):
        log = restored[0]
    started, cpu_started = time.perf_counter() - log["seconds"], time.process_time() - log["cpu_seconds"]

    rounds = -(-recipe.steps // recipe.games)
    rng = np.random.default_rng([recipe.seed, log["rounds"]])
    # Seeds below 2**20 are left for evaluation.
    games = [_Lives(seed) for seed in rng.integers(2**20, 2**31, recipe.games).tolist()]
    memory = Memory(max(min(recipe.memory // recipe.games, rounds), 2 * recipe.horizon))
    bar = progress_bar(
        range(log["rounds"], rounds), recipe.design, progress, total=rounds, initial=log["rounds"]
    )
    for done in bar:
        views, legal = agent.observe(np.array([game.ram for game in games]))
        with torch.no_grad():
            q = agent(views, legal).cpu().numpy()
        exploring = rng.random(recipe.games) < np.interp(done / rounds, [0, 0.03, 0.5], [1, 0.05, 0.005])
        moves = np.where(exploring[:, None] & np.isfinite(q), rng.random(q.shape), q).argmax(axis=1)

        points, died = np.array([game.advance(MOVES[m]) for game, m in zip(games, moves, strict=True)]).T
        rewards = 0.3 * np.sqrt(points / 10) - recipe.death_penalty * died
        outcome = torch.tensor(np.array([rewards, recipe.discount * (1 - died)]), dtype=torch.float32)
        memory.add(views, legal, torch.as_tensor(moves, device=views.device), *outcome.to(views.device))

        if memory.count > max(recipe.horizon, memory.rounds // 50):
            optimiser.param_groups[0]["lr"] = recipe.learning_rate * (1.02 - done / rounds)
            optimiser.zero_grad()
            td_loss(agent, target, memory.sample(recipe.batch, recipe.horizon, rng)).backward()
            optimiser.step()
        if done % recipe.rounds_per_target == 0:
            target.load_state_dict(agent.state_dict())

        for game in games:
            if game.over:
                log["steps"].append(done * recipe.games)
                log["scores"].append(game.restart())
                bar.set_postfix(score=round(np.mean(log["scores"][-30:])), refresh=False)
        log["rounds"] = done + 1
        log["seconds"], log["cpu_seconds"] = time.perf_counter() - started, time.process_time() - cpu_started
        if checkpoint and (log["rounds"] % recipe.rounds_per_checkpoint == 0 or log["rounds"] == rounds):
            save_checkpoint(checkpoint, run, parts, log)
    return agent.cpu().eval(), log


class _Lives(Game):
    """A game that runs through its own pauses, in which there is nothing to decide or to learn."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.score = 0
        self.advance(0)

    def advance(self, action: int) -> tuple[int, bool]:
        """The points scored up to the next decision, and whether she lost a life."""
        lives, points = self.ale.lives(), self.step(action)
        while self.ram[PHASE] != IN_PLAY and not self.over:
            points += self.step(action)
        self.score += points
        return points, self.over or self.ale.lives() < lives

    def restart(self) -> int:
        """Begin a new game, and return the score of the last."""
        final, self.score = self.score, 0
        self.ale.reset_game()
        self.advance(0)
        return final
