"""Stage 1: raw traces in, a `City` out."""

import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from xgail_lib.errors import InputError
from xgail_lib.taxi.preparing.assemble import Source, assemble
from xgail_lib.taxi.preparing.counts import Statistics, count_taxis, occupied_shares
from xgail_lib.taxi.preparing.days import QUARTER, Calendar, make_calendar
from xgail_lib.taxi.preparing.executors import Workers, open_workers
from xgail_lib.taxi.preparing.fixes import Fixes
from xgail_lib.taxi.preparing.layering import check_layers, lay_over
from xgail_lib.taxi.preparing.overview import ForEach, look_over
from xgail_lib.taxi.preparing.scales import CELL_SIZES
from xgail_lib.taxi.preparing.settings import Settings as Settings
from xgail_lib.taxi.preparing.totals import add_up
from xgail_lib.taxi.reading import Partition, ReadOptions, Traces, load_partition, read_traces
from xgail_lib.taxi.world.city import City
from xgail_lib.taxi.world.grid import Grid
from xgail_lib.taxi.world.places import check_places
from xgail_lib.taxi.world.roads import cells_on_roads, read_roads

FIFTHS = ("top-fifth", "bottom-fifth")


def prepare_city(
    sources: Any,
    settings: Settings | None = None,
    options: ReadOptions | None = None,
    *,
    progress: bool = False,
) -> City:
    """Sum GPS fixes into a city, from files, folders or archives, or from a pandas or Polars frame.

    `prepare_into` also saves the city, resumes after a kill and can use a cluster.
    """
    settings = settings or Settings()
    check_settings(settings)
    with tempfile.TemporaryDirectory(prefix="xgail-") as name, open_workers(None, Path(name)) as workers:
        traces = read_traces(
            sources, options or ReadOptions(), Path(name), bounds=settings.bounds, progress=progress
        )
        return count_city(traces, settings, workers, progress=progress)


def city_from_fixes(fixes: Fixes, settings: Settings, timezone: str = "UTC") -> City:
    """The city of fixes that are already arrays, in any order. Taxis are numbered from 0."""
    check_settings(settings)
    fixes = fixes.take(np.argsort((fixes.taxi.astype(np.int64) << 36) + fixes.time, kind="stable"))
    ids = [str(taxi) for taxi in range(fixes.taxi[-1] + 1)]
    quarters, rows = np.unique(fixes.time // QUARTER, return_counts=True)
    calendar = make_calendar(quarters, rows, timezone, settings.day_classes, settings.holidays)
    source = Source(len(fixes.time), {}, timezone, [])
    return _count(lambda job: [job(fixes, ids)], partial(count_taxis, fixes, ids), source, calendar, settings)


def check_settings(settings: Settings) -> None:
    """Refuse at once whatever can be refused without reading the traces."""
    if settings.roads:
        read_roads(Path(settings.roads))
    check_layers(settings.layers)
    if settings.bounds:
        size = CELL_SIZES[-1] if settings.cell_size is None else settings.cell_size
        check_places(settings.places, Grid.covering(settings.bounds, size))
    elif settings.cell_size is not None:
        Grid.covering((0, 0, 1e-5, 1e-5), settings.cell_size)


def count_city(
    traces: Traces,
    settings: Settings,
    workers: Workers,
    *,
    checkpoint: Path | None = None,
    progress: bool = False,
) -> City:
    """Look over the partitions, count each one, and add the counts up."""

    def for_each(job: Callable[..., Any]) -> Iterable[Any]:
        return (answer for _, answer in workers.map(partial(_on_partition, job), traces.partitions))

    def total(**options: Any) -> Statistics:
        return add_up(partial(count_partition, **options), traces.partitions, workers, checkpoint, progress)

    quarters, rows = np.array(traces.quarters), np.array(traces.rows_by_quarter)
    calendar = make_calendar(quarters, rows, traces.timezone, settings.day_classes, settings.holidays)
    source = Source(traces.rows_read, traces.dropped, traces.timezone, traces.notes)
    return _count(for_each, total, source, calendar, settings)


def count_partition(partition: Partition, **options: Any) -> Statistics:
    return _on_partition(partial(count_taxis, **options), partition)


def _on_partition(job: Callable[[Fixes, list[str]], Any], partition: Partition) -> Any:
    columns, ids = load_partition(partition)
    return job(Fixes(*columns), ids)


def _count(
    for_each: ForEach,
    total: Callable[..., Statistics],
    source: Source,
    calendar: Calendar,
    settings: Settings,
) -> City:
    overview = look_over(for_each, source.rows_read - sum(source.dropped.values()), calendar, settings)
    check_places(settings.places, overview.grid)
    on_road = cells_on_roads(read_roads(Path(settings.roads)), overview.grid) if settings.roads else None
    experts = None
    if settings.drivers is not None:
        parts = for_each(partial(occupied_shares, overview=overview))
        experts = _choose_experts(
            settings.drivers, {taxi: share for part in parts for taxi, share in part.items()}
        )
    # No name holds the totals here, so that `assemble` can let go of them one by one.
    count = partial(total, overview=overview, day_classes=settings.day_classes, experts=experts)
    city = assemble(count(), overview, source, settings, on_road, None if experts is None else len(experts))
    layers = (lay_over(city, name, Path(file), settings.holidays) for name, file in settings.layers.items())
    return replace(city, layers=tuple(layers))


def _choose_experts(drivers: str | Sequence[str], shares: dict[str, float]) -> frozenset[str]:
    if drivers in FIFTHS:
        ranked = sorted(shares, key=lambda taxi: (shares[taxi], taxi), reverse=drivers == "top-fifth")
        return frozenset(ranked[: max(1, len(ranked) // 5)])
    named = frozenset([drivers] if isinstance(drivers, str) else map(str, drivers))
    if missing := sorted(named - shares.keys()):
        raise InputError(f"No taxi on the grid is called {missing[0]!r}. Give ids as the traces spell them.")
    return named
