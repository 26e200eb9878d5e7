import numpy as np
import pytest
import torch
from scipy.stats import norm

from causallearn_pnlflow.inputs.readers import read_table
from causallearn_pnlflow.mechanisms.categorical import logit_likelihood
from causallearn_pnlflow.mechanisms.columns import prepare_columns
from causallearn_pnlflow.mechanisms.fitting import fit_batch
from causallearn_pnlflow.mechanisms.interval import interval_likelihood
from causallearn_pnlflow.mechanisms.parent_sets import ParentSet


def prepared(*columns):
    return prepare_columns(read_table(np.column_stack(columns)), 0, torch.device("cpu"))


def fit_first(columns, row_weights=None, model="auto"):
    """The first column's fit to all the others."""
    row_weights = columns[0].observed if row_weights is None else row_weights
    return fit_batch([ParentSet(0, tuple(range(1, len(columns))))], columns, [row_weights], model)[
        0
    ]


def fit(*columns, **options):
    return fit_first(prepared(*columns), **options)


EFFECTS = {
    "linear": lambda x, z, e: x - z + e,
    "distorted": lambda x, z, e: np.exp(np.sin(2 * x) + z + 0.5 * e),
    "interacting": lambda x, z, e: np.tanh(x) * np.tanh(z) + 0.2 * e,
    "varying spread": lambda x, z, e: np.sin(x) + np.exp(np.tanh(z)) * e,
    "rating": lambda x, z, e: np.digitize(x**2 + z + e, [-1, 0, 1, 2]),
    "yes or no": lambda x, z, e: x + z + e > 0.5,
}


@pytest.mark.parametrize("law", ["normal", "uniform", "laplace", "exponential"])
def test_the_true_noise_is_recovered_through_a_distortion(law, rng):
    x, z = rng.normal(size=(2, 1000))
    e = getattr(rng, law)(size=1000)
    y = np.exp(np.sin(2 * x) + np.tanh(x) * np.tanh(z) + 0.5 * e / e.std())
    with_logs = prepare_columns(read_table(np.c_[y, x, z]), 0, torch.device("cpu"), logs=True)
    assert np.corrcoef(fit_first(with_logs).noise, e)[0, 1] > 0.96
    # A search may not use logs, so its flow must learn the whole distortion.
    assert np.corrcoef(fit(y, x, z).noise, e)[0, 1] > 0.94


@pytest.mark.parametrize("model", ["pnl", "location-scale"])
def test_on_every_scale_the_gain_is_the_mutual_information(model, rng):
    x, e = rng.normal(size=(2, 5000))
    assert fit(2 * x + e, x, model=model).evidence / 5000 == pytest.approx(np.log(5) / 2, abs=0.02)


def test_a_linear_gaussian_pair_has_equal_evidence_both_ways(rng):
    x, e = rng.normal(size=(2, 1000))
    assert fit(x + 0.05 * e, x).evidence == pytest.approx(fit(x, x + 0.05 * e).evidence, abs=0.5)


def test_ranks_are_not_charged_for_their_roughness(rng):
    pairs = [(x + 0.1 * e, x) for x, e in rng.normal(size=(12, 2, 1000))]
    losses = [fit(*pair).evidence - fit(*pair, model="pnl").evidence for pair in pairs]
    assert abs(np.mean(losses)) < 12


@pytest.mark.parametrize("effect", EFFECTS)
def test_a_weight_of_0_drops_a_row_and_a_weight_of_2_repeats_it(effect, rng):
    x, z, e = rng.normal(size=(3, 900))
    columns, counts = (
        prepared(EFFECTS[effect](x, z, e), x, z),
        torch.tensor(rng.choice([0, 1, 1, 2], 900)),
    )
    weighted = fit_first(columns, counts.double())
    rows = torch.arange(900).repeat_interleave(counts)
    repeated = fit_first([column.on(rows) for column in columns])
    assert weighted.evidence == pytest.approx(repeated.evidence, abs=1e-3)
    torch.testing.assert_close(weighted.noise[rows], repeated.noise, atol=1e-4, rtol=0)


