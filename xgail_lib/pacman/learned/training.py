"""Training, running and storing any of the eight learned explainers."""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from xgail_lib.errors import InputError
from xgail_lib.pacman.language import mirrored
from xgail_lib.pacman.learned.centred_model import CentredExplainer, View, centred_view
from xgail_lib.pacman.learned.pairs import Inputs, Pairs
from xgail_lib.pacman.learned.paper_model import PaperExplainer
from xgail_lib.pacman.saliency import MAP_SIZE
from xgail_lib.support import storage
from xgail_lib.support.checkpoints import Part, restore_checkpoint, save_checkpoint
from xgail_lib.support.devices import hardware, resolve_device
from xgail_lib.support.progress import progress_bar
from xgail_lib.support.shipped import data_dir

Explainer = PaperExplainer | CentredExplainer
DESIGNS: dict[str, type[Explainer]] = {"paper": PaperExplainer, "centred": CentredExplainer}
_KIND = "learned Ms. Pac-Man explainer"
_CHUNK = 128


@dataclass(frozen=True)
class Schedule:
    """AdamW, with a learning rate that rises for a twentieth of the updates and then falls to zero."""

    epochs: int
    batch: int = 128
    learning_rate: float = 2e-3
    weight_decay: float = 0.05
    seed: int = 0


