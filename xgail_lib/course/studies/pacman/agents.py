"""Training the three agents, scoring them on the stock game, and recording the games that others study."""

from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from xgail_lib.course.records import Lab, Result, recorded_as, with_interval
from xgail_lib.pacman import policies
from xgail_lib.pacman.agent import OBSERVERS, agent_path, load_agent, play
from xgail_lib.pacman.distil import Lessons, distil
from xgail_lib.pacman.dqn import Recipe, train_agent
from xgail_lib.pacman.emulator import ACTIONS, require_ale, save_episodes
from xgail_lib.pacman.frames import PixelGame
from xgail_lib.pacman.replays import replay_path

RECIPES = {
    "distances": Recipe("distances", steps=600_000, batch=256),
    "channels": Recipe("channels", steps=400_000, memory=100_000),
}
LESSONS = Lessons(rounds=3100)
# Seeds of games. Training draws its own from 2**20 upward, so none of these is ever trained on.
SCORING_SEEDS = range(10_000, 10_100)
REPLAY_SEEDS = {"train": range(100, 130), "validation": range(200, 203), "test": range(300, 303)}
MOST_STEPS = 27_000


@recorded_as("pacman_distance_agent")
def distance_agent(lab: Lab) -> Result:
    """Train and ship the agent that reads maze distances."""
    return _train("distances", lab)


@recorded_as("pacman_channel_agent")
def channel_agent(lab: Lab) -> Result:
    """Train and ship the agent that reads object channels."""
    return _train("channels", lab)


def _train(design: str, lab: Lab) -> Result:
    full = RECIPES[design]
    recipe = replace(full, steps=lab.scaled(full.steps), games=lab.scaled(full.games, least=4))
    agent, log = train_agent(recipe, lab.scratch / f"agent_{design}.safetensors", device=lab.device)
    agent.save(agent_path(design))
    figures = {
        f"pacman.{design}.steps": recipe.steps,
        f"pacman.{design}.parameters": sum(weights.numel() for weights in agent.parameters()),
        f"pacman.{design}.training_minutes": log["seconds"] / 60,
        f"pacman.{design}.training_cpu_minutes": log["cpu_seconds"] / 60,
    }
    return Result(figures, recipe.seed, asdict(recipe), _curve(log), seconds=log["seconds"])


@recorded_as("pacman_pixel_agent")
def pixel_agent(lab: Lab) -> Result:
    """Distil the distance agent into a network that reads pixels, and ship it."""
    sizes: dict[str, Any] = {name: getattr(LESSONS, name) for name in ("rounds", "games", "batch", "memory")}
    sizes = {name: lab.scaled(size, least=4) for name, size in sizes.items()}
    lessons = replace(LESSONS, **sizes)
    agent, log = distil(load_agent(), lessons, lab.scratch / "agent_pixels.safetensors", device=lab.device)
    agent.save(agent_path("pixels"))
    figures = {
        "pacman.pixels.steps": lessons.rounds * lessons.steps * lessons.games,
        "pacman.pixels.parameters": sum(weights.numel() for weights in agent.parameters()),
        "pacman.pixels.training_cpu_minutes": log["cpu_seconds"] / 60,
    }
    return Result(figures, lessons.seed, asdict(lessons), _curve(log), seconds=log["cpu_seconds"])


@recorded_as("pacman_pixel_scores")
def pixel_scores(lab: Lab) -> Result:
    """The pixel agent's mean score, on the seeds and settings of ALE/MsPacman-v5 that score the others."""
    agent, seeds = load_agent("pixels"), SCORING_SEEDS[: lab.scaled(len(SCORING_SEEDS), least=2)]
    games, points = [PixelGame(seed) for seed in seeds], np.zeros(len(seeds), int)
    for _ in range(lab.scaled(MOST_STEPS, least=100)):
        if not (running := [index for index, game in enumerate(games) if not game.over]):
            break
        actions = policies.pixel_scores(agent, np.stack([games[index].stack for index in running])).argmax(
            axis=1
        )
        points[running] += [games[index].step(action) for index, action in zip(running, actions, strict=True)]
    return Result(
        with_interval("pacman.score_pixels", points), [seeds[0], seeds[-1]], details={"scores": points}
    )


def _curve(log: dict[str, Any]) -> dict[str, list[float]]:
    stretches = [part for part in np.array_split(np.arange(len(log["scores"])), 30) if len(part)]
    return {key: [np.take(log[key], part).mean() for part in stretches] for key in ("steps", "scores")}


@recorded_as("pacman_scores")
def scores(lab: Lab) -> Result:
    """Mean scores in Gymnasium's own ALE/MsPacman-v5, of both agents and of random play."""
    seeds, rng = SCORING_SEEDS[: lab.scaled(len(SCORING_SEEDS), least=2)], np.random.default_rng(0)
    distances, channels = (load_agent(design) for design in OBSERVERS)
    players: dict[str, Callable[[np.ndarray], np.ndarray]] = {
        "pacman.score": lambda rams: distances.q_values(rams).argmax(axis=1),
        "pacman.score_channels": lambda rams: channels.q_values(rams).argmax(axis=1),
        "pacman.score_random": lambda rams: rng.integers(ACTIONS, size=len(rams)),
    }
    most_steps = lab.scaled(MOST_STEPS, least=300)
    played = {name: stock_scores(player, seeds, most_steps) for name, player in players.items()}
    figures = {"pacman.scoring_games": len(seeds)} | {
        key: value for name, points in played.items() for key, value in with_interval(name, points).items()
    }
    return Result(figures, [seeds[0], seeds[-1]], {"environment": "ALE/MsPacman-v5"}, played)


def stock_scores(player: Callable[[np.ndarray], np.ndarray], seeds: range, most_steps: int) -> np.ndarray:
    """The score of one game for each seed. `player` maps (B, 128) bytes of RAM to B actions."""
    import gymnasium  # training must run without it

    gymnasium.register_envs(require_ale())
    games = [gymnasium.make("ALE/MsPacman-v5", obs_type="ram") for _ in seeds]
    running = {index: games[index].reset(seed=seed)[0] for index, seed in enumerate(seeds)}
    points = np.zeros(len(games), int)
    for _ in range(most_steps):
        for index, action in zip(list(running), player(np.array([*running.values()])), strict=True):
            running[index], reward, over, cut_short, _ = games[index].step(action)
            points[index] += reward
            if over or cut_short:
                del running[index]
        if not running:
            break
    return points


@recorded_as("pacman_replays")
def replays(lab: Lab) -> Result:
    """Record the strong agent's games: thirty to train explainers on, three to tune and three to test."""
    agent, most_steps = load_agent(), lab.scaled(MOST_STEPS, least=300)
    played = {
        split: play(agent, seeds[: lab.scaled(len(seeds), least=2)], most_steps)
        for split, seeds in REPLAY_SEEDS.items()
    }
    save_episodes(replay_path(), {split: episodes for split, (episodes, _) in played.items()})
    steps = sum(len(episode.actions) for episodes, _ in played.values() for episode in episodes)
    return Result(
        {"pacman.replay_steps": steps, "pacman.replay_bytes": replay_path().stat().st_size},
        [seed for seeds in REPLAY_SEEDS.values() for seed in seeds],
        details={split: points for split, (_, points) in played.items()},
    )
