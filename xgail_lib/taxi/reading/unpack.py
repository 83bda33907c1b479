"""From paths, folders and archives to plain files on disk.

An archive's members are written under serial numbers, never under their own names, and links are not
followed. So nothing in an archive can choose where it lands.
"""

import bz2
import errno
import gzip
import lzma
import os
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path, PurePosixPath
from typing import IO, Any

from xgail_lib.errors import InputError

MAX_EXPANSION = 100  # traces shrink 4 to 10 times when packed
ALWAYS_ALLOWED_BYTES = 256 * 2**20
MAX_MEMBERS = 1_000_000
MAX_DEPTH = 4

TEXT = {".csv", ".tsv", ".txt", ".dat", ".tab", ".psv", ".log", ""}
PARQUET = {".parquet", ".pq"}
WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".ods"}
_COMPRESSED: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".tgz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
_PACKED = {*_COMPRESSED, ".tar", ".zip"}
_NOTES = ("readme", "license", "licence", "changelog", "citation")
_DAMAGE = (EOFError, OSError, RuntimeError, zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile)


@dataclass(frozen=True)
class File:
    """Bytes at `path` that the user knows as `name`, such as traces.zip/day1.csv."""

    path: Path
    name: PurePosixPath

    @property
    def suffix(self) -> str:
        return self.name.suffix.lower()


@dataclass
class Listing:
    files: list[File] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)

    def wants(self, name: PurePosixPath, inside: PurePosixPath) -> bool:
        """Whether a file found at `inside` a folder or archive may hold traces. Notes those that do not."""
        if any(part.startswith((".", "__MACOSX", "~$")) and part != ".." for part in inside.parts):
            return False
        known = name.suffix.lower() in TEXT | PARQUET | WORKBOOKS | _PACKED or name.suffix[1:].isdigit()
        if known and not name.name.lower().startswith(_NOTES) and name.name not in ("_cabs.txt", "_SUCCESS"):
            return True
        self.skipped.append(str(name))
        return False


def list_files(paths: Iterable[str | os.PathLike[str]]) -> Listing:
    """The files that `paths` name or hold, each once, with archives still packed."""
    listing = Listing()
    for path in map(Path, paths):
        if path.is_dir():
            for found in _walk(path, set()):
                if listing.wants(name := _shown(found), PurePosixPath(*found.relative_to(path).parts)):
                    listing.files.append(File(found, name))
        else:
            listing.files.append(File(path, _shown(path)))
    for file in listing.files:
        if not file.path.is_file():
            raise InputError(f"There is no file or folder at {file.name}. Check the path.")
    listing.files = list({os.path.realpath(file.path): file for file in listing.files}.values())
    return listing


def unpack(packed: Listing, scratch: Path) -> Listing:
    """The same listing with each archive replaced by its members."""
    plain = Listing(skipped=list(packed.skipped))
    targets = (scratch / f"member{number}" for number in count())
    for file in packed.files:
        _Unpacker(file, plain, targets, scratch).add(file)
    return plain


class _Unpacker:
    """Opens one of the user's files, and any archives inside it, within one allowance of bytes."""

    def __init__(self, source: File, plain: Listing, targets: Iterator[Path], scratch: Path) -> None:
        self.source, self.plain, self.targets, self.scratch = source, plain, targets, scratch
        self.limit = max(ALWAYS_ALLOWED_BYTES, MAX_EXPANSION * source.path.stat().st_size)
        self.used = self.members = 0

    def add(self, file: File, depth: int = 0) -> None:
        size = file.path.stat().st_size
        if not size:
            raise InputError(f"{file.name} is empty. Export it again, or remove it.")
        if depth > MAX_DEPTH:
            raise InputError(f"{file.name} lies more than {MAX_DEPTH} archives deep. Unpack it yourself.")
        try:
            if file.suffix not in _PACKED:
                if file.suffix in WORKBOOKS - {".xls"}:
                    with zipfile.ZipFile(file.path) as workbook:
                        self._spend(sum(member.file_size for member in workbook.infolist()))
                self.plain.files.append(file)
                return
            # What comes out of an inner archive takes its place on disk.
            self.used -= size if depth else 0
            members = list({".zip": self._zip, ".tar": self._tar}.get(file.suffix, self._stream)(file))
        except _DAMAGE as error:
            if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
                raise  # the disk's fault, not the archive's; EINVAL is a seek to a damaged offset
            name = file.name if depth > 1 else self.source.name
            raise InputError(
                f"{name} is cut off, damaged or locked ({error}). Download or copy it again."
            ) from error
        if depth:
            file.path.unlink()
        for member in members:
            self.add(member, depth + 1)

    def _stream(self, file: File) -> Iterator[File]:
        name = file.name.with_suffix(".tar" if file.suffix == ".tgz" else "")
        with _COMPRESSED[file.suffix](file.path) as stream:
            yield self._write(stream, name, declared=False)

    def _zip(self, file: File) -> Iterator[File]:
        with zipfile.ZipFile(file.path) as archive:
            names = {
                member: name
                for member in archive.infolist()
                if (name := self._member(file, member.filename, not member.is_dir()))
                and member.external_attr >> 28 != 0o12  # a symbolic link
            }
            self._spend(sum(member.file_size for member in names))
            for member, name in names.items():
                with archive.open(member) as stream:
                    yield self._write(stream, name)

    def _tar(self, file: File) -> Iterator[File]:
        with file.path.open("rb") as raw, tarfile.open(fileobj=raw, mode="r:") as archive:
            for member in archive:
                name = self._member(file, member.name, not member.isdir())
                if name and member.isfile() and (stream := archive.extractfile(member)):
                    self._spend(member.size)
                    yield self._write(stream, name)
                elif name:
                    self.plain.skipped.append(str(name))
            # tarfile takes a cut between two members for the end.
            raw.seek(archive.offset)
            if raw.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                raise EOFError("its end marker is missing")

    def _member(self, archive: File, inside: str, is_file: bool) -> PurePosixPath | None:
        self.members += 1
        if self.members > MAX_MEMBERS:
            raise InputError(f"{self.source.name} has more than {MAX_MEMBERS:,} members. Unpack it yourself.")
        relative = _shown(Path(inside.replace("\\", "/").lstrip("/")))
        name = archive.name / relative
        return name if is_file and self.plain.wants(name, relative) else None

    def _write(self, stream: IO[bytes], name: PurePosixPath, declared: bool = True) -> File:
        path = next(self.targets)
        with path.open("xb") as target:
            while chunk := stream.read(2**20):
                self._spend(0 if declared else len(chunk))
                target.write(chunk)
        return File(path, name)

    def _spend(self, size: int) -> None:
        self.used += size
        if self.used > self.limit:
            raise InputError(
                f"{self.source.name} unpacks to more than {self.limit / 2**20:,.0f} MB, the limit for an "
                f"archive of its size. If you trust it, unpack it yourself and give the folder."
            )
        if size and size > shutil.disk_usage(self.scratch).free:
            raise InputError(f"There is no room in {self.scratch} to unpack {self.source.name}. Free some.")


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Files under `folder` in name order, through links but not round a loop of them."""
    seen.add(folder.resolve())
    for path in sorted(folder.iterdir()):
        if not path.is_dir():
            yield path
        elif not path.name.startswith(".") and path.resolve() not in seen:
            yield from _walk(path, seen)


def _shown(path: Path) -> PurePosixPath:
    """A name that can be printed and stored, even if its bytes are not UTF-8."""
    name = path.as_posix().encode(errors="surrogateescape").decode(errors="backslashreplace")
    return PurePosixPath(name)
