"""An output folder that changes only when a job is done, and remembers how far a killed job got.

A job works in a hidden folder inside the output, and its files move up together at the end. That folder
holds raw fixes while a city is being prepared, so it goes as soon as it is of no more use.
"""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from xgail_lib.errors import InputError
from xgail_lib.support import storage
from xgail_lib.support.workers import release_memory
from xgail_lib.taxi.preparing.account import describe
from xgail_lib.taxi.preparing.executors import open_workers
from xgail_lib.taxi.preparing.prepare import Settings, check_settings, count_city
from xgail_lib.taxi.reading import Partition, ReadOptions, Traces, read_traces
from xgail_lib.taxi.reading.read import as_paths
from xgail_lib.taxi.reading.unpack import list_files
from xgail_lib.taxi.world.city import CITY_FILE, City, load_city

WORK_FOLDER = ".xgail-work"
INPUTS_FILE, INPUTS_KIND = "inputs.npz", "record of inputs"
_PARTITIONS_KIND = "record of sorted partitions"
_MARK = ".gitignore"  # shows that the work folder is ours, and keeps raw fixes out of the user's repository
_OUTDATED = "The strategy and any report in this folder are of the earlier city. Run `train` and `report`."


@dataclass(frozen=True)
class Prepared:
    """A city, with how its files were understood (`notes`) and which files were passed over."""

    city: City
    notes: list[str]
    skipped: list[str]

    def account(self) -> str:
        """What was read, understood, dropped and counted, for the terminal."""
        summary = self.city.summary
        more = f" and {len(self.skipped) - 5:,} more" if len(self.skipped) > 5 else ""
        lines = [f"Skipped, as not traces: {', '.join(self.skipped[:5])}{more}."] if self.skipped else []
        lines += [*self.notes, f"Read {summary['rows_read']:,} rows and kept {summary['rows_kept']:,}."]
        lines += [f"  dropped {rows:,}: {reason}" for reason, rows in summary["dropped"].items()]
        lines += describe(summary)
        counted = ", ".join(
            f"{summary[name]:,} {name[:-1] if summary[name] == 1 else name}"
            for name in ("taxis", "pickups", "decisions")
        )
        grid = self.city.grid
        return "\n".join(
            [*lines, f"{counted}, on {grid.rows} by {grid.columns} cells of {grid.cell_size:g} degrees."]
        )


@dataclass(frozen=True)
class Workspace:
    folder: Path

    @property
    def work(self) -> Path:
        return self.folder / WORK_FOLDER

    def publish(self, *names: str) -> None:
        """Move finished files up. Each move is atomic, and a rerun finds a file in either place."""
        for name in names:
            if (self.work / name).exists():
                (self.work / name).replace(self.folder / name)

    def prepare(
        self,
        sources: Any,
        settings: Settings,
        options: ReadOptions,
        *,
        scheduler: str | None = None,
        progress: bool = False,
    ) -> Prepared:
        """Prepare a city in the work folder, unless these very files and settings gave one already."""
        storage.check_replaceable(self.folder / CITY_FILE, "prepared city")
        storage.check_replaceable(self.folder / INPUTS_FILE, INPUTS_KIND)
        check_settings(settings)
        paths = as_paths(sources)
        files = None if paths is None else [file.path for file in list_files(paths).files]
        read_key = None if files is None else _key(files, (options, settings.bounds))
        extras = [settings.roads, *settings.layers.values()]
        key = read_key and _key(
            [Path(file) for file in extras if file and Path(file).exists()], (read_key, settings)
        )
        if key and (done := self._prepared_before(key)):
            return done

        scratch = self.work / "traces"
        with open_workers(scheduler, self.work) as workers:
            read = partial(
                read_traces, sources if paths is None else paths, options, scratch, progress=progress
            )
            traces = _read_once(
                partial(read, bounds=settings.bounds, on_disk=bool(scheduler)), scratch, read_key
            )
            checkpoint = scratch / f"counts-{key}.safetensors" if key else None
            city = count_city(traces, settings, workers, checkpoint=checkpoint, progress=progress)
        notes, skipped = traces.notes, traces.skipped
        del traces
        release_memory()
        city.save(self.work)
        record = {"key": key, "city": _digest(city), "notes": notes}
        storage.save(self.work / INPUTS_FILE, INPUTS_KIND, {}, record)
        shutil.rmtree(scratch)
        return Prepared(city, notes, skipped)

    def _prepared_before(self, key: str) -> Prepared | None:
        """Whatever lies in the work folder is what `publish` will put in place, so it is looked at first."""
        record_at, city_at = (
            self.work if (self.work / name).exists() else self.folder for name in (INPUTS_FILE, CITY_FILE)
        )
        with suppress(InputError):
            record = storage.load(record_at / INPUTS_FILE, INPUTS_KIND)[1]
            if record["key"] == key and _digest(city := load_city(city_at)) == record["city"]:
                return Prepared(city, record["notes"], [])
        return None


