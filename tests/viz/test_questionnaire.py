import csv
import shutil
from dataclasses import replace

import pytest
from playwright.sync_api import sync_playwright

from xgail_lib.errors import InputError
from xgail_lib.pacman import parse
from xgail_lib.pacman.replays import shipped_episodes
from xgail_lib.pacman.survey import read_answers
from xgail_lib.viz.questionnaire import Case, make_cases, write_questionnaire

MARKUP = "</script><b>bold</b>"
PLAIN_CASES = [Case(f"case {number}", "", "", "by rule", "by network") for number in range(20)]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.mark.book
@pytest.mark.slow
def test_a_participant_completes_it_offline_and_the_analysis_reads_the_file(browser, tmp_path):
    cases = make_cases(episode=shipped_episodes()[0].until(400))
    assert all(parse(case.rules) and parse(case.learned) for case in cases)
    cases = [replace(case, learned=case.learned + MARKUP) for case in cases]
    page, trouble = browser.new_context(offline=True, viewport={"width": 360, "height": 740}).new_page(), []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message.text))
    page.goto(write_questionnaire(tmp_path / "study.html", cases, arm="learned").as_uri())
    page.fill("#participant", '=1+1,"Zoë"')
    page.keyboard.press("Enter")
    page.click("#trial button")
    assert page.inner_text("#progress") == "Task 1 of 2, trial 1 of 10"  # no rating, no progress
    page.focus("#scale input[value='4']")  # the refusal moved the focus to the first choice
    sentences = []
    for _ in range(20):
        page.wait_for_function("() => [...document.images].every((image) => image.naturalWidth > 0)")
        verbal = page.is_visible("#sentence")
        sentences.append(page.inner_text("#sentence") if verbal else None)
        page.keyboard.press("ArrowRight" if verbal else "ArrowLeft")
        page.keyboard.press("Enter")
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(tmp_path / "answers.csv")

    assert read_answers([tmp_path / "answers.csv"]) == {"learned": [[5, 3]]}
    rows = list(csv.DictReader((tmp_path / "answers.csv").read_text(encoding="utf-8-sig").splitlines()))
    by_name = {case.name: case.learned for case in cases}
    assert {row["case"] for row in rows} == set(by_name)
    assert sentences == [by_name[row["case"]] if row["task"] == "verbal" else None for row in rows]
    assert rows[0]["participant"] == '\'=1+1,"Zoë"'
    assert trouble == []


@pytest.mark.book
@pytest.mark.slow
def test_the_arm_the_first_task_and_the_first_case_all_vary(browser, tmp_path):
    page, address = browser.new_page(), write_questionnaire(tmp_path / "study.html", PLAIN_CASES).as_uri()
    draws = []
    for _ in range(30):  # a fair coin fails this once in 500 million runs
        page.goto(address)
        draws.append(page.evaluate("() => [arm, trials[0].task, trials[0].shown.name]"))
    arms, tasks, names = map(set, zip(*draws, strict=True))
    assert (arms, tasks) == ({"rules", "learned"}, {"verbal", "visual"})
    assert len(names) > 4


def test_it_replaces_only_its_own_page(tmp_path):
    path = write_questionnaire(tmp_path / "study.html", PLAIN_CASES)
    assert '"arms": ["rules"]' in write_questionnaire(path, PLAIN_CASES, "rules").read_text()
    path.write_text("my notes")
    with pytest.raises(InputError, match="Refusing"):
        write_questionnaire(path, PLAIN_CASES)
    assert path.read_text() == "my notes"


@pytest.mark.parametrize(("cases", "arm"), [(PLAIN_CASES[:19], "rules"), (PLAIN_CASES, "both")])
def test_an_impossible_study_is_refused(tmp_path, cases, arm):
    with pytest.raises(InputError):
        write_questionnaire(tmp_path / "study.html", cases, arm)
