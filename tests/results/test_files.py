"""Saves that are killed, or that meet other saves."""

import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from causallearn_pnlflow.results import files
from causallearn_pnlflow.results.files import write_atomically

# The module is run by its path, since importing the package takes seconds.
PAUSED_SAVE = """
import os, runpy, sys
def pause(descriptor):
    print("drafted", flush=True)
    sys.stdin.read()
os.fsync = pause
runpy.run_path(sys.argv[1])["write_atomically"](sys.argv[2], "theirs")
"""


@pytest.fixture
def start_save():
    def start(path):
        command = [sys.executable, "-IS", "-c", PAUSED_SAVE, files.__file__, path]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        process = stack.enter_context(subprocess.Popen(command, text=True, **pipes))
        assert process.stdout.readline() == "drafted\n"
        return process

    with ExitStack() as stack:
        yield start


@pytest.mark.parametrize("name", ["graph.json", "[a]+ (1).json", "g" * 120])
def test_the_next_save_removes_a_killed_saves_draft_alone(name, tmp_path, start_save):
    path, notes = tmp_path / name, tmp_path / f"{name}.draft"
    path.write_text("old")
    path.chmod(0o600)
    notes.write_text("mine")
    (process := start_save(path)).kill()
    process.wait()
    (draft,) = set(tmp_path.iterdir()) - {path, notes}
    assert draft.name.startswith(name[:40])
    assert draft.stat().st_mode == path.stat().st_mode
    assert path.read_text() == "old"
    write_atomically(path, "new")
    assert {f: f.read_text() for f in tmp_path.iterdir()} == {path: "new", notes: "mine"}


def test_a_save_that_is_overtaken_still_succeeds(tmp_path, start_save):
    process = start_save(path := tmp_path / "graph.json")
    write_atomically(path, "ours")
    assert path.read_text() == "ours"
    process.communicate()
    assert process.returncode == 0
    assert [file.read_text() for file in tmp_path.iterdir()] == ["theirs"]


def test_a_rename_waits_for_a_reader_as_windows_needs(tmp_path, monkeypatch):
    replace, refusals = Path.replace, [PermissionError(13, "Access is denied")] * 2

    def refuse_at_first(draft, file):
        if refusals:
            raise refusals.pop()
        return replace(draft, file)

    monkeypatch.setattr(Path, "replace", refuse_at_first)
    write_atomically(tmp_path / "graph.json", "new")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["new"]
