"""The answers here are simulated."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import stats

from xgail_lib.errors import InputError
from xgail_lib.pacman.survey import analyse_answers, compare, p_value


def answers(session, verbal, visual, arm="rules"):
    tasks = 10 * [("verbal", verbal)] + 10 * [("visual", visual)]
    rows = [f"{session},Zoë,{arm},{task},{trial},c,{rating}" for trial, (task, rating) in enumerate(tasks, 1)]
    return "\n".join(["session,participant,arm,task,trial,case,rating", *rows, ""])


@pytest.fixture
def folder(tmp_path):
    for session, ratings in {
        "a": (5, 4),
        "b": (7, 4),
        "c": (3, 1, "learned"),
        "d": (3, 3, "learned"),
    }.items():
        (tmp_path / f"{session}.csv").write_text(answers(session, *ratings), encoding="utf-8")
    return tmp_path


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.tuples(st.integers(10, 70), st.integers(10, 70)), min_size=2, max_size=30))
def test_the_paired_test_agrees_with_scipy(totals):
    assume(len({verbal - visual for verbal, visual in totals}) > 1)
    verbal, visual = np.transpose(totals) / 10
    ours, theirs = compare(verbal, visual), stats.ttest_rel(verbal, visual)
    assert (ours.t, ours.p) == pytest.approx((theirs.statistic, theirs.pvalue), abs=1e-9)
    assert (ours.visual, ours.visual_error) == pytest.approx((visual.mean(), stats.sem(visual)), abs=1e-9)


def test_the_papers_p_values_follow_from_its_t_values():
    assert (round(p_value(2.989, 74), 3), round(p_value(2.020, 74), 3)) == (0.004, 0.047)


def test_arms_are_analysed_apart_with_people_as_the_unit(folder):
    found = analyse_answers(folder)
    assert (found["rules"].people, found["rules"].verbal, found["rules"].t) == pytest.approx((2, 6, 2))
    assert (found["learned"].visual, found["learned"].t) == pytest.approx((2, 1))


@pytest.mark.parametrize(
    ("separator", "encoding"), [(",", "utf-8-sig"), (";", "cp1252"), ("\t", "utf-8"), ("\t", "utf-16")]
)
def test_a_second_copy_saved_by_a_spreadsheet_changes_nothing(folder, separator, encoding):
    before = analyse_answers(folder)
    copy = (answers("a", 5, 4) + ",,,,,,\n").replace(",", separator).replace("\n", "\r\n")
    (folder / "a (1).CSV").write_bytes(copy.encode(encoding))
    assert analyse_answers(folder) == before


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (answers("e", 8, 4), "line 2"),
        (answers("e", 4.5, 4), "line 2"),
        ("sep=,\n" + answers("e", 8, 4), "line 3"),
        (answers("a", 1, 4), "disagrees"),
        (answers("e", 5, 4).rsplit("\n", 2)[0], r"e\.csv lacks 10 ratings"),
        ("name,grade\nx,1", "needs the columns session"),
        ("", "needs the columns session"),
    ],
)
def test_a_bad_file_is_named(folder, text, cause):
    (folder / "e.csv").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=cause):
        analyse_answers(folder)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("hinted.csv", "sep=;\n" + answers("a", 5, 4).replace(",", ";")),
        ("decimals.csv", answers("a", "5.0", "4.00")),
        ("commas.csv", answers("a", "5.0", "4.0").replace(",", ";").replace(".", ",")),
        ("joined.csv", "\ufeff" + answers("a", 5, 4) + "\ufeff" + answers("b", 7, 4)),
        ("._a.csv", "\0\5\26\7"),
        ("~$a.csv", "\5owner"),
    ],
)
def test_what_spreadsheets_and_file_managers_add_changes_nothing(folder, name, text):
    before = analyse_answers(folder)
    (folder / name).write_text(text, encoding="utf-8")
    assert analyse_answers(folder) == before


def test_an_arm_of_one_person_is_named(folder):
    (folder / "d.csv").unlink()
    with pytest.raises(InputError, match="learned arm has 1"):
        analyse_answers(folder)


def test_files_with_only_a_header_are_refused(tmp_path):
    (tmp_path / "a.csv").write_text(answers("a", 5, 4).splitlines()[0], encoding="utf-8")
    with pytest.raises(InputError, match="no ratings"):
        analyse_answers(tmp_path)


def test_too_few_answers_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"no \.csv files"):
        analyse_answers(tmp_path)
    with pytest.raises(InputError, match="two or more people"):
        compare([5], [4])
