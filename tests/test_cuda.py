"""The CUDA path against the processor's. These skip without a GPU."""

import numpy as np
import pytest
import torch

from xgail_lib import taxi
from xgail_lib.course.studies.taxi.devices import jobs
from xgail_lib.taxi.learning import training
from xgail_lib.taxi.learning.baselines import action_frequencies
from xgail_lib.taxi.learning.evaluation import nll

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("states", ["expert", "rollouts"])
def test_training_learns_and_resumes(san_francisco, states, tmp_path, monkeypatch):
    recipe, checkpoint = taxi.Recipe(states=states, steps=400), tmp_path / "checkpoint.safetensors"
    with monkeypatch.context() as patch:
        patch.setattr(training, "_annealed", lambda step, steps: 0.5 if step < 100 else 1 / 0)
        with pytest.raises(ZeroDivisionError):
            taxi.train(san_francisco, recipe, device="cuda", checkpoint=checkpoint, progress=False)
    log = taxi.train(san_francisco, recipe, device="cuda", checkpoint=checkpoint, progress=False).log
    held_out = san_francisco.validation
    assert log["steps"] == list(range(20, 401, 20))
    assert (
        log["validation_nll"][-1]
        < nll(action_frequencies(san_francisco)(held_out.states), held_out.counts) - 0.1
    )


def test_explainers_agree_with_the_processor():
    gpu, cpu = jobs("cuda"), jobs("cpu")
    np.testing.assert_allclose(gpu["rise"](500), cpu["rise"](500), atol=2e-3)
    np.testing.assert_allclose(gpu["am"](8), cpu["am"](8), atol=2e-2)
