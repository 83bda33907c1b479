"""Files that are written whole or not at all, name their kind and format, and hold no pickle.

Weights go into safetensors files. Counts and replays, which compress well, go into `.npz` files.
Both carry a JSON header, and both notice damage when they are read.
"""

import hashlib
import json
import os
import uuid
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from xgail_lib.errors import InputError

FORMAT = 2
_HEADER = "xgail"

Arrays = dict[str, np.ndarray]
Header = dict[str, Any]


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path` in one step, so that a kill or a full disk leaves the earlier file whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def fingerprint(arrays: Mapping[str, np.ndarray], header: Mapping[str, Any]) -> str:
    """A SHA-256 digest that changes whenever any value, shape, type or name does."""
    digest = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.dtype.str}{array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()


def save(path: Path, kind: str, arrays: Mapping[str, Any], header: Mapping[str, Any] | None = None) -> None:
    """Write named arrays or tensors and a JSON header to a `.safetensors` or `.npz` file.

    An existing file is replaced only if it is one of ours, of the same kind.
    """
    check_replaceable(path, kind)
    plain = {name: _as_array(value) for name, value in arrays.items()}
    contents = json.loads(json.dumps(header or {}))
    envelope = json.dumps(
        {"kind": kind, "format": FORMAT, "sha256": fingerprint(plain, contents), "header": contents}
    )
    if path.suffix == ".safetensors":
        write_atomically(path, safetensors.numpy.save(plain, {_HEADER: envelope}))
    else:
        buffer = BytesIO()
        members = {**plain, _HEADER: np.frombuffer(envelope.encode(), np.uint8)}
        np.savez_compressed(buffer, **members)  # type: ignore[arg-type]
        write_atomically(path, buffer.getvalue())


def load(path: Path, kind: str) -> tuple[Arrays, Header]:
    """Read what `save` wrote, or say why the file cannot be trusted."""
    if not path.is_file():
        raise InputError(f"There is no {kind} at {path}. Check the folder, or run the step that makes it.")
    damaged = f"{path} is damaged or is not a {kind} of ours. Restore it, or delete it and make it again."
    try:
        arrays, envelope = _read(path)
        version, found, digest, header = (envelope[key] for key in ("format", "kind", "sha256", "header"))
        newer = version > FORMAT
    except MemoryError:
        raise
    except Exception as error:  # zip, zlib, NumPy, safetensors and JSON each fail in ways of their own
        raise InputError(damaged) from error
    if newer:
        raise InputError(f"{path} has format {version}; this release reads up to {FORMAT}. Upgrade xgail.")
    if found != kind:
        raise InputError(f"{path} holds a {found}, not a {kind}.")
    if digest != fingerprint(arrays, header):
        raise InputError(damaged)
    return arrays, header


def check_replaceable(path: Path, kind: str) -> None:
    """Raise unless `path` is free or holds an intact file of ours, of this kind."""
    if path.exists():
        try:
            load(path, kind)
        except InputError as error:
            raise InputError(f"Refusing to overwrite: {error}") from error


def under(group: str, arrays: Arrays) -> Arrays:
    """The arrays named `group/...`, without that prefix."""
    prefix = f"{group}/"
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def _read(path: Path) -> tuple[Arrays, Header]:
    if path.suffix == ".safetensors":
        with safetensors.safe_open(path, "numpy") as file:
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            return arrays, json.loads(file.metadata()[_HEADER])
    with path.open("rb") as stream, np.load(stream, allow_pickle=False) as archive:
        arrays = dict(archive)
    arrays.pop("allow_pickle", None)  # release 0.1.0 stored this option as an array, under NumPy 2.0 and 2.1
    return arrays, json.loads(arrays.pop(_HEADER).tobytes())


def _as_array(value: Any) -> np.ndarray:
    array = np.asarray(value.detach().cpu() if hasattr(value, "detach") else value, order="C")
    if array.dtype.hasobject:
        raise ValueError("An array of Python objects could only be stored as a pickle.")
    return array
