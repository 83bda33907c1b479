"""From paths, folders and archives to plain files on disk, each known by its content.

An archive's members are written under serial numbers, never under their own names, and links are not
followed. So nothing in an archive can choose where it lands.
"""

import bz2
import errno
import gzip
import lzma
import os
import re
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import IO, Any

from xgail_lib.errors import InputError

MAX_EXPANSION = 100  # traces shrink 4 to 10 times when packed
ALWAYS_ALLOWED_BYTES = 256 * 2**20
MAX_MEMBERS = 1_000_000
MAX_DEPTH = 4

_KINDS = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<bz2>BZh\d1AY)|(?P<xz>\xfd7zXZ)|(?P<tar>.{257}ustar)|(?P<zip>PK[\3\5])"
    rb"|(?P<parquet>PAR1[\0-\x1f])|(?P<workbook>\xd0\xcf\x11\xe0)",
    re.DOTALL,
)
_COMPRESSED: dict[str, Callable[[Path], Any]] = {"gzip": gzip.open, "bz2": bz2.open, "xz": lzma.open}
_DAMAGE = (EOFError, OSError, RuntimeError, zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile)
_ENDINGS = re.compile(r"|\.(csv|tsv|txt|dat|tab|psv|log|parquet|pq|xls[xm]?|ods|t?gz|bz2|xz|tar|zip|\d+)")
_HIDDEN = re.compile(r"(^|/)(\.(?!\./)|__MACOSX|~\$|_temporary/)")
# Notes, and what Cabspotting, Hive and Spark leave beside their data.
_NOT_TRACES = re.compile(r"(readme|licen[sc]e|changelog|citation).*|_cabs\.txt|_[^.]*|.*_\$folder\$")
_MAY_BE_EMPTY = re.compile(r"part-\d+.*|\d{6}_\d+")  # a Hive or Spark task that had no rows


@dataclass(frozen=True)
class File:
    """Bytes at `path` that the user knows as `name`, such as traces.zip/day1.csv."""

    path: Path
    name: PurePosixPath
    kind: str = "text"
    rows: int = 0  # this and the rest are filled in when it is opened; rough for text
    encoding: str = "utf-8"
    lines_above: int = 0  # those of any titles and header


@dataclass
class Listing:
    files: list[File] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)

    def wants(self, name: PurePosixPath, inside: str, start: bytes) -> bool:
        """Whether a file found at `inside` a folder or archive may hold traces. Notes those that do not."""
        if _HIDDEN.search(inside) or (not start and _MAY_BE_EMPTY.fullmatch(name.name)):
            return False
        readable = _ENDINGS.fullmatch(name.suffix.lower()) or start.startswith(b"PAR1")
        if readable and not _NOT_TRACES.fullmatch(name.name.lower()):
            return True
        self.skipped.append(str(name))
        return False


def list_files(paths: Iterable[str | os.PathLike[str]]) -> Listing:
    """The files that `paths` name or hold, each once, with archives still packed."""
    listing = Listing()
    for path in map(Path, paths):
        for found in _walk(path, set()) if path.is_dir() else [path]:
            if found == path or listing.wants(
                _shown(found), found.relative_to(path).as_posix(), _start(found)
            ):
                if not found.is_file():
                    raise InputError(f"There is no file or folder at {_shown(found)}. Check the path.")
                listing.files.append(File(found, _shown(found)))
    listing.files = list({os.path.realpath(file.path): file for file in listing.files}.values())
    return listing


def unpack(packed: Listing, new_paths: Iterator[Path]) -> Listing:
    """The same listing with each archive replaced by its members."""
    plain = Listing(skipped=list(packed.skipped))
    for file in packed.files:
        _Unpacker(file, plain, new_paths).add(file)
    return plain


