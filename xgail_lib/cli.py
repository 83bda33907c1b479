"""The `xgail` command. Each command imports what it needs, so that `--help` answers at once."""

import functools
import gc
import inspect
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from xgail_lib.errors import InputError

app = typer.Typer(
    help="Learn how taxi drivers seek passengers, and explain what was learned.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Device = Annotated[str, typer.Option(help="auto, cpu or cuda.")]
Steps = Annotated[int | None, typer.Option(help="Training updates; by default as many as suit the data.")]
Heading = Annotated[str | None, typer.Option(metavar="NAME", help="The way it last moved, such as north.")]
Seed = Annotated[int, typer.Option(min=0, help="Seed of the training.")]


def _text(form: str, help: str) -> Any:
    return typer.Option(metavar=form, help=help)


def _traces(
    paths: Annotated[list[Path], typer.Argument(help="Files, folders or archives of GPS fixes.")],
    out: Annotated[Path, _text("DIR", "Folder for the results.")],
    columns: Annotated[
        str | None, _text("ROLE=NAME,...", "id, time, lat, lon, occupied: names or positions.")
    ] = None,
    vacant: Annotated[str | None, _text("VALUE,...", "The flag's value for a vacant taxi.")] = None,
    occupied: Annotated[str | None, _text("VALUE,...", "Its value for an occupied one.")] = None,
    timezone: Annotated[str | None, _text("ZONE", "Such as Asia/Shanghai; by default looked up.")] = None,
    date: Annotated[str | None, _text("YYYY-MM-DD", "The day, for files that give only times.")] = None,
    day_first: Annotated[
        bool | None, typer.Option("--day-first/--month-first", help="How to read 01/02/2016.")
    ] = None,
    time_format: Annotated[str | None, _text("PATTERN", "A strptime pattern for unusual times.")] = None,
    encoding: Annotated[str | None, _text("NAME", "Of text files that are not UTF-8, such as gbk.")] = None,
    times_in: Annotated[
        str | None, _text("CLOCK", "Of times with no offset: local, UTC, +08:00 or a zone.")
    ] = None,
    id_pattern: Annotated[
        str | None, _text("REGEX", "Finds the taxi in the name of its file or folder.")
    ] = None,
    cell_size: Annotated[
        float | None, _text("DEGREES", "Side of a cell; by default to suit the city.")
    ] = None,
    bounds: Annotated[str | None, _text("W,S,E,N", "The grid's edges; by default round most fixes.")] = None,
    step: Annotated[
        int | None, _text("SECONDS", "Time between decisions; by default it suits the fixes.")
    ] = None,
    day_classes: Annotated[int, _text("2|7", "Weekday and weekend, or every day apart.")] = 2,
    drivers: Annotated[
        str | None, _text("ID,...", "Whom to imitate: ids, top-fifth or bottom-fifth.")
    ] = None,
    places: Annotated[Path | None, _text("FILE", "CSV file with columns name, lat and lon.")] = None,
    roads: Annotated[Path | None, _text("FILE", "GeoJSON file that marks the reachable cells.")] = None,
    layer: Annotated[
        list[str] | None, _text("NAME=FILE", "A map of your own, as CSV or GeoJSON. Repeat it for more.")
    ] = None,
    scheduler: Annotated[str | None, _text("ADDRESS", "Count on the Dask cluster at this address.")] = None,
) -> dict[str, Any]:
    """The options that `prepare` and `run` share, as keywords for the library."""
    from xgail_lib.taxi.preparing.prepare import Settings
    from xgail_lib.taxi.reading import ReadOptions, parse_columns
    from xgail_lib.taxi.world.places import read_places

    named = parse_columns(columns) if columns else None
    options = ReadOptions(
        named, vacant, timezone, date, occupied, day_first, time_format, encoding, times_in, id_pattern
    )
    settings = Settings(
        bounds=_numbers(bounds, "--bounds", "W,S,E,N") if bounds else None,  # type: ignore[arg-type]
        cell_size=cell_size,
        step=step,
        day_classes=day_classes,
        drivers=[name.strip() for name in drivers.split(",")] if drivers and "," in drivers else drivers,
        places=read_places(places) if places else (),
        roads=roads,
        layers=_layers(layer or []),
    )
    return {"sources": paths, "out": out, "settings": settings, "options": options, "scheduler": scheduler}


def _takes_traces(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options of `_traces`, whose result it receives as its first argument."""
    shared = inspect.signature(_traces).parameters
    own = list(inspect.signature(command).parameters.values())[1:]

    @functools.wraps(command, assigned=("__name__", "__doc__"))
    def with_traces(**values: Any) -> None:
        command(_traces(**{name: values.pop(name) for name in shared}), **values)

    with_traces.__signature__ = inspect.Signature([*shared.values(), *own])  # type: ignore[attr-defined]
    return with_traces


@app.command()
@_takes_traces
def run(traces: dict[str, Any], device: Device = "auto", steps: Steps = None, seed: Seed = 0) -> None:
    """From GPS traces to DIR/report.html. Run it again to resume after a kill."""
    from xgail_lib import pipeline

    print(pipeline.run(**traces, device=device, steps=steps, seed=seed).headline())


@app.command()
@_takes_traces
def prepare(traces: dict[str, Any], as_json: AsJson = False) -> None:
    """Turn GPS traces into a city's statistics."""
    from xgail_lib.taxi.preparing.workspace import prepare_into

    prepared = prepare_into(**traces, progress=sys.stderr.isatty())
    print(json.dumps(prepared.city.summary) if as_json else prepared.account())


@app.command()
def train(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that `prepare` wrote.")],
    device: Device = "auto",
    preset: Annotated[
        str, typer.Option(help="default, rollouts, cloning, paper-observation or paper.")
    ] = "default",
    steps: Steps = None,
    seed: Seed = 0,
) -> None:
    """Learn the drivers' strategy. Run it again to resume after a kill."""
    from dataclasses import replace

    from xgail_lib.taxi.learning.fit import measure_fit
    from xgail_lib.taxi.learning.observations import Observer
    from xgail_lib.taxi.learning.recipes import PRESETS, recipe_for
    from xgail_lib.taxi.learning.training import train_into, trained_before
    from xgail_lib.taxi.world.city import load_city

    if preset not in PRESETS:
        raise InputError(f"--preset must be one of {', '.join(PRESETS)}, not {preset!r}.")
    city = load_city(folder)
    recipe = recipe_for(city, replace(PRESETS[preset], seed=seed), steps)
    is_new = not trained_before(folder, city, recipe, "default", "cpu")
    strategy = train_into(folder, city, recipe, device=device)
    if is_new and (folder / "report.html").exists():
        print("The report in this folder is of the earlier strategy. Run `xgail report` to renew it.")
    print("Negative log-likelihood of the test decisions (lower is better):")
    for name, (score, _) in measure_fit(strategy.policy, Observer(city)).scores.items():
        print(f"  {score:.3f}  {name}")


@app.command()
def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that `train` has finished.")],
    device: Device = "auto",
) -> None:
    """Write DIR/report.html: the last step of `run` alone."""
    from xgail_lib import pipeline

    print(pipeline.report(folder, device=device).headline())


@app.command()
def explain(
    at: Annotated[str, _text("LAT,LON|PLACE", "Where the taxi is.")],
    time: Annotated[str, _text("HH:MM", "Local time.")],
    folder: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="San Francisco if left out.")] = None,
    day: Annotated[str, _text("NAME", "Day of the week.")] = "wednesday",
    direction: Annotated[str | None, _text("NAME", "Such as north-east; by default the likeliest.")] = None,
    heading: Heading = None,
    as_json: AsJson = False,
) -> None:
    """Say which way taxis go at a place and time, how much of that is habit, and what the maps add."""
    from xgail_lib.taxi.world.city import load_city
    from xgail_lib.taxi.world.grid import ACTIONS, DIRECTIONS

    city = load_city(folder)
    state = _state(city, at, time, day, heading)
    if direction not in (None, *ACTIONS[:DIRECTIONS]):
        raise InputError(f"--direction must be one of {', '.join(ACTIONS[:DIRECTIONS])}, not {direction!r}.")

    gc.disable()  # importing torch is most of this command, and the collector would slow it by a fifth
    from xgail_lib.taxi.explaining.cautions import cautions
    from xgail_lib.taxi.explaining.sentences import describe
    from xgail_lib.taxi.learning.observations import Observer
    from xgail_lib.taxi.learning.strategy import load_strategy

    policy, observe = load_strategy(folder, city=city).policy, Observer(city)
    sentence = describe(policy, observe, state, ACTIONS.index(direction) if direction else None)
    warnings = cautions(policy, observe, state)
    chances = dict(zip(ACTIONS, policy(observe([state]))[0].tolist(), strict=True))
    if as_json:
        print(json.dumps(sentence.as_json(city) | {"actions": chances, "cautions": warnings}))
    else:
        print(*warnings, sentence.text, *sentence.evidence(), sep="\n")
        print("\nThe chance of each action, staying and picking up included:")
        print(*(f"{action:>12} {chance:6.1%}" for action, chance in chances.items()), sep="\n")
    gc.freeze()  # likewise when Python exits