def test_a_set_fits_the_same_alone_and_in_a_batch_of_any_others(rng):
    x, z, w, e = rng.normal(size=(4, 400))
    effects = [effect(x, z, e) for effect in EFFECTS.values()]
    columns = prepared(x, z, w, np.digitize(w, [-1, 1]), *effects)
    sets = [
        ParentSet(effect, parents)
        for effect in range(4, len(columns))
        for parents in [(), (1,), (0, 1), (0, 1, 2, 3)]
    ]
    weights = list(torch.tensor(rng.choice([0, 0.5, 1, 1], (len(sets), 400))))
    for own, rows, batched in zip(sets, weights, fit_batch(sets, columns, weights), strict=True):
        (alone,) = fit_batch([own], columns, [rows])
        assert batched.evidence == pytest.approx(alone.evidence, abs=1e-6)
        torch.testing.assert_close(batched.noise, alone.noise, atol=1e-6, rtol=0)


@pytest.mark.parametrize("n_parents", [2, 9])
def test_the_spread_varies_however_many_parents_there_are(n_parents, rng):
    *parents, e = rng.normal(size=(n_parents + 1, 2000))
    y = np.sum(parents, axis=0) + (1.2 + np.tanh(parents[-1])) * e
    assert np.corrcoef(fit(y, *parents).noise, e)[0, 1] > 0.98


def test_an_interaction_is_found_among_many_parents(rng):
    *parents, e = rng.uniform(-1, 1, (9, 1500))
    y = np.sum(parents, axis=0) + 2 * parents[2] * parents[5] + 0.3 * e
    assert np.corrcoef(fit(y, *parents).noise, e)[0, 1] > 0.95


def test_an_interaction_of_fast_waves_is_found(rng):
    x, z, e = rng.normal(size=(3, 1500))
    y = np.cos(3 * np.pi * norm.cdf(x / 1.3)) * np.cos(np.pi * norm.cdf(z / 1.3)) + e
    assert np.corrcoef(fit(y, x, z).noise, e)[0, 1] > 0.95


def test_a_rounded_effects_evidence_is_close_to_the_true_models(rng):
    x, e = rng.normal(size=(2, 3000))
    y = np.round(2 * x + 0.2 * e)
    mass = norm.cdf(y + 0.5, 2 * x, 0.2) - norm.cdf(y - 0.5, 2 * x, 0.2)
    shares = (y[:, None] == y).mean(1)
    assert abs(fit(y, x).evidence / 3000 - np.log(mass / shares).mean()) < 0.03


def test_the_interval_likelihoods_derivatives_match_autograd(rng):
    end_terms = torch.tensor(rng.uniform(size=(2, 3, 20)).cumsum(axis=0))
    units, weights = (
        torch.tensor(rng.normal(size=(4, 20))),
        torch.tensor(rng.uniform(size=7)) / 2,
    )
    rows = torch.tensor(rng.uniform(size=20))

    def exact(weights):
        ends = weights[4:] @ end_terms + weights[:4] @ units
        return (torch.special.ndtr(ends).diff(dim=0).log() * rows).sum()

    found = interval_likelihood(end_terms, torch.zeros(2, 20), units, rows, weights[None].numpy())
    gradient, curvature = found.derivatives()
    np.testing.assert_allclose(found.log_likelihood[0], exact(weights))
    np.testing.assert_allclose(gradient[0], torch.autograd.functional.jacobian(exact, weights))
    np.testing.assert_allclose(curvature[0], -torch.autograd.functional.hessian(exact, weights))


def test_the_logit_likelihoods_gradient_matches_autograd(rng):
    levels, rows = torch.tensor(rng.integers(3, size=40)), torch.tensor(rng.uniform(size=40))
    units, weights = (
        torch.tensor(rng.normal(size=(4, 40))),
        torch.tensor(rng.normal(size=(3, 4))),
    )

    def exact(weights):
        return -(
            torch.nn.functional.cross_entropy((weights @ units).T, levels, reduction="none") * rows
        ).sum()

    found = logit_likelihood(torch.eye(3).double()[:, levels], units, rows, weights.numpy())
    np.testing.assert_allclose(found.log_likelihood[0], exact(weights))
    np.testing.assert_allclose(found.derivatives()[0], torch.func.grad(exact)(weights))
