"""LCIT on sparse, rare and nominal columns. benchmarks/calibration.py measures it properly."""

import numpy as np
import pandas as pd
import pytest
import torch

from causallearn_pnlflow import LCIT
from causallearn_pnlflow.independence.lcit.tester import FastLcit
from causallearn_pnlflow.independence.query import Query
from causallearn_pnlflow.inputs.readers import read_table

N_ROWS = 600


def sparse(rng, size):
    return (rng.random(size) < 0.02) * rng.exponential(50, size)


def ask(*columns, nominal=()):
    return LCIT(np.column_stack(columns), nominal=nominal)(0, 1, range(2, len(columns)))


def test_sparse_columns_hold_the_level(rng):
    found = np.array([LCIT(sparse(rng, (2000, 2)))(0, 1) for _ in range(60)])
    assert found.min() > 0.001
    assert (found < 0.05).sum() <= 4


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("given", [(), (2,), (2, 3)])
def test_rare_values_that_never_meet_are_no_evidence(given, binary, rng):
    data = np.column_stack([sparse(rng, (2000, 3)), rng.normal(size=2000)])
    data[data[:, 0] > 0, 1] = 0
    if binary:
        data[:, :2] = data[:, :2] > 0
    # Independent columns like these fail to meet nearly half of the time.
    assert LCIT(data)(0, 1, given) > 0.05
    screened = FastLcit(read_table(data), torch.device("cpu"), screen_level=0.01)
    assert min(screened([Query(0, 1, given), Query(1, 0, given)])) > 0.05


@pytest.mark.parametrize("given", [(), (2,)])
def test_rare_values_that_meet_often_are_evidence(given, rng):
    data = np.column_stack([sparse(rng, (2000, 2)), rng.normal(size=2000)])
    data[np.flatnonzero(data[:, 0])[:12], 1] = rng.exponential(50, 12)
    assert LCIT(data)(0, 1, given) < 0.001


def point_mass(rng, e):
    z = (rng.random(N_ROWS) < 0.2) * rng.exponential(size=N_ROWS) ** 2
    return *(3.0 * (z > 0) + e), z


def class_means(rng, e):
    z = rng.integers(60, size=N_ROWS)
    return *(3 * rng.normal(size=60)[z] + e), z


def class_spreads(rng, e):
    z = rng.integers(30, size=N_ROWS)
    return *(np.exp(rng.normal(size=30))[z] * e), z


def class_slopes(rng, e):
    z, w = rng.integers(12, size=N_ROWS), rng.normal(size=N_ROWS)
    return *(rng.normal(size=12)[z] * w + e), z, w


def classes_of_a_measurement(rng, e):
    z = rng.normal(size=N_ROWS)
    return *(np.digitize(z + e, [-1, 0, 1]) * 3 % 4), z


def rare_classes(rng, e):
    return rng.zipf(2.5, size=e.shape)


@pytest.mark.parametrize(
    ("draw", "nominal"),
    [
        (point_mass, []),
        (class_means, [2]),
        (class_spreads, [2]),
        (class_slopes, [2]),
        (classes_of_a_measurement, [0, 1]),
        (rare_classes, [0, 1]),
    ],
)
def test_holds_its_level(draw, nominal, rng):
    found = [ask(*draw(rng, rng.normal(size=(2, N_ROWS))), nominal=nominal) for _ in range(20)]
    # An exact test passes each bound with probability above 0.99.
    assert sum(p_value < 0.05 for p_value in found) <= 4
    assert np.mean(found) > 0.34


@pytest.mark.parametrize("n_classes", [9, 300])
def test_finds_class_effects_that_follow_no_order(n_classes, rng):
    x, (z, e) = rng.integers(n_classes, size=3000), rng.normal(size=(2, 3000))
    y = z + 0.4 * (-1) ** x + e
    assert ask(x, y, nominal=[0]) < 0.001
    assert ask(x, y, z, nominal=[0]) < 0.001
    assert ask(x, np.digitize(y, [-1, 0, 1]), z, nominal=[0, 1]) < 0.001


def test_finds_an_effect_within_hundreds_of_classes(rng):
    z, e = rng.integers(500, size=3000), rng.normal(size=(2, 3000))
    x, y = 2 * rng.normal(size=500)[z] + e
    assert ask(x, y, z, nominal=[2]) > 0.01
    assert ask(x, y + 0.2 * e[0], z, nominal=[2]) < 0.001


def test_labels_change_nothing(rng):
    codes = rng.integers([2, 5, 40], size=(N_ROWS, 3))
    y = rng.normal(size=N_ROWS)
    relabelled = pd.DataFrame(
        {"a": np.array(["yes", "no"])[codes[:, 0]], "b": codes[:, 1] * 2 % 5}
        | {"c": pd.Categorical(rng.permutation(40)[codes[:, 2]]), "y": y}
    )
    one = LCIT(np.column_stack([codes, y]), nominal=[0, 1, 2])
    other = LCIT(relabelled, nominal=["b"])
    for query in [(1, 2, []), (0, 3, [1]), (2, 3, [0, 1]), (0, 1, [2, 3])]:
        assert one(*query) == other(*query)


def test_a_class_for_each_row_leaves_nothing_to_compare(rng):
    x, e = rng.normal(size=(2, 100))
    assert ask(x, x + e, np.arange(100), nominal=[2]) == 1
    assert ask(np.arange(100), x, e, nominal=[0]) > 0.01


def test_a_class_that_z_determines_is_independent_given_z(rng):
    town = rng.integers(30, size=N_ROWS)
    y = rng.normal(size=30)[town] + rng.normal(size=N_ROWS)
    assert ask(town % 4, y, town, nominal=[0, 2]) > 0.05
