"""The role and directives by which pages quote records, chapters and code, afresh at every build."""

import re
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util import logging
from sphinx.util.docutils import SphinxDirective, SphinxRole

from book.tools import api, chapters, editions, manifest, reference
from xgail_lib.course import records
from xgail_lib.course.claims import quote
from xgail_lib.course.outputs import RECOMPUTED, markdown_table
from xgail_lib.errors import InputError

DEPARTURES = re.compile(r"^## Where we depart from the paper[^\n]*\n(.*?)(?=^## |\Z)", re.M | re.S)
NEEDS = re.compile(r"^\*\*You need\*\*\s(.*?)\.?\n\n", re.M | re.S)
STUDY_TIME = re.compile(r"^\*\*It takes\*\*\s+about\s+(\d+)\s+minutes", re.M)
MARKS = {"holds": "✓", "does not hold": "✗", "inconclusive": "?", "cannot be tested": "–"}

logger = logging.getLogger(__name__)
all_figures = cache(records.all_figures)  # a page may quote hundreds


class Recorded(SphinxRole):
    """{recorded}`taxi.gap_closed:.2f` quotes a recorded figure, with its interval, on any page."""

    def run(self) -> tuple[list[nodes.Node], list[nodes.system_message]]:
        self.env.note_reread()
        name, _, style = self.text.partition(":")
        if name not in (figures := all_figures()):
            logger.warning(f"No figure called {name} is recorded.", location=self.get_location())
            return [], []
        return [nodes.Text(quote(figures, name, style or ".3f"))], []


class Book:
    """Each public method writes Markdown, and is a directive of the same name."""

    def __init__(self, app: Sphinx) -> None:
        self._app = app
        self._chapters = chapters.executed(Path(app.srcdir) / "notebooks")

    def claims(self, paper: str) -> str:
        """One row for each claim of the `taxi` or `pacman` paper."""
        try:
            claims = import_module(f"xgail_lib.course.studies.{paper}.claims").claims(all_figures())
        except KeyError as missing:
            raise InputError(f"A claim needs the figure {missing}, which is not recorded.") from missing
        stems = {int(stem[:2]): stem for stem in self._chapters}
        rows = [
            (
                f"{claim.statement} ({claim.source})",
                claim.theirs,
                claim.ours,
                f"{MARKS[claim.verdict]}&nbsp;**{claim.verdict}**",
                f"{{doc}}`{claim.chapter} </notebooks/{stems[claim.chapter]}>`",
            )
            for claim in claims
        ]
        verdicts = [claim.verdict for claim in claims]
        tally = "&emsp;&emsp;".join(
            f"{mark}&nbsp;{verdict}: **{verdicts.count(verdict)}**" for verdict, mark in MARKS.items()
        )
        return f"{tally}\n\n" + markdown_table(
            ("Claim", "The paper", "This book", "Verdict", "Chapter"), rows
        )

    def departures(self) -> str:
        """Every chapter's list of departures, gathered."""
        return "\n\n".join(
            f"**{self._link(stem)}**\n\n{found}"
            for stem in self._chapters
            for found in DEPARTURES.findall(self._prose(stem))
        )

    def syllabus(self) -> str:
        """What each chapter needs first, how long it takes, and what it asks students to write."""
        rows = []
        for stem, notebook in self._chapters.items():
            needs, minutes = (pattern.search(self._prose(stem)) for pattern in (NEEDS, STUDY_TIME))
            if not needs or not minutes:
                raise InputError(f"{stem} must say “**You need** …” and “**It takes** about N minutes”.")
            functions = ", ".join(f"`{name}`" for name in editions.asked_for(notebook))
            first = re.sub(
                r"\{doc\}`/notebooks/(0?(\d+)_\w+)`", r"{doc}`chapter \2 </notebooks/\1>`", needs[1]
            )
            rows.append(
                (self._link(stem), " ".join(first.split()), f"{minutes[1]}&nbsp;min", _quick(stem), functions)
            )
        return markdown_table(("Chapter", "Needs", "Study", "Run", "Students write"), rows)

    def run_times(self) -> str:
        """Each chapter's time in both profiles, and how many of its studies the quick one repeats."""
        rows: list[tuple[Any, ...]] = []
        total = 0.0
        for stem, notebook in self._chapters.items():
            seconds, gpu = manifest.full_cost(stem)
            total += seconds
            full, hows = _time(seconds) + (" (GPU)" if gpu else ""), [*chapters.studies(notebook).values()]
            again = hows.count(RECOMPUTED)
            rows.append((self._link(stem), _quick(stem), again, len(hows) - again, full))
        quick = sum(manifest.load()["quick_seconds"].get(stem, 0) for stem in self._chapters)
        rows.append(("**All**", _time(quick), "", "", _time(total)))
        return markdown_table(("Chapter", "Quick", "Studies recomputed", "Studies read", "Full"), rows)

    def gpu_runs(self) -> str:
        """Which records name a GPU as their hardware."""
        records = manifest.records()
        rows = [
            (
                f"`{record['record']}`",
                record["chapter"] or "",
                _time(record["seconds"]),
                record["hardware"],
            )
            for record in filter(manifest.on_a_gpu, records)
        ]
        if not rows:
            return f"All {len(records)} recorded studies ran on a CPU. **None has run on a GPU.**"
        return (
            f"Of the {len(records)} recorded studies, **{len(rows)} ran on a GPU**, wholly or in part. "
            "The others ran on a CPU.\n\n" + markdown_table(("Record", "Chapter", "Time", "Hardware"), rows)
        )

    def showcase(self) -> str:
        """The front page's two explanations."""
        from book.tools.showcase import showcase  # slow to import

        return showcase(Path(self._app.doctreedir).parent / "showcase", Path(self._app.srcdir))

    def api(self, module: str) -> str:
        return api.entries(module)

    def commands(self) -> str:
        return reference.commands()

    def make_targets(self) -> str:
        return reference.make_targets(chapters.ROOT / "Makefile")

    def _link(self, stem: str) -> str:
        return f"{{doc}}`{int(stem[:2])}. {chapters.title(self._chapters[stem])} </notebooks/{stem}>`"

    def _prose(self, stem: str) -> str:
        """A chapter's text, with links that work from any page."""
        text = chapters.prose(editions.with_figures(self._chapters[stem]))
        return re.sub(r"(\{doc\}`(?:[^`<]*<)?)(\d\d_)", r"\1/notebooks/\2", text)


def _quick(stem: str) -> str:
    seconds = manifest.load()["quick_seconds"].get(stem)
    return "not timed" if seconds is None else _time(seconds)


def _time(seconds: float) -> str:
    return manifest.duration(seconds).replace(" ", "&nbsp;")


def _directive(write: Callable[..., str]) -> type[SphinxDirective]:
    class Generated(SphinxDirective):
        required_arguments = write.__code__.co_argcount - 1

        def run(self) -> list[nodes.Node]:
            self.env.note_reread()
            try:
                markdown = write(Book(self.env.app), *self.arguments)
            except InputError as error:
                raise self.error(str(error)) from error
            return self.parse_text_to_nodes(markdown, allow_section_headings=True)

    return Generated


def register(app: Sphinx) -> None:
    app.add_role("recorded", Recorded())
    for name, write in vars(Book).items():
        if not name.startswith("_"):
            app.add_directive(name.replace("_", "-"), _directive(write))
