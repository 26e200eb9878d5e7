"""Every block of Python in the manual runs, and prints what the page shows beneath it."""

import re
from decimal import Decimal
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import causallearn_pnlflow

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"```python\n(.*?)```(?:\n\n```text\n(.*?)```)?", re.DOTALL)
# A rounded number has a point or an exponent, or is a percentage or in nats. The rest is text.
TOKEN = re.compile(r"(-?\d+(?:\.\d+(?:e[-+]\d+)?|e[-+]\d+|(?=%| \+/-| nats)))|(\w+|\S)")
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))
    if BLOCK.search(page.read_text(encoding="utf-8"))
]


def agree(printed, shown):
    """Names and counts must be equal, and rounded numbers close. Spacing does not matter."""
    ours, theirs = TOKEN.findall(printed), TOKEN.findall(shown)
    return len(ours) == len(theirs) and all(map(tokens_agree, ours, theirs))


def tokens_agree(printed, shown):
    """Another machine may round the last digit the other way, or differ by 1%."""
    if not (printed[0] and shown[0]):
        return printed == shown
    ours, theirs = Decimal(printed[0]), Decimal(shown[0])
    last_digit = Decimal(1).scaleb(min(n.as_tuple().exponent for n in (ours, theirs)))
    return abs(ours - theirs) <= max(last_digit, abs(theirs) / 100)


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("0.68", "0.69", True),
        ("-43.8", "-43.5", True),
        ("0.00", "-0.00", True),
        ("1e-12", "9e-13", True),
        ("18%", "19%", True),
        ("  ", " ", True),
        ("-43.8", "43.8", False),
        ("0.68", "0.71", False),
        ("0.68", "nan", False),
        ("1e-12", "1e-05", False),
        ("X1", "X2", False),
        ("lag2", "lag1", False),
        ("-->", "<--", False),
        ("7 edges", "8 edges", False),
        (" 7 edges", "", False),
    ],
)
def test_outputs_may_differ_only_by_rounding(old, new, same):
    shown = "X1 --> y_lag2  (0.68): -43.8 and 0.00, p = 1e-12, 18% of 7 edges"
    assert agree(shown.replace(old, new), shown) == same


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
        assert not shown or agree(printed, shown), f"{page.name} now prints:\n{printed}"
    plt.close("all")


def test_the_reference_lists_every_public_name():
    reference = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    listed = re.findall(r"::: causallearn_pnlflow\.(\w+)", reference)
    assert sorted(listed) == sorted(causallearn_pnlflow.__all__)
