"""Training the learned explainers. What they then say is stored, so that every table can be redone."""

from collections.abc import Callable
from dataclasses import asdict, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
import torch

from xgail_lib.course.records import Lab, Result, recorded_as
from xgail_lib.course.studies.pacman.agents import MOST_STEPS
from xgail_lib.pacman.agent import load_agent
from xgail_lib.pacman.learned import TABLE_1, CentredExplainer, Pairs, PaperExplainer, sample_pairs
from xgail_lib.pacman.learned.training import (
    Explainer,
    Schedule,
    explainer_path,
    save_explainer,
    speak,
    train_explainer,
)
from xgail_lib.pacman.replays import shipped_episodes
from xgail_lib.support import storage
from xgail_lib.support.devices import resolve_device
from xgail_lib.support.shipped import data_dir

PAIRS_PER_EPISODE = {"train": 647, "validation": 667, "test": 667}
PAPER_SCHEDULE, PAPER_WIDTH = Schedule(epochs=11), 32
CENTRED_SCHEDULE = Schedule(epochs=30, learning_rate=3e-3)
FULL_MODEL, STATE_ONLY = "CNN+ATTEN+GRU", "CNN+GRU (state only)"
CENTRED, RULES, COMMONEST, NEIGHBOUR = "centred", "rules", "most common sentence", "nearest neighbour"
TRAINING_SAMPLE = slice(None, None, 10)  # the training pairs that are decoded
_KIND = "set of decoded sentences"


@recorded_as("pacman_seven_models")
def seven_models(lab: Lab) -> Result:
    """Table 1's models, each on the same pairs for the same number of updates."""
    return _paper_models("seven", list(TABLE_1), lab, lead=0)


@recorded_as("pacman_next_step_models")
def next_step_models(lab: Lab) -> Result:
    """Models 6 and 7 again, with inputs that end one step before the move that they explain."""
    return _paper_models("next", [STATE_ONLY, FULL_MODEL], lab, lead=1)


@recorded_as("pacman_centred_model")
def centred_model(lab: Lab) -> Result:
    """Our eighth model, and two baselines that learn nothing."""
    model, log = fit(CENTRED, CentredExplainer, CENTRED_SCHEDULE, lab, lead=0)
    save_explainer(explainer_path("centred"), model)
    train, test = dataset("train", lab), dataset("test", lab)
    texts, counts = np.unique([explanation.text for explanation in train.explanations], return_counts=True)
    baselines = {
        f"test/{COMMONEST}": len(test) * [texts[counts.argmax()]],
        f"test/{NEIGHBOUR}": [item.text for item in train.explanations[nearest_neighbours(test, train)]],
    }
    _save_sentences("centred", _decode(CENTRED, model, lab, lead=0) | baselines, lab, lead=0)
    figures = {f"verbal.{split}_pairs": len(dataset(split, lab)) for split in PAIRS_PER_EPISODE} | {
        "verbal.distinct_sentences": len(texts),
        "verbal.best.parameters": log["parameters"],
        "verbal.best.training_minutes": log["seconds"] / 60,
        "verbal.best.training_cpu_minutes": log["cpu_seconds"] / 60,
    }
    settings = asdict(CENTRED_SCHEDULE) | model.settings
    return Result(figures, CENTRED_SCHEDULE.seed, settings, {CENTRED: log}, log["seconds"], log["hardware"])


def _paper_models(group: str, variants: list[str], lab: Lab, lead: int) -> Result:
    sentences: dict[str, list[str]] = {}
    logs = {}
    for variant in variants:
        model, logs[variant] = fit_paper_model(variant, lab, lead)
        sentences |= _decode(variant, model, lab, lead)
        if variant == FULL_MODEL and not lead:
            save_explainer(explainer_path("paper"), model)
    _save_sentences(group, sentences, lab, lead)
    settings = asdict(PAPER_SCHEDULE) | {key: model.settings[key] for key in ("width", "size", "dropout")}
    seconds = sum(log["seconds"] for log in logs.values())
    curves = np.array([log["validation"] for log in logs.values()])
    figures = {
        f"verbal.{group}.width": settings["width"],
        f"verbal.{group}.epochs": curves.shape[1],
        f"verbal.{group}.last_fall": float(np.max(1 - curves[:, -1] / curves[:, -2])),
        f"verbal.{group}.longest_minutes": max(log["seconds"] for log in logs.values()) / 60,
    }
    return Result(figures, PAPER_SCHEDULE.seed, settings, logs, seconds, logs[FULL_MODEL]["hardware"])


