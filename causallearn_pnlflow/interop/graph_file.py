"""The envelope of a saved graph: strict JSON with a format, a version and a checksum."""

import hashlib
import json
import math
import os
from collections.abc import Mapping
from dataclasses import asdict, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .atomic_file import write_atomically

FORMAT = "causallearn_pnlflow graph"
VERSION = 1


def write_record(path: str | os.PathLike[str], record: Mapping[str, object]) -> None:
    """Write a field to a line. Arrays become lists, and NaN becomes null."""
    file = Path(path).expanduser().resolve()
    if not file.parent.is_dir():
        raise FileNotFoundError(f"Cannot save {path}: there is no folder {file.parent}.")
    content = _plain(record)
    fields = {"format": FORMAT, "version": VERSION, "sha256": _checksum(content), **content}
    lines = [
        f'"{key}": {json.dumps(value, ensure_ascii=False, allow_nan=False)}'
        for key, value in fields.items()
    ]
    write_atomically(file, "{\n" + ",\n".join(lines) + "\n}\n")


def read_record(path: str | os.PathLike[str]) -> dict[str, Any]:
    """What `write_record` was given, in plain Python types."""
    try:
        stored = json.loads(Path(path).expanduser().read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is damaged or is not JSON: {error}.") from error
    if not isinstance(stored, dict) or stored.pop("format", None) != FORMAT:
        raise ValueError(f"{path} is not a graph that causallearn_pnlflow saved.")
    version, checksum = stored.pop("version", None), stored.pop("sha256", None)
    if isinstance(version, int) and version > VERSION:
        raise ValueError(
            f"{path} has format version {version}, which is newer than this release's {VERSION}. "
            "Upgrade causallearn_pnlflow to open it."
        )
    if version != VERSION or checksum != _checksum(stored):
        raise ValueError(f"{path} is damaged: its content has changed since it was saved.")
    return stored


def _plain(value: object) -> Any:  # noqa: ANN401
    if is_dataclass(value) and not isinstance(value, type):
        value = asdict(value)
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and math.isnan(value) else value


def _checksum(content: Mapping[str, object]) -> str:
    """It survives a JSON formatter, which may reorder keys and write 1.0 as 1."""
    canonical = json.loads(json.dumps(content), parse_int=float)
    return hashlib.sha256(json.dumps(canonical, sort_keys=True).encode()).hexdigest()
