"""Checks of the coding exercises in the Ms. Pac-Man chapters."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.special import nctdtr, stdtrit

from xgail_lib.exercises.expecting import expect
from xgail_lib.pacman import Game, GameObject
from xgail_lib.pacman.auditing import Named, symptoms
from xgail_lib.pacman.flaws import BLIND_ON
from xgail_lib.pacman.language import DIRECTIONS, NAMED_KINDS
from xgail_lib.pacman.saliency import Probe
from xgail_lib.pacman.scene import DOT, FOOD, GHOST, PELLET, read_scene, without

__all__ = ["bleu_1", "food_left", "lead_saliency", "share_of_lead", "side_shares", "study_power"]

Answer = Callable[..., Any]


def food_left(answer: Answer, rng: np.random.Generator) -> None:
    ram = Game(0).ram
    dots, pellets, ghosts = (
        [item for item in read_scene(ram).objects if item.kind == kind] for kind in (DOT, PELLET, GHOST)
    )
    cases = [
        (pellets + ghosts, "Count the objects of `read_scene(ram)` by kind. Pac-Man herself is not food."),
        (ghosts, "Pellets count, as well as dots."),
        ([], "Ghosts do not count."),
    ]
    for removed, hint in cases:
        eaten = removed + [dot for dot in dots if rng.random() < 0.5]
        expect(answer(without(ram, [eaten])[0]), len({*dots, *pellets} - {*eaten}), hint)


def lead_saliency(answer: Answer, rng: np.random.Generator) -> None:
    for strength, hint in _LEAD_CASES:
        probe, objects, lead = _random_probe(rng, strength)
        wanted = [lead([item]) - lead([]) for item in objects]
        expect(
            answer(probe, objects), wanted, f"It is the lead without the object minus that with it. {hint}"
        )


def share_of_lead(answer: Answer, rng: np.random.Generator) -> None:
    for strength, hint in _LEAD_CASES:
        probe, objects, lead = _random_probe(rng, strength)
        wanted = 1 - lead(objects) / lead([])
        expect(answer(probe, objects), wanted, f"Remove the objects together; give the share lost. {hint}")


def side_shares(answer: Answer, rng: np.random.Generator) -> None:
    cases = [
        (DIRECTIONS[::2], [GHOST], "Give the shares of the ghosts above, right of, below and left of her."),
        (DIRECTIONS, [GHOST], "A diagonal direction counts toward both of its sides."),
        (DIRECTIONS, NAMED_KINDS, "Count only the dangerous ghosts, and divide by their number."),
    ]
    for directions, kinds, hint in cases:
        named = [Named(str(rng.choice(kinds)), "", str(rng.choice(directions)), False) for _ in range(200)]
        found = symptoms(named)
        expect(answer(named), [found[flaw].seen / found[flaw].among for flaw in BLIND_ON], hint)


def bleu_1(answer: Answer, rng: np.random.Generator) -> None:
    words = ["the", "dot", "ghost", "left", "right", "eat", "avoid", "her"]
    cases = [
        (6, 6, False, "Find the share of the sentence's words that the reference also has."),
        (7, 4, False, "Divide by the length of the sentence, not of the reference."),
        *5 * [(14, 6, True, "A word counts only as many times as the reference has it.")],
        *3 * [(5, 12, True, "A short sentence pays BP = exp(1 - reference's length / its own).")],
    ]
    for length, reference_length, repeats, hint in cases:
        said, wanted = (rng.choice(words, size, repeats).tolist() for size in (length, reference_length))
        matches = sum(min(said.count(word), wanted.count(word)) for word in words)
        penalty = min(1, np.exp(1 - reference_length / length))
        expect(answer(" ".join(said), " ".join(wanted)), penalty * matches / length, hint)


def study_power(answer: Answer, rng: np.random.Generator) -> None:
    """Against the non-central t distribution, with room for the error of a thousand simulated studies."""
    hint = "Draw each person's difference with mean `effect` and standard deviation 1; the test is two-sided."
    for shift in (0.0, rng.uniform(1.6, 2.0), -rng.uniform(2.6, 3.2)):
        people = int(rng.integers(20, 100))
        limit = stdtrit(people - 1, 0.975)
        wanted = 1 - nctdtr(people - 1, shift, limit) + nctdtr(people - 1, shift, -limit)
        expect(answer(people, shift / np.sqrt(people)), wanted, hint, tolerance=0.045)


_LEAD_CASES = [
    (0.01, "The lead is over the best other move."),
    *8 * [(2.0, "Keep the move that is chosen with everything present, and find its best rival afresh.")],
]


def _random_probe(
    rng: np.random.Generator, strength: float
) -> tuple[Probe, list[GameObject], Callable[[Sequence[GameObject]], float]]:
    """A made-up agent with three open moves, some objects, and the true lead without any group of them."""
    objects = [FOOD[site] for site in rng.choice(len(FOOD), 6, replace=False)]
    effects = {item: rng.normal(0, strength, 9) for item in objects}
    moves, intact = rng.choice(range(1, 5), 3, replace=False), np.full(9, -np.inf)
    intact[moves] = np.array([5, 4, 3]) + rng.uniform(0, 0.5, 3)

    def probe(groups: Sequence[Sequence[GameObject]]) -> np.ndarray:
        return np.array([intact + np.sinh(sum(effects[item] for item in group) / 2) for group in groups])

    def lead(group: Sequence[GameObject]) -> float:
        chosen, *rivals = probe([group])[0, moves]
        return chosen - max(rivals)

    return probe, objects, lead
