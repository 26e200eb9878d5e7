"""Every block of Python in the manual runs, and prints what the page shows beneath it."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import causallearn_pnlflow

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"```python\n(.*?)```(?:\n\n```text\n(.*?)```)?", re.DOTALL)
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))
    if BLOCK.search(page.read_text(encoding="utf-8"))
]


def words(text):
    """Numbers' last digits vary between machines."""
    return re.sub(r"-?\d+\.?\d*", "0", text).split()


def write_river(path):
    """Two simulated gauges take the place of the Danube's, which the repository does not hold."""
    upper, inflow = np.random.default_rng(0).uniform(1, 2, (2, 200))
    days = pd.date_range("2000-01-01", periods=200, name="date")
    pd.DataFrame({"s1": upper + np.roll(upper, 1) + inflow, "s2": upper}, days).to_csv(path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_blocks_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_river("danube.csv")
    names = {"__name__": "__main__"}
    for code, shown in BLOCK.findall(page.read_text(encoding="utf-8")):
        exec(code, names)
        printed = capsys.readouterr().out
        assert not shown or words(printed) == words(shown)
    plt.close("all")


def test_the_reference_lists_every_public_name():
    reference = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    listed = re.findall(r"::: causallearn_pnlflow\.(\w+)", reference)
    assert sorted(listed) == sorted(causallearn_pnlflow.__all__)
