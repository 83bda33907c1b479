"""The saliency of every object in a frame."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from captum.attr import FeatureAblation
from torch import Tensor

from benchmarks.timing import agree, medians, race, ratio
from xgail_lib import pacman
from xgail_lib.course.records import Lab, Result, recorded_as
from xgail_lib.course.studies.pacman import frames
from xgail_lib.pacman.replays import shipped_episodes
from xgail_lib.pacman.scene import PACMAN, without


@recorded_as("speed_object_saliency")
def object_saliency(lab: Lab) -> Result:
    """Captum ablates a vector that says which objects are present, so both sides ask the same questions.

    `forward` is the agent's Q from edited RAM, and `net` its layers alone, on views drawn beforehand.
    """
    agent, played = pacman.load_agent("channels"), shipped_episodes("validation")[0].rams()
    cases = [
        (ram, [item for item in pacman.read_scene(ram).objects if item.kind != PACMAN])
        for ram in played[frames.spread(played, lab.scaled(20))]
    ]
    edited = [without(ram, [[], *([item] for item in objects)]) for ram, objects in cases]
    views = [agent.observe(rams) for rams in edited]

    def ours(ram: np.ndarray, objects: list[pacman.GameObject]) -> np.ndarray:
        return pacman.object_saliency(agent.probe(ram), objects).values

    def with_captum(ram: np.ndarray, objects: list[pacman.GameObject]) -> np.ndarray:
        def q(present: Tensor) -> Tensor:
            gone = [[objects[index] for index in np.flatnonzero(row == 0)] for row in present.numpy()]
            return torch.from_numpy(agent.q_values(without(ram, gone)))

        everything, action = torch.ones(1, len(objects)), agent.act(ram)
        lost = FeatureAblation(q).attribute(everything, target=action, perturbations_per_eval=len(objects))
        return -lost[0].numpy()

    def each_frame(explainer: Callable[..., Any]) -> np.ndarray:
        return np.concatenate([explainer(*case) for case in cases])

    sides: dict[str, Callable[[], Any]] = {
        "ours": partial(each_frame, ours),
        "peer": partial(each_frame, with_captum),
        "forward": lambda: [agent.q_values(rams) for rams in edited],
        "net": lambda: [agent(*view) for view in views],
    }
    with torch.inference_mode():
        seconds, values = race(sides, lab.scaled(10, least=2))
    agree(np.allclose(values["ours"], values["peer"], atol=1e-3), "the saliencies")
    name = "speed.object_saliency"
    figures = ratio(name, seconds["peer"], seconds["ours"])
    for limit in ("forward", "net"):
        figures |= ratio(f"{name}.over_{limit}", seconds["ours"], seconds[limit])
    figures |= medians(name, {side: spent / len(cases) for side, spent in seconds.items()})
    return Result(figures, None, {"frames": len(cases), "objects": len(values["ours"])})
