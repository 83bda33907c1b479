"""Explanations as structures, their wording, and the parser that turns wording back into structure."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum

import numpy as np

from xgail_lib.explain.sentences import Clause, join_clauses, octant
from xgail_lib.pacman.scene import GHOST, KINDS, GameObject, Move, Scene

DIRECTIONS = (  # clockwise from straight up
    *("above her", "in the upper-right", "on the right", "in the lower-right"),
    *("below her", "in the lower-left", "on the left", "in the upper-left"),
)
# Class 1 is a move that accords with what an object is for; class 2 is one that goes against it.
AVOID, EAT, APPROACHING, LEAVING = ROLES = ("to avoid", "to eat", "approaching", "leaving")
CLASS_ONE = (AVOID, EAT)
NAMED_KINDS = KINDS[:-1]
NUMBERS = {2: "two", 3: "three", 4: "four"}


class Silence(Enum):
    """Why an explainer has no sentence. Like None it is false; like a sentence it has `text`."""

    PAUSED = "The game is paused, so there is no move to explain."
    STANDING = "Pac-Man stands still against a wall."
    NO_RULE = "Nothing near her that has saliency of the expected sign accords with her move."
    NO_OBJECT = "No group of objects that was tried carries half of her preference."
    TOO_MANY = "Her preference rests on many objects together, and no few of them carry half of it."
    NOT_SPECIFIC = "The objects that sway her do so no more than others like them."

    @property
    def text(self) -> str:
        return self.value

    def __bool__(self) -> bool:
        return False


@dataclass(frozen=True)
class Mention:
    """One object in a sentence."""

    kind: str
    direction: str
    role: str


@dataclass(frozen=True)
class Explanation:
    """What a sentence says. Two are equal if they say the same, whichever `objects` they came from."""

    action: Move
    mentions: tuple[Mention, ...]
    objects: tuple[GameObject, ...] = field(default=(), compare=False)

    @property
    def text(self) -> str:
        clauses = [
            Clause(None, mention.role, noun_phrase(mention.kind, mention.direction, count))
            for mention, count in Counter(self.mentions).items()
        ]
        reasons = join_clauses([clause for clause in clauses if clause.link in CLASS_ONE])
        results = join_clauses([clause for clause in clauses if clause.link not in CLASS_ONE])
        sentence = f"Pac-Man moves {self.action.word} {reasons}".strip() + "."
        return f"{sentence} As a result, she is {results}." if results else sentence


def mirrored(explanation: Explanation) -> Explanation:
    """What would be said of the same scene in a mirror."""
    swapped = {Move.LEFT: Move.RIGHT, Move.RIGHT: Move.LEFT}
    mentions = (
        replace(m, direction=DIRECTIONS[-DIRECTIONS.index(m.direction)]) for m in explanation.mentions
    )
    return compose(swapped.get(explanation.action, explanation.action), mentions)


def compose(action: Move, mentions: Iterable[Mention], objects: Iterable[GameObject] = ()) -> Explanation:
    """An explanation in its one proper order: class 1 first, then by the paper's priority, then clockwise."""

    def order(mention: Mention) -> tuple[int, ...]:
        kind, direction = KINDS.index(mention.kind), DIRECTIONS.index(mention.direction)
        return ROLES.index(mention.role), kind, direction

    return Explanation(action, tuple(sorted(mentions, key=order)), tuple(objects))


def mention_of(kind: str, direction: str, action: Move) -> Mention:
    """Give an object its role. She approaches what lies straight or diagonally ahead of her move."""
    dx, dy = action.vector
    approaches = (DIRECTIONS.index(direction) - octant(dx, -dy)) % 8 in (7, 0, 1)
    if kind == GHOST:
        return Mention(kind, direction, APPROACHING if approaches else AVOID)
    return Mention(kind, direction, EAT if approaches else LEAVING)


def directions_of(scene: Scene, objects: Sequence[GameObject]) -> list[str]:
    """Where each object lies from Pac-Man, on the screen."""
    dx, dy = scene.offsets(objects).T
    return [DIRECTIONS[index] for index in np.atleast_1d(octant(dx, -dy)).tolist()]


def noun_phrase(kind: str, direction: str, count: int = 1) -> str:
    plural = "cherries" if kind == "cherry" else f"{kind}s"
    words = ["the", NUMBERS.get(count), kind if count == 1 else plural, direction]
    return " ".join(filter(None, words))


PHRASES = {
    noun_phrase(kind, direction, count): (kind, direction, count)
    for kind in NAMED_KINDS
    for direction in DIRECTIONS
    for count in (1, *NUMBERS)
}
_PIECE = re.compile(rf"\b(?:{'|'.join([*ROLES, *PHRASES])})\b")
_OPENING = re.compile(r"Pac-Man moves (up|right|left|down)\b")


def parse(text: str) -> Explanation | None:
    """What a sentence says, or None if it names no move.

    A network's sentence may be ungrammatical: every whole phrase counts, under the last role before it.
    The sentence is well formed if `parse(text).text == text`.
    """
    if not (opening := _OPENING.match(text)):
        return None
    mentions, role = [], None
    for piece in _PIECE.findall(text):
        if piece in ROLES:
            role = piece
        elif role:
            kind, direction, count = PHRASES[piece]
            mentions += count * [Mention(kind, direction, role)]
    return compose(Move[opening[1].upper()], mentions)
