"""Finding an agent's flaws from its sentences alone, by what they say too seldom."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaincinv

from xgail_lib.errors import InputError
from xgail_lib.pacman.flaws import AFRAID, BLIND_ON, BLIND_TO, OBSESSED
from xgail_lib.pacman.language import DIRECTIONS
from xgail_lib.pacman.playing import watch
from xgail_lib.pacman.scene import CHERRY, EDIBLE_GHOST, GHOST, GHOST_COLOURS, MOVES
from xgail_lib.pacman.verified import TOWARD, describe

GAMES, STEPS, EVERY = 3, 900, 4  # an audit hears one moment in EVERY, from the first STEPS of each game
MOST_GAMES, ENOUGH_GHOSTS = 12, 100  # an agent that dies early says little, so it plays more games
FAMILIES = (
    dict.fromkeys(BLIND_TO, "ghost") | dict.fromkeys(BLIND_ON, "side") | {OBSESSED: "fruit", AFRAID: "fear"}
)
# A sound agent's share is above these. The study `audit_limits` chose them, on agents that it does not score.
LIMITS = {"ghost": 0.121, "side": 0.107, "fruit": 0.942, "fear": 0.734}
_EVIDENCE = {
    "ghost": "{seen} of the {among} ghosts that her sentences name are that one",
    "side": "{seen} of the {among} ghosts that her sentences name lie that way",
    "fruit": "{seen} of her {among} reasons are anything but going for fruit",
    "fear": "she goes toward {seen} of the {among} edible ghosts that her sentences name",
}
_COLOUR = "|".join(GHOST_COLOURS)
_PHRASE = re.compile(
    rf"(?P<colours>(?:(?:{_COLOUR})(?:,| and)? )*)(?P<kind>edible ghost|ghost|cherry|pellet|dot)s? "
    rf"(?P<direction>{'|'.join(DIRECTIONS)})"
)


class Named(NamedTuple):
    """One thing that a sentence gives as a reason. Only a dangerous ghost has a `colour`."""

    kind: str
    colour: str
    direction: str
    toward: bool


class Symptom(NamedTuple):
    """Something that a sound agent often shows was `seen` so many times `among` so many."""

    seen: int
    among: int

    @property
    def at_most(self) -> float:
        """The upper 95% limit of that share (Clopper and Pearson): little evidence raises no alarm."""
        return (
            1.0 if self.seen == self.among else float(betaincinv(self.seen + 1, self.among - self.seen, 0.95))
        )


@dataclass(frozen=True)
class Audit:
    """The `flaws` that some `sentences` point to, the clearest first, and the `symptoms` of all ten."""

    flaws: tuple[str, ...]
    symptoms: Mapping[str, Symptom]
    sentences: tuple[str, ...]

    @property
    def unchecked(self) -> tuple[str, ...]:
        """The flaws of which too little was said for even the worst case to raise an alarm."""
        worst = {flaw: Symptom(0, symptom.among) for flaw, symptom in self.symptoms.items()}
        return tuple(flaw for flaw in worst if flaw not in alarms(worst))

    @property
    def text(self) -> str:
        lines = [
            f"She seems {flaw}: {_EVIDENCE[FAMILIES[flaw]].format(**self.symptoms[flaw]._asdict())}."
            for flaw in self.flaws
        ] or [f"No flaw shows in {len(self.sentences)} sentences."]
        if self.unchecked:
            lines.append(f"Too little was said to tell whether she is: {'; '.join(self.unchecked)}.")
        return "\n".join(lines)


def audit(
    agent: Any, games: int | None = None, *, seed: int = 0, env: Any = None, steps: int = STEPS
) -> Audit:
    """Let an agent play, and read its sentences for ten flaws. `agent` and `env` are as in `watch`.

    Unless `games` is given, it plays three, and then up to twelve until a hundred ghosts have been named.
    """
    if (games is not None and games < 1) or steps < 1:
        raise InputError(f"An audit needs at least one game and one step, not {games} and {steps}.")
    sentences: list[str] = []
    for game in range(games or MOST_GAMES):
        moments = islice(watch(agent, seed + game, steps, env), 0, None, EVERY)
        sentences += [said.text for moment in moments if (said := describe(agent, moment.sight))]
        if games is None and heard_enough(game + 1, [one for text in sentences for one in named_in(text)]):
            break
    return audit_sentences(sentences)


def heard_enough(games: int, named: Sequence[Named]) -> bool:
    return games >= GAMES and sum(one.kind == GHOST for one in named) >= ENOUGH_GHOSTS


def audit_sentences(sentences: Iterable[str]) -> Audit:
    """The audit of some sentences from `describe`. It sees neither the agent nor the game."""
    sentences = tuple(sentences)
    found = symptoms([named for sentence in sentences for named in named_in(sentence)])
    return Audit(alarms(found), found, sentences)


def named_in(sentence: str) -> list[Named]:
    """What a sentence of `describe` names: each dangerous ghost, and each phrase about anything else."""
    return [
        Named(phrase["kind"], colour, phrase["direction"], f", {TOWARD} " in sentence)
        for phrase in _PHRASE.finditer(sentence)
        for colour in re.findall(_COLOUR, phrase["colours"]) or [""]
    ]


def symptoms(named: Sequence[Named]) -> dict[str, Symptom]:
    """For each flaw, how often the sentences say what an agent with that flaw would seldom say."""
    ghosts, edible = ([one for one in named if one.kind == kind] for kind in (GHOST, EDIBLE_GHOST))
    tests = {flaw: [one.colour == GHOST_COLOURS[slot] for one in ghosts] for flaw, slot in BLIND_TO.items()}
    for flaw, side in BLIND_ON.items():
        that_way = np.roll(DIRECTIONS, 1 - 2 * MOVES.index(side))[:3]  # straight, and both diagonals
        tests[flaw] = [one.direction in that_way for one in ghosts]
    tests[OBSESSED] = [not (one.kind == CHERRY and one.toward) for one in named]
    tests[AFRAID] = [one.toward for one in edible]
    return {flaw: Symptom(sum(outcomes), len(outcomes)) for flaw, outcomes in tests.items()}


def alarms(found: Mapping[str, Symptom], limits: Mapping[str, float] = LIMITS) -> tuple[str, ...]:
    """The flaws whose share is surely under its limit, the furthest under first."""
    under = {flaw: symptom.at_most / limits[FAMILIES[flaw]] for flaw, symptom in found.items()}
    return tuple(flaw for flaw in sorted(under, key=under.__getitem__) if under[flaw] < 1)
