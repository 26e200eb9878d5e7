"""LCIT's results on disk: one JSON file, tied to one data set and one set of options."""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path

from ..inputs import Floats
from .atomic_file import write_atomically

FORMAT = "causallearn_pnlflow LCIT cache"
VERSION = 1


class ResultFile:
    """P-values by query. Each new one is on disk before `add` returns.

    No handle stays open and nothing waits for exit, so copies of this object are safe and an
    interrupt loses nothing.
    """

    def __init__(
        self, path: str | os.PathLike[str], values: Floats, settings: Mapping[str, object]
    ) -> None:
        if not isinstance(path, str | os.PathLike):
            raise TypeError(f"cache_path must be a path, not {path!r}.")
        self._path = Path(path).expanduser().resolve()
        self._header = {
            "format": FORMAT,
            "version": VERSION,
            "shape": list(values.shape),
            "data_sha256": hashlib.sha256(values.astype("<f8").tobytes()).hexdigest(),
            "settings": dict(settings),
        }
        self.p_values: dict[str, float] = {}
        # Formatting every float again at every write would soon cost more than the tests.
        self._lines: list[str] = []
        self._seen: tuple[int, int, int] | None = None
        if self._path.exists():
            self._absorb()
        else:
            self._write()

    def add(self, query: str, p_value: float) -> None:
        """Store a result, beside any that another test object has stored since."""
        if self._path.exists() and _stamp(self._path.stat()) != self._seen:
            self._absorb()
        self._remember(query, p_value)
        self._write()

    def _remember(self, query: str, p_value: float) -> None:
        if query not in self.p_values:
            self._lines.append(f"\n{json.dumps(query)}: {json.dumps(p_value)}")
            self.p_values[query] = p_value

    def _absorb(self) -> None:
        stamp = _stamp(self._path.stat())
        try:
            stored = json.loads(self._path.read_bytes())
        except (ValueError, IsADirectoryError) as error:
            raise self._refusal("is damaged or is not JSON") from error
        if not isinstance(stored, dict) or stored.get("format") != FORMAT:
            raise self._refusal("is not an LCIT cache")
        for field, fault in (
            ("version", "is in a format version that this release does not know"),
            ("shape", "was made for other data"),
            ("data_sha256", "was made for other data"),
            ("settings", f"was made with other settings, {stored.get('settings')}"),
        ):
            if stored.get(field) != self._header[field]:
                raise self._refusal(fault)
        p_values = stored.get("p_values")
        if not isinstance(p_values, dict) or not all(map(_is_p_value, p_values.values())):
            raise self._refusal("is damaged: it holds something other than p-values")
        for query, p_value in p_values.items():
            self._remember(query, float(p_value))
        self._seen = stamp

    def _write(self) -> None:
        header = json.dumps(self._header).removesuffix("}")
        text = f'{header}, "p_values": {{{",".join(self._lines)}\n}}}}\n'
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._seen = _stamp(write_atomically(self._path, text))

    def _refusal(self, fault: str) -> ValueError:
        return ValueError(
            f"The cache {self._path} {fault}. It was left untouched: choose another cache_path, "
            "or delete it."
        )


def _stamp(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_ino, status.st_mtime_ns, status.st_size


def _is_p_value(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value <= 1
