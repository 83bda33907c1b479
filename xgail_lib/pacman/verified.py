"""An explainer that names the fewest objects that decide a move, once an intervention has confirmed them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, overload

import numpy as np

from xgail_lib.errors import InputError
from xgail_lib.explain.sentences import Clause, join_clauses, listed
from xgail_lib.pacman.emulator import ACTIONS
from xgail_lib.pacman.language import NUMBERS, Silence, directions_of, noun_phrase
from xgail_lib.pacman.policies import OPPOSITE, Decision, move_of
from xgail_lib.pacman.saliency import rounding_of
from xgail_lib.pacman.scene import (
    DOT,
    EDIBLE_GHOST,
    GHOST,
    GHOST_COLOURS,
    MOVES,
    GameObject,
    Move,
    Scene,
    maze_distances,
)

Group = tuple[GameObject, ...]

ENOUGH = 0.5  # the share of the lead that a reason must carry
MOST_NAMED = 4
MOST_SIFTED = 8  # of a large group of dots, this many of the nearest are tried one by one
CONTROLS = 10
TOWARD, AWAY_FROM, BECAUSE_OF = "toward", "away from", "because of"


@dataclass(frozen=True)
class Description:
    """A true sentence about one choice. The agent's `action`, one of nine, takes her the way of `move`.

    `lead` is the score of that move less that of the `rival`, and is `close` if a typical group of objects
    sways it by more. A reason holds its objects as `subject`, and as `effect` the share of the lead that
    goes without them. There is none if all that can be said is that the choice is close or forced.
    """

    text: str
    action: int
    move: Move
    rival: Move
    lead: float
    close: bool = False
    reasons: tuple[Clause[Group], ...] = ()

    @property
    def objects(self) -> Group:
        return tuple(item for reason in self.reasons for item in reason.subject)


@overload
def describe(agent: Any, ram: Any) -> Description | None: ...
@overload
def describe(agent: Any, ram: Any, *, or_why: bool) -> Description | Silence | None: ...
def describe(agent: Any, ram: Any, *, or_why: bool = False) -> Description | Silence | None:
    """Why the agent prefers its move to the best other one; None when nothing true can be said.

    `agent` is an `Agent`, a probe, or a function from (B, 128) bytes of RAM to (B, 9) Q-values, logits or
    probabilities. For a network that reads pixels, pass `recorder.sight(observation)` as `ram`.
    With `or_why`, a `Silence` that gives the cause takes the place of None.
    """
    said = _describe(Decision(agent, ram))
    return said if said or or_why else None


@overload
def why_not(agent: Any, ram: Any, move: Move | str | int) -> Description | None: ...
@overload
def why_not(
    agent: Any, ram: Any, move: Move | str | int, *, or_why: bool
) -> Description | Silence | None: ...
def why_not(
    agent: Any, ram: Any, move: Move | str | int, *, or_why: bool = False
) -> Description | Silence | None:
    """Why the agent prefers its own move to `move`, such as "left". The rest is as in `describe`."""
    named: dict[str | int, Move] = {key: option for option in Move for key in (option, option.word)}
    if (rival := named.get(move.lower() if isinstance(move, str) else move)) is None:
        raise InputError(f"{move!r} is not a move. Choose from {', '.join(option.word for option in Move)}.")
    said = _why_not(Decision(agent, ram), rival)
    return said if said or or_why else None


def _describe(decision: Decision) -> Description | Silence:
    if not decision.scene.playing:
        return Silence.PAUSED
    trial = Trial(decision)
    if trial.move is None:
        return Silence.STANDING
    found, opening = trial.fewest(), f"Pac-Man moves {trial.move.word}"
    almost = f"a close call: {trial.rival.word} is almost as good."
    if not isinstance(found, Silence):
        reason = _clause(trial, trial.move, found)
        caveat = f" It is {almost}" if trial.close else ""
        return trial.description(f"{opening}, {join_clauses([reason])}.{caveat}", reason)
    if trial.close:
        return trial.description(f"{opening}, but it is {almost}")
    if len(decision.scene.moves) == 2 and trial.rival == OPPOSITE[decision.scene.heading]:
        return trial.description(f"{opening}: short of turning back, she has no other way to go.")
    return found


def _why_not(decision: Decision, rival: Move) -> Description | Silence:
    if not decision.scene.playing:
        return Silence.PAUSED
    trial = Trial(decision, rival)
    if trial.move is None:
        return Silence.STANDING
    if rival == trial.move:
        return trial.description(f"Pac-Man does move {rival.word}.")
    if rival not in decision.scene.moves:
        return trial.description(f"Pac-Man cannot move {rival.word}: a wall is in the way.")
    found, opening = trial.fewest(), f"Pac-Man moves {trial.move.word} rather than {rival.word}"
    caveat = " It is a close call." if trial.close else ""
    if isinstance(found, Silence):
        return trial.description(f"{opening}.{caveat}") if trial.close else found
    reason = replace(_clause(trial, trial.move, found), link=BECAUSE_OF)
    return trial.description(f"{opening} {join_clauses([reason])}.{caveat}", reason)


class Trial:
    """Experiments on one decision: how much of her move's lead goes when a group of objects does.

    A move scores what the best action that leads to it does. The lead is over `rival`, or else over
    whichever other move is best. Every test is of a share of the lead, so the agent's units never matter.
    """

    def __init__(self, decision: Decision, rival: Move | None = None) -> None:
        self.decision, scene = decision, decision.scene
        self.objects = scene.within(np.inf)
        self.direction = dict(
            zip((item.slot for item in self.objects), directions_of(scene, self.objects), strict=True)
        )
        self._leads_to = np.array([move_of(action, scene) or 0 for action in range(ACTIONS)])
        self._singles, self._wholes = self._first_groups()

        groups = [*self._singles, *self._wholes]
        intact, again, *_ = scores = decision.scores([(), (), *groups])
        known = np.isfinite(intact)
        if np.abs(intact[known] - again[known]).max() > 1e-3 * np.ptp(intact[known]) + rounding_of(intact):
            raise InputError("The agent gave two answers for the same frame. Return scores, not a sample.")
        self.action = int(intact.argmax())
        self.move = move_of(self.action, scene)
        self._rivals = [move for move in scene.moves if move != self.move] if rival is None else [rival]
        self.rival = max(self._rivals, key=lambda move: self._score(scores[:1], [move])[0])

        leads = self._leads(scores)
        self.lead, self._tied = float(leads[0]), bool(leads[0] <= rounding_of(intact))
        self._without = {_slots(group): lead for group, lead in zip(groups, leads[2:].tolist(), strict=True)}
        contest = self.rival in scene.moves and self.rival != self.move and np.isfinite(self.lead)
        sway = np.median(np.abs(leads[2:] - self.lead)) if contest and groups else 0
        self.close = contest and (self._tied or bool(self.lead < sway))

    def effects(self, groups: Sequence[Group]) -> np.ndarray:
        """The share of the lead that goes without each group. No group is tried twice."""
        if new := {_slots(group): group for group in groups if _slots(group) not in self._without}:
            self._without |= zip(
                new, self._leads(self.decision.scores([*new.values()])).tolist(), strict=True
            )
        return 1 - np.array([self._without[_slots(group)] for group in groups]) / self.lead

    def fewest(self) -> Group | Silence:
        """The smallest group found that carries enough of the lead, and beats its matched controls."""
        if self._tied or np.isinf(self.lead):
            return Silence.NO_OBJECT
        silence = Silence.TOO_MANY if self._enough(self._wholes) else Silence.NO_OBJECT
        for group in self._candidates():
            if self.beats_controls(group):
                return group
            silence = Silence.NOT_SPECIFIC
        return silence

    def beats_controls(self, group: Group) -> bool:
        """Whether it does more than each matched random group, and over twice what their median does."""
        effect, *theirs = self.effects([group, *self._controls(group)]).tolist()
        return not theirs or (effect > 1.01 * max(theirs) and effect > 2 * np.median(theirs))

    def description(self, text: str, *reasons: Clause[Group]) -> Description:
        assert self.move is not None
        action = Move(self.action) if self.action in MOVES else self.action
        return Description(text, action, self.move, self.rival, self.lead, self.close, reasons)

    def _first_groups(self) -> tuple[list[Group], list[Group]]:
        """Each object but the dots; and the ghosts of each kind, and the dots in each of eight directions."""
        wholes = defaultdict(list)
        for item in self.objects:
            if item.kind in (DOT, GHOST, EDIBLE_GHOST):
                wholes[self.direction[item.slot] if item.kind == DOT else item.kind].append(item)
        return [(item,) for item in self.objects if item.kind != DOT], [*map(tuple, wholes.values())]

    def _candidates(self) -> Iterator[Group]:
        """Groups that carry enough, the smallest first. Only a whole that does is searched for its parts."""
        yield from self._enough(self._singles)[:1]
        wholes = sorted(self._enough(self._wholes), key=lambda group: -self.effects([group])[0])
        ghosts = [whole for whole in wholes if whole[0].kind != DOT]
        packs = [pack for whole in ghosts for size in (2, 3, 4) for pack in combinations(whole, size)]
        dots = next((whole[:MOST_SIFTED] for whole in wholes if whole[0].kind == DOT), ())
        nearest = [dots[:size] for size in range(2, min(MOST_NAMED, len(dots)) + 1)]
        alone = self.effects([*((dot,) for dot in dots), *nearest, *packs])[: len(dots)]

        of_dots = self._enough([*((dot,) for dot in dots), *nearest])[:1]
        # Fewer may yet do, if they are those that do most by themselves.
        ranked, fewer = (
            np.argsort(-alone.round(3), kind="stable"),
            len(of_dots[0]) if of_dots else MOST_NAMED + 1,
        )
        strongest = [
            tuple(dots[i] for i in sorted(ranked[:size])) for size in range(2, min(fewer, len(dots)))
        ]
        self.effects(strongest + (self._controls(of_dots[0]) if of_dots else []))  # one call serves both
        of_dots = self._enough(strongest + of_dots)[:1]
        yield from self._enough(self._enough(packs)[:2] + of_dots)

    def _controls(self, group: Group) -> list[Group]:
        return matched_groups(self.decision.scene, group, CONTROLS, np.random.default_rng(0))

    def _enough(self, groups: list[Group]) -> list[Group]:
        """Those that carry enough: the smallest first, and among equals the strongest."""
        tested = [
            pair for pair in zip(groups, self.effects(groups).tolist(), strict=True) if pair[1] >= ENOUGH
        ]
        return [group for group, _ in sorted(tested, key=lambda pair: (len(pair[0]), -round(pair[1], 3)))]

    def _score(self, scores: np.ndarray, moves: Sequence[Move]) -> np.ndarray:
        return scores[:, [way in moves for way in self._leads_to.tolist()]].max(axis=1, initial=-np.inf)

    def _leads(self, scores: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            return self._score(scores, [self.move] if self.move else []) - self._score(scores, self._rivals)


def matched_groups(scene: Scene, group: Group, count: int, rng: np.random.Generator) -> list[Group]:
    """Random groups of as many other objects, of the same kind as far as the scene has them."""
    named, kind = _slots(group), group[0].kind
    others = [item for item in scene.others if item.slot not in named]
    unlike = np.array([item.kind != kind for item in others])
    orders = np.argsort(rng.random((count, len(others))) + unlike, axis=1)[:, : len(group)]
    return [tuple(others[index] for index in order) for order in orders.tolist() if order]


def lies_ahead(ram: Any, objects: Sequence[GameObject], move: Move) -> np.ndarray:
    """Whether a shortest way through the maze to each object begins with `move`."""
    distances = maze_distances(ram, objects)
    return distances[MOVES.index(move)] == distances.min(axis=0)


def _slots(group: Group) -> frozenset[int]:
    return frozenset([item.slot for item in group])


def _clause(trial: Trial, move: Move, group: Group) -> Clause[Group]:
    """The words "toward" and "away from" claim more than cause, so the maze must bear them out."""
    ahead, kind = lies_ahead(trial.decision.ram, group, move), group[0].kind
    if kind != GHOST and ahead.any():
        link = TOWARD
    elif kind in (GHOST, EDIBLE_GHOST) and not ahead.all():
        link = AWAY_FROM
    else:
        link = BECAUSE_OF
    return Clause(group, link, _phrase(trial, group), effect=float(trial.effects([group])[0]))


def _phrase(trial: Trial, group: Group) -> str:
    """Words that pick out these objects, and no more of them."""
    kind, by_direction = group[0].kind, defaultdict(list)
    for item in group:
        by_direction[trial.direction[item.slot]].append(item)
    phrases = []
    for direction, members in by_direction.items():
        alike = [
            item for item in trial.objects if item.kind == kind and trial.direction[item.slot] == direction
        ]
        count, plural = len(members), "s" * (len(members) > 1)
        if kind == GHOST:
            phrases.append(
                f"the {listed([GHOST_COLOURS[item.slot] for item in members])} ghost{plural} {direction}"
            )
        elif members == alike:
            phrases.append(noun_phrase(kind, direction, count))
        elif members == alike[:count]:
            phrases.append(
                " ".join(filter(None, ["the", NUMBERS.get(count), f"nearest {kind}{plural}", direction]))
            )
        else:
            phrases.append(f"{NUMBERS.get(count, 'one')} of the {kind}s {direction}")
    return listed(phrases)
