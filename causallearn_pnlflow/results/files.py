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
    file = as_path(path)
    if (size := file.stat().st_size) > limit:
        raise ValueError(f"{path} has {size:,} bytes, which is over the limit of {limit:,}.")
    return file.read_bytes()


def read_json(path: FilePath, format_name: str) -> dict[str, Any]:
    """The object in a JSON file whose field "format" has this name."""
    content = read_bytes(path, MAX_JSON_BYTES)
    try:
        text = content.decode(json.detect_encoding(content))
        # Parsing takes twenty times a file's size in memory, which a foreign file is not worth.
        stored = json.loads(text) if format_name in text else None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is damaged or is not JSON: {error}.") from None
    if not isinstance(stored, dict) or stored.pop("format", None) != format_name:
        raise ValueError(f"{path} is not a {format_name}.")
    return stored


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
