import numpy as np
import pytest
import torch

from causallearn_pnlflow.independence.exact_hsic import exact_hsic
from causallearn_pnlflow.independence.hsic import hsic


def by_definition(a, b):
    centring = np.eye(len(a)) - 1 / len(a)
    k, m = (np.exp(-(np.subtract.outer(v, v) ** 2)) for v in (a, b))
    return np.trace(k @ centring @ m @ centring) / len(a) ** 2


def test_matches_the_n_by_n_form(rng):
    a, b = rng.normal(size=(2, 200)), rng.laplace(size=(3, 200))
    b[0] += a[0] ** 2
    expected = np.array([[by_definition(u, v) for v in b] for u in a])
    assert hsic(torch.tensor(a), torch.tensor(b)).statistic.numpy() == pytest.approx(expected, 1e-3)


def test_holds_its_level_and_sees_uncorrelated_dependence(rng):
    a, b = torch.tensor(rng.normal(size=(2, 70, 200)))
    p_values = hsic(a, b).p_value
    assert 0.035 < (p_values < 0.05).double().mean() < 0.065
    assert (p_values < 0.001).double().mean() < 0.003
    assert hsic(a[:1], a[:1] * b[:1]).p_value < 1e-4


def test_exact_form_matches_the_definition_across_blocks(rng, monkeypatch):
    monkeypatch.setattr("causallearn_pnlflow.independence.exact_hsic._MAX_BLOCK_CELLS", 5000)
    a, b = 3 * rng.normal(size=(2, 90)), rng.normal(size=(1, 90))
    expected = np.array([[by_definition(u, b[0])] for u in a])
    assert exact_hsic(torch.tensor(a), torch.tensor(b)).statistic.numpy() == pytest.approx(expected)


def test_exact_form_holds_its_level(rng):
    a, b = torch.tensor(rng.normal(size=(2, 40, 150)))
    assert 0.03 < (exact_hsic(a, b).p_value < 0.05).double().mean() < 0.07