@app.command()
def advise(
    at: Annotated[str, _text("LAT,LON|PLACE", "Where the taxi is.")],
    time: Annotated[str, _text("HH:MM", "Local time.")],
    folder: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="San Francisco if left out.")] = None,
    day: Annotated[str, _text("NAME", "Day of the week.")] = "wednesday",
    heading: Heading = None,
    as_json: AsJson = False,
) -> None:
    """Say where a vacant taxi should drive, and how much sooner it will find a fare. Needs no training."""
    from xgail_lib import taxi

    city = taxi.load_city(folder)
    advice = taxi.advise(city, _state(city, at, time, day, heading))
    print(json.dumps(advice.as_json()) if as_json else advice.text)


@app.command()
def export(
    out: Annotated[Path, _text("FILE", "Ending in .csv, .geojson, .gpkg or .tif.")],
    folder: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="San Francisco if left out.")] = None,
    time: Annotated[str, _text("HH:MM", "Local time of the traffic, policy and advice.")] = "18:00",
    day: Annotated[str, _text("NAME", "Day of the week.")] = "wednesday",
    at: Annotated[str | None, _text("LAT,LON|PLACE", "Add the importance maps of a taxi there.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace FILE if it exists.")] = False,
) -> None:
    """Write each cell's counts, traffic, policy, minutes and advice, for pandas or a GIS."""
    from xgail_lib.taxi.exporting.files import check_destination, write_cells
    from xgail_lib.taxi.world.city import load_city

    check_destination(out, overwrite)
    city = load_city(folder)
    anywhere = "{},{}".format(*city.grid.centre(city.reachable.argmax()))
    state = _state(city, at or anywhere, time, day)

    from xgail_lib.taxi.exporting.cells import cell_table
    from xgail_lib.taxi.learning.strategy import load_strategy, strategy_path

    policy = load_strategy(folder, city=city).policy if strategy_path(folder, "default").exists() else None
    table = cell_table(city, state, policy, importance=bool(at))
    write_cells(table, city.grid, out, overwrite=overwrite)
    note = "" if policy else " It has no policy, since the folder is not trained."
    print(f"Wrote {len(table['lat']):,} cells to {out}, for {day.title()} at {time}.{note}")


