"""A city's report: one HTML file that needs no network, runs no script and names no vehicle."""

import base64
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from xgail_lib.errors import InputError
from xgail_lib.support.intervals import Interval
from xgail_lib.support.storage import FORMAT
from xgail_lib.taxi.explaining.atlas import Spot
from xgail_lib.taxi.explaining.findings import LEAST_PULL, Finding
from xgail_lib.taxi.explaining.sentences import LEAST_EFFECT
from xgail_lib.taxi.learning.fit import Fit
from xgail_lib.taxi.learning.observations import Observer
from xgail_lib.taxi.learning.strategy import Strategy
from xgail_lib.taxi.world.city import SPLITS, WEEKDAYS, City
from xgail_lib.taxi.world.grid import ACTIONS, METRES_PER_DEGREE, metres
from xgail_lib.viz import report_figures
from xgail_lib.viz.style import to_png, use_style

REPORT_FILE = "report.html"
FEWEST_TAXIS_FOR_STREETS = 10  # with fewer, a fine picture of the fixes would show their own routes
_MARK = '<meta name="generator" content="xgail report'

WHY_DROPPED = {
    "unreadable row": "A field is missing, or is not a number or a time, as in a row of totals.",
    "impossible coordinates": "Off the globe, or exactly 0, 0, which receivers send when they have no fix.",
    "impossible time": "Before 1980 or after 2100.",
    "unknown status": "Neither vacant nor occupied. Name further codes with --vacant and --occupied.",
    "hour of a clock change": "A local time that came twice, or never, when the clocks changed.",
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


def render_report(
    observe: Observer,
    strategy: Strategy,
    fit: Fit,
    atlas: list[Spot],
    findings: list[Finding],
    notes: list[str],
) -> str:
    city = observe.city
    shows_streets = city.summary["taxis"] >= FEWEST_TAXIS_FOR_STREETS
    if not shows_streets:
        observe = Observer(replace(city, streets=np.zeros_like(city.streets)))
    pages = Environment(
        loader=PackageLoader("xgail_lib.viz", "."), autoescape=True, undefined=StrictUndefined
    )
    pages.filters |= {"count": "{:,}".format, "percent": _percent, "interval": _interval}
    with plt.rc_context():
        use_style()
        pictures = {
            "overview": _embedded(report_figures.overview(observe.city, [spot.state for spot in atlas])),
            "traffic": _embedded(report_figures.traffic(observe)),
            "fit": _embedded(report_figures.fit(strategy, fit)),
            "findings": _embedded(report_figures.findings(findings)) if findings else "",
        }
        spots = [
            {
                "spot": spot,
                "picture": _embedded(report_figures.spot(observe, spot)),
                **_whereabouts(city, spot.state),
            }
            for spot in atlas
        ]
    days = city.summary["days"]
    return pages.get_template("report.html").render(
        format=FORMAT,
        release=version("xgail-lib"),
        city=city,
        summary=city.summary,
        notes=notes,
        why_dropped=WHY_DROPPED,
        cell_metres=round(city.grid.cell_size * METRES_PER_DEGREE),
        splits=[(name, len(days[name]), int(getattr(city, name).counts.sum())) for name in SPLITS],
        whole_days=not set(days["train"]) & set(days["test"]),
        shows_streets=shows_streets,
        recipe=strategy.recipe,
        fit=fit,
        pictures=pictures,
        spots=spots,
        findings=findings,
        actions=ACTIONS,
        least_effect=LEAST_EFFECT,
        least_pull=LEAST_PULL,
    )


def _whereabouts(city: City, state: int) -> dict[str, str]:
    cell = city.space.cell(state)
    lat, lon = map(float, city.grid.centre(cell))
    distances = ((float(metres(lat, lon, place.lat, place.lon)), place.name) for place in city.places)
    away, nearest = min(distances, default=(np.inf, ""))
    is_near = away <= 1.5 * city.grid.cell_size * METRES_PER_DEGREE
    days = [f"{day.title()}s" for day in WEEKDAYS] if city.day_classes == 7 else ["weekdays", "weekends"]
    position = f"{lat:.4f}, {lon:.4f}"
    return {
        "title": f"Near {nearest}" if is_near else position,
        "position": position,
        "when": f"{days[city.space.day(state)]} at {city.clock(state)}",
    }


def _embedded(figure: Figure) -> str:
    try:
        return f"data:image/png;base64,{base64.b64encode(to_png(figure, dpi=150)).decode()}"
    finally:
        plt.close(figure)


def _percent(share: float) -> str:
    return "under 0.1%" if 0 < share < 0.001 else f"{share:.1%}"


def _interval(ends: Interval) -> str:
    mean, low, high = (f"{end:+.3f}".replace("-", "−") for end in ends)
    return (
        f"{mean} ({low} to {high})" if np.isfinite(ends).all() else f"{mean} (too few cells for an interval)"
    )
