"""Coarse, seeded checks of level and power. benchmarks/calibration.py measures them properly."""

import numpy as np
import pytest
import torch

from causallearn_pnlflow import LCIT
from causallearn_pnlflow.independence.lcit import layout, tester
from causallearn_pnlflow.independence.query import Query
from causallearn_pnlflow.inputs.readers import read_table

N_ROWS = 500


def p_values(draw, n_given, n_draws, rng):
    found = []
    for _ in range(n_draws):
        z = rng.normal(size=(n_given, N_ROWS))
        x, y = draw(z, rng.normal(size=(2, N_ROWS)))
        found.append(LCIT(np.column_stack([x, y, *z]))(0, 1, range(2, 2 + n_given)))
    return np.array(found)


def labelled(z, e):
    z[0] = np.digitize(z[0], np.linspace(-2, 2, 24))
    return np.sin(z[0] ** 2) + 0.5 * e


def many_labels(z, e):
    z[0] = np.argsort(z[0]) % 100
    return np.sin(z[0] ** 2) + 0.5 * e


def piled_at_bounds(z, e):
    latent = z[0].copy()
    z[0] = np.tanh(3 * latent)
    return latent + 0.5 * e


NULLS = {
    "distorted": (2, lambda z, e: np.exp(np.sin(2 * z[0]) + z[1] ** 2 + 0.5 * e)),
    "low noise": (1, lambda z, e: np.abs(z[0]) + 0.03 * e),
    "low noise, three causes": (3, lambda z, e: z.sum(0) + 0.05 * e),
    "shared spread": (2, lambda z, e: np.exp(z[0]) * e),
    "interaction": (4, lambda z, e: np.tanh(2 * z[0]) * np.cos(2 * z[2]) + 0.4 * e),
    "ridge": (6, lambda z, e: np.tanh(z.sum(0)) + 0.3 * e),
    "heavy tails": (1, lambda z, e: z[0] + e / np.abs(np.roll(e, 1, 1))),
    "binary": (1, lambda z, e: z[0] ** 2 + e > 1),
    "binary, three causes": (3, lambda z, e: z[0] ** 2 + np.sin(2 * z[1]) + z[2] + 0.7 * e > 1),
    "mostly zeros": (2, lambda z, e: np.maximum(z[0] + z[1] + e - 1, 0)),
    "arbitrary labels": (1, labelled),
    "many labels": (1, many_labels),
    "z piled at its bounds": (1, piled_at_bounds),
}
ALTERNATIVES = {
    "monotone": lambda z, e: (z[0] + e[0], z[1] + 0.25 * e[0] + e[1]),
    "even": lambda z, e: (z[0] + e[0], z[1] + 0.25 * e[0] ** 2 + e[1]),
    "wavy": lambda z, e: (e[0], z[1] + 0.6 * np.cos(3 * e[0]) + e[1]),
    "spread": lambda z, e: (z[0] + e[0], z[1] + np.exp(0.25 * e[0]) * e[1]),
    "curved": lambda z, e: (2 * z[0] + e[0], 0.1 * (2 * z[0] + e[0]) ** 2 + e[1]),
    "sign flips": lambda z, e: (e[0], 0.4 * np.sign(z[0]) * e[0] + e[1]),
    "binary": lambda z, e: (z[0] + e[0] > 0, z[1] + 0.6 * e[0] + e[1] > 0),
}


@pytest.mark.parametrize("name", NULLS)
def test_holds_its_level(name, rng):
    n_given, draw = NULLS[name]
    found = p_values(draw, n_given, 100, rng)
    # An exact test passes each bound with probability above 0.99.
    assert (found < 0.05).sum() <= 11
    assert 0.38 < found.mean() < 0.62


@pytest.mark.parametrize("name", ALTERNATIVES)
def test_has_power(name, rng):
    assert (p_values(ALTERNATIVES[name], 2, 15, rng) < 0.05).sum() >= 13


@pytest.mark.parametrize("name", ["distorted", "shared spread"])
def test_rows_that_are_fitted_in_parts_keep_the_level_and_the_power(name, rng, monkeypatch):
    monkeypatch.setattr(layout, "_MAX_ROWS_PER_FIT", N_ROWS // 2)
    assert (p_values(NULLS[name][1], 2, 40, rng) < 0.05).sum() <= 6
    assert (p_values(ALTERNATIVES["monotone"], 2, 10, rng) < 0.05).sum() >= 9


@pytest.mark.parametrize("n_parts", [1, 2])
@pytest.mark.parametrize("name", ALTERNATIVES)
def test_the_screen_of_pruning_lets_every_kind_of_dependence_through(
    name, n_parts, rng, monkeypatch
):
    monkeypatch.setattr(layout, "_MAX_ROWS_PER_FIT", N_ROWS)
    found = []
    for _ in range(5):
        z, e, others = rng.normal(size=(3, 2, n_parts * N_ROWS))
        table = read_table(np.column_stack([*ALTERNATIVES[name](z, e), *z, *others]))
        test = tester.FastLcit(table, torch.device("cpu"), screen_level=0.1)
        found.append(test([Query(x, 1, (2, 3)) for x in (0, 4, 5)]))
    assert (np.array(found)[:, 0] < 0.05).sum() >= 4
    assert np.median(np.array(found)[:, 1:]) > 0.1
