"""Computing and storing the views that the explorers offer on a static page."""

from xgail_lib.course.records import Lab, Result, recorded_as
from xgail_lib.support.devices import hardware
from xgail_lib.viz.explorers import city_explorer, game_explorer
from xgail_lib.viz.explorers.stored import Shelf


@recorded_as("viz_city_views")
def city_views(lab: Lab) -> Result:
    return _rebuild(city_explorer.SHELF, lab)


@recorded_as("viz_game_views")
def game_views(lab: Lab) -> Result:
    return _rebuild(game_explorer.SHELF, lab)


def _rebuild(shelf: Shelf, lab: Lab) -> Result:
    views = shelf.compute(lab.budget)
    shelf.store(views)
    figures: dict[str, float] = {f"explorer.{shelf.name}.views": len(views)}
    return Result(figures, 0, {"inputs": shelf.inputs}, hardware=hardware("cpu"))
