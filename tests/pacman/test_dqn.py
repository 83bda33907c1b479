from dataclasses import replace

import numpy as np
import pytest
import torch

from xgail_lib.errors import InputError
from xgail_lib.pacman import Recipe, dqn, play, train_agent
from xgail_lib.pacman.agent import untrained_agent

TINY = Recipe("distances", steps=40, games=2, batch=8, rounds_per_checkpoint=10)


def test_returns_stop_at_a_death_and_never_cross_the_rings_seam():
    memory, dies_at = dqn.Memory(rounds=8), 9
    for step in range(13):
        row = (step, True, 0, 10.0 ** (step % 3), 0.0 if step == dies_at else 0.5)
        memory.add(*(torch.tensor([value]) for value in row))
    (now, _), _, returns, discount, (later, _) = memory.sample(200, 3, np.random.default_rng(0))
    assert torch.equal(later, now + 3)
    found = {
        step: pair for step, *pair in zip(now.tolist(), returns.tolist(), discount.tolist(), strict=True)
    }
    assert found == {5: [103, 0.125], 6: [31, 0.125], 7: [60.25, 0], 8: [100.5, 0], 9: [1, 0]}


def test_the_online_network_chooses_and_the_target_network_values():
    online, target = torch.tensor([[1.0, 2.0]]), torch.tensor([[9.0, 4.0]])
    batch = ((), torch.tensor([0]), torch.tensor([3.0]), torch.tensor([0.5]), ())
    assert dqn.td_loss(lambda: online, lambda: target, batch) == (3 + 0.5 * 4 - 1) - 0.5


@pytest.mark.slow
def test_an_interrupted_run_resumes_and_another_recipe_does_not(tmp_path, monkeypatch):
    path, updates, real_loss = tmp_path / "run.safetensors", [], dqn.td_loss

    def counted_loss(*arguments):
        updates.append(1)
        if len(updates) == 8:
            raise KeyboardInterrupt
        return real_loss(*arguments)

    monkeypatch.setattr(dqn, "td_loss", counted_loss)
    with pytest.raises(KeyboardInterrupt):
        train_agent(TINY, path, progress=False)
    resumed, log = train_agent(TINY, path, progress=False)
    assert (log["rounds"], len(updates)) == (20, 8 + 5)  # ten rounds left, five of which refill the memory
    again, _ = train_agent(TINY, path, progress=False)
    assert len(updates) == 13
    assert torch.equal(again.value.weight, resumed.value.weight)
    train_agent(replace(TINY, seed=1), path, progress=False)
    assert len(updates) == 13 + 15


@pytest.mark.slow
def test_a_little_training_beats_none():
    recipe = Recipe("distances", steps=8_000, games=8, batch=64)
    before, after = (
        play(agent, range(4), most_steps=500)[1].mean()
        for agent in (untrained_agent("distances", recipe.seed), train_agent(recipe, progress=False)[0])
    )
    assert after > max(2 * before, 600)


def test_an_empty_budget_is_refused():
    with pytest.raises(InputError, match="at least 1"):
        train_agent(replace(TINY, steps=0))
