import numpy as np
import pytest

from causallearn_pnlflow import cafpono_pair, simulate


@pytest.mark.parametrize("noise", ["gaussian", "uniform", "laplace"])
def test_orients_post_nonlinear_pairs(noise):
    pairs = [simulate.pair(noise=noise, random_state=seed).data for seed in range(10)]
    assert sum(cafpono_pair(data).score > 0 for data in pairs) >= 9


def test_reports_both_directions(chain):
    graph = cafpono_pair(chain.a, chain.b)
    assert (graph.verdict, graph.cause, graph.effect) == ("directed", "a", "b")
    assert graph.forward.p_value > 0.05 > graph.backward.p_value
    assert graph.forward.hsic < graph.backward.hsic
    assert graph.forward.log_likelihood > graph.backward.log_likelihood
    assert np.corrcoef(graph.forward.noise, np.log(chain.b) - 2 * chain.a**2)[0, 1] > 0.95


def test_swapping_the_columns_negates_the_score_even_with_ties(chain):
    data = chain[["a", "b"]].round(1)
    graph, swapped = cafpono_pair(data), cafpono_pair(data.b, data.a)
    assert swapped.score == -graph.score
    assert swapped == graph
    assert np.array_equal(swapped.backward.noise, graph.forward.noise)


def test_units_and_a_wild_outlier_change_nothing(chain):
    wild = chain.b.mask(chain.b == chain.b.max(), 1e300)
    expected = pytest.approx(cafpono_pair(chain.a, chain.b).score)
    assert cafpono_pair(chain.a * 1e-150, chain.b * 1e150).score == expected
    assert cafpono_pair(chain.a, wild).score == expected


@pytest.mark.filterwarnings("ignore:Too few")
def test_awkward_columns_give_finite_evidence(rng):
    for n_rows in (30, 300):
        x = rng.normal(size=n_rows)
        for y in (x**2, x > 0, x == x.max(), np.maximum(x, 1), rng.poisson(np.exp(x))):
            graph = cafpono_pair(x, y)
            fits = [[f.hsic, f.p_value, f.log_likelihood] for f in (graph.forward, graph.backward)]
            assert np.isfinite([graph.score, *np.ravel(fits), *graph.forward.noise]).all()
