"""The `xgail` command. Each command imports what it needs, so that `--help` answers at once."""

import json
import sys
from pathlib import Path
from typing import Annotated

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


@app.command()
def prepare(
    paths: Annotated[list[Path], typer.Argument(help="Files, folders or archives of GPS fixes.")],
    out: Annotated[Path, typer.Option(help="Folder for the city's statistics.")],
    columns: Annotated[str | None, typer.Option(help="id=A,time=B,lat=C,lon=D,occupied=E")] = None,
    vacant: Annotated[str | None, typer.Option(help="The flag's value for a vacant taxi.")] = None,
    timezone: Annotated[str | None, typer.Option(help="The city's zone, such as Asia/Shanghai.")] = None,
    date: Annotated[str | None, typer.Option(help="The day, for files that give only times.")] = None,
    cell_size: Annotated[float | None, typer.Option(help="Side of a cell in degrees.")] = None,
    bounds: Annotated[str | None, typer.Option(help="West,south,east,north in degrees.")] = None,
    step: Annotated[int, typer.Option(help="Seconds between decisions.")] = 60,
    day_classes: Annotated[int, typer.Option(help="2 for weekday and weekend, or 7.")] = 2,
    drivers: Annotated[str | None, typer.Option(help="Ids with commas, top-fifth or bottom-fifth.")] = None,
    places: Annotated[Path | None, typer.Option(help="CSV file with columns name, lat and lon.")] = None,
    roads: Annotated[Path | None, typer.Option(help="GeoJSON file that marks the reachable cells.")] = None,
    as_json: AsJson = False,
) -> None:
    """Turn GPS traces into a city's statistics."""
    from xgail_lib.taxi.places import read_places
    from xgail_lib.taxi.prepare import Settings, prepare_city
    from xgail_lib.taxi.reading import ReadOptions

    settings = Settings(
        bounds=_numbers(bounds, "--bounds", "W,S,E,N") if bounds else None,  # type: ignore[arg-type]
        cell_size=cell_size,
        step=step,
        day_classes=day_classes,
        drivers=drivers.split(",") if drivers and "," in drivers else drivers,
        places=read_places(places) if places else (),
        roads=roads,
    )
    named = dict(pair.partition("=")[::2] for pair in columns.split(",")) if columns else None
    city = prepare_city(
        paths, settings, ReadOptions(columns=named, vacant=vacant, timezone=timezone, date=date)
    )
    city.save(out)
    summary = city.summary
    if as_json:
        print(json.dumps(summary))
        return
    print(f"Read {summary['rows_read']:,} rows and kept {summary['rows_kept']:,}, in {summary['timezone']}.")
    for reason, rows in summary["dropped"].items():
        print(f"  dropped {rows:,}: {reason}")
    print(f"{summary['taxis']:,} taxis, {summary['pickups']:,} pickups, {summary['decisions']:,} decisions.")


@app.command()
def train(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that `prepare` wrote.")],
    device: Device = "auto",
    preset: Annotated[str, typer.Option(help="default, rollouts, cloning or paper.")] = "default",
    steps: Annotated[int | None, typer.Option(help="Updates, if not the preset's.")] = None,
    seed: int = 0,
) -> None:
    """Learn the drivers' strategy. Run it again to resume after a kill."""
    from dataclasses import replace

    from xgail_lib.taxi.baselines import BASELINES
    from xgail_lib.taxi.city import load_city
    from xgail_lib.taxi.evaluation import nll, predict
    from xgail_lib.taxi.observations import Observer
    from xgail_lib.taxi.strategy import PRESETS
    from xgail_lib.taxi.training import train_into

    if preset not in PRESETS:
        raise InputError(f"--preset must be one of {', '.join(PRESETS)}, not {preset!r}.")
    city = load_city(folder)
    recipe = replace(PRESETS[preset], seed=seed, steps=PRESETS[preset].steps if steps is None else steps)
    strategy = train_into(folder, city, recipe, device=device)
    states, counts = city.test
    print("Negative log-likelihood of the test decisions (lower is better):")
    print(f"  {nll(predict(strategy.policy, Observer(city), states), counts):.3f}  learned policy")
    for name, baseline in BASELINES.items():
        print(f"  {nll(baseline(city)(states), counts):.3f}  {name}")


@app.command()
def explain(
    at: Annotated[str, typer.Option(metavar="LAT,LON", help="Where the taxi is.")],
    time: Annotated[str, typer.Option(metavar="HH:MM", help="Local time.")],
    folder: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="San Francisco if left out.")] = None,
    day: str = "wednesday",
) -> None:
    """Say what the learned policy does at a place and time, and why."""
    from xgail_lib.taxi.city import load_city

    city = load_city(folder)
    lat, lon = _numbers(at, "--at", "LAT,LON")
    state = city.state(lat, lon, time, day)

    from xgail_lib.taxi.grid import ACTIONS
    from xgail_lib.taxi.observations import Observer
    from xgail_lib.taxi.strategy import load_strategy

    policy = load_strategy(folder, city=city).policy
    for action, chance in zip(ACTIONS, policy(Observer(city)([state]))[0].tolist(), strict=True):
        print(f"{action:>10} {chance:6.1%}")


@app.command()
def results(as_json: AsJson = False) -> None:
    """Print every figure that the book records."""
    from xgail_lib.results import all_figures

    figures = all_figures()
    print(json.dumps(figures, indent=1) if as_json else "\n".join(f"{k}\t{v:g}" for k, v in figures.items()))


def _numbers(text: str, option: str, form: str) -> tuple[float, ...]:
    try:
        return tuple(float(part) for part, _ in zip(text.split(","), form.split(","), strict=True))
    except ValueError as error:
        raise InputError(f"{option} must be numbers in the form {form}, not {text!r}.") from error


def main() -> None:
    try:
        app()
    except (InputError, OSError) as error:
        sys.exit(f"xgail: {error}")