def fit_paper_model(variant: str, lab: Lab, lead: int) -> tuple[Explainer, dict[str, Any]]:
    """Train one of them, or finish or just load its checkpoint. Several processes can each take one."""
    build = partial(PaperExplainer, variant, lab.scaled(PAPER_WIDTH, least=2))
    return fit(f"model_{list(TABLE_1).index(variant) + 1}", build, PAPER_SCHEDULE, lab, lead)


def fit(
    name: str, build: Callable[[], Explainer], schedule: Schedule, lab: Lab, lead: int
) -> tuple[Explainer, dict[str, Any]]:
    model, log = train_explainer(
        build,
        dataset("train", lab, lead),
        dataset("validation", lab, lead),
        replace(schedule, epochs=lab.scaled(schedule.epochs, least=2)),
        lab.scratch / f"explainer_{name}_lead_{lead}.safetensors",
        device=lab.device,
    )
    return model, log | {"parameters": sum(weights.numel() for weights in model.parameters())}


def dataset(split: str, lab: Lab, lead: int = 0) -> Pairs:
    """The pairs of a split, made again from the replays. Training's take 3 GB and a few minutes."""
    pairs = _dataset(split, lab.scaled(PAIRS_PER_EPISODE[split], least=8), lab.scaled(MOST_STEPS, least=300))
    return pairs.one_step_ahead() if lead else pairs


@lru_cache(maxsize=3)
def _dataset(split: str, count: int, most_steps: int) -> Pairs:
    agent, episodes = load_agent(), shipped_episodes(split)[:count]
    return Pairs.joined([sample_pairs(agent, episode.until(most_steps), count) for episode in episodes])


def nearest_neighbours(queries: Pairs, known: Pairs) -> np.ndarray:
    """For each query, the known pair with the closest inputs, each pooled and scaled to length 1."""

    def outline(pairs: Pairs) -> torch.Tensor:
        rows = []
        for start in range(0, len(pairs), 64):
            images = [torch.nn.functional.avg_pool2d(x, 10) for x in pairs.inputs(slice(start, start + 64))]
            rows.append(torch.cat([torch.nn.functional.normalize(x.flatten(1)) for x in images], dim=1))
        return torch.cat(rows)

    return torch.cdist(outline(queries), outline(known)).argmin(dim=1).numpy()


def load_sentences(group: str) -> tuple[dict[str, dict[str, list[str]]], storage.Arrays]:
    """What the "seven", "next" or "centred" models said, by split and model, and the test facts."""
    arrays, _ = storage.load(data_dir() / "pacman" / f"sentences_{group}.npz", _KIND)
    sentences = {
        split: {
            name: text.tobytes().decode().split("\n") for name, text in storage.under(split, arrays).items()
        }
        for split in ("train", "test")
    }
    return sentences, storage.under("facts", arrays)


def _decode(name: str, model: Explainer, lab: Lab, lead: int) -> dict[str, list[str]]:
    model.to(resolve_device(lab.device))
    return {f"{split}/{name}": speak(model, pairs) for split, pairs in _decoded_pairs(lab, lead).items()}


def _decoded_pairs(lab: Lab, lead: int) -> dict[str, Pairs]:
    return {"train": dataset("train", lab, lead)[TRAINING_SAMPLE], "test": dataset("test", lab, lead)}


def _save_sentences(group: str, sentences: dict[str, list[str]], lab: Lab, lead: int) -> None:
    pairs = _decoded_pairs(lab, lead)
    labels = {f"{split}/{RULES}": [item.text for item in pairs[split].explanations] for split in pairs}
    texts = {
        name: np.frombuffer("\n".join(lines).encode(), np.uint8)
        for name, lines in (sentences | labels).items()
    }
    facts = {f"facts/{name}": getattr(pairs["test"], name) for name in ("moments", "rams", "headings")}
    storage.save(data_dir() / "pacman" / f"sentences_{group}.npz", _KIND, texts | facts)
