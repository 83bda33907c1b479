"""Rebuild the explorers' stored views, after a change of weights, without retraining their chapters.

python -m book.tools.explorers [--force]
"""

from typing import Annotated

import typer

from book.tools import chapters
from xgail_lib.course.records import Lab, record
from xgail_lib.course.studies.explorers import city_views, game_views
from xgail_lib.viz.explorers import city_explorer, game_explorer


def main(
    force: Annotated[bool, typer.Option("--force", help="Also those whose weights are unchanged.")] = False,
) -> None:
    """Rebuild the files in data/explorers that no longer match the weights."""
    for shelf, study in (
        (city_explorer.SHELF, city_views),
        (game_explorer.SHELF, game_views),
    ):
        if force or not shelf.current():
            print(f"{shelf.path.name}: rebuilt in {record(study, Lab()).seconds:.0f} s", flush=True)


if __name__ == "__main__":
    chapters.run(main)
