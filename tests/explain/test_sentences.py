import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from xgail_lib.errors import InputError
from xgail_lib.explain.sentences import Clause, confirm, join_clauses, listed, octant


def plan(contributions, signs=None, **options):
    """Support is 1, and removing subject i takes `contributions[i]` from it."""
    signs = signs or [1] * len(contributions)
    candidates = [Clause(index, "toward", str(index), sign) for index, sign in enumerate(signs)]
    return confirm(candidates, 1.0, lambda subjects: [1 - contributions[i] for i in subjects], **options)


def test_only_subjects_that_halve_the_support_are_kept_strongest_first():
    kept = plan([0.25, 0.5, 2.0, -3.0], limit=4)
    assert [(clause.subject, clause.effect) for clause in kept] == [(2, 2.0), (1, 0.5)]


def test_a_concession_needs_the_support_to_rise():
    assert [clause.subject for clause in plan([0.9, -0.9], signs=[-1, -1])] == [1]


def test_overlapping_subjects_yield_to_the_stronger():
    kept = plan([0.9, 0.8, 0.7], overlap=lambda first, second: {first, second} == {0, 1})
    assert [clause.subject for clause in kept] == [0, 2]


def test_a_lower_tier_comes_first_but_must_still_be_confirmed():
    candidates = [Clause(0.0, "", "", tier=1), Clause(0.4, "", ""), Clause(0.9, "", "")]
    assert [clause.subject for clause in confirm(candidates, 1.0, list, limit=3)] == [0.4, 0.0]


def test_a_failed_intervention_confirms_nothing():
    assert plan([np.nan]) == []


@settings(derandomize=True, max_examples=50)
@given(st.lists(st.integers(-16, 16), max_size=8), st.integers(0, 4))
def test_the_plan_is_the_top_of_the_confirmed_effects(eighths, limit):
    effects = [value / 8 for value in eighths]
    expected = sorted((effect for effect in effects if effect >= 0.5), reverse=True)[:limit]
    assert [clause.effect for clause in plan(effects, limit=limit)] == expected


@pytest.mark.parametrize(("support", "answer"), [(0.0, [1]), (np.nan, [1]), (1.0, [1, 2])])
def test_unusable_support_is_refused(support, answer):
    with pytest.raises(InputError):
        confirm([Clause("x", "toward", "x")], support, lambda subjects: answer)


def test_clauses_say_each_link_once():
    a, b, c = Clause(0, "toward", "A"), Clause(1, "away from", "B"), Clause(2, "toward", "C")
    assert join_clauses([]) == ""
    assert join_clauses([a, b]) == "toward A and away from B"
    assert join_clauses([a, b, c]) == "toward A and C, and away from B"
    assert listed(["a", "b", "c"]) == "a, b and c"


def test_octants_count_clockwise_from_north():
    right, up = np.array([(0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1), (-1, 9)]).T
    assert octant(right, up).tolist() == [0, 1, 2, 3, 4, 5, 6, 7, 0]
