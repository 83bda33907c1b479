"""Teaching a pixel network to copy an agent that reads RAM: policy distillation (Rusu and others, 2016).

The pupil soon takes the joystick, and the teacher labels the frames that the pupil's own mistakes lead
to (DAgger; Ross and others, 2011). The pupil never sees a reward.
"""

import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from xgail_lib.pacman.agent import Agent
from xgail_lib.pacman.emulator import ACTIONS
from xgail_lib.pacman.frames import PixelGame
from xgail_lib.pacman.observations import HISTOGRAMS, KNOTS
from xgail_lib.pacman.pixel_agent import HIDDEN, PixelAgent
from xgail_lib.pacman.scene import IN_PLAY, MOVES, PHASE
from xgail_lib.support import storage
from xgail_lib.support.checkpoints import Part, restore_checkpoint, save_checkpoint
from xgail_lib.support.devices import resolve_device
from xgail_lib.support.progress import progress_bar

# As a side task the pupil predicts how near the ghosts are by each move, as the teacher's features have it.
NEAR_KNOTS = 6
GHOST_FEATURES = [
    row * len(KNOTS) + knot
    for row, name in enumerate(HISTOGRAMS)
    if "ghosts" in name
    for knot in range(NEAR_KNOTS)
]
VALUE_UNIT = 5.0  # in Q; values then lie between about 0 and 3


@dataclass(frozen=True)
class Lessons:
    """A round is `steps` steps of each game, and then one update."""

    rounds: int
    seed: int = 0
    games: int = 32
    steps: int = 4
    batch: int = 512
    memory: int = 120_000
    temperature: float = 0.05  # in Q
    learning_rate: float = 2e-3
    weight_decay: float = 0.1
    handover: int = 1000  # the round from which the pupil makes every move
    paces: tuple[tuple[int, float], ...] = ((0, 0), (48, 1), (1920, 1), (4800, 0.02))  # of the rate, by round
    rounds_per_checkpoint: int = 100
    averaged: int = 3  # the agent is the mean of this many last checkpoints


class Pupil(nn.Module):
    """A pixel agent with the heads that train it. Q is a state's value plus temperature x logits."""

    def __init__(self, temperature: float) -> None:
        super().__init__()
        self.agent, self.temperature = PixelAgent(), temperature
        self.value, self.ghosts = nn.Linear(HIDDEN, 1), nn.Linear(HIDDEN, len(MOVES) * len(GHOST_FEATURES))

    def encode(self, frames: Tensor) -> Tensor:
        with torch.autocast(frames.device.type, torch.bfloat16):
            return self.agent.encode(frames).float()

    def loss(self, frames: Tensor, q: Tensor, ghosts: Tensor) -> Tensor:
        """Cross-entropy to the teacher's softened choice, weighted by the stake, and two side tasks."""
        codes, (best, action) = self.encode(frames), q.max(dim=1)
        logits = self.agent.head(codes)
        stake = (best - q.nan_to_num(neginf=torch.inf).amin(dim=1)).clamp(0.05, 2).sqrt()
        choice = nn.functional.cross_entropy(logits, (q / self.temperature).softmax(dim=1), reduction="none")
        chosen = self.temperature * logits.detach().gather(1, action[:, None])[:, 0]
        value = nn.functional.smooth_l1_loss(self.value(codes)[:, 0], (best - chosen) / VALUE_UNIT)
        nearness = (self.ghosts(codes) - ghosts).square().sum(dim=1).mean()
        return (stake * choice).mean() + value + 0.3 * nearness

    def graduate(self) -> PixelAgent:
        """The agent alone, with the value folded into its last layer, so that it gives Q."""
        weights = self.agent.state_dict()
        for name, value in self.value.state_dict().items():
            weights[f"head.{name}"] = self.temperature * weights[f"head.{name}"] + VALUE_UNIT * value
        agent = PixelAgent()
        agent.load_state_dict(weights)
        return agent.eval()


class Muon(torch.optim.Optimizer):
    """Momentum with every singular value set near 1 (Jordan and others, 2024). Torch's takes no kernels."""

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for weights in group["params"]:
            momentum = self.state[weights].setdefault("momentum", torch.zeros_like(weights))
            update = weights.grad.lerp(momentum.lerp_(weights.grad, 0.1), 0.9).flatten(1)
            update = (update / (update.norm() + 1e-7)).bfloat16()
            for _ in range(4):  # Newton-Schulz steps
                gram = update @ update.T
                update = torch.addmm(update, -4.775 * gram + 2.0315 * gram @ gram, update, beta=3.4445)
            weights.mul_(1 - group["lr"] * group["weight_decay"])
            weights.sub_(update.view(weights.shape), alpha=group["lr"] * 0.2 * update.shape[1] ** 0.5)


