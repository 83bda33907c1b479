"""The API page, by Sphinx autodoc. Our docstrings are plain text with `code`, so they are converted first."""

import ast
import inspect
import re
import textwrap
from enum import Enum
from importlib import import_module
from typing import Any

from sphinx.application import Sphinx

LAID_OUT = re.compile(r"^( |- |>>>)|\S {3}", re.MULTILINE)
LONGEST_VALUE = 200  # characters; a longer dictionary shows only its keys


def entries(name: str) -> str:
    """Markdown that documents a module's public functions, then its classes, then its constants."""
    module = import_module(name)
    own = [key for key, value in vars(module).items() if getattr(value, "__module__", "") == name]
    public = {key: getattr(module, key) for key in sorted(getattr(module, "__all__", own)) if key[0] != "_"}
    lines = [f".. currentmodule:: {name}"]
    lines += [f".. autofunction:: {key}" for key, value in public.items() if inspect.isfunction(value)]
    lines += [
        f".. autoclass:: {key}\n   :members:" for key, value in public.items() if inspect.isclass(value)
    ]
    lines += [f".. autodata:: {key}\n   :no-value:" for key, value in public.items() if not callable(value)]
    return "```{eval-rst}\n" + "\n\n".join(lines) + "\n```"


def as_rst(docstring: str) -> str:
    """A paragraph with indented lines, columns or a list keeps its layout. Others are prose with `code`."""
    paragraphs = re.split(r"\n\s*\n", docstring.strip("\n"))
    return "\n\n".join(
        _code_block(text, "text") if LAID_OUT.search(text) else _prose(text.replace("\n", " "))
        for text in paragraphs
    )


def _prose(text: str) -> str:
    parts = re.split(r"`+\s*([^`\s][^`]*?)\s*`+", text)
    parts[::2] = [re.sub(r"""([^\w\s'",]|_)""", r"\\\1", words) for words in parts[::2]]
    parts[1::2] = [rf"\ ``{code}``\ " for code in parts[1::2]]  # an escaped space lets code touch a word
    return "".join(parts)


def _code_block(code: str, language: str = "python") -> str:
    return f".. code-block:: {language}\n\n{textwrap.indent(textwrap.dedent(code), '   ')}"


def _fields(owner: type) -> str:
    """A class's fields as they stand in the source, where comments give their meaning."""
    if not _has_fields(owner):
        return ""
    source = textwrap.dedent(inspect.getsource(owner))
    definition: Any = ast.parse(source).body[0]
    fields = [node for node in definition.body if isinstance(node, ast.AnnAssign)]
    return "\n".join(source.splitlines()[fields[0].lineno - 1 : fields[-1].end_lineno]) if fields else ""


def _has_fields(owner: type) -> bool:
    return hasattr(owner, "__dataclass_fields__") or hasattr(owner, "_fields")


def _constant(value: Any) -> str:
    if isinstance(value, dict) and len(repr(value)) > LONGEST_VALUE:
        return "Has the keys " + ", ".join(f"`{key}`" for key in value) + "."
    return f"`{value!r}`"


def describe(app: Sphinx, kind: str, name: str, value: Any, options: Any, lines: list[str]) -> None:
    text, fields = "\n".join(lines), ""
    if kind == "data":
        text = _constant(value)
    elif inspect.isclass(value):
        text = "" if text.startswith(f"{value.__name__}(") else text  # Python's stand-in for a docstring
        fields = _fields(value)
        if issubclass(value, Enum):
            text += "\n\nOne of " + ", ".join(f"`{member}`" for member in value.__members__) + "."
    lines[:] = f"{as_rst(text)}\n\n{_code_block(fields) if fields else ''}\n".split("\n")


def shorten_signature(app: Sphinx, kind: str, name: str, value: Any, *rest: Any) -> tuple[str, str] | None:
    """Fields and members are listed below a class, so they need not stand in its heading too."""
    is_listed = inspect.isclass(value) and (_has_fields(value) or issubclass(value, Enum | Exception))
    return ("", "") if is_listed else None


def skip_member(app: Sphinx, kind: str, name: str, value: Any, *rest: Any) -> bool | None:
    """Show only the methods and properties that have a docstring."""
    function = getattr(value, "fget", None) or getattr(value, "func", value)
    return None if inspect.isroutine(function) and function.__doc__ else True


def register(app: Sphinx) -> None:
    app.setup_extension("sphinx.ext.autodoc")
    app.connect("autodoc-process-docstring", describe)
    app.connect("autodoc-process-signature", shorten_signature)
    app.connect("autodoc-skip-member", skip_member)
