"""An explainer that gives a reason only after an intervention has confirmed it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from xgail_lib.errors import InputError
from xgail_lib.explain.sentences import Clause, confirm, join_clauses
from xgail_lib.pacman.agent import Agent, check_agent
from xgail_lib.pacman.language import NAMED_KINDS, directions_of, noun_phrase
from xgail_lib.pacman.maze import atlas
from xgail_lib.pacman.saliency import ROUNDING
from xgail_lib.pacman.scene import DOT, GHOST, MOVES, GameObject, Move, Scene, States, checked_ram, read_scene

Group = tuple[GameObject, ...]

CLOSE = 0.02  # a lead in Q below this is a close call; eating one dot is rewarded with 0.3
TOWARD, AWAY_FROM, BECAUSE_OF = "toward", "away from", "because of"
SIDES = {
    Move.UP: "higher up",
    Move.RIGHT: "further right",
    Move.DOWN: "lower down",
    Move.LEFT: "further left",
}


@dataclass(frozen=True)
class Description:
    """A true sentence about one choice. `lead` is Q(action) - Q(rival).

    Each of the `reasons` holds its objects as `subject`, and as `effect` the share of the lead that goes
    when they are removed. There are none if all that can be said is that the choice is close or forced.
    """

    text: str
    action: Move
    rival: Move
    lead: float
    reasons: tuple[Clause[Group], ...] = ()

    @property
    def objects(self) -> Group:
        return tuple(item for reason in self.reasons for item in reason.subject)


def describe(agent: Agent, ram: Any) -> Description | None:
    """Why the agent prefers its move to the best other legal one; None when nothing true can be said."""
    check_agent(agent)
    scene = read_scene(ram)
    if not scene.playing:
        return None
    q = agent.q_values(ram)
    action, *others = sorted(scene.moves, key=lambda move: -q[move])
    rival, lead = others[0], float(q[action] - q[others[0]])
    reasons = verified_reasons(agent, ram, scene, action, others, lead)
    opening = f"Pac-Man moves {action.word}"
    if reasons:
        caveat = f" It is a close call: {rival.word} is almost as good." if lead < CLOSE else ""
        text = f"{opening}, {join_clauses(reasons)}.{caveat}"
    elif lead < CLOSE:
        text = f"{opening}, but it is a close call: {rival.word} is almost as good."
    elif len(others) == 1 and (rival.vector == -scene.heading.vector).all():
        text = f"{opening}: short of turning back, she has no other way to go."
    else:
        return None
    return Description(text, action, rival, lead, reasons)


def why_not(agent: Agent, ram: Any, move: Move | str | int) -> Description | None:
    """Why the agent prefers its own move to `move`, such as "left"; None when nothing true can be said."""
    check_agent(agent)
    named: dict[str | int, Move] = {key: option for option in Move for key in (option, option.word)}
    if (rival := named.get(move.lower() if isinstance(move, str) else move)) is None:
        raise InputError(f"{move!r} is not a move. Choose from {', '.join(option.word for option in Move)}.")
    scene = read_scene(ram)
    if not scene.playing:
        return None
    q = agent.q_values(ram)
    action = Move(int(q.argmax()))
    lead = float(q[action] - q[rival])
    if rival == action:
        return Description(f"Pac-Man does move {action.word}.", action, rival, lead)
    if rival not in scene.moves:
        return Description(f"Pac-Man cannot move {rival.word}: a wall is in the way.", action, rival, lead)
    reasons = verified_reasons(agent, ram, scene, action, [rival], lead)
    if not reasons and lead >= CLOSE:
        return None
    because = f" {join_clauses([replace(reason, link=BECAUSE_OF) for reason in reasons])}" if reasons else ""
    caveat = " It is a close call." if lead < CLOSE else ""
    text = f"Pac-Man moves {action.word} rather than {rival.word}{because}.{caveat}"
    return Description(text, action, rival, lead, reasons)


def verified_reasons(
    agent: Agent, ram: Any, scene: Scene, action: Move, rivals: list[Move], lead: float
) -> tuple[Clause[Group], ...]:
    """Up to two groups whose removal, alone and together, at least halves the lead over the best rival."""
    if lead < ROUNDING:
        return ()
    probe, ahead = agent.probe(ram), _slots_ahead(ram, scene, action)

    def lead_without(groups: Sequence[Group]) -> np.ndarray:
        q = probe(groups)
        return q[:, action] - q[:, rivals].max(axis=1)

    for propose in (narrow_groups, wide_groups):
        candidates = [_clause(group, phrase, ahead) for group, phrase in propose(scene)]
        if reasons := confirm(candidates, lead, lead_without, overlap=lambda a, b: a[0].kind == b[0].kind):
            first, last = reasons[0], reasons[-1]
            pair = first is not last and first.tier == last.tier
            return (
                (first, last)
                if pair and lead_without([first.subject + last.subject]) <= lead / 2
                else (first,)
            )
    return ()


def narrow_groups(scene: Scene) -> Iterator[tuple[Group, str]]:
    """Each kind of object in each of eight directions; of several, also the nearest, and each sprite."""
    objects = scene.within(np.inf)
    groups = defaultdict(list)
    for item, direction in zip(objects, directions_of(scene, objects), strict=True):
        groups[item.kind, direction].append(item)
    for (kind, direction), members in groups.items():
        phrase = noun_phrase(kind, direction, len(members))
        yield tuple(members), phrase
        if len(members) > 1:
            yield (members[0],), f"the nearest {kind} {direction}"
            yield from (((item,), f"one of {phrase}") for item in members[1:] if kind != DOT)


def wide_groups(scene: Scene) -> Iterator[tuple[Group, str]]:
    """Each kind of object on one whole side of her. Vaguer, so tried only when no narrow group will do."""
    objects = scene.others
    for move, side in SIDES.items():
        beyond = list(compress(objects, scene.offsets(objects) @ move.vector > 0))
        for kind in NAMED_KINDS:
            if len(members := tuple(item for item in beyond if item.kind == kind)) > 1:
                yield members, noun_phrase(kind, side, len(members))


def maze_distances(ram: Any, objects: Sequence[GameObject]) -> np.ndarray:
    """(4, N): nodes from Pac-Man to each object, leaving by each of `MOVES`; 255 through a wall."""
    tables, state = atlas(), States(checked_ram(ram)[None])
    nodes = tables.node(state.maze, np.array([item.centre for item in objects]).reshape(-1, 2))
    return tables.route[state.maze[0], state.spot[0]][:, nodes]


def _slots_ahead(ram: Any, scene: Scene, action: Move) -> set[int]:
    """The objects to which a shortest way begins with `action`."""
    distances = maze_distances(ram, scene.objects)
    return {item.slot for item in compress(scene.objects, distances[MOVES.index(action)] == distances.min(0))}


def _clause(group: Group, phrase: str, ahead: set[int]) -> Clause[Group]:
    """The words "toward" and "away from" claim more than cause, so the maze must bear them out."""
    is_ahead = [item.slot in ahead for item in group]
    if group[0].kind == GHOST and not all(is_ahead):
        return Clause(group, AWAY_FROM, phrase)
    if group[0].kind != GHOST and any(is_ahead):
        return Clause(group, TOWARD, phrase)
    return Clause(group, BECAUSE_OF, phrase, tier=1)
