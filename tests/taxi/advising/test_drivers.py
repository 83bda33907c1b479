"""Comparing the top fifth with the rest: on made-up sums with a known answer, and on simulated fleets."""

from dataclasses import replace

import numpy as np
import pytest
from matplotlib.path import Path
from matplotlib.text import Annotation

from xgail_lib import taxi
from xgail_lib.errors import InputError
from xgail_lib.taxi.advising.adviser import adviser_for
from xgail_lib.taxi.advising.drivers import IS_TOP, _over_pools, _sides
from xgail_lib.taxi.advising.trial import advised
from xgail_lib.taxi.world.searches import pack_table, table_axes
from xgail_lib.viz import report_maps
from xgail_lib.viz.advice import plot_advice, plot_advice_map, plot_comparison

CELLS = [100, 101]


def fleet(city, top_minutes, top_skill=1.0, top_turns=1.0):
    """The rest seek equally long in two periods and two cells. The second of each has twice the fares."""
    axes, rng = table_axes(city.grid.cells, 2), np.random.default_rng(0)
    minutes = np.where(IS_TOP[:, None, None], top_minutes, np.ones((2, 2))) * 1e6
    rate = np.outer([1, 2], [1, 2]) / 20 * np.where(IS_TOP, top_skill, 1)[:, None, None]
    places = np.zeros((*axes["pool_places"].values(), 2), np.int64)
    places[:, :2, CELLS, 1] = np.stack([rng.poisson(minutes * rate), minutes], -1)
    hours = np.zeros((*axes["pool_hours"].values(), 2), np.int64)
    hours[:, ::4] = places.sum(2)
    ahead = city.grid.neighbours()[:, :8]
    pickups = np.log(city.total("pickups").sum((0, 1)).ravel() + 1)[ahead]
    liking = np.where(IS_TOP, top_turns, 1)[:, None, None, None] ** pickups
    moves = rng.poisson(50 * liking / liking.mean(-1, keepdims=True), tuple(axes["pool_moves"].values()))
    moves *= (ahead >= 0).all(1)[:, None]  # none from the edge of the grid
    searches = {"taxis_by_pool": np.where(IS_TOP, 5, 20)}
    for name, sums in {
        "pool_places": places,
        "pool_hours": hours,
        "pool_moves": np.stack([moves] * 2, -1),
    }.items():
        rows = sums.reshape(-1, 2)
        keys = np.flatnonzero(rows.any(1))
        searches |= pack_table(name, keys, *rows[keys].T)
    return taxi.compare_drivers(replace(city, searches=searches))


@pytest.mark.parametrize(
    ("part", "minutes", "skill"),
    [
        ("when", [[0.5, 0.5], [1.5, 1.5]], 1),
        ("where", [[0.5, 1.5], [0.5, 1.5]], 1),
        ("how", [[1, 1], [1, 1]], 7 / 6),
    ],
)
def test_a_gain_is_put_down_to_its_cause(city, part, minutes, skill):
    found = fleet(city, np.array(minutes), skill)
    rest = 20 / 2.25
    assert [one.mean for one in found.minutes] == pytest.approx([rest * 6 / 7, rest], abs=0.02)
    for name in ("when", "where", "how"):
        assert getattr(found, name).mean == pytest.approx(rest / 7 * (name == part), abs=0.02)
    assert found.differs and found.matched_gap.mean == pytest.approx(found.gap.mean - found.when.mean)
    extra = found.place_shares.ravel()
    assert extra[CELLS] == pytest.approx([-15, 15] if part == "where" else [0, 0], abs=1e-6)
    assert np.isnan(np.delete(extra, CELLS)).all()


def test_a_taste_is_found_in_its_own_channel(city):
    tastes = fleet(city, np.ones((2, 2)), top_turns=1.5).tastes
    assert tastes[0].verdict == "toward"
    assert max(abs(taste.difference.mean) for taste in tastes[1:]) < tastes[0].difference.mean / 4
    assert {taste.verdict for taste in fleet(city, np.ones((2, 2))).tastes} == {"unclear"}


def test_an_interval_over_few_pools_seldom_finds_a_gap_that_is_not_there():
    rng, taxis = np.random.default_rng(0), np.zeros(len(IS_TOP), int)
    taxis[[0, 1, 10, 11, 12, 13]] = 6, 8, 9, 11, 14, 22

    def shows_a_gap(sums):
        _, low, high = _over_pools(lambda kept: np.diff(_sides(sums, kept) / _sides(taxis, kept)), taxis)[0]
        return low > 0 or high < 0

    assert np.mean([shows_a_gap(rng.normal(0, np.sqrt(taxis))) for _ in range(300)]) <= 0.05
    assert shows_a_gap(rng.normal(10 * IS_TOP * taxis, np.sqrt(taxis)))


def test_equal_drivers_are_said_not_to_differ(city):
    found = fleet(city, np.ones((2, 2)))
    assert not found.differs and found.sentences[-1].startswith("That is no clear difference")


def test_a_skilled_fifth_stands_out_from_the_luck_of_equal_drivers(world, city):
    alike = taxi.compare_drivers(city)
    skilled = taxi.compare_drivers(advised(world, adviser_for(city), 0.2).prepare())
    assert sum(alike.taxis) == 100 and abs(alike.gap.mean) < skilled.gap.mean / 2
    assert skilled.differs and skilled.where.mean > 3 * abs(skilled.when.mean)


def test_a_small_or_old_fleet_is_refused_in_words(small_city, city):
    assert "only 12 cabs" in taxi.compare_drivers(small_city).text
    old = taxi.compare_drivers(replace(city, searches=None))
    assert "Prepare it again" in old.text and not old.differs
    with pytest.raises(InputError, match="cannot be compared"):
        plot_comparison(city, old)


def test_the_pictures_show_the_route_and_the_gap(city):
    advice, comparison = taxi.busiest_advice(city, 1)[0], taxi.compare_drivers(city)
    for figure in (plot_advice(city, advice), plot_advice_map(city, advice.state, [advice])):
        assert np.array_equal(figure.axes[0].lines[-1].get_xydata()[:, ::-1], advice.route)
    assert plot_comparison(city, comparison).axes[1].patches[0].get_height() == comparison.gap.mean


@pytest.mark.parametrize("place", ["Daly City", "Glen Park Station", "Powell Station", "the Marina"])
def test_a_routes_map_names_its_destination_and_no_name_crosses_it(san_francisco, place):
    advice = taxi.advise(san_francisco, san_francisco.state_at(place, "18:50"))
    figure = plot_advice(san_francisco, advice)
    figure.draw_without_rendering()
    axes = figure.axes[0]
    route = Path(axes.transData.transform(np.array(advice.route)[:, ::-1]))
    names = [text for text in axes.texts if isinstance(text, Annotation) and text.get_text()]
    assert sum(advice.toward.lower().endswith(name.get_text().lower()) for name in names) >= 1
    assert not any(route.intersects_bbox(name.get_window_extent(), filled=False) for name in names)


def test_the_best_drivers_map_tells_of_values_beyond_its_scale(san_francisco):
    comparison = taxi.compare_drivers(san_francisco)
    label = plot_comparison(san_francisco, comparison).axes[0].images[0].colorbar.ax.get_xlabel()
    assert f"−{-np.nanmin(comparison.place_shares):.2f}" in label
    assert report_maps.best_drivers(san_francisco, comparison).key.ticks[0].startswith("≤")
