"""Replace a file's text all at once, or not at all."""

import os
import shutil
import uuid
from pathlib import Path


def write_atomically(path: Path, text: str) -> os.stat_result:
    """Write UTF-8 beside the file and rename it into place. Return the new file's status."""
    # A rename needs no permission on the file that it replaces.
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(f"{path} is read-only. It was left untouched.")
    draft = path.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        with draft.open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        status = draft.stat()
        draft.replace(path)
        return status
    finally:
        draft.unlink(missing_ok=True)
