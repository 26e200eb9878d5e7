"""Users' files: bounded reads, and writes that replace a file all at once or not at all."""

import json
import os
import re
import shutil
import time
import uuid
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

FilePath = str | os.PathLike[str]

# The largest file that we write is a pair's, at about 120 bytes a row.
MAX_JSON_BYTES = 2**30
# About what parsing allocates, in bytes, for each list, object, item and half of a string.
_PARSING_COSTS = {"[": 80, "{": 200, ",": 40, '"': 30}
# Large files of ours are mostly numbers of 17 digits, which cost two to four times their size. The
# allowance covers their matrices of zeros and ones, and all of a small file.
_MAX_EXPANSION, _ALLOWANCE = 6, 2**28
_BLOCK_CHARACTERS = 2**20
# UTF-8, with or without the byte order mark that some editors add.
_ENCODING = "utf-8-sig"
# Windows refuses a rename for as long as a reader, a virus scanner or another save has the file.
_RENAME_PAUSES_SECONDS = (0.01, 0.03, 0.1, 0.3, 1.0)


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
        worthwhile = _worth_parsing(file, format_name)
        stored = json.loads(file.read_text(_ENCODING)) if worthwhile else None
    except UnicodeDecodeError:
        raise ValueError(
            f"{path} is damaged or is not JSON in UTF-8. If it was converted to another encoding, "
            "save it as UTF-8."
        ) from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is damaged or is not JSON in UTF-8: {error}.") from None
    if not isinstance(stored, dict) or stored.pop("format", None) != format_name:
        raise ValueError(f"{path} is not a {format_name}.")
    return stored


def _worth_parsing(file: Path, format_name: str) -> bool:
    """Whether a file is small, or else names the format and would parse as cheaply as ours do.

    It is read a block at a time, so a refusal takes no memory.
    """
    size, cost, named, end = 0, 0, False, ""
    with file.open(encoding=_ENCODING) as stream:
        while block := stream.read(_BLOCK_CHARACTERS):
            size += len(block)
            cost += sum(each * block.count(mark) for mark, each in _PARSING_COSTS.items())
            if cost > _ALLOWANCE + _MAX_EXPANSION * size:
                return False
            if not named:
                text = end + block
                named, end = format_name in text, text[-len(format_name) :]
    return named or size < _BLOCK_CHARACTERS


def write_atomically(path: FilePath, text: str) -> None:
    """Write UTF-8 to a draft beside the file, and rename it into place.

    A save that succeeds removes the file's other drafts. Most were left by killed saves. If one
    belongs to a save still under way, that save writes it again. So no lock is needed, and no guess
    at whether a process, perhaps on another machine, is alive.
    """
    file = as_path(path)
    if not file.parent.is_dir():
        raise FileNotFoundError(f"Cannot save {path}: there is no folder {file.parent}.")
    # A rename needs no permission on the file that it replaces.
    if file.exists() and not os.access(file, os.W_OK):
        raise PermissionError(f"{path} is read-only. It was left untouched.")
    # The name is cut to fit the limit on its length, and the checksum stands for the whole of it.
    prefix = f"{file.name[:40]}.{zlib.crc32(os.fsencode(file.name)):08x}"
    try:
        while not _replace_through(file.with_name(f"{prefix}{uuid.uuid4().hex}.draft"), file, text):
            pass
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    _remove_drafts(file.parent, prefix)


def _replace_through(draft: Path, file: Path, text: str) -> bool:
    """Whether the file now holds the text. It does not if another save removed the draft."""
    try:
        with draft.open("x", encoding="utf-8") as stream:
            # This comes first, so that the draft of a private file is private too.
            with suppress(FileNotFoundError):
                shutil.copymode(file, draft)
            stream.write(text)
            stream.flush()
            os.fsync(stream.fileno())
        try:
            _rename(draft, file)
        except FileNotFoundError:
            if draft.exists():
                raise
            return False
        return True
    finally:
        with suppress(OSError):
            draft.unlink()


def _rename(draft: Path, file: Path) -> None:
    for pause in _RENAME_PAUSES_SECONDS:
        with suppress(PermissionError):
            draft.replace(file)
            return
        time.sleep(pause)
    draft.replace(file)


def _remove_drafts(folder: Path, prefix: str) -> None:
    """The file is already saved, so a draft that cannot be removed is left for the next save."""
    pattern = re.compile(re.escape(prefix) + r"[0-9a-f]{32}\.draft")
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if pattern.fullmatch(entry.name):
                with suppress(OSError):
                    Path(entry).unlink()
