"""Q-networks that play from RAM."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, overload

import numpy as np
import torch
from torch import Tensor, nn

from xgail_lib.errors import InputError
from xgail_lib.pacman.emulator import ACTIONS, Episode, Game
from xgail_lib.pacman.observations import CHANNELS, FEATURES, distance_features, object_channels
from xgail_lib.pacman.pixel_agent import KIND, PixelAgent
from xgail_lib.pacman.policies import ram_scores
from xgail_lib.pacman.saliency import Probe
from xgail_lib.pacman.scene import MOVES, PACMAN, GameObject, States, checked_ram, without
from xgail_lib.support import storage
from xgail_lib.support.shipped import data_dir

OBSERVERS = {"distances": distance_features, "channels": object_channels}


class Agent(nn.Module):
    """A duelling Q-network that scores each legal move with the same weights.

    `design` is "distances" (an MLP on maze-distance features) or "channels" (a CNN on object channels).
    """

    def __init__(self, design: str, width: int = 128) -> None:
        super().__init__()
        if design not in OBSERVERS:
            raise InputError(f"There is no agent design {design!r}. Choose from {', '.join(OBSERVERS)}.")
        self.design = design
        if design == "distances":
            front: list[nn.Module] = [nn.Linear(FEATURES, width), nn.ReLU(), nn.Linear(width, width)]
        else:
            front = [nn.Conv2d(len(CHANNELS), 16, 3, stride=2), nn.ReLU(), nn.Conv2d(16, 32, 3, stride=2)]
            front += [nn.ReLU(), nn.Flatten(), nn.Linear(32 * 3 * 3, width)]
        self.encoder = nn.Sequential(*front, nn.ReLU())
        self.context = nn.Sequential(nn.Linear(width, width), nn.ReLU())
        self.value = nn.Linear(width, 1)
        self.advantage = nn.Sequential(nn.Linear(2 * width, width // 2), nn.ReLU(), nn.Linear(width // 2, 1))

    def forward(self, views: Tensor, legal: Tensor) -> Tensor:
        """Q(s, a) = V(s) + A(s, a) - mean of A over legal moves: (B, 4), and -inf where a move is walled."""
        frame, move = legal.nonzero(as_tuple=True)
        seen = views[frame, move]
        codes = self.encoder(seen / 255 if seen.dtype == torch.uint8 else seen)
        pooled = codes.new_zeros(*legal.shape, codes.shape[1]).index_put((frame, move), codes).amax(dim=1)
        context = self.context(pooled)
        scores = self.advantage(torch.cat([codes, context[frame]], dim=1))[:, 0]
        advantage = scores.new_zeros(legal.shape).index_put((frame, move), scores)
        mean = advantage.sum(dim=1, keepdim=True) / legal.sum(dim=1, keepdim=True)
        return (self.value(context) + advantage - mean).masked_fill(~legal, -torch.inf)

    def observe(self, rams: np.ndarray) -> tuple[Tensor, Tensor]:
        """The arguments of `forward`, for (B, 128) bytes."""
        states, device = States(rams), self.value.weight.device
        views = OBSERVERS[self.design](states)
        return torch.from_numpy(views).to(device), torch.from_numpy(states.legal).to(device)

    @torch.inference_mode()
    def q_values(self, ram: Any) -> np.ndarray:
        """(128,) or (B, 128) bytes -> Q for Gymnasium's nine actions; -inf for those that it never takes."""
        rams = checked_ram(ram, batch=True)
        batch = rams.reshape(-1, 128)
        q = np.full((len(batch), ACTIONS), -np.inf, np.float32)
        for start in range(0, len(batch), 256):
            q[start : start + 256, MOVES] = self(*self.observe(batch[start : start + 256])).cpu().numpy()
        return q.reshape(*rams.shape[:-1], ACTIONS)

    def act(self, ram: Any) -> int:
        """The best action of Gymnasium's ALE/MsPacman-v5 for 128 bytes of RAM."""
        return int(self.q_values(checked_ram(ram)).argmax())

    def probe(self, ram: Any) -> Probe:
        """Ask what Q would be in this frame without some of its objects.

        Without Pac-Man nothing more can be scored or lost, so Q is then zero.
        """
        frame = checked_ram(ram).copy()

        def q_without(groups: Sequence[Sequence[GameObject]]) -> np.ndarray:
            q = self.q_values(without(frame, groups))
            gone = [any(item.kind == PACMAN for item in group) for group in groups]
            return np.where(np.isfinite(q) & np.array(gone, bool)[:, None], 0, q)

        return q_without

    def save(self, path: Path) -> None:
        storage.save(path, KIND, self.state_dict(), {"design": self.design})


def untrained_agent(design: str, seed: int) -> Agent:
    """An agent with random weights; torch's global generator is left as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return Agent(design)


def agent_path(name: str) -> Path:
    return data_dir() / "pacman" / f"agent_{name}.safetensors"


@overload
def load_agent(name: Literal["pixels"]) -> PixelAgent: ...  # type: ignore[overload-overlap]
@overload
def load_agent(name: str | Path = ...) -> Agent: ...
def load_agent(name: str | Path = "distances") -> Agent | PixelAgent:
    """A shipped agent ("distances", the strongest, "channels" or "pixels"), or one from a file."""
    shipped = [*OBSERVERS, PixelAgent.design]
    if name not in shipped and Path(str(name)).suffix != ".safetensors":
        raise InputError(f"There is no agent {name!r}. Choose from {', '.join(shipped)}, or give a file.")
    weights, header = storage.load(agent_path(str(name)) if name in shipped else Path(name), KIND)
    with torch.random.fork_rng(devices=[]):
        agent = PixelAgent() if header["design"] == PixelAgent.design else Agent(header["design"])
    agent.load_state_dict({key: torch.from_numpy(value) for key, value in weights.items()})
    return agent.eval()


def play(agent: Any, seeds: Iterable[int], most_steps: int = 27_000) -> tuple[list[Episode], np.ndarray]:
    """Play one greedy game for each seed, side by side. Returns the episodes and their scores.

    `agent` is an `Agent`, or a function from (B, 128) bytes of RAM to (B, 9) scores.
    """
    games = {seed: Game(seed) for seed in seeds}
    actions: dict[int, list[int]] = {seed: [] for seed in games}
    scores = dict.fromkeys(games, 0)
    for _ in range(most_steps):
        if not (running := [seed for seed, game in games.items() if not game.over]):
            break
        choices = ram_scores(agent, np.array([games[seed].ram for seed in running])).argmax(axis=1)
        for seed, action in zip(running, choices.tolist(), strict=True):
            scores[seed] += games[seed].step(action)
            actions[seed].append(action)
    return [Episode(seed, np.array(actions[seed], np.uint8)) for seed in games], np.array([*scores.values()])