def distil(
    teacher: Agent,
    lessons: Lessons,
    checkpoint: Path | None = None,
    *,
    device: str = "cpu",
    progress: bool = True,
) -> tuple[PixelAgent, dict[str, Any]]:
    """Train, and return the agent with a log: the `steps` and `scores` of finished games, and time taken.

    The same call resumes from `checkpoint`, with new games and an empty memory.
    """
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(lessons.seed)
        pupil = Pupil(lessons.temperature)
    where = resolve_device(device)
    pupil.to(where, memory_format=torch.channels_last)  # type: ignore[call-overload]
    matrices = [weights for weights in pupil.agent.encoder.parameters() if weights.ndim > 1]
    others = [weights for weights in pupil.parameters() if not any(weights is one for one in matrices)]
    optimisers = [Muon(matrices, {"weight_decay": lessons.weight_decay}), torch.optim.Adam(others)]
    mean = torch.optim.swa_utils.AveragedModel(pupil)
    parts: dict[str, Part] = {"pupil": pupil, "mean": mean, "muon": optimisers[0], "adam": optimisers[1]}
    run = storage.fingerprint({}, asdict(lessons))
    log: dict[str, Any] = {"rounds": 0, "steps": [], "scores": [], "cpu_seconds": 0.0}
    if checkpoint and (restored := restore_checkpoint(checkpoint, run, parts)):
        log = restored[0]
    started = time.process_time() - log["cpu_seconds"]

    rng = np.random.default_rng([lessons.seed, log["rounds"]])
    school = _School(teacher, lessons, rng)
    for done in progress_bar(range(log["rounds"], lessons.rounds), "pixels", progress):
        teachers_share = max(0, 1 - done / lessons.handover)
        for _ in range(lessons.steps):
            school.play(pupil, teachers_share, where)
        while school.count < 20 * lessons.batch:
            school.play(pupil, teachers_share, where)
        if done == 0:
            pupil.agent.usual.copy_(school.sample()[0].float().mean(dim=(0, 1)))

        pupil.zero_grad()
        pupil.loss(*(column.to(where) for column in school.sample())).backward()
        for optimiser in optimisers:
            pace = np.interp(done + 1, *np.transpose(lessons.paces))
            optimiser.param_groups[0]["lr"] = lessons.learning_rate * float(pace)
            optimiser.step()

        while school.finished:
            log["steps"].append(done * lessons.steps * lessons.games)
            log["scores"].append(school.finished.pop())
        log["rounds"], log["cpu_seconds"] = done + 1, time.process_time() - started
        checkpoints_left, between = divmod(lessons.rounds - log["rounds"], lessons.rounds_per_checkpoint)
        if not between and checkpoints_left < lessons.averaged:
            mean.update_parameters(pupil)
        if not between and checkpoint:
            save_checkpoint(checkpoint, run, parts, log)
    pupil.load_state_dict(mean.module.state_dict())
    return pupil.graduate(), log


class _School:
    """Games played side by side, and a ring of their latest frames with the teacher's labels."""

    def __init__(self, teacher: Agent, lessons: Lessons, rng: np.random.Generator) -> None:
        self.teacher, self.lessons, self.rng = teacher, lessons, rng
        # Seeds below 2**20 are left for evaluation.
        self.games = [PixelGame(seed) for seed in rng.integers(2**20, 2**31, lessons.games).tolist()]
        self.points = np.zeros(lessons.games, int)
        self.finished: list[int] = []
        self.columns: list[Tensor] = []
        self.count = 0

    @torch.no_grad()
    def play(self, pupil: Pupil, teachers_share: float, device: torch.device) -> None:
        """Label one frame of each game, and take one step."""
        rams = np.array([game.ram for game in self.games])
        frames = torch.from_numpy(np.stack([game.stack for game in self.games]))
        frames = frames.contiguous(memory_format=torch.channels_last)
        views, legal = self.teacher.observe(rams)
        q = torch.full((len(rams), ACTIONS), -torch.inf)
        q[:, list(MOVES)] = self.teacher(views, legal)
        playing = torch.from_numpy(rams[:, PHASE] == IN_PLAY)
        ghosts = views[..., GHOST_FEATURES].flatten(1)
        self._remember(frames.permute(0, 2, 3, 1)[playing], q[playing], ghosts[playing])

        own = pupil.agent.head(pupil.encode(frames.to(device))).argmax(dim=1).cpu().numpy()
        actions = np.where(self.rng.random(len(rams)) < teachers_share, q.argmax(dim=1).numpy(), own)
        for index, (game, action) in enumerate(zip(self.games, actions.tolist(), strict=True)):
            self.points[index] += game.step(action)
            if game.over:
                self.finished.append(int(self.points[index]))
                self.points[index] = 0
                game.ale.reset_game()

    def sample(self) -> tuple[Tensor, Tensor, Tensor]:
        rows = torch.from_numpy(
            self.rng.integers(min(self.count, self.lessons.memory), size=self.lessons.batch)
        )
        frames, q, ghosts = (column.index_select(0, rows) for column in self.columns)
        return frames.permute(0, 3, 1, 2), q, ghosts

    def _remember(self, *values: Tensor) -> None:
        size = self.lessons.memory
        self.columns = self.columns or [value.new_empty(size, *value.shape[1:]) for value in values]
        rows = (self.count + torch.arange(len(values[0]))) % size
        for column, value in zip(self.columns, values, strict=True):
            column[rows] = value
        self.count += len(rows)
