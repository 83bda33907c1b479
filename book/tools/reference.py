"""The API and command reference, written from the code itself."""

import dataclasses
import inspect
import re
from enum import Enum
from importlib import import_module
from pathlib import Path
from typing import Any

import typer

from xgail_lib import cli
from xgail_lib.course.outputs import markdown_table


def api(name: str) -> str:
    """Everything in a module's `__all__`: functions, then classes, then constants."""
    module = import_module(name)
    public = {member: getattr(module, member) for member in sorted(module.__all__)}
    entries = [_entry("function", *item) for item in public.items() if inspect.isfunction(item[1])]
    entries += [_entry("class", *item) for item in public.items() if inspect.isclass(item[1])]
    entries += [_constant(*item) for item in public.items() if not callable(item[1])]
    return "\n\n".join([f"```{{py:currentmodule}} {name}\n```", *entries])


def _entry(kind: str, name: str, value: Any) -> str:
    parts, fence = [_docstring(value)], "```" if kind in ("method", "property") else "````"
    if kind == "class":
        members = {key: member for key, member in vars(value).items() if key[0] != "_" and member.__doc__}
        parts.append(_fields(value))
        parts += [
            _entry("property", key, got.fget) for key, got in members.items() if isinstance(got, property)
        ]
        parts += [_entry("method", *item) for item in members.items() if inspect.isfunction(item[1])]
    signature = "" if kind == "property" else _signature(value)
    return f"{fence}{{py:{kind}}} {name}{signature}\n:no-contents-entry:\n\n" + "\n\n".join([*parts, fence])


def _signature(value: Any) -> str:
    """Names and defaults. The docstrings give shapes and units, which say more than the types do."""
    if inspect.isclass(value) and (dataclasses.is_dataclass(value) or issubclass(value, Enum | Exception)):
        return ""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(value).parameters.values()
        if parameter.name != "self"
    ]
    return re.sub(r"=(\w+)\(\w+=[^()]*(?:\([^()]*\)[^()]*)*\)", r"=\1()", str(inspect.Signature(parameters)))


def _fields(value: Any) -> str:
    """A dataclass's fields as they stand in the source, where comments give their meaning."""
    if issubclass(value, Enum):
        return "One of " + ", ".join(f"`{member.name}`" for member in value) + "."
    names = tuple(f"    {field}:" for field in getattr(value, "__dataclass_fields__", ()))
    lines = [line.strip() for line in inspect.getsource(value).splitlines() if line.startswith(names)]
    return "\n".join(["```python", *lines, "```"]) if lines else ""


def _docstring(value: Any) -> str:
    """Docstrings are plain text but for their `code`, so nothing else in them may be read as Markdown."""
    written = value.__doc__ and not value.__doc__.startswith(f"{value.__name__}(")
    parts = inspect.cleandoc(value.__doc__ if written else "").split("`")
    parts[::2] = [re.sub(r"([*_<\[$\\])", r"\\\1", part) for part in parts[::2]]
    return "`".join(parts)


def _constant(name: str, value: Any) -> str:
    simple = not isinstance(value, dict) or all(len(repr(item)) < 40 for item in value.values())
    shown = f"`{value!r}`" if simple else "Has the keys " + ", ".join(f"`{key}`" for key in value) + "."
    return f"```{{py:data}} {name}\n:no-contents-entry:\n\n{shown}\n```"


def commands() -> str:
    """Each `xgail` command's own help."""
    group: Any = typer.main.get_command(cli.app)
    helps = {
        name: command.get_help(command.context_class(command, info_name=f"xgail {name}", terminal_width=88))
        for name, command in group.commands.items()
    }
    return "\n\n".join(f"### xgail {name}\n\n```text\n{text}\n```" for name, text in helps.items())


def make_targets(makefile: Path) -> str:
    """The targets that have a `##` comment."""
    targets = re.findall(r"^([\w-]+):.*## (.*)", makefile.read_text(encoding="utf-8"), re.MULTILINE)
    return markdown_table(("Command", "What it does"), [(f"`make {name}`", does) for name, does in targets])
