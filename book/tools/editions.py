"""One chapter, several editions: the web page, a notebook that reads well in Jupyter, a student's copy."""

import ast
import copy
import re
from collections.abc import Iterator, Mapping

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell

from book.tools.chapters import prose, quoted, tagged, title
from xgail_lib.course.outputs import FIGURES
from xgail_lib.errors import InputError

GLUE = re.compile(r"\{glue:text\}`([^`:]+)(?::([^`]*))?`")
GATE = re.compile(r"^`{3,}\{solution-(start|end)\}.*?^`{3,}$", re.MULTILINE | re.DOTALL)
DIRECTIVE = re.compile(r"^(`{3,})\{([\w-]+)\} *([^\n]*)\n(?::[\w-]+:[^\n]*\n)*(.*?)^\1$", re.M | re.S)
ROLE = re.compile(r"\{([\w:]+)\}`([^`]+)`")
LABELLED = re.compile(r"\s*\$\$ \(([\w-]+)\)")
CHECK = re.compile(r"\bcheck\((\w+)\)")


def with_figures(notebook: NotebookNode) -> NotebookNode:
    """Each `{glue:text}` role gives way to the figure that it names."""
    figures = {name: value for offer in quoted(notebook) for name, value in offer["figures"].items()}

    def written(role: re.Match[str]) -> str:
        return format(figures[role[1]], role[2] or "") if role[1] in figures else role[0]

    notebook = copy.deepcopy(notebook)
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = GLUE.sub(written, cell.source)
        elif cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if FIGURES not in output.get("data", ())]
    return notebook


def asked_for(notebook: NotebookNode) -> list[str]:
    """The functions that a chapter's coding exercises ask for."""
    return [name for cell in notebook.cells if tagged(cell, "check") for name in CHECK.findall(cell.source)]


def without_solutions(notebook: NotebookNode) -> NotebookNode:
    """Solutions go. Each function that an exercise asks for leaves its signature and docstring behind."""
    notebook, names = copy.deepcopy(notebook), asked_for(notebook)
    cells, inside = [], False
    blanked: list[str] = []
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            kept, parts = [], GATE.split(cell.source)
            for text, gate in zip(parts[::2], [*parts[1::2], None], strict=True):
                kept += [] if inside else [text.strip()]
                inside = gate == "start" if gate else inside
            cell.source = "\n\n".join(filter(None, kept))
        elif inside or tagged(cell, "solution"):
            blanks = dict(_blanks(cell.source, names))
            blanked += blanks
            cell.update(source="\n\n\n".join(blanks.values()), metadata={"tags": ["answer"]})
        if tagged(cell, "answer") or tagged(cell, "check"):
            cell.update(outputs=[], execution_count=None)
        cells += [cell] if cell.source else []
    if inside or sorted(blanked) != sorted(names):
        raise InputError(
            f"In “{title(notebook)}”, each solution must end, and each checked function ({', '.join(names)}) "
            "must be defined once in a solution."
        )
    notebook.cells = cells
    return nbformat.from_dict(notebook)


def _blanks(source: str, names: list[str]) -> Iterator[tuple[str, str]]:
    for node in ast.parse(source).body:
        if isinstance(node, ast.FunctionDef) and node.name in names:
            body = f'"""{ast.get_docstring(node)}"""\n    raise NotImplementedError  # write your answer here'
            yield node.name, f"def {node.name}({ast.unparse(node.args)}):\n    {body}"


def cross_references(book: Mapping[str, NotebookNode]) -> dict[str, str]:
    """What to write for each chapter and each labelled equation, where there can be no link."""
    names = {}
    for stem, notebook in book.items():
        number = int(stem[:2])
        names[stem] = f"chapter {number}, *{title(notebook)}*"
        for count, label in enumerate(LABELLED.findall(prose(notebook)), 1):
            names[label] = f"({number}.{count})"
    return names


def for_jupyter(notebook: NotebookNode, names: Mapping[str, str], repository: str = "") -> NotebookNode:
    """Plain Markdown in place of MyST, which Jupyter and Colab would show raw.

    Given the `repository`, a first cell installs the library if it is missing.
    """

    def directive(found: re.Match[str]) -> str:
        _, kind, argument, body = found.groups()
        headings = {"exercise": f"### {argument}", "solution-start": "**Solution**", "solution-end": ""}
        return f"{headings.get(kind, f'**{argument or kind.capitalize()}**')}\n\n{body.strip()}".strip()

    def role(found: re.Match[str]) -> str:
        text, _, target = found[2].removesuffix(">").rpartition("<")
        return text.strip() or names.get(target.split("/")[-1], f"*{target.split('/')[-1]}*")

    def numbered(found: re.Match[str]) -> str:
        return f" \\tag{{{names[found[1]].strip('()')}}}\n$$"

    notebook = with_figures(notebook)
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = ROLE.sub(
                role, LABELLED.sub(numbered, DIRECTIVE.sub(directive, cell.source))
            ).strip()
    notebook.cells = [cell for cell in notebook.cells if cell.source]
    if repository:
        install = f'%pip install --quiet "xgail-lib[notebooks,pacman] @ git+{repository}"'
        source = f'from importlib.util import find_spec\n\nif not find_spec("xgail_lib"):\n    {install}'
        notebook.cells.insert(1, new_code_cell(source, id="install"))
    return notebook