@contextmanager
def open_workspace(folder: Path | str) -> Iterator[Workspace]:
    """Hold `folder` for one job. Its work outlives a kill or a full disk, so that the job can resume."""
    workspace = Workspace(Path(folder).absolute())
    work, is_new = workspace.work, not workspace.folder.exists()
    if not is_new and not workspace.folder.is_dir():
        raise InputError(f"{folder} is a file. Give --out a folder.")
    resuming = work.is_dir() and any(work.iterdir())
    if work.is_symlink() or (resuming and not (work / _MARK).exists()):
        raise InputError(f"Refusing to overwrite {work}, which is not ours. Move it, or change --out.")
    work.mkdir(parents=True, exist_ok=True)
    (work / _MARK).write_text("*\n")
    try:
        lock = FileLock(work / "lock").acquire(timeout=0).lock
    except Timeout as error:
        raise InputError(f"Another xgail is at work in {folder}. Wait for it, or change --out.") from error
    keep = True
    try:
        yield workspace
        keep = False
    except InputError:
        keep = resuming  # a slip in an option must not cost the work of an earlier, killed job
        raise
    finally:
        lock.release()
        if not keep:
            # The mark goes last, so that a kill here does not leave a folder that looks like someone else's.
            for path in sorted(work.iterdir(), key=lambda path: path.name == _MARK):
                shutil.rmtree(path) if path.is_dir() else path.unlink()
            work.rmdir()
            if is_new and not any(workspace.folder.iterdir()):
                workspace.folder.rmdir()


def prepare_into(
    sources: Any,
    out: Path | str,
    settings: Settings | None = None,
    options: ReadOptions | None = None,
    *,
    scheduler: str | None = None,
    progress: bool = False,
) -> Prepared:
    """What `xgail prepare` does: `prepare_city`, saved in `out`, and resumed if it was killed."""
    with open_workspace(out) as workspace:
        prepared = workspace.prepare(
            sources, settings or Settings(), options or ReadOptions(), scheduler=scheduler, progress=progress
        )
        folder = workspace.folder
        is_trained = (folder / CITY_FILE).exists() and any(folder.glob("strategy-*.safetensors"))
        if is_trained and load_city(folder).fingerprint() != prepared.city.fingerprint():
            prepared = replace(prepared, notes=[*prepared.notes, _OUTDATED])
        workspace.publish(CITY_FILE, INPUTS_FILE)
    return prepared


def reading_notes(folder: Path, city: City) -> list[str]:
    """How the files behind a saved city were understood, if that was recorded."""
    with suppress(InputError):
        record = storage.load(folder / INPUTS_FILE, INPUTS_KIND)[1]
        if record["city"] == _digest(city):
            return record["notes"]
    return []


def _digest(city: City) -> str:
    return storage.fingerprint({}, {"statistics": city.fingerprint(), "summary": city.summary})


def _key(files: list[Path], settings: Any) -> str:
    """Changes with the settings, the release, or any write to a file, even one that keeps its size and date.

    The time of a file's last change of status cannot be set back, and costs nothing to read.
    """
    facts = [
        (str(file.absolute()), (stat := file.stat()).st_size, stat.st_mtime_ns, stat.st_ctime_ns)
        for file in files
    ]
    return storage.fingerprint(
        {}, {"files": facts, "settings": repr(settings), "release": version("xgail-lib")}
    )


def _read_once(read: Callable[[], Traces], scratch: Path, key: str | None) -> Traces:
    """The partitions that a killed job left for this `key`, or else new ones.

    Traces that fit in memory are not written down: reading them again takes a few seconds.
    """
    record = scratch / "traces.npz"
    with suppress(InputError):
        header = storage.load(record, _PARTITIONS_KIND)[1]
        if key and header.pop("key") == key:
            parts = [Partition(scratch / path, ids) for path, ids in header.pop("partitions")]
            return Traces(parts, **header)
    record.unlink(missing_ok=True)
    shutil.rmtree(scratch, ignore_errors=True)
    traces = read()
    if not traces.partitions[0].columns:
        listed = [(str(part.path.relative_to(scratch)), part.ids) for part in traces.partitions]
        storage.save(record, _PARTITIONS_KIND, {}, vars(traces) | {"partitions": listed, "key": key})
    return traces
