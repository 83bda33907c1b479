from dataclasses import replace
from math import log

import numpy as np
import pytest
import torch

from xgail_lib import taxi
from xgail_lib.errors import InputError
from xgail_lib.taxi.learning import format_1, gail, training
from xgail_lib.taxi.learning.baselines import action_frequencies, table_predictions
from xgail_lib.taxi.learning.evaluation import direction_nll, gap_closed, nll, predict
from xgail_lib.taxi.learning.fit import measure_fit
from xgail_lib.taxi.learning.nets import _Pool
from xgail_lib.taxi.learning.recipes import recipe_for
from xgail_lib.taxi.world.city import ActionCounts

TINY = taxi.Recipe(widths=(4, 4, 4, 16, 16), steps=30, batch=16)


def held_out_nll(city, strategy):
    states, counts = some_of(city.test)
    return nll(predict(strategy.policy, taxi.Observer(city), states), counts)


def some_of(decisions):
    return decisions.where(slice(None, None, 20))


def same_weights(first, second):
    return all(map(torch.equal, first.nets.parameters(), second.nets.parameters()))


def interrupted(monkeypatch, run, at=15):
    anneal = training._anneal
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(training, "_anneal", lambda *given: 1 / 0 if given[-1] == at else anneal(*given))
        run()


def test_scores_of_known_cases():
    counts, uniform = np.array([[1, 3, 0, 0, 0, 0, 0, 0, 4, 0]]), np.full((1, 10), 0.1)
    assert nll(uniform, counts) == pytest.approx(log(10))
    assert direction_nll(uniform, counts) == pytest.approx(log(8))
    assert gap_closed(1.5, 2.0, 1.0) == 0.5


@pytest.mark.parametrize("knows_policy", [True, False])
def test_the_game_in_one_state_settles_on_the_expert(knows_policy):
    expert = torch.tensor([[0.6, 0.3, 0.1]])
    policy, f = (torch.zeros(1, 3, requires_grad=True) for _ in range(2))
    optimiser = torch.optim.SGD([{"params": policy, "lr": 1.0}, {"params": f, "lr": 4.0}])
    for _ in range(400):
        log_policy = policy.log_softmax(1)
        logit = gail.discriminator_logit(f, log_policy, knows_policy)
        loss = gail.discriminator_loss(logit, expert, logit, log_policy.exp())
        optimiser.zero_grad()
        (loss - gail.policy_gain(logit, log_policy, 0.0, 0.0).sum()).backward()
        optimiser.step()
    np.testing.assert_allclose(policy.detach().softmax(1), expert, atol=0.01)
    assert loss.item() == pytest.approx(log(4), abs=1e-3)


def test_a_fooled_discriminator_pays_only_the_entropy():
    gain = gail.policy_gain(torch.zeros(1, 10), torch.full((1, 10), -log(10)), 0.0, entropy=0.5)
    assert gain.item() == pytest.approx(0.5 * log(10))


def test_pooling_equals_torchs():
    maps = torch.randn(2, 3, 7, 7)
    assert torch.equal(_Pool()(maps), torch.nn.functional.max_pool2d(maps, 2, 1))


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["default", "rollouts", "cloning", "paper-observation"])
def test_a_short_run_learns_san_francisco(san_francisco, preset):
    recipe = replace(taxi.PRESETS[preset], steps=250, batch=256, moments=2)
    test = some_of(san_francisco.test)
    floor = nll(action_frequencies(san_francisco)(test.states), test.counts)
    assert held_out_nll(san_francisco, taxi.train(san_francisco, recipe, progress=False)) < floor - 0.05


@pytest.mark.slow
def test_the_shipped_policy_beats_every_table(san_francisco):
    fit = measure_fit(taxi.load_strategy(city=san_francisco).policy, taxi.Observer(san_francisco))
    assert fit.best_table == "table by cell, heading, standing and time" and fit.gap_closed > 1


@pytest.mark.slow
def test_the_default_recipe_trains_a_small_city_past_its_tables(small_city):
    fit = measure_fit(taxi.train(small_city, progress=False).policy, taxi.Observer(small_city))
    assert fit.gap_closed > 1 and fit.is_worth_explaining


