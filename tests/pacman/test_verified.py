import numpy as np
import pytest

from xgail_lib.errors import InputError
from xgail_lib.pacman import (
    Agent,
    Game,
    Move,
    Silence,
    describe,
    explain_by_rules,
    load_agent,
    read_scene,
    why_not,
)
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


def test_it_names_the_fewest_dots_that_will_do(start):
    row = [item for item in read_scene(start).within(30) if item.centre[1] == 104 and item.centre[0] < 74]
    assert len(row) == 3

    def cares_for(dots, floor):
        return describe(Planted(lambda scene: floor + len({*dots} & {*scene.objects})), start, or_why=True)

    assert cares_for(row, 0.5).text == "Pac-Man moves left, toward two of the dots on the left."
    assert cares_for(row, 0.5).objects == tuple(row[:2])
    assert cares_for(row[2:], 0.5).objects == (row[2],)
    assert cares_for(row[2:], 0.5).reasons[0].phrase == "one of the dots on the left"


def test_a_reason_spread_over_many_dots_is_not_given(start):
    many = Planted(
        lambda scene: -9, lambda scene: count(scene, "dot", lambda x, y: y < 30 and 70 < x < 110) - 9
    )
    assert describe(many, start, or_why=True) is Silence.TOO_MANY


def test_an_object_that_does_no_more_than_its_like_is_no_reason(start):
    needs_all_four = Planted(lambda scene: 0, lambda scene: 0.1 + (count(scene, "pellet") == 4))
    assert describe(needs_all_four, start, or_why=True) is Silence.NOT_SPECIFIC


def test_a_ghost_is_named_by_its_colour(start):
    fears_pink = Planted(lambda scene: 0.1 + any(item.slot == 2 for item in scene.objects))
    assert describe(fears_pink, start).reasons[0].phrase == "the pink ghost above her"


def test_without_a_reason_it_says_close_or_forced_or_nothing(start):
    assert "close call: left is almost as good" in describe(Planted(lambda scene: 0), start).text
    assert "no other way" in describe(Planted(lambda scene: 0.001), start).text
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
    assert len(explained) > 40
    for ram, said in explained:
        assert said.action == agent.act(ram)
        assert len(said.objects) <= 4
        for group in [said.objects, *(reason.subject for reason in said.reasons)]:
            assert lead(without(ram, [group])[0], said.action) <= lead(ram, said.action) / 2 + 1e-5


@pytest.mark.parametrize("explain", [describe, explain_by_rules, lambda *given: why_not(*given, "left")])
def test_what_is_not_an_agent_is_refused(explain, agent, start):
    for given in (("distances", start), (lambda: 0, start), (start, agent)):
        with pytest.raises(InputError, match="Expected an agent"):
            explain(*given)


def test_what_is_not_an_agents_name_is_refused():
    with pytest.raises(InputError, match="no agent None"):
        load_agent(None)
