import numpy as np
import pytest
import torch

from xgail_lib import pacman
from xgail_lib.pacman.distil import Lessons, Muon, Pupil, distil


def test_a_graduate_makes_its_pupils_choices_and_survives_saving(tmp_path):
    torch.manual_seed(0)
    pupil, frames = Pupil(temperature=0.05), 255 * torch.rand(3, 4, 84, 84)
    pupil.graduate().save(tmp_path / "agent.safetensors")
    with torch.no_grad():
        q, logits = pacman.load_agent(tmp_path / "agent.safetensors")(frames), pupil.agent(frames)
    np.testing.assert_allclose(q - q[:, :1], 0.05 * (logits - logits[:, :1]), atol=1e-3)
    assert (tmp_path / "agent.safetensors").stat().st_size < 3.5e6


def test_muon_steps_about_as_far_in_every_direction():
    weights = torch.nn.Parameter(torch.zeros(3, 25))
    weights.grad = torch.eye(3, 25) * torch.tensor([[10], [1], [0.3]])
    Muon([weights], {"lr": 1.0, "weight_decay": 0.0}).step()
    assert weights.diagonal().tolist() == pytest.approx([-1, -1, -1], abs=0.35)


@pytest.mark.slow
def test_a_finished_run_is_loaded_and_not_repeated(agent, tmp_path):
    arguments = agent, Lessons(rounds=2, games=2, batch=2, memory=40), tmp_path / "run.safetensors"
    (first, _), (again, log) = (distil(*arguments, progress=False) for _ in range(2))
    assert log["rounds"] == 2
    assert first.usual.max() > 100
    assert torch.equal(first.head.weight, again.head.weight)


@pytest.mark.slow
def test_the_shipped_pixel_agent_mostly_moves_as_its_teacher_would(agent):
    moments = list(pacman.watch(pacman.load_agent("pixels"), seed=1, steps=300))
    assert np.mean([action == agent.act(sight.ram) for sight, action in moments]) > 0.65
