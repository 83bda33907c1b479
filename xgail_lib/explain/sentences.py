"""Planning a sentence about a decision, so that every reason in it has survived an intervention.

The caller proposes clauses, and says how much support the decision has (a lead in Q, a probability)
with and without each clause's subject. Nothing here knows what the subjects are.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, Generic, TypeVar

import numpy as np

from xgail_lib.errors import InputError

Subject = TypeVar("Subject")


@dataclass(frozen=True)
class Clause(Generic[Subject]):
    """A possible reason, read as `link` ("away from") and then `phrase` ("long waits to the south").

    `sign` is +1 if the clause says that its subject supports the decision, and -1 ("despite") if it says
    that the subject works against it. Confirmed clauses of a lower `tier` come first, whatever their effect.
    """

    subject: Subject
    link: str
    phrase: str
    sign: int = 1
    tier: int = 0
    effect: float = math.nan  # the share of the support lost without the subject; `confirm` fills it in


def confirm(
    candidates: Sequence[Clause[Subject]],
    support: float,
    support_without: Callable[[list[Subject]], Any],
    *,
    least_effect: float = 0.5,
    limit: int = 2,
    overlap: Callable[[Subject, Subject], bool] = lambda first, second: False,
) -> list[Clause[Subject]]:
    """The strongest clauses, up to `limit`, with sign * (1 - support without / support) >= least_effect.

    `support_without` is called once, with every subject, and returns one number for each.
    A clause is dropped if its subject overlaps that of a better one.
    """
    if not 0 < support < math.inf:
        raise InputError(f"The support for a decision must be a positive number, not {support}.")
    if not candidates:
        return []
    remaining = np.asarray(support_without([clause.subject for clause in candidates]), dtype=float)
    if remaining.shape != (len(candidates),):
        raise InputError(
            f"Expected one number for each of {len(candidates)} subjects, not {remaining.shape}."
        )
    confirmed = [
        replace(clause, effect=effect)
        for clause, effect in zip(candidates, (1 - remaining / support).tolist(), strict=True)
        if clause.sign * effect >= least_effect
    ]
    kept: list[Clause[Subject]] = []
    for clause in sorted(confirmed, key=lambda clause: (clause.tier, -abs(clause.effect))):
        if len(kept) < limit and not any(overlap(clause.subject, better.subject) for better in kept):
            kept.append(clause)
    return kept


def join_clauses(clauses: Sequence[Clause[Any]]) -> str:
    """Say each link once: "toward A and B, and away from C"."""
    links = [clause.link for clause in clauses]
    by_link = groupby(
        sorted(clauses, key=lambda clause: links.index(clause.link)), lambda clause: clause.link
    )
    parts = [f"{link} {listed([clause.phrase for clause in group])}" for link, group in by_link]
    return ", and ".join(parts) if len(parts) < len(clauses) else listed(parts)


def listed(words: Sequence[str]) -> str:
    """Join words as prose does: "a", "a and b", "a, b and c"."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def octant(right: Any, up: Any) -> Any:
    """Which eighth of the compass an offset lies in: 0 is up or north, and they count clockwise."""
    return np.rint(np.arctan2(right, up) / (np.pi / 4)).astype(int) % 8
