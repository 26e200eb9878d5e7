"""Users' files: bounded reads, and writes that replace a file all at once or not at all."""

import json
import os
import shutil
import uuid
from pathlib import Path
from typing import Any

FilePath = str | os.PathLike[str]

# The largest file that we write is a pair's, at about 120 bytes a row.
MAX_JSON_BYTES = 2**30
# About what parsing allocates, in bytes, for each list, object, item and half of a string.
_PARSING_COSTS = {b"[": 80, b"{": 200, b",": 40, b'"': 30}
# Large files of ours are mostly numbers of 17 digits, which cost two to four times their size. The
# allowance covers their matrices of zeros and ones, and all of a small file.
_MAX_EXPANSION, _ALLOWANCE = 6, 2**28
_BLOCK_BYTES = 2**20


def as_path(path: FilePath, option: str = "path") -> Path:
    """The absolute path of a regular file, or of one that does not exist yet."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"{option} must be a path, not {path!r}.")
    file = Path(path).expanduser().resolve()
    if file.exists() and not file.is_file():
        raise ValueError(f"{path} is not a regular file. It was left untouched.")
    return file


def read_bytes(path: FilePath, limit: int) -> bytes:
    """The content of a regular file of at most `limit` bytes."""
    return _bounded(path, limit).read_bytes()


def _bounded(path: FilePath, limit: int) -> Path:
    file = as_path(path)
    if (size := file.stat().st_size) > limit:
        raise ValueError(f"{path} has {size:,} bytes, which is over the limit of {limit:,}.")
    return file


def read_json(path: FilePath, format_name: str) -> dict[str, Any]:
    """The object in a JSON file whose field "format" has this name."""
    file = _bounded(path, MAX_JSON_BYTES)
    try:
        stored = json.loads(file.read_bytes()) if _worth_parsing(file, format_name) else None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is damaged or is not JSON: {error}.") from None
    if not isinstance(stored, dict) or stored.pop("format", None) != format_name:
        raise ValueError(f"{path} is not a {format_name}.")
    return stored


def _worth_parsing(file: Path, format_name: str) -> bool:
    """Whether a file is small, or else names the format and would parse as cheaply as ours do.

    It is read a block at a time, so a refusal takes no memory.
    """
    size, cost, named, end = 0, 0, False, b""
    with file.open("rb") as stream:
        while block := stream.read(_BLOCK_BYTES):
            size += len(block)
            cost += sum(each * block.count(mark) for mark, each in _PARSING_COSTS.items())
            if cost > _ALLOWANCE + _MAX_EXPANSION * size:
                return False
            if not named:
                # Without its zero bytes, ASCII text in UTF-16 or UTF-32 reads as it does in UTF-8.
                text = end + block.replace(b"\0", b"")
                named, end = format_name.encode() in text, text[-len(format_name) :]
    return named or size < _BLOCK_BYTES


def write_atomically(path: FilePath, text: str) -> None:
    """Write UTF-8 beside the file, and rename it into place."""
    file = as_path(path)
    if not file.parent.is_dir():
        raise FileNotFoundError(f"Cannot save {path}: there is no folder {file.parent}.")
    # A rename needs no permission on the file that it replaces.
    if file.exists() and not os.access(file, os.W_OK):
        raise PermissionError(f"{path} is read-only. It was left untouched.")
    draft = file.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        with draft.open("w", encoding="utf-8") as stream:
            stream.write(text)
            stream.flush()
            os.fsync(stream.fileno())
        if file.exists():
            shutil.copymode(file, draft)
        draft.replace(file)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        if draft.exists():
            draft.unlink()