def test_sizing_a_recipe_twice_changes_nothing(small_city):
    for preset in taxi.PRESETS.values():
        sized = recipe_for(small_city, preset)
        assert recipe_for(small_city, sized) == sized and recipe_for(small_city, preset, 7).steps == 7


def test_the_shipped_reward_is_higher_on_what_drivers_do(san_francisco):
    states, counts = san_francisco.test.where(slice(None, None, 100))
    scores = predict(taxi.load_strategy().reward, taxi.Observer(san_francisco), states)
    assert np.average(scores, weights=counts) > scores.mean() + 0.2


def test_tables_are_probabilities_that_never_saw_the_test_days(small_city):
    headed = small_city.with_heading
    other = replace(small_city, test=small_city.train, with_heading=headed | {"test": headed["train"]})
    ours, theirs = (table_predictions(city, "validation") for city in (small_city, other))
    assert len(ours) == 6
    for name, (found, _) in ours.items():
        np.testing.assert_allclose(found.sum(1), 1, atol=1e-5)
        np.testing.assert_array_equal(found, theirs[name][0])


@pytest.mark.parametrize(
    "recipe",
    [
        TINY,
        replace(TINY, states="rollouts"),
        replace(TINY, habit=False),
        replace(taxi.PRESETS["paper"], steps=30, batch=2, anneal=True),
    ],
)
def test_a_killed_run_resumes_and_ends_as_an_unbroken_one(small_city, tmp_path, monkeypatch, recipe):
    unbroken = taxi.train(small_city, recipe, device="cpu", progress=False)
    interrupted(monkeypatch, lambda: training.train_into(tmp_path, small_city, recipe, device="cpu"))
    steps, anneal = [], training._anneal
    monkeypatch.setattr(training, "_anneal", lambda *given: steps.append(given[-1]) or anneal(*given))
    training.train_into(tmp_path, small_city, recipe, device="cpu")
    assert steps == list(range(10, 30))
    assert same_weights(taxi.load_strategy(tmp_path, city=small_city), unbroken)


def test_the_call_that_began_a_checkpoint_of_format_1_finishes_it(small_city, tmp_path, monkeypatch):
    given = {"widths": TINY.widths, "steps": 30}
    then = taxi.Recipe(**format_1.DEFAULTS | format_1.IMPLIED | given)
    interrupted(monkeypatch, lambda: training.train_into(tmp_path, small_city, then, device="cpu"))
    found = training.train_into(tmp_path, small_city, taxi.Recipe(**given), device="cpu")
    assert found.recipe == then and same_weights(found, taxi.train(small_city, then, device="cpu"))


def test_other_settings_do_not_resume_a_checkpoint(small_city, tmp_path, monkeypatch):
    interrupted(monkeypatch, lambda: training.train_into(tmp_path, small_city, TINY, device="cpu"))
    other = replace(TINY, seed=1)
    found = training.train_into(tmp_path, small_city, other, device="cpu")
    assert same_weights(found, taxi.train(small_city, other, device="cpu"))


def test_a_damaged_checkpoint_is_named_and_the_earlier_strategy_kept(small_city, tmp_path, monkeypatch):
    earlier = training.train_into(tmp_path, small_city, TINY, device="cpu")
    another = replace(TINY, seed=1)
    interrupted(monkeypatch, lambda: training.train_into(tmp_path, small_city, another))
    checkpoint = tmp_path / "checkpoint.safetensors"
    checkpoint.write_bytes(checkpoint.read_bytes()[:-9])
    with pytest.raises(InputError, match=r"checkpoint\.safetensors is damaged"):
        training.train_into(tmp_path, small_city, another)
    assert same_weights(taxi.load_strategy(tmp_path), earlier)


def test_bad_input_is_named(small_city):
    with pytest.raises(InputError, match="prepared anew"):
        taxi.load_strategy(city=small_city)
    with pytest.raises(InputError, match="too little seeking"):
        taxi.train(replace(small_city, test=ActionCounts(np.zeros(0, int), np.zeros((0, 10), int))))
    with pytest.raises(InputError, match="not available"):
        taxi.train(small_city, device="cuda:99")
    with pytest.raises(InputError, match="states must be"):
        taxi.Recipe(states="dreams")
