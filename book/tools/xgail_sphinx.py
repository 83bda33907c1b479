"""A Sphinx extension: maths without a network, and the parts of pages that are generated."""

import re
import shutil
from importlib import import_module
from importlib.metadata import files
from pathlib import Path
from typing import Any

import jupytext
import nbformat
from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective, SphinxRole

from book.tools.editions import with_figures
from xgail_lib.claims import quote
from xgail_lib.results import all_figures
from xgail_lib.viz.outputs import markdown_table

MATHJAX = "tex-svg-full.js"
DEPARTURES = "## Where we depart from the paper"


class Recorded(SphinxRole):
    """{recorded}`taxi.gap_closed:.2f` quotes a recorded figure, with its interval, on any page."""

    def run(self) -> tuple[list[nodes.Node], list[nodes.system_message]]:
        self.env.note_reread()
        name, _, style = self.text.partition(":")
        return [nodes.Text(quote(all_figures(), name, style or ".3f"))], []


class Generated(SphinxDirective):
    """A directive that writes Markdown, afresh at every build."""

    def run(self) -> list[nodes.Node]:
        self.env.note_reread()
        return self.parse_text_to_nodes(self.markdown(), allow_section_headings=True)

    def markdown(self) -> str:
        raise NotImplementedError

    def chapters(self) -> dict[int, Path]:
        return {
            int(path.name[:2]): path for path in sorted(Path(self.env.srcdir).glob("notebooks/[0-9]*.py"))
        }


class Claims(Generated):
    """One row for each claim of the `taxi` or `pacman` paper."""

    required_arguments = 1

    def markdown(self) -> str:
        claims = import_module(f"xgail_lib.{self.arguments[0]}.studies.claims").claims(all_figures())
        chapters = self.chapters()
        rows = [
            (
                f"{claim.statement} ({claim.source})",
                claim.theirs,
                claim.ours,
                f"**{claim.verdict}**",
                f"{{doc}}`{claim.chapter} </notebooks/{chapters[claim.chapter].stem}>`",
            )
            for claim in claims
        ]
        return markdown_table(("Claim", "The paper", "This book", "Verdict", "Chapter"), rows)


class Departures(Generated):
    """Every chapter's list of departures, gathered."""

    def markdown(self) -> str:
        return "\n\n".join(
            f"**{{doc}}`/notebooks/{script.stem}`**\n" + re.split(r"(?m)^## .*", cell.source)[1]
            for script in self.chapters().values()
            for cell in jupytext.read(script).cells
            if cell.source.startswith(DEPARTURES)
        )


def copy_mathjax(app: Sphinx) -> None:
    if app.builder.format == "html":
        bundle = next(file for file in files("sphinx-mathjax-offline") or () if file.name == MATHJAX)
        static = Path(app.outdir) / "_static"
        static.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(str(bundle.locate()), static / MATHJAX)


def drop_thebe(app: Sphinx, page: str, template: str, context: dict[str, Any], doctree: Any) -> None:
    """Thebe is unused here, and its scripts declare one constant twice, which is an error on every page."""
    scripts = context.get("script_files", [])
    scripts[:] = [
        script for script in scripts if "thebe" not in f"{script.filename}{script.attributes}".lower()
    ]


def fill(app, page, source):
    if page.startswith("notebooks/"):
        source[0] = nbformat.writes(with_figures(nbformat.reads(source[0], 4)))


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_role("recorded", Recorded())
    app.add_directive("claims", Claims)
    app.add_directive("departures", Departures)
    app.connect("source-read", fill)
    app.connect("builder-inited", copy_mathjax)
    app.connect("html-page-context", drop_thebe, priority=900)
    return {"parallel_read_safe": True}
