"""The reference page's examples run as written."""

import re
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch

from xgail_lib.pacman import atari_frames, parse
from xgail_lib.pacman.emulator import require_ale

PAGE = (Path(__file__).parents[2] / "book" / "pacman_reference.md").read_text(encoding="utf-8")


def run(containing):
    (code,) = (block for block in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL) if containing in block)
    exec(code, names := {})
    return names


@pytest.mark.slow
@pytest.mark.parametrize("example", ["pacman.describe", "learned.speak"])
def test_an_example_prints_sentences(example, capsys):
    run(example)
    assert parse(capsys.readouterr().out.lstrip("['"))


def test_the_recorder_keeps_the_frames_behind_a_wrapped_observation():
    names, seen = run("class Recorder"), []
    gymnasium.register_envs(require_ale())
    recorder = names["Recorder"](gymnasium.make("MsPacmanNoFrameskip-v4"))
    skipping = gymnasium.wrappers.MaxAndSkipObservation(recorder, skip=4)
    env = gymnasium.wrappers.FrameStackObservation(skipping, 4)
    env.reset(seed=0)
    for _ in range(80):
        observation, *_ = env.step(3)

    def brightness(frames):
        seen.append(frames[0])
        return frames.mean(dim=(1, 2, 3))[:, None]

    saliency = names["saliency_now"](recorder, brightness)
    assert torch.equal(seen[0], atari_frames(torch.from_numpy(observation)).round())
    dots = saliency.values[[item.kind == "dot" for item in saliency.objects]]
    assert np.all(dots < 0)  # a dot is brighter than the background