def train_explainer(
    build: Callable[[], Explainer],
    train: Pairs,
    validation: Pairs,
    schedule: Schedule,
    checkpoint: Path | None = None,
    *,
    device: str = "cpu",
    progress: bool = True,
) -> tuple[Explainer, dict[str, Any]]:
    """Train what `build` makes. The log holds the `train` and `validation` loss curves, and time taken.

    An epoch takes the pairs in whole batches, each as it is or in a mirror, where the rules hold as well.
    A run with the same pairs and settings resumes from `checkpoint`.
    """
    if len(train) < 2 or any(item is None for item in [*train.explanations, *validation.explanations]):
        raise InputError("Training needs at least two pairs, and the rules' sentence for every pair.")
    if not len(validation) or schedule.epochs < 1 or schedule.batch < 2:
        raise InputError(f"Training needs validation pairs, an epoch and batches of two or more: {schedule}.")
    started, cpu_started, where = time.perf_counter(), time.process_time(), resolve_device(device)
    torch.manual_seed(schedule.seed)
    model = build().to(where)
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=schedule.weight_decay, fused=True)
    parts: dict[str, Part] = {"model": model, "optimiser": optimiser}
    data = {"rams": train.rams, "labels": np.array([item.text for item in train.explanations], bytes)}
    run = _name_of_run(model, data, schedule, checkpoint)
    log: dict[str, Any] = {"train": [], "validation": [], "seconds": 0.0, "cpu_seconds": 0.0}
    if checkpoint and (restored := restore_checkpoint(checkpoint, run, parts)):
        log = restored[0]
        started, cpu_started = started - log["seconds"], cpu_started - log["cpu_seconds"]

    if epochs := range(len(log["validation"]), schedule.epochs):
        examples, held_out = _examples(model, train.to(where)), _examples(model, validation.to(where))
    for epoch in progress_bar(epochs, "epochs", progress, total=schedule.epochs, initial=epochs.start):
        torch.manual_seed(schedule.seed + 1000 * (epoch + 1))  # so that a resumed run repeats an unbroken one
        order = torch.randperm(len(train)) + len(train) * torch.randint(2, (len(train),))
        batches = order.to(where).split(schedule.batch)[: max(1, len(train) // schedule.batch)]
        model.train()
        losses = []
        for number, batch in enumerate(batches):
            done = (epoch + (number + 0.5) / len(batches)) / schedule.epochs
            optimiser.param_groups[0]["lr"] = schedule.learning_rate * np.interp(
                done, [0, 0.05, 1], [0, 1, 0]
            )
            optimiser.zero_grad()
            loss = model.loss(*examples(batch))
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 5.0)
            optimiser.step()
            losses.append(loss.detach())
        model.eval()
        with torch.no_grad():
            chunks = torch.arange(len(validation), device=where).split(2 * _CHUNK)
            total = sum(model.loss(*held_out(chunk)).item() * len(chunk) for chunk in chunks)
        log["train"] += [part.mean().item() for part in torch.stack(losses).tensor_split(min(5, len(losses)))]
        log["validation"].append(total / len(validation))
        log["seconds"], log["cpu_seconds"] = time.perf_counter() - started, time.process_time() - cpu_started
        log["hardware"] = hardware(str(where))
        if checkpoint:
            save_checkpoint(checkpoint, run, parts, log)
    return model.half().float().eval(), log  # rounded as it will be stored


def _name_of_run(model: Explainer, data: storage.Arrays, schedule: Schedule, checkpoint: Path | None) -> str:
    """A fingerprint of the run. One that release 0.1 began read raw frames, so the model is set to."""
    settings = asdict(schedule) | model.settings
    earlier = storage.fingerprint(
        data, {key: value for key, value in settings.items() if key != "raw_frames"}
    )
    if "raw_frames" in settings and checkpoint and restore_checkpoint(checkpoint, earlier, {}):
        model.settings["raw_frames"] = True
        return earlier
    return storage.fingerprint(data, settings)


def _examples(model: Explainer, pairs: Pairs) -> Callable[[Tensor], tuple[Any, Tensor]]:
    """From row numbers to the arguments of `model.loss`. Row N + i is the mirror image of row i."""
    pairs = pairs.shrunk(model.settings.get("size", MAP_SIZE))
    device, count = pairs.frames.device, len(pairs)
    targets = model.targets([*pairs.explanations, *map(mirrored, pairs.explanations)]).to(device)

    def inputs(rows: Tensor) -> Inputs:
        flip = (rows >= count)[:, None, None, None]
        return Inputs(*(torch.where(flip, image.flip(3), image) for image in pairs.inputs(rows % count)))

    if isinstance(model, PaperExplainer):
        return lambda rows: (inputs(rows), targets[rows])
    # Centred views are small and have no weights, so they are made once.
    views = [centred_view(inputs(rows)) for rows in torch.arange(2 * count, device=device).split(32)]
    columns = [torch.cat(column) for column in zip(*views, strict=True)]
    return lambda rows: (View(*(column[rows] for column in columns)), targets[rows])


def speak(model: Explainer, pairs: Pairs) -> list[str]:
    """The model's own sentence for each pair."""
    device = next(model.parameters()).device
    chunks = (pairs[start : start + _CHUNK].to(device) for start in range(0, len(pairs), _CHUNK))
    return [sentence for chunk in chunks for sentence in model.speak(chunk.inputs())]


def explainer_path(name: str) -> Path:
    return data_dir() / "pacman" / f"explainer_{name}.safetensors"


def save_explainer(path: Path, model: Explainer) -> None:
    """Store weights in half precision."""
    weights = {
        key: part.half() if part.is_floating_point() else part for key, part in model.state_dict().items()
    }
    design = next(name for name, kind in DESIGNS.items() if isinstance(model, kind))
    storage.save(path, _KIND, weights, {"design": design, "settings": model.settings})


def load_explainer(name: str | Path = "centred") -> Explainer:
    """A shipped explainer ("centred", the best, or "paper"), or one from a `.safetensors` file."""
    if name not in DESIGNS and Path(name).suffix != ".safetensors":
        raise InputError(f"There is no explainer {name!r}. Choose from {', '.join(DESIGNS)}, or give a file.")
    weights, header = storage.load(explainer_path(str(name)) if name in DESIGNS else Path(name), _KIND)
    unstated = {"raw_frames": True} if header["design"] == "paper" else {}  # release 0.1 knew no other
    with torch.random.fork_rng(devices=[]):
        model = DESIGNS[header["design"]](**unstated | header["settings"])
    model.load_state_dict({key: torch.from_numpy(value) for key, value in weights.items()})
    return model.eval()
