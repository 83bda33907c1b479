"""Centred frames, and runs that began before there were any."""

from dataclasses import asdict
from functools import partial

import numpy as np
import torch

from xgail_lib.pacman import learned
from xgail_lib.pacman.learned.encoders import centred
from xgail_lib.support import storage
from xgail_lib.support.checkpoints import save_checkpoint


def test_centred_frames_hold_what_moved_and_have_no_mean():
    frames = torch.rand(1, 3, 6, 6).repeat(1, 5, 1, 1)
    frames[0, 4, 2, 2] += 0.5
    found = centred(frames)
    assert found[0, :12].nonzero().tolist() == [[4, 2, 2]]
    assert found[0, 12:].mean(dim=(1, 2)).abs().max() < 1e-5


def test_weights_and_checkpoints_that_do_not_mention_frames_read_raw_ones(agent, opening, tmp_path):
    pairs, schedule = learned.pairs_at(agent, opening, [70, 71]), learned.Schedule(epochs=1)
    settings = {"variant": "CNN+GRU (state only)", "width": 2, "dropout": 0.1, "size": 50}
    build, path = partial(learned.PaperExplainer, **settings), tmp_path / "run.safetensors"
    earlier = build()
    data = {"rams": pairs.rams, "labels": np.array([item.text for item in pairs.explanations], bytes)}
    finished = {"train": [1.0], "validation": [7.0], "seconds": 1.0, "cpu_seconds": 1.0}
    save_checkpoint(
        path, storage.fingerprint(data, asdict(schedule) | settings), {"model": earlier}, finished
    )
    model, log = learned.train_explainer(build, pairs, pairs, schedule, path, progress=False)
    assert log["validation"] == [7.0]
    assert model.settings["raw_frames"]
    assert not earlier.settings["raw_frames"]

    header = {"design": "paper", "settings": settings}
    storage.save(tmp_path / "old.safetensors", "learned Ms. Pac-Man explainer", earlier.state_dict(), header)
    assert learned.load_explainer(tmp_path / "old.safetensors").settings["raw_frames"]
