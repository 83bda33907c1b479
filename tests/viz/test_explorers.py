"""The explorers' Python side. `tests/book/test_pages.py` uses them in a browser."""

import base64
import json
import re
import zlib

import numpy as np
import pytest
from matplotlib.colors import to_rgb

from xgail_lib import pacman, taxi
from xgail_lib.course.records import Lab
from xgail_lib.course.studies.explorers import _rebuild
from xgail_lib.errors import InputError
from xgail_lib.viz import explorers
from xgail_lib.viz.explorers import city_explorer, game_explorer
from xgail_lib.viz.explorers.stored import Shelf
from xgail_lib.viz.explorers.widget import Explorer, key, levels

SHELVES = (city_explorer.SHELF, game_explorer.SHELF)


def codes(maps):
    return np.frombuffer("".join(maps).encode(), np.uint8).astype(int)


def test_levels_span_the_range_and_mark_what_is_not_valid():
    assert levels([-5, 0, 0.5, 1, 7, 1], 0, 1, np.arange(6) < 5) == "00:DD."


def test_a_choice_recomputes_the_view_and_text_cannot_break_out_of_the_page():
    def answer(x):
        yield {"text": "quick"}
        yield {"text": f"</script><b>{x}"}

    explorer, seen = Explorer("hotspots", {}, {"x": 1}, {key(2.0): {"text": "</div>"}}, answer), []
    explorer.observe(lambda change: seen.append(change.new["text"]), "view")
    explorer.choose(x=3)
    assert seen == ["quick", "</script><b>3"]
    with pytest.raises(InputError, match="no 'y'"):
        explorer.choose(y=1)
    html = explorer.html()
    assert html.count("</script>") == html.count("</div>") == 1
    state = json.loads(zlib.decompress(base64.b64decode(re.search('data-state="(.*?)"', html)[1])))
    assert state["views"] == {"2": {"text": "</div>"}}


def test_stored_views_follow_their_weights(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("XGAIL_DATA", str(tmp_path))
    (weights := tmp_path / "weights").write_text("old")
    shelf = Shelf("toy", ("weights",), lambda share: {"0": {"text": weights.read_text()}})

    _rebuild(shelf, Lab())
    assert shelf.current() == {"0": {"text": "old"}}
    weights.write_text("new")
    assert shelf.views() == {"0": {"text": "new"}}
    assert "does not match the weights" in capsys.readouterr().err
    assert shelf.current() is None  # nothing was written

    assert _rebuild(shelf, Lab()).figures == {"explorer.toy.views": 1}
    assert shelf.current() == {"0": {"text": "new"}}


def test_the_shipped_views_are_current_and_small():
    for shelf in SHELVES:
        assert shelf.current(), f"Run `python -m book.tools.explorers` to rebuild {shelf.path.name}."
    assert sum(shelf.path.stat().st_size for shelf in SHELVES) < 2e6


@pytest.mark.slow
def test_the_stored_city_agrees_with_the_live_one_which_offers_more(san_francisco):
    explorer = explorers.city()
    assert len(explorer.views) == 36 * 3 * 9
    for name in list(explorer.views)[::211]:
        explorer.choose(**dict(zip(explorer.choice, map(int, name.split(",")), strict=True)))
        stored, live = explorer.views[name], explorer.view
        assert (stored["text"], stored["traffic"]) == (live["text"], live["traffic"])
        assert np.abs(codes(stored["importance"]["maps"]) - codes(live["importance"]["maps"])).max() <= 1
        assert np.corrcoef(codes(stored["ideal"]["maps"]), codes(live["ideal"]["maps"]))[0, 1] > 0.9

    state = san_francisco.state(37.761, -122.427, "03:10", "sunday")
    explorer.choose(cell=state % san_francisco.grid.cells, minute=190, weekend=1, direction=2)
    policy = taxi.load_strategy().policy
    assert explorer.view["text"] == taxi.describe(policy, taxi.Observer(san_francisco), state, 2).text
    with pytest.raises(InputError, match="a cell that taxis reach"):
        explorer.choose(cell=int(np.flatnonzero(~san_francisco.reachable)[0]))


@pytest.mark.slow
def test_more_realness_costs_output_and_any_weight_can_be_asked_for():
    explorer = explorers.realness()
    (_, *free), *_, (_, *bound) = explorer.scenery["examples"][0]["curve"]
    assert free[0] > bound[0] and free[1] > 10 * bound[1]
    explorer.choose(log_weight=1.11)
    assert explorer.view["text"].startswith("With a weight of 12.9,")


@pytest.mark.slow
def test_a_higher_threshold_leaves_fewer_cells_in_clusters_and_a_cap_cuts_them():
    explorer, clustered = explorers.hotspots(), []
    for threshold in (0, 1.05, 2.5, 99):
        explorer.choose(threshold=threshold)
        clustered.append(sum(label >= 0 for label in explorer.view["clusters"]))
    assert clustered[0] > clustered[1] > clustered[2] > clustered[3] == 0
    explorer.choose(threshold=0.8, cap=4)
    assert "The largest has 4 " in explorer.view["text"]


def test_strokes_repaint_the_picture():
    picture, under = np.random.default_rng(0).choice([0, 200], (2, 6, 7, 3)).astype(np.uint8)
    painted = under.copy()
    for colour, runs in game_explorer._strokes(picture, under).items():
        for start, length in zip(np.cumsum(runs[::2]), runs[1::2], strict=True):
            painted[start // 7, start % 7 : start % 7 + length] = np.rint(255 * np.array(to_rgb(colour)))
    assert (painted == picture).all()


@pytest.mark.slow
def test_the_stored_game_agrees_with_the_live_one_which_answers_why_not():
    explorer, agent = explorers.game(), pacman.load_agent()
    for step, stored in list(enumerate(explorer.views.values()))[::37]:
        explorer.choose(step=step)
        assert (stored["text"], stored["rules"]) == (explorer.view["text"], explorer.view["rules"])
        ruled = pacman.explain_by_rules(agent, bytes.fromhex(stored["ram"]))
        assert stored["rules"] == (ruled.text if ruled else "")
    move = pacman.Move(agent.act(bytes.fromhex(stored["ram"])))
    explorer.choose(rival=move.value, radius=0)
    assert (explorer.view["text"], explorer.view["rules"]) == (f"Pac-Man does move {move.word}.", "")
