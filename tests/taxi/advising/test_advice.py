"""The model against linear algebra, the estimator against sums by hand and the simulator, and the words."""

import json
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy import sparse

from xgail_lib import taxi
from xgail_lib.errors import InputError
from xgail_lib.taxi.advising import rivals
from xgail_lib.taxi.advising.adviser import LEAST_MOVES, Adviser, adviser_for
from xgail_lib.taxi.advising.counts import ANY_HEADING, SearchCounts, middle_of
from xgail_lib.taxi.advising.evaluation import MOST_WEIGHT, RealSearches, jackknife
from xgail_lib.taxi.advising.model import NO_ADVICE, SearchModel
from xgail_lib.taxi.advising.trial import advised
from xgail_lib.taxi.advising.wording import find_place, name_of_cell
from xgail_lib.taxi.world.searches import FARE, pack_table, table_axes

CELLS, HEADINGS = 3, 10


def random_model(seed):
    rng = np.random.default_rng(seed)
    ends = rng.dirichlet(np.ones(CELLS), (CELLS, 8))
    landing = sparse.csr_array(np.einsum("cad,ab->cadb", ends, np.eye(8)).reshape(CELLS * 8, -1))
    shape = (CELLS, HEADINGS)
    fleet = rng.dirichlet(np.ones(8), shape)
    return SearchModel(rng.uniform(1, 3, shape), rng.uniform(0.05, 0.4, shape), fleet, landing), ends


def visits_matrix(model, ends, policy):
    onward = np.zeros((CELLS, HEADINGS, CELLS, HEADINGS))
    for cell, heading, way in product(range(CELLS), range(HEADINGS), range(8)):
        onward[cell, heading, :, way] = (
            (1 - model.fare[cell, heading]) * policy[cell, heading, way] * ends[cell, way]
        )
    return np.linalg.inv(np.eye(CELLS * HEADINGS) - onward.reshape(CELLS * HEADINGS, -1))


@pytest.mark.parametrize("seed", range(3))
def test_minutes_and_visits_solve_the_linear_system(seed):
    model, ends = random_model(seed)
    visits, start = visits_matrix(model, ends, model.fleet), np.eye(CELLS * HEADINGS)[18]
    assert model.usual_minutes.ravel() == pytest.approx(visits @ model.dwell.ravel(), rel=1e-3)
    found = model.expected_visits(model.fleet, start.reshape(CELLS, -1))
    assert found.ravel() == pytest.approx(visits[18], abs=1e-3)
    assert (model.likeliest_landing == ends.argmax(-1)).all()


@pytest.mark.parametrize("seed", range(3))
def test_value_iteration_finds_the_best_of_all_allowed_policies(seed):
    model, ends = random_model(seed)
    allowed, open_states = np.zeros(model.fleet.shape, bool), ([0, 0, 1, 1, 2], [1, 4, 4, 6, 1])
    allowed[open_states] = np.isin(np.arange(8), [1, 4, 6])

    def minutes(ways):
        directions = np.full((CELLS, HEADINGS), NO_ADVICE)
        directions[open_states] = ways
        return visits_matrix(model, ends, model.following(directions)) @ model.dwell.ravel()

    found = model.best_directions(allowed)
    assert ((found != NO_ADVICE) == allowed.any(-1)).all()
    best = np.min([minutes(ways) for ways in product([1, 4, 6], repeat=5)], 0)
    assert minutes(found[open_states]) == pytest.approx(best, abs=0.02)


def test_the_estimate_is_a_difference_of_real_times_with_broken_searches_charged(small_city):
    axes = table_axes(small_city.grid.cells, 2)

    def table(name, rows):
        keys = np.ravel_multi_index(np.array(rows)[:, :-2].T, tuple(axes[name].values()))
        return pack_table(name, keys, *np.array(rows)[:, -2:].T)

    # Period, cell, heading, exit, broken, day, visits and steps. A fare takes 100 / 10 minutes.
    exits = [
        (0, 5, 0, 0, 0, 11, 2, 6),
        (0, 5, 0, 2, 0, 11, 1, 9),
        (0, 5, 0, 2, 1, 12, 1, 3),
        (0, 5, 0, FARE, 0, 11, 10, 0),
    ]
    searches = table("exits", exits) | table("stays", [(2, 0, 5, 0, 14, 100)])
    counts = SearchCounts(replace(small_city, searches=searches), "test")
    moves = np.zeros((small_city.grid.cells, HEADINGS, 8))
    moves[5, 0, 0], moves[5, 0, 4] = 1, 50  # nobody went south, so that earns nothing
    all_days, without_second = (6 + 9 + 3 + 10) / 4 - 3, (6 + 9) / 3 - 3
    assert RealSearches(counts, 0).minutes_saved(moves).tolist() == [all_days, 0, without_second]
    assert RealSearches(counts, 0, completed_only=True).minutes_saved(moves)[0] == without_second
    assert RealSearches(counts, 0).minutes_saved(1e6 * moves)[0] == 2 * MOST_WEIGHT * all_days


def test_the_jackknife_of_a_mean_is_students_interval():
    from scipy import stats

    values = np.array([1.0, 4, 2, 8, 5])
    found = jackknife(np.array([values.mean(), *(values.sum() - values) / 4]))
    assert found[1:] == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())


def test_followers_save_about_what_was_estimated(world, city):
    saving, usual = taxi.measure_saving(city), world.minutes_per_fare().fleet
    true = 1 - advised(world, adviser_for(city), 1).minutes_per_fare().followers / usual
    assert saving.usual_minutes == pytest.approx(usual, rel=0.05)
    assert true > 0.1 and saving.share.mean == pytest.approx(true, abs=0.1)
    assert abs(adviser_for(city).score(rivals.imitating_the_fleet).share.mean) < 0.03


