"""What users stored with release 0.1.0 opens whole, and gives the answers that it gave then."""

import html
import json
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

from xgail_lib import cli, pacman, pipeline, taxi
from xgail_lib.pacman import learned
from xgail_lib.pacman.emulator import load_episodes
from xgail_lib.pacman.survey import analyse_answers
from xgail_lib.viz.questionnaire import make_cases, write_questionnaire

HERE = Path(__file__).parent
ANSWERS = json.loads((HERE / "answers.json").read_text(encoding="utf-8"))
TAXI, PACMAN = ANSWERS["taxi"], ANSWERS["pacman"]
SECONDS_BEFORE_THE_KILL = 1e6  # what each checkpoint says; a run that began afresh would report far less


@pytest.fixture
def city(stored):
    return taxi.load_city(stored / "city")


@pytest.fixture
def episode(stored):
    return load_episodes(stored / "replays.npz")["test"][0]


@pytest.fixture
def pairs(stored, episode):
    agent = pacman.load_agent(stored / "agent-distances.safetensors")
    return learned.pairs_at(agent, episode, PACMAN["steps_of_pairs"])


def observations(city):
    return taxi.Observer(city)([city.state(*point) for point in TAXI["points"]])


def q_values(agent, episode):
    return np.nan_to_num(agent.q_values(episode.rams()[70::20]), neginf=-1e9)


def test_a_city_opens_whole(city):
    assert {key: city.summary[key] for key in TAXI["summary"]} == TAXI["summary"]
    assert city.grid.bounds == pytest.approx(TAXI["bounds"])
    assert [[place.name, place.lat, place.lon] for place in city.places] == TAXI["places"]
    assert {split: getattr(city, split).counts.sum(0).tolist() for split in TAXI["actions"]} == TAXI[
        "actions"
    ]
    assert {name: getattr(city, name).sum() for name in TAXI["totals"]} == pytest.approx(TAXI["totals"])
    assert [sums.sum() for sums in city.traffic[:5]] == pytest.approx(TAXI["traffic"])


@pytest.mark.parametrize("name", TAXI["strategies"])
@pytest.mark.parametrize("saved_again", [False, True])
def test_a_strategy_belongs_to_its_city_and_gives_the_same_chances(name, saved_again, stored, city):
    folder, then = stored / "city", TAXI["strategies"][name]
    if saved_again:
        taxi.load_strategy(folder, name).save(folder, name)
        city.save(folder)
        city = taxi.load_city(folder)
    strategy = taxi.load_strategy(folder, name, city=city)
    assert_allclose(strategy.policy(observations(city)), then["policy"], atol=1e-4)
    if then["reward"]:
        assert_allclose(strategy.reward(observations(city)), then["reward"], atol=1e-4)
    assert {key: strategy.log[key] for key in then["log"]} == then["log"]
    assert (
        replace(strategy.recipe, **then["recipe"] | {"widths": tuple(then["recipe"]["widths"])})
        == strategy.recipe
    )


@pytest.mark.parametrize("name", ["default", "rollouts"])
def test_taxi_training_resumes(name, stored, city):
    recipe, then = taxi.load_strategy(stored / "city", name).recipe, TAXI["strategies"][name]
    checkpoint = stored / f"taxi-checkpoint-{name}.safetensors"  # ten slow updates from the end
    resumed = taxi.train(city, recipe, device="cpu", checkpoint=checkpoint, progress=False)
    assert resumed.log["seconds"] >= SECONDS_BEFORE_THE_KILL
    assert resumed.log["steps"][-1] == recipe.steps
    assert resumed.log["validation_nll"][:19] == then["log"]["validation_nll"][:19]
    assert_allclose(resumed.policy(observations(city)), then["policy"], atol=0.005)


def test_the_environment_drives_through_a_city(city):
    env = taxi.SeekingEnv(city)
    env.reset(seed=0)
    assert env.observation_space.contains(env.step(taxi.ACTIONS.index("east"))[0])


def test_the_explain_command_answers_from_a_folder(stored):
    lat, lon, time, day = TAXI["points"][1]
    arguments = ["explain", str(stored / "city"), "--at", f"{lat},{lon}", "--time", time, "--day", day]
    result = CliRunner().invoke(cli.app, arguments, catch_exceptions=False)
    assert result.exit_code == 0 and time in result.output


@pytest.mark.slow
def test_a_new_report_replaces_the_old_and_knows_how_the_files_were_read(stored):
    report = stored / "city" / "report.html"
    report.write_bytes(report.read_bytes() + b"<!-- the old report -->")
    pipeline.report(stored / "city", progress=False)
    page = html.unescape(report.read_text(encoding="utf-8"))
    assert "the old report" not in page
    assert [note for note in TAXI["notes"] if note not in page] == []


def test_a_folder_can_be_prepared_anew(stored, small_traces):
    taxi.prepare_into(small_traces, stored / "city")
    assert taxi.load_city(stored / "city").summary["taxis"] > TAXI["summary"]["taxis"]


def test_a_replay_ends_in_the_same_frame(episode):
    rams = episode.rams()
    assert {"seed": episode.seed, "steps": len(rams), "last_ram": rams[-1].tobytes().hex()} == PACMAN[
        "replay"
    ]


@pytest.mark.parametrize("design", PACMAN["q_values"])
def test_an_agent_gives_the_same_values(design, stored, episode):
    agent = pacman.load_agent(stored / f"agent-{design}.safetensors")
    assert_allclose(q_values(agent, episode), PACMAN["q_values"][design], atol=1e-4)


def test_an_agents_training_resumes(stored, episode):
    checkpoint = (
        stored / "agent-checkpoint.safetensors"
    )  # of the stored agent, five slow updates from the end
    agent, log = pacman.train_agent(pacman.Recipe(**PACMAN["recipe"]), checkpoint, progress=False)
    assert log["seconds"] >= SECONDS_BEFORE_THE_KILL
    assert_allclose(q_values(agent, episode), PACMAN["q_values"]["distances"], rtol=0.2)


@pytest.mark.parametrize("name", PACMAN["explainers"])
def test_an_explainer_says_the_same(name, stored, pairs):
    explainer = learned.load_explainer(stored / f"explainer-{name}.safetensors")
    assert learned.speak(explainer, pairs) == PACMAN["explainers"][name]["sentences"]


def test_an_explainers_training_resumes(stored, pairs):
    build, schedule = partial(learned.CentredExplainer, 8, 0.0), learned.Schedule(**PACMAN["schedule"])
    checkpoint = stored / "explainer-checkpoint.safetensors"  # two epochs from the end
    _, log = learned.train_explainer(build, pairs, pairs, schedule, checkpoint, progress=False)
    assert log["seconds"] >= SECONDS_BEFORE_THE_KILL
    assert log["validation"] == pytest.approx(PACMAN["explainers"]["centred"]["validation"], rel=0.02)


def test_answers_to_the_questionnaire_give_the_same_test(stored):
    found = asdict(analyse_answers(stored / "answers")["rules"])
    assert {key: found[key] for key in ANSWERS["survey"]} == pytest.approx(ANSWERS["survey"])


def test_a_questionnaire_is_known_for_ours_and_replaced(stored, episode):
    (case,) = make_cases(1, episode)
    write_questionnaire(stored / "study.html", [replace(case, name=f"new {number}") for number in range(20)])
    assert "new 19" in (stored / "study.html").read_text(encoding="utf-8")
