"""A program that follows the manual of release 0.1.0 keeps working."""

import inspect
import json
import pkgutil
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

from xgail_lib import cli, pacman, pipeline
from xgail_lib.viz import explorers

HERE = Path(__file__).parent
SHOWN = json.loads((HERE / "names.json").read_text(encoding="utf-8"))


def run(program, **names):
    exec((HERE / "programs" / f"{program}.txt").read_text(encoding="utf-8"), names)
    return names


@pytest.mark.parametrize(("name", "parts"), SHOWN["library"].items(), ids=SHOWN["library"])
def test_a_name_imports_with_its_parameters_or_members(name, parts):
    value = pkgutil.resolve_name(name)
    if inspect.isclass(value):
        fields = getattr(value, "__dataclass_fields__", ())
        assert [part for part in parts if not hasattr(value, part) and part not in fields] == []
    elif parts:
        assert set(parts) <= set(inspect.signature(value).parameters)


@pytest.mark.parametrize(("command", "options"), SHOWN["commands"].items(), ids=SHOWN["commands"])
def test_a_command_has_its_options(command, options):
    parameters = typer.main.get_command(cli.app).commands[command].params
    assert set(options) <= {flag for parameter in parameters for flag in parameter.opts}


@pytest.mark.parametrize("command", SHOWN["commands"])
def test_a_command_prints_its_help(command):
    result = CliRunner().invoke(cli.app, [command, "--help"], catch_exceptions=False)
    assert result.exit_code == 0 and "Usage:" in result.output


def test_the_readmes_command_explains_a_move():
    arguments = ["explain", "--at", "37.784,-122.408", "--time", "18:50"]
    result = CliRunner().invoke(cli.app, arguments, catch_exceptions=False)
    assert result.exit_code == 0 and "18:50" in result.output


def test_the_readmes_program_finds_the_cells_that_the_model_reads():
    """The sign now depends on whether those cells lie above their mean. The changelog's step restores it."""
    names = run("readme_1")
    size = abs(names["found"].signed[0, 0])
    assert size[2:5, 2:5].mean() > 2 * size.mean()
    upgraded = names["explain"].spatial_rise(
        names["model"], names["torch"].rand(1, 15, 15), sampler="mixed", baseline=0
    )
    assert upgraded.signed[0, 0, 2:5, 2:5].mean() > 2 * upgraded.signed.mean() > 0


@pytest.mark.slow
def test_the_whole_explanation_of_a_taxi():
    names = run("taxi_reference_1")
    assert 0 < names["ideal"].output <= 1
    assert names["found"].signed.shape == (10, 5, 15, 15)


def test_gymnasium_makes_the_environment_by_its_name():
    env = gymnasium.make("xgail_lib.taxi.environment:xgail/Seeking-v0")
    assert env.reset(seed=0)[0].shape == (5, 15, 15)


@pytest.mark.slow
def test_a_frame_of_ones_own_becomes_a_report(small_traces, tmp_path, monkeypatch):
    fixes = pd.concat(map(pd.read_csv, sorted(small_traces.glob("*.csv"))))
    fixes["lat"] += 22.545 - fixes["lat"].median()
    fixes["lon"] += 114.115 - fixes["lon"].median()
    fixes["meter"] = np.where(fixes.pop("occupied"), "on", "off")
    monkeypatch.chdir(tmp_path)
    fixes.to_csv("traces.csv", index=False)
    Path("places.csv").write_text("name,lat,lon\nThe station,22.545,114.115\n")
    monkeypatch.setattr(pipeline, "run", partial(pipeline.run, steps=10))
    outcome = run("your_data_1")["outcome"]
    assert outcome.city.summary["rows_read"] == len(fixes)
    assert [place.name for place in outcome.city.places] == ["The station"]
    assert f"{len(fixes):,}" in outcome.report.read_text(encoding="utf-8")


@pytest.mark.slow
@pytest.mark.parametrize("program", ["pacman_reference_1", "pacman_reference_3"])
def test_a_game_is_explained_in_sentences(program, capsys):
    run(program)
    assert "Pac-Man moves" in capsys.readouterr().out


def test_a_pixel_network_is_probed_through_the_recorder():
    names = run("pacman_reference_2")
    pacman.Game(0)  # imports ale-py, which registers the game
    recorder = names["Recorder"](gymnasium.make("MsPacmanNoFrameskip-v4"))
    recorder.reset(seed=0)
    for _ in range(320):
        recorder.step(3)
    saliency = names["saliency_now"](recorder, lambda frames: frames.mean(dim=(1, 2, 3))[:, None])
    dots = saliency.values[[item.kind == "dot" for item in saliency.objects]]
    assert len(dots) and np.all(dots < 0)  # a dot is brighter than the background


@pytest.mark.slow
def test_a_questionnaire_is_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("pacman_reference_4")
    assert "Pac-Man moves" in Path("study.html").read_text(encoding="utf-8")


def test_its_answers_are_analysed(stored, monkeypatch):
    monkeypatch.chdir(stored)
    assert run("pacman_reference_5")["found"].people == 3


def test_an_explorer_is_driven_by_a_slider():
    names = run("api_1", explorers=explorers)
    assert isinstance(names["explorer"], explorers.Explorer)
