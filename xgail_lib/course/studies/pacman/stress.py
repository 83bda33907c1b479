"""Running the shipped learned explainers: what they attend to, and how they bear inputs unlike training's."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import torch

from xgail_lib.course.records import Lab, Result, recorded_as
from xgail_lib.course.studies.pacman.agents import MOST_STEPS
from xgail_lib.course.studies.pacman.frames import share
from xgail_lib.course.studies.pacman.learning import dataset
from xgail_lib.pacman.agent import load_agent
from xgail_lib.pacman.language import compose
from xgail_lib.pacman.learned import Pairs, PaperExplainer, load_explainer, sample_pairs, speak
from xgail_lib.pacman.learned.pairs import Inputs
from xgail_lib.pacman.learned.scoring import inventory, judge
from xgail_lib.pacman.replays import shipped_episodes
from xgail_lib.pacman.rules import apply_rules
from xgail_lib.pacman.saliency import Saliency
from xgail_lib.pacman.scene import KINDS, PACMAN, Move, read_scene
from xgail_lib.support.devices import resolve_device

# name -> the standard deviation of the noise added to each object's saliency, and its chance of being lost
DAMAGE = {
    "clean": (0, 0),
    "some_noise": (0.03, 0),
    "much_noise": (0.3, 0),
    "half_missing": (0, 0.5),
    "all_missing": (0, 1),
}
MODELS = {"model7": "paper", "best": "centred"}
EVERY = slice(None, None, 4)  # the test pairs that are used


@recorded_as("pacman_attention")
def attention(lab: Lab) -> Result:
    """Fig. 6 over many sentences: mean attention on each input, and the cost of swapping it."""
    model, pairs = load_explainer("paper").to(resolve_device(lab.device)), dataset("test", lab)[EVERY]
    assert isinstance(model, PaperExplainer)
    weights, extra_loss = [], defaultdict(list)
    for start in range(0, len(pairs), 100):
        chunk = pairs[start : start + 100].to(resolve_device(lab.device))
        inputs, targets = chunk.inputs(), model.targets(list(chunk.explanations)).to(chunk.frames.device)
        sentences, attended = model.write(inputs)
        weights += [row[: max(len(words), 1)].cpu() for words, row in zip(sentences, attended, strict=True)]
        with torch.no_grad():
            intact = model.loss(inputs, targets)
            for name, image in inputs._asdict().items():
                swapped = inputs._replace(**{name: image.roll(len(chunk) // 2, 0)})
                extra_loss[name].append((model.loss(swapped, targets) - intact).item())
    figures = {f"verbal.swap_cost.{name}": float(np.mean(costs)) for name, costs in extra_loss.items()}
    for name, column in zip(Inputs._fields, torch.cat(weights).T, strict=True):
        figures |= share(f"verbal.attention.{name}", column.numpy())
    return Result(figures, settings={"pairs": len(pairs)})


@recorded_as("pacman_damaged_saliency")
def damaged_saliency(lab: Lab) -> Result:
    """How often the right objects are still named, in the right directions, when saliency is damaged."""
    pairs, generator = dataset("test", lab)[EVERY], torch.Generator().manual_seed(0)
    models = {key: load_explainer(name).to(resolve_device(lab.device)) for key, name in MODELS.items()}
    present = [*map(inventory, pairs.rams)]
    figures: dict[str, float] = {"verbal.damage.pairs": len(pairs)}
    for damage, (noise, loss) in DAMAGE.items():
        noisy = pairs.values + noise * torch.randn(pairs.values.shape, generator=generator)
        kept = (torch.rand(noisy.shape, generator=generator) >= loss) | (pairs.kinds == KINDS.index(PACMAN))
        damaged = replace(pairs, values=noisy * kept)
        written = {key: speak(model, damaged) for key, model in models.items()} | {
            "rules": _by_rules(damaged)
        }
        for key, sentences in written.items():
            verdicts = [*map(judge, sentences, pairs.explanations, present)]
            for question in ("directions", "action"):
                figures |= share(f"verbal.{damage}.{question}.{key}", [found[question] for found in verdicts])
    return Result(figures, seed=0, settings={"noise and loss": DAMAGE})


def _by_rules(pairs: Pairs) -> list[str]:
    sentences = []
    for ram, values, action in zip(pairs.rams, pairs.values.numpy(), pairs.actions, strict=True):
        scene = read_scene(ram)
        said = apply_rules(scene, Saliency(scene.objects, values[: len(scene.objects)], action))
        sentences.append(said.text if said else "")
    return sentences


@recorded_as("pacman_skipped_frames")
def skipped_frames(lab: Lab) -> Result:
    """What the learned explainers say where the rules say nothing. True: the right move, nothing invented."""
    agent, count, most_steps = load_agent(), lab.scaled(170, least=4), lab.scaled(MOST_STEPS, least=300)
    pairs = Pairs.joined(
        [sample_pairs(agent, game.until(most_steps), count, skipped=True) for game in shipped_episodes()]
    )
    moves, present = [compose(Move(action), []) for action in pairs.actions], [*map(inventory, pairs.rams)]
    figures: dict[str, float] = {"verbal.skipped.pairs": len(pairs)}
    for key, name in MODELS.items():
        sentences = speak(load_explainer(name).to(resolve_device(lab.device)), pairs)
        verdicts = [*map(judge, sentences, moves, present)]
        for found in verdicts:
            found["true"] = found["action"] and found["well_formed"] and not found["invented"]
        for question in ("action", "well_formed", "invented", "true"):
            figures |= share(f"verbal.skipped.{question}.{key}", [found[question] for found in verdicts])
    return Result(figures)
