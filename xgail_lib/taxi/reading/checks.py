"""Do the taxis move as the reading implies? These catch files whose usual conventions do not hold."""

from dataclasses import dataclass
from pathlib import Path

from xgail_lib.errors import InputError
from xgail_lib.taxi.reading import sql

_TAXIS = 4
_LEAST_STEPS = 500


@dataclass(frozen=True)
class Movement:
    """Shares of steps between fixes: too fast for a car, and standing still when vacant or occupied."""

    jumping: float
    still_vacant: float
    still_occupied: float


def measure_movement(database: sql.Database, files: list[Path]) -> Movement:
    """From a few taxis of one partition. A share that rests on too few steps is NaN."""

    def share(event: str, among: str, least: int) -> str:
        return (
            f"CASE WHEN count_if({among}) >= {least} THEN avg(({event})::INT) FILTER ({among}) ELSE 'nan' END"
        )

    still, steady = "metres < 0.5 * seconds", "seconds BETWEEN 1 AND 600 AND occupied = was_occupied"
    query = f"""
        WITH steps AS (
            SELECT occupied, lag(occupied) OVER trace AS was_occupied, time - lag(time) OVER trace AS seconds,
                111195 * sqrt((lat - lag(lat) OVER trace) ** 2
                    + ((lon - lag(lon) OVER trace) * cos(radians(lat))) ** 2) AS metres
            FROM {sql.parquet(files)}
            WHERE taxi IN (SELECT DISTINCT taxi FROM {sql.parquet(files)} ORDER BY taxi LIMIT {_TAXIS})
            WINDOW trace AS (PARTITION BY taxi ORDER BY time, lat, lon, occupied))
        SELECT {share("metres > 500 + 60 * seconds", "metres > 0", 20)},
            {share(still, f"{steady} AND NOT occupied", _LEAST_STEPS)},
            {share(still, f"{steady} AND occupied", _LEAST_STEPS)}
        FROM steps"""
    return Movement(*database.execute(query).fetchall()[0])


def check_flag_direction(movement: Movement) -> None:
    """Taxis wait and park when vacant. If ours do so with a passenger, the flag is likely inverted."""
    if movement.still_occupied > 1.3 * movement.still_vacant + 0.05:
        raise InputError(
            f"The flag may be inverted: taxis stand still in {movement.still_occupied:.0%} of the steps "
            f"flagged 1 and {movement.still_vacant:.0%} of those flagged 0, and it is vacant taxis that "
            "wait. Say which value means vacant: --vacant 1, or --vacant 0."
        )


def check_one_trace_each(movement: Movement, cure: str) -> None:
    """Two vehicles, or two days, taken for one make a trace that leaps to and fro."""
    if movement.jumping > 0.2:
        raise InputError(
            f"Read this way, {movement.jumping:.0%} of a taxi's steps are too fast for a car, so several "
            f"traces seem to be mixed. {cure}"
        )
