"""From traces to a report: what it says, what it leaves out, and what a kill or a rerun does."""

import re
import shutil
import subprocess
import sys
import time

import numpy as np
import polars as pl
import pytest

from xgail_lib import pipeline, taxi
from xgail_lib.errors import InputError
from xgail_lib.taxi.learning import training
from xgail_lib.taxi.world.grid import STEPS
from xgail_lib.taxi.world.simulate import GRID

pytestmark = pytest.mark.slow

PLACE = '<script>alert(1)</script> $\\frac{ & "Sons" 北京站'
FLAG = "<img src=x onerror=alert(2)>"
UPDATES = 150
ALWAYS = ["fit", "city", "read", "export"]


def fleet(heading, taxis=12, minutes=1440):
    """Taxis on 6 by 6 cells for a day. `heading` gives their directions from their rows and columns."""
    rng = np.random.default_rng(0)
    cell, frames = rng.integers(0, 6, (taxis, 2)), []
    for minute in range(minutes):
        lat, lon = 50.0275 - 0.005 * cell[:, 0], 10.0025 + 0.005 * cell[:, 1]
        frames.append(np.stack([np.arange(taxis), np.full(taxis, minute), lat, lon], 1))
        cell = (cell + STEPS[heading(*cell.T, rng)]).clip(0, 5)
    number, minute, lat, lon = np.concatenate(frames).T
    names = [f"SECRET{index:.0f}" for index in number]
    occupied = (minute + 3 * number) % 20 >= 15
    return pl.DataFrame(
        {"taxi": names, "time": 1_704_067_200 + 60 * minute, "lat": lat, "lon": lon, FLAG: occupied}
    )


def clockwise(row, column, rng):
    usual = np.where(row < 3, np.where(column < 3, 2, 4), np.where(column < 3, 0, 6))
    return np.where(rng.random(len(row)) < 0.6, usual, rng.integers(0, 9, len(row)))


def run(sources, out, **changes):
    places = tuple(
        taxi.Place(PLACE, 50.0025 + 0.01 * i, 10.0025 + 0.01 * j) for i in range(3) for j in range(3)
    )
    options = taxi.ReadOptions(columns={"occupied": FLAG})
    changes = {"steps": UPDATES, "progress": False, "device": "cpu"} | changes
    return pipeline.run(sources, out, taxi.Settings(places=places), options, **changes)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    return run(fleet(clockwise), tmp_path_factory.mktemp("city"))


def test_the_report_holds_every_part_and_no_vehicle(outcome):
    page = outcome.report.read_text(encoding="utf-8")
    assert re.findall('<h2 id="(.*?)"', page) == ["advice", "drivers", "findings", "atlas", *ALWAYS]
    assert f"{12 * 1440:,}" in page
    assert "short spells of each day" in page
    assert all(spot.sentence.text[:60] in page for spot in outcome.atlas)
    assert page.count("<img src=") >= 5 + 12 * len(outcome.atlas) > 5
    assert "1 January 2024" in page and "nats" not in page
    for path in outcome.report.parent.iterdir():
        stored = b"".join(map(bytes, np.load(path).values())) if path.suffix == ".npz" else path.read_bytes()
        assert b"SECRET" not in stored


@pytest.mark.book
def test_in_a_browser_it_is_offline_and_names_stay_text(outcome):
    from playwright.sync_api import sync_playwright

    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(
            viewport={"width": 380, "height": 800}
        )
        events = []
        page.route(re.compile("^http"), lambda route: (events.append(route.request.url), route.abort()))
        page.on("console", lambda message: events.append(message.text))
        page.goto(outcome.report.as_uri())
        assert not events
        assert PLACE in page.inner_text(".place h3")
        labels = "[...document.querySelectorAll('.map span')]"
        assert page.evaluate(f"{labels}.some(label => label.textContent.startsWith('<script>'))")
        assert page.evaluate(f"{labels}.every(label => parseFloat(getComputedStyle(label).fontSize) >= 11)")
        verdicts = "[...document.querySelectorAll('.finding strong, td')]"
        assert page.evaluate(f"{verdicts}.every(part => part.getBoundingClientRect().right <= 380)")
        assert FLAG in page.inner_text("body")
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 200 && image.alt)")
        assert page.evaluate("[document.scripts.length, document.documentElement.scrollWidth]") == [0, 380]


