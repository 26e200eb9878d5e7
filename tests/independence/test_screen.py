"""The rough test that many x share in pruning."""

from functools import partial

import numpy as np
import pytest
import torch

from causallearn_pnlflow.independence.gaps import OnCompleteRows
from causallearn_pnlflow.independence.lcit import tester
from causallearn_pnlflow.independence.query import Query
from causallearn_pnlflow.inputs.readers import read_table

N_ROWS, N_CANDIDATES = 400, 40


def screened(y, z, xs, nominal=()):
    """The p-value of each x against y given z."""
    table = read_table(np.column_stack([*xs, y, *z]), missing="drop").with_nominal(nominal)
    build = partial(tester.FastLcit, device=torch.device("cpu"), screen_level=0.05)
    given = tuple(range(len(xs) + 1, len(table.names)))
    test = OnCompleteRows(table, build, gaps_in_x=True)
    return np.array(test([Query(x, len(xs), given) for x in range(len(xs))]))


def with_gaps(values, rng):
    return np.where(rng.random(values.shape) < 0.2, np.nan, values)


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("n_given", [0, 1, 6])
def test_one_regression_serves_every_x_and_holds_the_level(n_given, gaps, rng, monkeypatch):
    fits, fit = [], tester.conditional_latent
    monkeypatch.setattr(tester, "conditional_latent", lambda *a: fits.append(1) or fit(*a))
    found = []
    for _ in range(5):
        z, e = rng.normal(size=(n_given, N_ROWS)), rng.normal(size=(N_CANDIDATES + 1, N_ROWS))
        y, xs = np.abs(z).sum(0) + e[0], np.abs(z).sum(0) + e[1:]
        xs[0] += 0.6 * e[0]
        found.append(
            screened(with_gaps(y, rng), z, with_gaps(xs, rng)) if gaps else screened(y, z, xs)
        )
    linked, idle = np.split(np.array(found), [1], 1)
    # With gaps, the few small p-values are confirmed, by two regressions each.
    assert len(fits) in (range(15, 50) if gaps else [5]) if n_given else not fits
    assert linked.max() < 0.001
    assert (idle < 0.05).mean() < 0.09
    assert 0.42 < idle.mean() < 0.65


@pytest.mark.parametrize("y_is_nominal", [False, True])
def test_classes_with_gaps_are_screened_and_then_confirmed(y_is_nominal, rng):
    z, e = rng.normal(size=(1, N_ROWS)), rng.normal(size=(N_CANDIDATES + 1, N_ROWS))
    e[1] += e[0]
    y, *xs = np.digitize(z + e, [-1.2, 0.7]).astype(float)
    nominal = range(0, N_CANDIDATES + y_is_nominal, 2)
    linked, *idle = screened(
        y if y_is_nominal else z[0] + e[0], z, with_gaps(np.array(xs), rng), nominal
    )
    assert linked < 0.001
    assert np.sum(np.less(idle, 0.05)) <= 5
    assert 0.35 < np.mean(idle) < 0.7


def test_gaps_that_depend_on_y_make_no_dependence(rng):
    z, e = rng.normal(size=(2, N_ROWS)), rng.normal(size=(7, N_ROWS))
    y, xs = z.sum(0) + e[0], z.sum(0) + 0.3 * e[1:]
    lost = y + 0.3 * rng.normal(size=xs.shape) > 0
    assert screened(y, z, np.where(lost, np.nan, xs)).min() > 0.005
