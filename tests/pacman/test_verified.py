import numpy as np
import pytest

from xgail_lib.errors import InputError
from xgail_lib.pacman import Agent, Game, Move, describe, explain_by_rules, load_agent, read_scene, why_not
from xgail_lib.pacman.scene import without


class Planted(Agent):
    """An agent whose reasons are known: Q(left) and Q(right) are given functions of the scene."""

    def __init__(self, left, right=lambda scene: 0):
        super().__init__("distances")
        self.rules = {Move.LEFT: left, Move.RIGHT: right}

    def q_values(self, ram):
        q = np.full((*np.shape(ram)[:-1], 9), -np.inf)
        for row, frame in zip(q.reshape(-1, 9), np.reshape(ram, (-1, 128)), strict=True):
            for move, rule in self.rules.items():
                row[move] = rule(read_scene(frame))
        return q


def count(scene, kind, where=lambda x, y: True):
    return sum(item.kind == kind and where(*item.centre) for item in scene.objects)


def top_left_pellet(scene):
    return count(scene, "pellet", lambda x, y: x < 80 and y < 80)


def test_it_names_the_planted_reason_and_not_what_only_raises_q(start):
    agent = Planted(lambda s: 9 * count(s, "ghost") + top_left_pellet(s), lambda s: 9 * count(s, "ghost"))
    said = describe(agent, start)
    assert said.text == "Pac-Man moves left, toward the pellet in the upper-left."
    assert (said.action, said.rival, said.lead) == (Move.LEFT, Move.RIGHT, 1)
    assert [item.box[:2] for item in said.objects] == [(8, 15)]


def test_a_reason_must_carry_half_the_lead(start):
    assert describe(Planted(lambda scene: 1 + top_left_pellet(scene)), start).objects
    assert not describe(Planted(lambda scene: 1.1 + top_left_pellet(scene)), start).objects


def test_it_does_not_say_toward_of_what_she_is_leaving(start):
    said = describe(Planted(lambda scene: 0, top_left_pellet), start)
    assert said.text == "Pac-Man moves right, because of the pellet in the upper-left."


def test_a_whole_side_is_named_when_no_narrower_group_will_do(start):
    said = describe(Planted(lambda scene: 0.1 + count(scene, "dot", lambda x, y: x < 74)), start)
    assert said.text == "Pac-Man moves left, toward the dots further left."


def test_two_reasons_that_cancel_are_not_named_together(start):
    either_alone = Planted(lambda scene: 0.1 + (top_left_pellet(scene) == (count(scene, "ghost") == 4)))
    assert len(describe(either_alone, start).reasons) == 1


def test_without_a_reason_it_says_close_or_forced_or_nothing(start):
    assert "close call: right is almost as good" in describe(Planted(lambda scene: 0.001), start).text
    assert "no other way" in describe(Planted(lambda scene: 1), start).text
    assert describe(Planted(lambda scene: -1), start) is None  # she turns back, and no object says why
    assert describe(Planted(top_left_pellet), Game(0).ram) is None  # the opening tune


def test_why_not(start):
    agent = Planted(top_left_pellet)
    answer = "Pac-Man moves left rather than right because of the pellet in the upper-left."
    assert why_not(agent, start, "Right").text == why_not(agent, start, 2).text == answer
    assert "wall" in why_not(agent, start, Move.UP).text
    assert "does move left" in why_not(agent, start, "left").text
    assert why_not(Planted(lambda scene: 1), start, "right") is None
    with pytest.raises(InputError, match="up, right, left, down"):
        why_not(agent, start, "north")


def test_every_reason_given_for_the_real_agent_halves_its_lead(agent, rams):
    def lead(ram, action):
        q = agent.q_values(ram)
        return q[action] - np.delete(q, action).max()

    explained = [(ram, said) for ram in rams[::8] if (said := describe(agent, ram)) and said.reasons]
    assert len(explained) > 50
    for ram, said in explained:
        assert said.action == agent.act(ram)
        for group in [said.objects, *(reason.subject for reason in said.reasons)]:
            assert lead(without(ram, [group])[0], said.action) <= lead(ram, said.action) / 2 + 1e-5


@pytest.mark.parametrize("explain", [describe, explain_by_rules, lambda *given: why_not(*given, "left")])
def test_what_is_not_an_agent_is_refused(explain, agent, start):
    for given in (("distances", start), (agent.encoder, start), (start, agent)):
        with pytest.raises(InputError, match="Expected an agent"):
            explain(*given)


def test_what_is_not_an_agents_name_is_refused():
    with pytest.raises(InputError, match="no agent None"):
        load_agent(None)
