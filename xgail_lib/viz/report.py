"""A city's report: one HTML file that needs no network, runs no script and names no vehicle."""

from datetime import date
from importlib.metadata import version
from pathlib import Path

import matplotlib
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from xgail_lib.errors import InputError
from xgail_lib.support.intervals import Interval
from xgail_lib.support.storage import FORMAT
from xgail_lib.taxi.advising.advice import Advice
from xgail_lib.taxi.advising.wording import name_of_cell
from xgail_lib.taxi.answers import Answers
from xgail_lib.taxi.explaining.tastes import NO_TASTE, REACH_WORDS
from xgail_lib.taxi.learning.observations import Observer
from xgail_lib.taxi.preparing.account import describe
from xgail_lib.taxi.world.city import SPLITS, City
from xgail_lib.taxi.world.grid import ACTIONS, METRES_PER_DEGREE
from xgail_lib.viz import report_maps
from xgail_lib.viz.style import use_style

REPORT_FILE = "report.html"
_MARK = '<meta name="generator" content="xgail report'

WHY_DROPPED = {
    "unreadable row": "A field is missing, or is not a number or a time, as in a row of totals.",
    "impossible coordinates": "Off the globe, or exactly 0, 0, which receivers send when they have no fix.",
    "impossible time": "Before 1980 or after 2100.",
    "unknown status": "Neither vacant nor occupied. Name further codes with --vacant and --occupied.",
    "hour of a clock change": "A local time that came twice, or never, when the clocks changed.",
    "flag never changes": "The taxi drives for hours and is always vacant, or always occupied.",
    "repeated time stamp": "The same taxi has another row at the same second.",
    "GPS spike": "Reached and left at over 200 km/h, while the fixes on either side agree.",
    "outside the bounds": "Off the grid. Widen it with --bounds.",
}


def check_replaceable(path: Path) -> None:
    """Raise unless `path` is free or holds a report of ours."""
    if path.exists():
        with path.open("rb") as file:
            if _MARK.encode() not in file.read(512):
                raise InputError(
                    f"Refusing to overwrite {path}, which is not ours. Move it, or change --out."
                )


def render_report(answers: Answers, observe: Observer, notes: list[str]) -> str:
    city, days = answers.city, answers.city.summary["days"]
    pages = Environment(
        loader=PackageLoader("xgail_lib.viz", "report_pages"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    pages.filters |= {"count": "{:,}".format, "percent": _percent, "interval": _interval, "odds": _odds}
    with matplotlib.rc_context():
        use_style()
        panels = {
            "routes": [report_maps.route(city, advised) for advised in answers.advice],
            "drivers": not answers.drivers.why_not and report_maps.best_drivers(city, answers.drivers),
            "seeking": report_maps.seeking(city, [spot.state for spot in answers.atlas]),
            "usual": report_maps.usual_maps(observe),
        }
        spots = [
            {"spot": spot, "maps": report_maps.spot(observe, spot), **_whereabouts(city, spot.state)}
            for spot in answers.atlas
        ]
    dates = sorted({day for split in days.values() for day in split})
    estimates = [estimate for finding in answers.findings for estimate in finding.estimates]
    return pages.get_template("report.html").render(
        vars(answers),
        format=FORMAT,
        release=version("xgail-lib"),
        summary=city.summary,
        notes=[*notes, *describe(city.summary)],
        why_dropped=WHY_DROPPED,
        dates=_dates(dates),
        cell_metres=round(city.grid.cell_size * METRES_PER_DEGREE),
        splits=[(name, len(days[name]), int(getattr(city, name).counts.sum())) for name in SPLITS],
        whole_days=not set(days["train"]) & set(days["test"]),
        shows_streets=city.drawn_streets.any(),
        gap_closed=answers.fit.gap_closed if np.isfinite(answers.fit.gap_closed) else None,
        panels=panels,
        spots=spots,
        shared_cautions=_shared_cautions(answers.advice),
        actions=ACTIONS,
        reach_words=REACH_WORDS,
        no_taste=NO_TASTE,
        # One scale for all findings, with zero in its middle.
        widest_taste=1.1 * max([2 * NO_TASTE, *(abs(estimate.mean) for estimate in estimates)]),
    )


def _whereabouts(city: City, state: int) -> dict[str, str]:
    name = name_of_cell(city, city.space.cell(state))
    lat, lon = map(float, city.grid.centre(city.space.cell(state)))
    return {
        "title": name[0].upper() + name[1:],
        "position": f"{lat:.4f}, {lon:.4f}",
        "when": f"{city.days_of(city.space.day(state))} at {city.clock(state)}",
    }


def _shared_cautions(advice: list[Advice]) -> list[str]:
    """Those that all the advice carries, which are printed once."""
    return [
        said for first in advice[:1] for said in first.cautions if all(said in one.cautions for one in advice)
    ]


def _dates(dates: list[str]) -> str:
    first, last = (f"{day.day} {day:%B %Y}" for day in map(date.fromisoformat, (dates[0], dates[-1])))
    return first if first == last else f"{len(dates)} days from {first} to {last}"


def _percent(share: float) -> str:
    return "under 0.1%" if 0 < share < 0.001 else f"{share:.1%}"


def _odds(log_odds: float) -> str:
    return f"{np.expm1(np.clip(log_odds, -10, 10)):+.0%}".replace("-", "−")


def _interval(ends: Interval) -> str:
    mean, low, high = (f"{end:+.3f}".replace("-", "−") for end in ends)
    return (
        f"{mean} ({low} to {high})" if np.isfinite(ends).all() else f"{mean} (too few cells for an interval)"
    )
