"""What advice is worth in San Francisco, and what its best drivers do differently."""

from xgail_lib.course.records import Lab, Result, recorded_as
from xgail_lib.support.intervals import Interval
from xgail_lib.taxi.advising import rivals
from xgail_lib.taxi.advising.adviser import LEAST_MOVES, LEAST_SHARE, adviser_for
from xgail_lib.taxi.advising.drivers import compare_drivers
from xgail_lib.taxi.advising.model import PRIOR_VISITS
from xgail_lib.taxi.world.city import load_city


def with_ends(name: str, interval: Interval | None) -> dict[str, float]:
    assert interval is not None
    return {name: interval.mean, f"{name}.low": interval.low, f"{name}.high": interval.high}


@recorded_as("taxi_advice")
def savings(lab: Lab) -> Result:
    """The advice and its rivals on the test days: by real searches, and in a model of those days alone."""
    adviser = adviser_for(load_city())
    saving = adviser.saving
    figures = {
        **with_ends("taxi.advice.saved", saving.share),
        **with_ends("taxi.advice.borne_out", saving.borne_out),
        **with_ends(
            "taxi.advice.saved_if_completed", adviser.score(rivals.the_advice, completed_only=True).share
        ),
        "taxi.advice.saved_in_model": adviser.saved_in_model(rivals.the_advice),
        "taxi.advice.promised": saving.promised,
        "taxi.advice.usual_minutes": saving.usual_minutes,
        "taxi.advice.days": saving.days,
    }
    others = {
        "fleet": rivals.imitating_the_fleet,
        "top_fifth": rivals.imitating_the_top_fifth(adviser),
        "hotspot": rivals.heading_for_a_hotspot(adviser),
        "random": rivals.turning_at_random(seed=0),
    }
    for name, rival in others.items():
        figures |= with_ends(f"taxi.advice.{name}.saved", adviser.score(rival).share)
        figures[f"taxi.advice.{name}.saved_in_model"] = adviser.saved_in_model(rival)
    settings = {"least_share": LEAST_SHARE, "least_moves": LEAST_MOVES, "prior_visits": PRIOR_VISITS}
    return Result(figures, 0, settings | {"hotspots": rivals.HOTSPOTS})


@recorded_as("taxi_best_drivers")
def best_drivers(lab: Lab) -> Result:
    """The top fifth against the rest, in minutes for each fare."""
    found = compare_drivers(load_city())
    intervals = dict(zip(("top_minutes", "rest_minutes"), found.minutes, strict=True))
    intervals |= {name: getattr(found, name) for name in ("gap", "matched_gap", "when", "where", "how")}
    intervals |= {f"taste.{taste.channel}": taste.difference for taste in found.tastes}
    figures: dict[str, float] = {}
    for name, interval in intervals.items():
        figures |= with_ends(f"taxi.drivers.{name}", interval)
    return Result(figures, settings={"taxis": found.taxis})
