import numpy as np
import pandas as pd
import pytest

from causallearn_pnlflow import cafpono_order, cafpono_pair, edge_stability, invariant_parents
from causallearn_pnlflow.inputs.counters import row_counters
from causallearn_pnlflow.inputs.readers import read_table

ROWS = np.arange(300)


@pytest.mark.parametrize(
    ("name", "make", "is_counter"),
    [
        ("k", lambda r: ROWS + 10_001, True),
        ("k", lambda r: ROWS[::-1], True),
        ("k", lambda r: np.sort(r.choice(2000, 300, replace=False)), True),
        ("k", lambda r: np.where(r.random(300) < 0.2, np.nan, ROWS), True),
        ("k", lambda r: r.integers(3, size=300).argsort(kind="stable"), True),
        ("Unnamed: 0", lambda r: r.permutation(3000)[:300], True),
        ("index", lambda r: ROWS % 100, True),
        ("patient_id", lambda r: 10 * r.permutation(300), True),
        ("CustomerID", lambda r: r.permutation(300), True),
        ("Paid", lambda r: r.permutation(300), False),
        ("age", lambda r: np.sort(r.integers(18, 90, 300)), False),
        ("income", lambda r: np.sort(r.integers(10**6, size=300)), False),
        ("dose", lambda r: np.linspace(0, 5, 300), False),
        ("dose", lambda r: 5 * ROWS, False),
        ("rank", lambda r: r.permutation(300), False),
        ("hour", lambda r: ROWS % 24, False),
        ("index", lambda r: r.integers(90, 200, 300), False),
    ],
)
def test_counters_are_told_from_sorted_measurements(name, make, is_counter, rng):
    assert row_counters(read_table({name: make(rng)}, None, "drop")) == [0] * is_counter


def test_counters_are_isolated_and_change_nothing_else(chain):
    data = chain.sort_values("a")
    counted = data.assign(up=range(400), down=range(400, 0, -1))
    with pytest.warns(UserWarning, match="'up', 'down' counts the rows"):
        graph = cafpono_order(counted, show_progress=False)
    expected = cafpono_order(data, show_progress=False).probabilities
    np.testing.assert_array_equal(graph.probabilities, np.pad(expected, (0, 2)))
    with pytest.raises(ValueError, match="'up' counts the rows"):
        cafpono_pair(counted.up, counted.b)


def test_a_counter_is_isolated_in_small_subsamples_too(rng):
    data = {"k": ROWS[:64], "y": ROWS[:64] + 5 * rng.normal(size=64)}
    with pytest.warns(UserWarning, match="'k' counts the rows"):
        assert not edge_stability(data, n_resamples=4, show_progress=False).adjacencies.any()


def test_a_counter_or_a_clock_does_not_mend_a_broken_set(rng):
    x, e = rng.normal(size=(2, 300))
    data = pd.DataFrame({"k": ROWS, "time": 60.5 * ROWS, "x": x, "y": x + e + 2 * (ROWS >= 150)})
    with pytest.warns(UserWarning, match="'(k|time)'.*isolated|No invariant set"):
        assert not invariant_parents(data, "y", ROWS >= 150).invariant