def test_advice_keeps_to_supported_moves_and_is_blind_to_the_test_days(city):
    plan, made = adviser_for(city).plan(3), adviser_for(city).train.week.exits
    cell, heading = np.nonzero(plan.directions != NO_ADVICE)
    assert len(cell) > 500 and made[cell, heading, plan.directions[cell, heading]].min() >= LEAST_MOVES
    assert (Adviser(city, tested_on=("validation",)).plan(3).directions == plan.directions).all()


def test_advice_says_where_to_go_and_what_that_saves(san_francisco):
    advice = taxi.advise(san_francisco, san_francisco.state_at("Daly City", "18:50"))
    assert advice.direction.startswith("north") and advice.route[-1][0] > advice.route[0][0] + 0.02
    assert 0 < advice.minutes < advice.usual_minutes
    assert advice.saved.low < advice.usual_minutes - advice.minutes < advice.saved.high
    assert advice.when == "weekdays, 16:00 to 20:00" and f"toward {advice.toward}" in advice.text
    assert json.loads(json.dumps(advice.as_json()))["minutes"] == round(advice.minutes, 2)
    busiest = taxi.busiest_advice(san_francisco, 3)
    assert len({one.route[0] for one in busiest}) == 3 and all(one.direction for one in busiest)


def test_the_airports_queue_counts_and_the_model_is_near_the_real_minutes(san_francisco):
    assert taxi.advise(san_francisco, san_francisco.state_at("the airport", "12:30")).usual_minutes > 30
    adviser = adviser_for(san_francisco)
    for period in (0, 4, 6):  # at night many taxis head for the depot, and the model must not stay there
        starts, real = adviser.train.starts(period), adviser.train.visits(period)
        per_fare = real.minutes[:, ANY_HEADING].sum() / real.exits[:, ANY_HEADING, FARE].sum()
        assert np.average(adviser.plan(period).model.usual_minutes, weights=starts) == pytest.approx(
            per_fare, rel=0.1
        )


def test_thin_data_is_named_and_gets_no_direction(san_francisco):
    plan = adviser_for(san_francisco).plan(1)
    cell = np.flatnonzero((plan.directions[:, ANY_HEADING] == NO_ADVICE) & san_francisco.reachable.ravel())[0]
    advice = taxi.advise(san_francisco, middle_of(san_francisco, 1, int(cell)))
    assert advice.direction is advice.toward is advice.minutes is advice.saved is None and not advice.reason
    assert advice.text.startswith("No advice") and "thin" in advice.text


def test_a_place_that_nobody_sought_in_at_these_hours_gets_no_saving(san_francisco):
    adviser = adviser_for(san_francisco)
    unseen = ~adviser.train.visits(7).exits[:, ANY_HEADING].any(-1)
    cell = np.flatnonzero(unseen & (adviser.plan(7).directions[:, ANY_HEADING] != NO_ADVICE))[0]
    advice = taxi.advise(san_francisco, middle_of(san_francisco, 7, int(cell)))
    assert advice.direction and advice.saved is advice.minutes is advice.as_json()["minutes"] is None
    assert "no saving is given" in advice.headline and "sooner" not in advice.text


def test_the_words_say_which_figures_are_the_whole_citys(san_francisco):
    advice = taxi.advise(san_francisco, san_francisco.state_at("Daly City", "18:50"))
    assert "whole city's 95% interval and not measured here" in advice.headline
    text = taxi.measure_saving(san_francisco).text
    assert text.startswith("Over the whole city") and "If many follow it" in text


def test_all_held_out_days_are_counted_though_only_ten_are_kept_apart():
    long = taxi.SimulatedCity(taxis=2, days=60).prepare()
    assert taxi.measure_saving(long).days == len(long.summary["days"]["test"]) > 10


def test_few_days_or_an_old_city_give_advice_from_a_model_and_say_so(city, small_city):
    for short, reason in ((small_city, "7 full days"), (replace(city, searches=None), "Prepare it again")):
        advice = taxi.busiest_advice(short, 1)[0]
        assert advice.saved is None and advice.minutes <= advice.usual_minutes
        assert reason in advice.text and taxi.measure_saving(short).share is None


def test_one_taxi_on_one_day_gets_an_answer():
    tiny = taxi.SimulatedCity(taxis=1, days=1).prepare()
    advice = taxi.advise(tiny, middle_of(tiny, 8, int(tiny.reachable.argmax())))
    assert advice.minutes is None and np.isfinite(advice.usual_minutes) and "thin" in advice.text
    assert taxi.measure_saving(tiny).why_not and "5 full days" in taxi.compare_drivers(tiny).why_not


@pytest.mark.parametrize("state", [-1, 10**12, 1.5, "north", None])
def test_what_is_no_state_is_refused(small_city, state):
    with pytest.raises(InputError, match="not a state"):
        taxi.advise(small_city, state)


def test_places_are_found_by_name_and_lend_it(san_francisco):
    assert find_place(san_francisco, " AIRPORT ") == find_place(san_francisco, "the airport")
    with pytest.raises(InputError, match="closest names: Powell Station"):
        find_place(san_francisco, "Powel Station")
    twins = replace(
        san_francisco, places=(taxi.Place("Main", 37.7, -122.4), taxi.Place("Main", 37.8, -122.4))
    )
    with pytest.raises(InputError, match="the one that you mean"):
        find_place(twins, "Main")
    cells = twins.grid.cell_of([37.701, 37.721, 37.601], -122.401)
    names = ["near Main", "at a spot 2.5 km north of Main", "at 37.6025, -122.4025"]
    assert [name_of_cell(twins, cell) for cell in cells] == names
