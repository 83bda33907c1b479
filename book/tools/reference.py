"""The reference of commands, written from the code itself."""

import re
from pathlib import Path
from typing import Any

import typer

from xgail_lib import cli
from xgail_lib.course.outputs import markdown_table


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
