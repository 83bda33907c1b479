"""Why the proposed encoder learns so little from frames alone, and what repairs it."""

from collections import deque
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from xgail_lib.course.records import Lab, Result, recorded_as
from xgail_lib.course.studies.pacman.frames import share
from xgail_lib.pacman.emulator import Episode
from xgail_lib.pacman.learned import PaperExplainer, load_explainer
from xgail_lib.pacman.learned.encoders import Encoder, centred
from xgail_lib.pacman.learned.pairs import HISTORY, resized
from xgail_lib.pacman.replays import shipped_episodes
from xgail_lib.pacman.scene import IN_PLAY, MOVES, PHASE

WIDTH, BATCH, UPDATES = 8, 32, 200


@recorded_as("pacman_frame_encoder")
def frame_encoder(lab: Lab) -> Result:
    """Train a narrow frame encoder briefly to name her move, on raw frames and on centred ones.

    A unit of the first layer is "stuck" if its ReLU is on, or off, at over 99% of places.
    """
    steps = lab.scaled(3000, least=90)
    frames, moves = _examples(shipped_episodes("train")[: lab.scaled(5)], steps, every=3)
    unseen, answers = _examples(shipped_episodes("validation")[:1], steps, every=5)
    shipped = load_explainer("paper")
    assert isinstance(shipped, PaperExplainer)
    sample = unseen[::30] / 255
    figures = {
        "verbal.repair.updates": UPDATES,
        "verbal.repair.shipped.stuck": _stuck(
            shipped.encoders[0], sample if shipped.settings["raw_frames"] else centred(sample)
        ),
    }
    for name, prepare in (("raw", lambda frames: frames), ("centred", centred)):
        torch.manual_seed(0)
        encoder = Encoder("proposed", 3 * HISTORY, WIDTH, 4 * WIDTH, pooled=False, dropout=0.1)
        model = nn.Sequential(encoder, nn.Linear(4 * WIDTH, len(MOVES)))
        optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.05)
        for done in np.linspace(0, 1, lab.scaled(UPDATES) + 2)[1:-1].tolist():
            optimiser.param_groups[0]["lr"] = 2e-3 * min(20 * done, 1 - done)
            batch = torch.randint(len(moves), (BATCH,))
            optimiser.zero_grad()
            nn.functional.cross_entropy(model(prepare(frames[batch] / 255)), moves[batch]).backward()
            optimiser.step()
        with torch.no_grad():
            named = torch.cat(
                [model.eval()(prepare(part / 255)).argmax(dim=1) for part in unseen.split(BATCH)]
            )
        figures |= share(f"verbal.repair.{name}.move", (named == answers).numpy())
        figures[f"verbal.repair.{name}.stuck"] = _stuck(encoder, prepare(sample))
    return Result(figures, 0, {"width": WIDTH, "batch": BATCH, "examples": len(moves)})


@torch.no_grad()
def _stuck(encoder: nn.Module, frames: Tensor) -> float:
    on = (encoder.get_submodule("trunk.0")(frames) > 0).float().mean(dim=(0, 2, 3))
    return ((on < 0.01) | (on > 0.99)).float().mean().item()


def _examples(episodes: Sequence[Episode], steps: int, every: int) -> tuple[Tensor, Tensor]:
    """Stacks of five frames, and the move that she made at the last."""
    stacks, moves = [], []
    for episode in episodes:
        screens: deque[np.ndarray] = deque(maxlen=HISTORY)
        for step, game in enumerate(episode.until(steps).replay()):
            screens.append(game.screen)
            if step % every == 0 and game.ram[PHASE] == IN_PLAY:
                stacks.append(torch.cat([resized(screen) for screen in screens]))
                moves.append(MOVES.index(episode.actions[step]))
    return torch.stack(stacks), torch.tensor(moves)