def test_a_policy_that_learned_nothing_gets_no_conclusions(tmp_path):
    outcome = run(fleet(clockwise, taxis=3), tmp_path, steps=1)
    page = outcome.report.read_text(encoding="utf-8")
    assert "does not beat action frequencies" in page.partition("<nav>")[0]
    assert re.findall('<h2 id="(.*?)"', page) == ["advice", "drivers", *ALWAYS]
    assert "Drivers head toward" not in page + outcome.headline()
    assert "Streets are not drawn" in page


def test_a_rerun_reuses_what_is_unchanged_and_no_more(outcome, tmp_path, monkeypatch):
    out = shutil.copytree(outcome.report.parent, tmp_path / "city")
    earlier = contents(out)

    def interrupted(*arguments, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr(training, "train", interrupted)
    for sources, changes in ((fleet(clockwise, taxis=11), {}), (fleet(clockwise), {"seed": 1})):
        with pytest.raises(KeyboardInterrupt):
            run(sources, out, **changes)
        assert contents(out) == earlier
    assert run(fleet(clockwise), out).findings == outcome.findings
    assert contents(out)["report.html"] == earlier["report.html"]
    assert sorted(path.name for path in out.iterdir()) == sorted(earlier)


@pytest.mark.parametrize("name", ["report.html", "strategy-default.safetensors"])
def test_a_file_that_is_not_ours_stops_the_run_before_it_starts(name, tmp_path):
    (tmp_path / name).write_text("<h1>My thesis</h1>")
    with pytest.raises(InputError, match="Refusing to overwrite"):
        run("no such traces", tmp_path)
    assert contents(tmp_path) == {name: b"<h1>My thesis</h1>"}


def test_a_killed_command_leaves_the_earlier_report_and_resumes(outcome, tmp_path):
    out = shutil.copytree(outcome.report.parent, tmp_path / "city")
    earlier = contents(out)
    fleet(clockwise, taxis=3).rename({FLAG: "occupied"}).write_csv(tmp_path / "new.csv")
    command = [sys.executable, "-c", "from xgail_lib.cli import main; main()", "run", tmp_path / "new.csv"]
    command += ["--out", out, "--steps", "60"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not any(out.glob(".xgail-work/checkpoint*")):
            time.sleep(0.01)
        process.kill()
    assert contents(out) == earlier

    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert int(re.search(r"Training.*?(\d+)/60", done.stderr)[1]) > 0
    assert "Counting" not in done.stderr
    city = taxi.load_city(out)
    assert city.summary["taxis"] == 3
    assert taxi.load_strategy(out, city=city).recipe.steps == 60
    assert contents(out)["report.html"] != earlier["report.html"]


def test_a_layer_enters_the_policy_verdicts_sentences_and_report(tmp_path):
    world = taxi.SimulatedCity(taxis=100, likes=(0, 0, 0, 0), likes_layer=-1.0)
    world.write_layer(rain := tmp_path / "rain.csv")
    settings = taxi.Settings(bounds=GRID.bounds, cell_size=GRID.cell_size, layers={"rain": rain})
    outcome = pipeline.run(world.write(tmp_path / "traces"), tmp_path / "city", settings, progress=False)
    assert {finding.channel: finding.verdict for finding in outcome.findings}["rain"] == "the opposite holds"
    observe = taxi.Observer(taxi.load_city(tmp_path / "city"))
    said = [
        taxi.describe(outcome.strategy.policy, observe, state) for state in outcome.city.sample_states(12)
    ]
    assert sum(" rain " in sentence.text for sentence in said) >= 4
    assert '<div class="panel-title">rain</div>' in outcome.report.read_text(encoding="utf-8")
