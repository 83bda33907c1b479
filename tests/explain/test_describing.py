import numpy as np
import pytest
import torch

from xgail_lib import explain
from xgail_lib.errors import InputError

NAMES = ["temperature", "pressure"]
HEAT, TROUGH = np.s_[..., 0, 2:5, 1:4], np.s_[..., 1, 8:11, 10:13]
SEEN = np.array([280.0, 1000.0])[:, None, None] + np.zeros((2, 12, 16))
SEEN[HEAT], SEEN[TROUGH], SEEN[0, 8:, 8:] = 284, 990, 299  # the last is the most striking, and does nothing


def describe(model, **options):
    return explain.describe(model, SEEN, **{"names": NAMES, "baseline": [280, 1000]} | options)


def model(x):
    return (x[HEAT].mean((1, 2)) - 280) + (x[TROUGH].mean((1, 2)) - 1000) / 4


def test_the_sentence_names_the_causes_and_what_covering_each_does():
    found = describe(model)
    assert found.text == (
        "The output is 1.5, raised by high temperature round row 3, column 2 (-2.5 without it) and "
        "lowered by low pressure round row 9, column 11 (4.0 without it)."
    )
    for clause, cause in zip(found.clauses, (HEAT, TROUGH), strict=True):
        assert clause.subject.cells[cause[2:]].all() and clause.subject.cells.sum() == 9


def test_the_caller_s_words_and_places_are_used():
    alps = np.indices((12, 16))[0] < 6
    words, place = (
        {"pressure": ("a ridge", "a trough")},
        {"the Alps": alps, "Genoa": (11, 13), "Oslo": (0, 15)},
    )
    found = describe(model, words=words, place=place, subject="The risk")
    assert [c.phrase for c in found.clauses] == ["high temperature in the Alps", "a trough near Genoa"]
    assert found.text.startswith("The risk is")
    assert describe(model, place=lambda region: "here", limit=1).clauses[0].phrase == "high temperature here"


@pytest.mark.parametrize(
    ("options", "channels"),
    [
        ({"despite": False}, [0]),
        ({"channels": ["pressure"]}, [1]),
        ({"allow": lambda region: not region.high}, [1]),
        ({"zones": lambda channel, high: [np.indices((12, 16))[1] > 8]}, [1]),
        ({"scale": 1, "least_effect": 3}, [0]),
    ],
)
def test_candidates_can_be_restricted(options, channels):
    assert [clause.subject.channel for clause in describe(model, **options).clauses] == channels


@pytest.mark.parametrize(
    "idle",
    [
        lambda x: x.new_ones(len(x)),
        lambda x: x.new_zeros(len(x)),
        lambda x: (x[HEAT].mean((1, 2)) > 281) | (x[TROUGH].mean((1, 2)) < 999),  # either alone would do
    ],
)
def test_nothing_is_claimed_unless_covering_it_matters(idle):
    found = describe(idle)
    assert not found.clauses and found.text.endswith("no one region accounts for that.")


def test_without_a_target_the_largest_output_is_described():
    assert describe(lambda x: torch.stack([-model(x), model(x)], 1)).text.startswith(
        "Output 1 is 1.5, raised"
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"names": ["one"]}, "2 names"),
        ({"words": ["hot"]}, "a pair"),
        ({"place": {"Oslo": 3}}, "must be a cell"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(InputError, match=message):
        describe(model, **options)
