"""The envelope of what users save: strict JSON with a format, a version and a checksum."""

import hashlib
import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, is_dataclass
from typing import Any, NamedTuple

import numpy as np

from .files import FilePath, read_json, write_atomically

Record = dict[str, Any]


class FileFormat(NamedTuple):
    """A kind of file. Migration k turns a record of version k + 1 into one of the next."""

    name: str
    migrations: Sequence[Callable[[Record], Record]] = ()

    @property
    def version(self) -> int:
        """The version that is written."""
        return len(self.migrations) + 1

    def write(self, path: FilePath, record: Mapping[str, object]) -> None:
        """Write a field to a line. Arrays become lists, and NaN becomes null."""
        content = _plain(record)
        header = {"format": self.name, "version": self.version, "sha256": _checksum(content)}
        lines = [
            f'"{key}": {json.dumps(value, ensure_ascii=False, allow_nan=False)}'
            for key, value in (header | content).items()
        ]
        write_atomically(path, "{\n" + ",\n".join(lines) + "\n}\n")

    def read(self, path: FilePath) -> Record:
        """What `write` was given, in plain Python types and in the current version."""
        record = read_json(path, self.name)
        version, checksum = record.pop("version", None), record.pop("sha256", None)
        if isinstance(version, int) and version > self.version:
            raise ValueError(
                f"{path} has format version {version}, which is newer than this release's "
                f"{self.version}. Upgrade causallearn_pnlflow to open it."
            )
        if version not in range(1, self.version + 1) or checksum != _checksum(record):
            raise ValueError(f"{path} is damaged: its content has changed since it was saved.")
        return self.migrated(record, int(version))

    def migrated(self, record: Record, version: int) -> Record:
        """A record of some version, in the current one."""
        for migrate in self.migrations[version - 1 :]:
            record = migrate(record)
        return record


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
