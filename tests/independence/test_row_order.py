"""LCIT on designed experiments, whose rows come sorted and whose columns are full of ties."""

from itertools import product

import numpy as np
import pytest

from causallearn_pnlflow import LCIT
from causallearn_pnlflow.independence.lcit import layout

NAMES = ["switch", "dose", "ward", "batch", "design", "rounded", "outcome", "passed"]
NOMINAL = ["ward", "batch"]
QUERIES = [
    ("batch", "outcome", []),
    ("batch", "passed", []),
    ("batch", "ward", ["passed"]),
    ("ward", "outcome", ["batch"]),
    ("rounded", "outcome", ["dose"]),
    ("rounded", "passed", ["batch", "design"]),
    ("dose", "passed", ["switch", "design"]),
    ("switch", "outcome", ["ward", "batch"]),
    ("batch", "rounded", ["outcome"]),
]


def p_values(values, queries, names=NAMES):
    place = names.index
    test = LCIT(values, nominal=list(map(place, NOMINAL)))
    return [test(place(x), place(y), map(place, given)) for x, y, given in queries]


@pytest.fixture
def factorial(rng):
    factors = np.array(list(product(range(2), range(3), range(4), range(15))), float)
    e = rng.normal(size=(3, len(factors)))
    design = rng.normal(size=60).repeat(6)
    return np.column_stack([factors, design, (factors[:, 1] + e[0]).round(1), e[1], e[2] > 0])


@pytest.mark.parametrize("rows_per_fit", [40_000, 200])
def test_rows_columns_labels_and_units_change_nothing(factorial, rows_per_fit, rng, monkeypatch):
    monkeypatch.setattr(layout, "_MAX_ROWS_PER_FIT", rows_per_fit)
    other = 1.8 * factorial + 273.15
    other[:, 2:4] = rng.permutation(15)[factorial[:, 2:4].astype(int)]
    other[:, [0, 7]] *= -1
    found = p_values(rng.permutation(other)[:, ::-1], QUERIES, NAMES[::-1])
    assert found == pytest.approx(p_values(factorial, QUERIES), rel=1e-5)


def test_columns_outside_a_query_break_no_tie(factorial):
    (among_all,) = p_values(factorial, [("ward", "outcome", ["batch"])])
    # The design stays, since it shows which rows repeat together.
    assert LCIT(factorial[:, [2, 6, 3, 4]], nominal=[0, 2])(0, 1, [2]) == pytest.approx(among_all)


def test_sorted_designs_keep_the_level_and_the_power(rng):
    """Twenty designs, each run at the same fifteen speeds."""
    found = []
    for _ in range(20):
        speed, designs = np.tile(np.linspace(1, 4, 15), 20), rng.normal(size=(20, 3)).repeat(15, 0)
        wear = designs[:, 1] + rng.normal(size=300)
        test = LCIT(np.column_stack([speed, designs, wear > 0, wear + speed > 2.5]))
        found.append([test(0, y, [2, 3]) for y in (1, 4, 5)])
    factor, unrelated, related = (np.array(found) < 0.05).sum(0)
    assert (factor, related) == (0, 20)
    assert unrelated <= 3
