"""What became of the taxis and their time, in words."""

from typing import Any

from xgail_lib.taxi.preparing.fixes import LOSSES
from xgail_lib.taxi.preparing.scales import is_sparse
from xgail_lib.taxi.world.folds import FEWEST_TAXIS

SMALL_FLEET = 10  # with fewer taxis, one driver is a large part of every sum


def describe(summary: dict[str, Any]) -> list[str]:
    """Lines for a terminal or a report, from a city's summary. That of format 1 gives none."""
    if "hours" not in summary:
        return []
    hours, total = summary["hours"], sum(summary["hours"].values())
    kept = [f"{spent / total:.0%} {use}" for use, spent in hours.items() if use not in LOSSES]
    lines = [
        *_pace(summary),
        f"Of {_hours(total)} on record: {', '.join(kept)}.",
    ]
    lines += [
        f"  lost {_hours(hours[why])} of driving ({hours[why] / total:.1%}): {why}"
        for why in LOSSES
        if why in hours
    ]
    lines += [
        f"  lost {taxis:,} taxi{'s' * (taxis != 1)}: {why}" for why, taxis in summary["taxis_lost"].items()
    ]
    if left_out := summary["decisions_off_reachable_cells"]:
        lines.append(f"  left out {left_out:,} decision{'s' * (left_out != 1)}: in rarely reached cells")
    if haunts := summary.get("haunts_left_out"):
        cells = f"{haunts:,} cell{'s' * (haunts != 1)}"
        lines.append(
            f"  left out {summary['decisions_in_haunts']:,} decisions: in {cells} where one taxi does most "
            "of the seeking, which could show a driver's home or habits"
        )
    too_few = summary["taxis"] < SMALL_FLEET or summary["experts"] < FEWEST_TAXIS
    if too_few or summary["taxis_per_cell"] == 1 or "haunts_kept" in summary:
        lines.append(
            "So few taxis cannot hide one another in these sums. Treat the results as personal data."
        )
    return lines


def _pace(summary: dict[str, Any]) -> list[str]:
    interval, step = summary["interval"], summary["step"]
    if interval is None:
        return [f"A decision is read every {step} s."]
    lines = [f"A moving taxi reports about every {interval} s, and a decision is read every {step} s."]
    if missed := summary.get("pickups_missed"):
        lines.append(
            f"Short searches and fares fall between fixes, so {missed:.0%} or more of pickups are missed."
        )
    if is_sparse(interval, step):
        lines.append("With so short a step, many decisions are guessed between fixes. Leave out --step.")
    return lines


def _hours(hours: float) -> str:
    return f"{hours:,.0f} hours" if hours >= 2 else f"{hours * 60:.0f} minutes"