class _Unpacker:
    """Opens one of the user's files, and any archives inside it, within one allowance of bytes."""

    def __init__(self, source: File, plain: Listing, new_paths: Iterator[Path]) -> None:
        self.source, self.plain, self.new_paths = source, plain, new_paths
        self.limit = max(ALWAYS_ALLOWED_BYTES, MAX_EXPANSION * source.path.stat().st_size)
        self.used = self.members = 0

    def add(self, file: File, depth: int = 0) -> None:
        if depth > MAX_DEPTH:
            raise InputError(f"{file.name} lies more than {MAX_DEPTH} archives deep. Unpack it yourself.")
        try:
            kind = self._kind_of(file)
            if kind in ("text", "parquet", "workbook"):
                self.plain.files.append(replace(file, kind=kind))
                return
            self.used -= file.path.stat().st_size if depth else 0  # its members take its place on disk
            members = [self._write(name, stream) for name, stream in self._members(file, kind)]
        except _DAMAGE as error:
            if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
                raise  # the disk's fault, not the archive's; EINVAL is a seek to a damaged offset
            name = file.name if depth > 1 else self.source.name
            raise InputError(f"{name} is cut off, damaged or locked ({error}). Copy it again.") from error
        if depth:
            file.path.unlink()
        for member in members:
            self.add(member, depth + 1)

    def _kind_of(self, file: File) -> str:
        found = _KINDS.match(_start(file.path))
        if found and found.lastgroup == "zip":
            with zipfile.ZipFile(file.path) as archive:
                if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
                    self._spend(sum(member.file_size for member in archive.infolist()))
                    return "workbook"
        return str(found.lastgroup) if found else "tar" if file.name.suffix == ".tar" else "text"

    def _members(self, file: File, kind: str) -> Iterator[tuple[PurePosixPath, IO[bytes]]]:
        if kind in _COMPRESSED:
            with _COMPRESSED[kind](file.path) as stream:
                yield PurePosixPath(re.sub(r"(?i)\.(gz|bz2|xz)$", "", str(file.name))), stream
            return
        for inside, stream in _zip_members(file.path) if kind == "zip" else _tar_members(file.path):
            self.members += 1
            if self.members > MAX_MEMBERS:
                raise InputError(f"{self.source.name} has over {MAX_MEMBERS:,} members. Unpack it yourself.")
            relative = _shown(Path(inside.replace("\\", "/").lstrip("/")))
            if stream is None:
                self.plain.skipped.append(str(file.name / relative))
            elif self.plain.wants(file.name / relative, str(relative), stream.peek(4)):
                yield file.name / relative, stream

    def _write(self, name: PurePosixPath, stream: IO[bytes]) -> File:
        path = next(self.new_paths)
        with path.open("xb") as target:
            while chunk := stream.read(2**20):
                self._spend(len(chunk))
                if len(chunk) > shutil.disk_usage(path).free:
                    raise InputError(f"There is no room to unpack {self.source.name}. Free some.")
                target.write(chunk)
        return File(path, name)

    def _spend(self, size: int) -> None:
        self.used += size
        if self.used > self.limit:
            raise InputError(
                f"{self.source.name} unpacks to more than {self.limit / 2**20:,.0f} MB, the limit for an "
                f"archive of its size. If you trust it, unpack it yourself and give the folder."
            )


def _zip_members(path: Path) -> Iterator[tuple[str, Any]]:
    """Each member's name and content, which is None for a link."""
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            if not member.is_dir():
                yield member.filename, None if member.external_attr >> 28 == 0o12 else archive.open(member)


def _tar_members(path: Path) -> Iterator[tuple[str, Any]]:
    with path.open("rb") as raw, tarfile.open(fileobj=raw, mode="r:") as archive:
        for member in archive:
            if not member.isdir():
                yield member.name, archive.extractfile(member) if member.isfile() else None
        raw.seek(archive.offset)  # tarfile takes a cut between two members for the end
        if raw.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise EOFError("its end marker is missing")


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Files under `folder` in name order, through links but not round a loop of them."""
    seen.add(folder.resolve())
    for path in sorted(folder.iterdir()):
        if not path.is_dir():
            yield path
        elif not path.name.startswith(".") and path.resolve() not in seen:
            yield from _walk(path, seen)


def _start(path: Path) -> bytes:
    if not (path.is_file() and os.access(path, os.R_OK)):
        return b""
    with path.open("rb") as raw:
        return raw.read(262)


def _shown(path: Path) -> PurePosixPath:
    """A name that can be printed and stored, even if its bytes are not UTF-8."""
    return PurePosixPath(path.as_posix().encode(errors="surrogateescape").decode(errors="backslashreplace"))
