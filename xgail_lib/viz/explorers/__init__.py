"""The explorers. End a cell with one to show it.

On a static page each answers from views computed beforehand. In JupyterLab the kernel recomputes them, and
offers more to choose from, except for `feedback`, whose every view is a whole study.
"""

from xgail_lib.viz.explorers.advice_explorer import advice
from xgail_lib.viz.explorers.city_explorer import city
from xgail_lib.viz.explorers.feedback_explorer import feedback
from xgail_lib.viz.explorers.game_explorer import game
from xgail_lib.viz.explorers.method_explorers import hotspots, realness
from xgail_lib.viz.explorers.widget import Explorer

__all__ = ["Explorer", "advice", "city", "feedback", "game", "hotspots", "realness"]
