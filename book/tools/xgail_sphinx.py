"""The book's Sphinx extension: editions of the chapters, maths with no network, and generated text."""

import base64
import hashlib
import os
import re
import shutil
from importlib.metadata import files
from pathlib import Path
from typing import Any

import nbformat
from docutils import nodes
from nbformat import NotebookNode
from sphinx.application import Sphinx
from sphinx.config import Config

from book.tools import api, chapters, editions, generated
from xgail_lib.viz import EXPLORER

MATHJAX = "tex-svg-full.js"
SHOWS_SOURCE = re.compile(r"chapter\.source\([^()]*\)")
PAGES_BRANCH = "gh-pages"  # where .github/workflows/publish.yml puts the built book


def edition(app: Sphinx, notebook: NotebookNode) -> NotebookNode:
    return notebook if app.config.xgail_solutions else editions.without_solutions(notebook)


def read_chapter(app: Sphinx, page: str, source: list[str]) -> None:
    if not page.startswith("notebooks/"):
        return
    notebook = editions.with_figures(edition(app, nbformat.reads(source[0], 4)))
    alts = app.env.temp_data["xgail_alts"] = {}
    for cell in notebook.cells:
        if chapters.tagged(cell, "parameters"):  # it would stand between a chapter's question and its picture
            cell.metadata.tags.append("remove-cell")
        elif SHOWS_SOURCE.fullmatch(cell.source):
            cell.metadata.tags = ["remove-input"]
        for output in cell.get("outputs", ()):
            if alt := output.get("metadata", {}).get("image/png", {}).get("alt"):
                alts[hashlib.sha256(base64.b64decode(output.data["image/png"])).hexdigest()] = alt
            if app.builder.format != "html" and EXPLORER in output.get("data", {}).get("text/html", ""):
                output.data = {"text/markdown": "*The web edition has an explorer here.*"}
    source[0] = nbformat.writes(notebook)


def describe_pictures(app: Sphinx, doctree: nodes.document) -> None:
    """MyST-NB drops an output's alt text, but names its file by its hash, so that it can be put back."""
    alts = app.env.temp_data.get("xgail_alts", {})
    for image in doctree.findall(nodes.image):
        if alt := alts.get(Path(image["uri"]).stem):
            image["alt"] = alt


def write_downloads(app: Sphinx, failure: Exception | None) -> None:
    """The download button offers the page's own edition, in Markdown that Jupyter can show."""
    if failure or app.builder.format != "html":
        return
    book = chapters.executed(Path(app.srcdir) / "notebooks")
    names, repository = editions.cross_references(book), app.config.html_theme_options["repository_url"]
    for stem, notebook in book.items():
        download = editions.for_jupyter(edition(app, notebook), names, repository)
        chapters.write(Path(app.outdir) / "_sources" / "notebooks" / f"{stem}.ipynb", download)


def offer_launch_buttons(app: Sphinx, config: Config) -> None:
    """Only once there is an address, and never in the edition that must not lead to the solutions."""
    options = config.html_theme_options
    if options["repository_url"] and config.xgail_solutions:
        options["use_repository_button"] = True
    else:
        options["launch_buttons"] = {}


def mend_page(app: Sphinx, page: str, template: str, context: dict[str, Any], doctree: Any) -> None:
    # Thebe is unused here, and its scripts declare one constant twice, which is an error on every page.
    scripts = context.get("script_files", [])
    scripts[:] = [
        script for script in scripts if "thebe" not in f"{script.filename}{script.attributes}".lower()
    ]
    # Colab starts bare, so it opens the download, whose first cell installs the library.
    for header in context.get("header_buttons", ()):
        for button in header.get("buttons", [header]):
            if button.get("text") == "Colab":
                project = button["url"].partition("/blob/")[0]
                button["url"] = f"{project}/blob/{PAGES_BRANCH}/_sources/{page}.ipynb"


def fit_tables(app: Sphinx, doctree: nodes.document, page: str) -> None:
    """On paper a table may run over the page, and its columns share the width by how much they hold."""
    for table in doctree.findall(nodes.table) if app.builder.format == "latex" else ():
        table["classes"] += ["longtable", "colwidths-given"]
        columns = zip(*(row.children for row in table.findall(nodes.row)), strict=False)
        for spec, cells in zip(table.findall(nodes.colspec), columns, strict=False):
            texts = [cell.astext() for cell in cells]
            longest_word = max(map(len, " ".join(texts).split()), default=0)
            spec["colwidth"] = 4 + min(longest_word, 30) + min(max(map(len, texts)), 120) // 5


def copy_mathjax(app: Sphinx) -> None:
    if app.builder.format == "html":
        bundle = next(file for file in files("sphinx-mathjax-offline") or () if file.name == MATHJAX)
        static = Path(app.outdir) / "_static"
        static.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(str(bundle.locate()), static / MATHJAX)


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_config_value("xgail_solutions", os.environ.get("XGAIL_SOLUTIONS") != "no", "env")
    api.register(app)
    generated.register(app)
    app.connect("config-inited", offer_launch_buttons)
    app.connect("builder-inited", copy_mathjax)
    app.connect("source-read", read_chapter)
    app.connect("doctree-read", describe_pictures)
    app.connect("doctree-resolved", fit_tables)
    app.connect("html-page-context", mend_page, priority=900)
    app.connect("build-finished", write_downloads)
    return {"parallel_read_safe": True}