@app.command()
def results(
    prefix: Annotated[str, typer.Argument(help="Only names that start so, such as taxi.planted.")] = "",
    as_json: AsJson = False,
) -> None:
    """Print the figures that the book records."""
    from xgail_lib.course.records import all_figures

    figures = {name: value for name, value in all_figures().items() if name.startswith(prefix)}
    if not figures:
        raise InputError(f"No figure's name starts with {prefix!r}. Leave it out to see them all.")
    print(json.dumps(figures, indent=1) if as_json else "\n".join(f"{k}\t{v:g}" for k, v in figures.items()))


def _state(city: Any, at: str, time: str, day: str, heading: str | None = None) -> int:
    """The state at LAT,LON, or at a place by name."""
    if any(map(str.isalpha, at)) or any(at == place.name for place in city.places):
        from xgail_lib.taxi.advising.wording import find_place

        _, lat, lon = find_place(city, at)
    else:
        lat, lon = _numbers(at, "--at", "LAT,LON")
    return city.state(lat, lon, time, day, heading=heading)


def _layers(given: list[str]) -> dict[str, Path]:
    pairs = [text.partition("=")[::2] for text in given]
    if not all(name and file for name, file in pairs) or len(dict(pairs)) < len(pairs):
        raise InputError("Give each layer once, as --layer NAME=FILE, such as --layer rain=rain.csv.")
    return {name.strip(): Path(file).expanduser() for name, file in pairs}


def _numbers(text: str, option: str, form: str) -> tuple[float, ...]:
    try:
        return tuple(float(part) for part, _ in zip(text.split(","), form.split(","), strict=True))
    except ValueError as error:
        raise InputError(f"{option} must be numbers in the form {form}, not {text!r}.") from error


def main() -> None:
    # A name that the terminal cannot show must not cost the result.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app()
    except InputError as error:
        sys.exit(f"xgail: {error}")
    except OSError as error:
        sys.exit(f"xgail: {str(error).splitlines()[0]}. Earlier results are whole; mend that and run again.")
