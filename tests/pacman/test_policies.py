"""Any agent can be explained, and its units do not matter."""

import numpy as np
import pytest
import torch
from scipy.special import softmax

from xgail_lib import pacman
from xgail_lib.errors import InputError
from xgail_lib.pacman import Move, Silence, describe, explain_by_rules, read_scene, sarfa, why_not
from xgail_lib.pacman.emulator import require_ale
from xgail_lib.pacman.policies import move_of
from xgail_lib.pacman.scene import HEADING, MOVES


def texts(explain, agent, rams):
    return np.array([explain(agent, ram, or_why=True).text for ram in rams[::20]])


@pytest.mark.parametrize(
    "change",
    [lambda q: q / 1024, lambda q: 1000 * q, lambda q: q - 20, lambda q: softmax(q.astype(float), axis=1)],
)
def test_units_change_no_sentence(agent, rams, change):
    same = texts(describe, lambda rams: change(agent.q_values(rams)), rams) == texts(describe, agent, rams)
    assert same.mean() > 0.95  # rounding may tip a tie


def test_the_rules_take_any_units_and_read_probabilities_as_logits(agent, rams):
    small = texts(explain_by_rules, lambda rams: agent.q_values(rams) / 2**20, rams)
    assert np.array_equal(small, texts(explain_by_rules, agent, rams))
    chances = texts(explain_by_rules, lambda rams: softmax(agent.q_values(rams).astype(float), axis=1), rams)
    logits = texts(lambda *given, **more: explain_by_rules(*given, logits=True, **more), agent, rams)
    assert (chances == logits).mean() > 0.9
    assert any("to avoid the ghost" in text for text in chances)


def test_a_probe_a_function_and_a_module_say_what_the_agent_says(agent, rams):
    class Module(torch.nn.Module):
        def forward(self, ram):
            assert ram.dtype == torch.float32
            return torch.from_numpy(agent.q_values(ram))

    for ram in rams[::150]:
        probe = agent.probe(ram)
        for form in (probe, lambda gone, probe=probe: probe(gone), agent.q_values, Module()):
            for explain in (describe, explain_by_rules, lambda *given: why_not(*given, "left")):
                assert explain(form, ram) == explain(agent, ram)


@pytest.mark.parametrize("action", [0, 1, 6, 8])
def test_no_push_a_wall_and_a_diagonal_are_explained_as_the_move_they_make(start, action):
    def policy(rams):
        scores = np.zeros((len(rams), 9))
        scores[:, action] = 0.1 + (rams[:, 117] & 32 > 0)  # the pellet in the top left corner
        return scores

    said = describe(policy, start)
    assert (said.action, said.move) == (action, Move.LEFT)
    assert said.text == "Pac-Man moves left, toward the pellet in the upper-left."


def test_each_action_leads_where_the_console_takes_her(opening):
    console, agreed = pacman.Game(0), []
    console.ale.setFloat("repeat_action_probability", 0)
    console.ale.loadROM(require_ale().roms.get_rom_path("ms_pacman"))
    for step, game in enumerate(opening.until(500).replay()):
        if step % 7 == 0 and (scene := read_scene(game.ram)).playing:
            for action in range(9):
                console.ale.restoreState(game.ale.cloneState())
                headings = [MOVES[console.ram[HEADING] & 3] for _ in range(8) if console.step(action, 1) >= 0]
                went = next((heading for heading in headings if heading != scene.heading), scene.heading)
                agreed.append(went == (move_of(action, scene) or scene.heading))
    assert np.mean(agreed) > 0.9  # the rest are turnings that she is just too early or too late for


def test_a_caller_can_learn_why_there_is_no_sentence(agent, start, rams):
    def always(action):
        return lambda rams: np.tile(np.eye(9)[action], (len(rams), 1))

    cornered = next(ram for ram in rams if read_scene(ram).heading not in read_scene(ram).moves)
    for explain in (describe, explain_by_rules, lambda *given, **more: why_not(*given, "up", **more)):
        assert explain(agent, pacman.Game(0).ram) is None
        assert explain(agent, pacman.Game(0).ram, or_why=True) is Silence.PAUSED
        assert explain(always(0), cornered, or_why=True) is Silence.STANDING
    assert describe(always(2), start, or_why=True) is Silence.NO_OBJECT
    assert explain_by_rules(always(2), start, or_why=True) is Silence.NO_RULE
    assert not Silence.NO_RULE


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        (lambda rams: np.zeros((len(rams), 18)), "9 actions"),
        (lambda rams: np.full((len(rams), 9), np.nan), "NaN"),
        (lambda rams: (np.zeros((len(rams), 9)), None), "alone"),
        (lambda rams: np.random.default_rng(0).normal(size=(len(rams), 9)), "two answers"),
        (torch.nn.Sequential(torch.nn.Linear(128, 9), torch.nn.Dropout()), "eval"),
        (pacman.PixelAgent(), "reads pixels"),
    ],
)
def test_an_unsuitable_agent_is_refused(start, policy, cause):
    with pytest.raises(InputError, match=cause):
        describe(policy, start)


def test_sarfa_by_hand(start):
    helps, upsets, hinders = objects = read_scene(start).others[:3]
    chances = {
        (): [0.6, 0.2, 0.2],
        (helps,): [0.2, 0.4, 0.4],
        (upsets,): [0.2, 0.7, 0.1],
        (hinders,): [0.8, 0.1, 0.1],
    }

    def probe(groups):
        q = np.log([chances[tuple(group)] for group in groups]) + 5
        return np.pad(q, ((0, 0), (1, 5)), constant_values=-np.inf)

    k = 1 / (1 + 7 / 8 * np.log(7 / 4) + 1 / 8 * np.log(1 / 4))
    assert sarfa(probe, start, objects).values == pytest.approx([0.8 / 1.4, 0.8 * k / (k + 0.4), 0])
