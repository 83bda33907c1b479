"""From traces to a report in one call: what `xgail run` and `xgail report` do."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from xgail_lib.support import storage
from xgail_lib.support.devices import resolve_device
from xgail_lib.taxi.answers import Answers, find_answers
from xgail_lib.taxi.learning.observations import Observer
from xgail_lib.taxi.learning.recipes import Recipe, recipe_for
from xgail_lib.taxi.learning.strategy import KIND, Strategy, load_strategy, strategy_path
from xgail_lib.taxi.learning.training import train_into, trained_before
from xgail_lib.taxi.preparing.prepare import Settings
from xgail_lib.taxi.preparing.workspace import INPUTS_FILE, Workspace, open_workspace, reading_notes
from xgail_lib.taxi.reading import ReadOptions
from xgail_lib.taxi.world.city import CITY_FILE, City, load_city
from xgail_lib.viz.report import REPORT_FILE, check_replaceable, render_report


@dataclass(frozen=True)
class Outcome(Answers):
    """A city's answers, and the `report` that prints them.

    `fit` scores the policy, `findings` say what drivers respond to, and `atlas` explains the busiest places;
    the last two are empty if the policy is not worth explaining. `advice` says where to drive, `saving` what
    that is worth, and `drivers` how the top fifth differ.
    """

    report: Path

    def headline(self) -> str:
        """A few lines for the terminal."""
        lines = [
            f"Advice on where to drive. {self.saving.text}",
            f"The best drivers. {' '.join(self.drivers.sentences[:2])}",
        ]
        if not self.fit.is_worth_explaining:
            what = "on directions" if self.fit.beats_frequencies else "on held-out data"
            lines.append(f"The policy does not beat action frequencies {what}, so it is not explained.")
        lines += [f"{finding.statement}: {finding.verdict}." for finding in self.findings]
        return "\n".join([*lines, f"Open {self.report}"])


def run(
    sources: Any,
    out: Path | str,
    settings: Settings | None = None,
    options: ReadOptions | None = None,
    *,
    steps: int | None = None,
    seed: int = 0,
    device: str = "auto",
    scheduler: str | None = None,
    progress: bool = True,
) -> Outcome:
    """Prepare, train and explain, ending in `out`/report.html.

    `sources` is a path, a list of paths, or a pandas or Polars frame. Nothing in `out` changes until all is
    done. Run it again after a kill to resume, or with other input or settings to redo what they change.
    """
    resolve_device(device)
    recipe = Recipe(seed=seed, steps=Recipe.steps if steps is None else steps)  # refuses bad ones at once
    with open_workspace(out) as workspace:
        job = _Job(workspace, device, progress)
        job.say("Preparing the city")
        prepared = workspace.prepare(
            sources, settings or Settings(), options or ReadOptions(), scheduler=scheduler, progress=progress
        )
        job.say(prepared.account())
        job.say("Learning the strategy")
        strategy = job.strategy(prepared.city, recipe_for(prepared.city, recipe, steps))
        outcome = job.report(prepared.city, strategy, prepared.notes)
        workspace.publish(CITY_FILE, INPUTS_FILE, *job.files)
    return outcome


def report(folder: Path | str, *, device: str = "auto", progress: bool = True) -> Outcome:
    """The last step of `run` alone, for a folder that is already prepared and trained."""
    city = load_city(folder)
    strategy = load_strategy(folder, city=city, device=device)
    with open_workspace(folder) as workspace:
        job = _Job(workspace, device, progress)
        outcome = job.report(city, strategy, reading_notes(workspace.folder, city))
        workspace.publish(*job.files)
    return outcome


class _Job:
    """The steps after preparing. Each writes to the work folder, and adds its result to `files`."""

    def __init__(self, workspace: Workspace, device: str, progress: bool) -> None:
        self.workspace, self.device, self.progress = workspace, device, progress
        self.files: list[str] = []
        # Before the work, not after it.
        check_replaceable(workspace.folder / REPORT_FILE)
        storage.check_replaceable(strategy_path(workspace.folder), KIND)

    def say(self, text: str) -> None:
        if self.progress:
            print(text, file=sys.stderr, flush=True)

    def strategy(self, city: City, recipe: Recipe) -> Strategy:
        """The strategy already learned from this very city and recipe, or else a new one."""
        work = self.workspace.work
        self.files.append(strategy_path(work).name)
        if found := trained_before(self.workspace.folder, city, recipe, "default", self.device):
            strategy_path(work).unlink(missing_ok=True)  # a killed job's must not be published over it
            return found
        return train_into(work, city, recipe, device=self.device, progress=self.progress)

    def report(self, city: City, strategy: Strategy, notes: list[str]) -> Outcome:
        observe = Observer(city, self.device)
        self.say("Scoring it, testing the findings and working out the advice")
        answers = find_answers(strategy, observe)
        self.say("Drawing the report")
        page = render_report(answers, observe, notes)
        storage.write_atomically(self.workspace.work / REPORT_FILE, page.encode())
        self.files.append(REPORT_FILE)
        return Outcome(**vars(answers), report=self.workspace.folder / REPORT_FILE)
