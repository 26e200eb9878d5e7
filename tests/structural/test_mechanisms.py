"""A model's means match the rows', and its noise's shape may follow the parents."""

import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.stats import kstest

from causallearn_pnlflow import fit_model
from causallearn_pnlflow.mechanisms.codings import EffectCodings
from causallearn_pnlflow.mechanisms.fitted import RegimeMechanism, fitted_mechanism
from causallearn_pnlflow.structural.model_file import _parameters, _parameters_record


def fitted(data):
    return fit_model(data, nx.DiGraph([(name, "y") for name in data if name != "y"]))


def means(model, data, **do):
    """Each row's mean outcome, over an even grid of its noise."""
    system, shares = model._system, (np.arange(200) + 0.5) / 200
    values = data.assign(**do)[model._names].to_numpy(float).T.repeat(len(shares), 1)
    drawn = system.quantile(model._names.index("y"), np.tile(shares, len(data)), values)
    return drawn.reshape(len(data), -1).mean(1)


OUTCOMES = {
    "weak": lambda x, t, e, u: np.sin(2 * x) + 0.1 * t + e,
    "skewed": lambda x, t, e, u: np.exp(x / 2 + (0.4 + 0.3 * t) * e),
    "assets": lambda x, t, e, u: (u > 0.2) * (np.exp(x / 2 + 0.6 * e + t * u) - 1),
    "rating": lambda x, t, e, u: np.array([1, 2, 5, 10])[np.digitize(x + e + t * e, [-1, 0, 2])],
    "yes or no": lambda x, t, e, u: 1 * (x**2 + 0.1 * t + e > 1),
}


@pytest.mark.parametrize("outcome", OUTCOMES)
def test_the_mean_is_the_rows_mean_in_each_arm(outcome, rng):
    (x, e), t = rng.normal(size=(2, 1000)), rng.integers(3, size=1000)
    data = pd.DataFrame({"x": x, "t": t, "y": OUTCOMES[outcome](x, t, e, rng.random(1000))})
    residuals = data["y"] - means(fitted(data), data)
    # An arm's own standard error is over three times this.
    assert residuals.groupby(t).mean().abs().max() < 0.015 * data["y"].std()


def test_a_transform_does_not_decide_which_group_gains_more(rng):
    (group, t), e = rng.integers(2, size=(2, 2000)), rng.normal(size=2000)
    data = pd.DataFrame({"g": group, "t": t, "y": np.exp(group + e / 3) + t * (0.5 - 0.1 * group)})
    model, cells = fitted(data), data.groupby(["g", "t"])["y"].mean().unstack()
    groups = data.drop_duplicates("g").sort_values("g")
    gains = means(model, groups, t=1) - means(model, groups, t=0)
    np.testing.assert_allclose(gains, cells[1] - cells[0], atol=0.03)


def test_a_few_outliers_do_not_move_the_other_rows(rng):
    (x, e), t = rng.normal(size=(2, 600)), rng.integers(2, size=600)
    data = pd.DataFrame({"x": x, "t": t, "y": x + t + e + 1e3 * (np.arange(600) < 3)})
    drawn = fitted(data).sample(6000, {"x": np.tile(x, 10), "t": np.tile(t, 10)})
    assert drawn["y"].median() == pytest.approx(data["y"].median(), abs=0.25)


def delays(rng, n, delay=0.0):
    x, own = 0.1 + np.abs(rng.normal(0, 0.15, (2, n)))
    return pd.DataFrame({"x": x + delay, "y": (rng.random(n) < 0.5) * (x + delay) + own})


@pytest.fixture(scope="module")
def passed_on():
    return fitted(delays(np.random.default_rng(0), 1500))


def test_halves_that_start_from_the_whole_fits_regimes_still_show_its_error(passed_on):
    halves = [own.mechanisms[1] for own in passed_on._answering.own.refits().halves]
    mixtures = [own for own in halves if isinstance(own, RegimeMechanism)]
    gates = [own.h_and_log_spread(np.array([[0.25]]))[0][2, 0] for own in mixtures]
    assert len(mixtures) > len(halves) / 2
    # Even if each row's regime were known, these log odds would have an error of 2 / sqrt(rows).
    assert 1 < np.std(gates) / (2 / 1500**0.5) < 4


def test_a_few_responders_are_drawn_as_such(rng):
    t = rng.integers(2, size=1500)
    responds = t * (rng.random(1500) < 0.1)
    model = fitted(pd.DataFrame({"t": t, "y": rng.normal(size=1500) + 10 * responds}))
    treated, untreated = (model.sample(5000, {"t": arm})["y"] for arm in (1, 0))
    assert (treated > 5).mean() == pytest.approx(responds[t == 1].mean(), abs=0.015)
    assert (untreated > 5).mean() < 0.005
    surprises = model.root_causes({"t": [1, 1, 1, 0], "y": [0, 10, 5, 10]})["y"]
    assert (surprises > 5).tolist() == [False, False, True, True]


def test_each_regime_follows_its_own_line_beyond_the_data(passed_on, rng):
    drawn = passed_on.sample(2000, {"x": 2.0})["y"]
    assert drawn.quantile([0.2, 0.8]).tolist() == pytest.approx([0.2, 2.2], abs=0.2)
    assert (passed_on.root_causes(delays(rng, 200, 2))["y"] > 7).mean() < 0.05


def test_the_draws_density_and_noise_of_regimes_agree(passed_on, rng):
    mechanism, rows = passed_on._system.mechanisms[1], delays(rng, 1000)
    y, x = rows["y"].to_numpy(), rows[["x"]].to_numpy().T
    np.testing.assert_allclose(mechanism.effect(mechanism.noise(y, x, rng), x), y, atol=1e-6)
    assert kstest(mechanism.share(y, x, rng), "uniform").statistic < 0.06
    grid, shares = np.linspace(-1, 3, 20_000), np.linspace(0.01, 0.99, 50)
    below = np.exp(mechanism.log_density(grid, np.full((1, 20_000), 0.4))).cumsum() * 4 / 20_000
    found = mechanism.quantile(shares, np.full((1, 50), 0.4))
    np.testing.assert_allclose(np.interp(found, grid, below), shares, atol=0.002)


def test_dowhy_gives_the_counterfactuals_of_regimes(passed_on, rng):
    gcm, rows = pytest.importorskip("dowhy.gcm"), delays(rng, 20)
    found = gcm.counterfactual_samples(passed_on.to_dowhy(), {"x": lambda _: 0.5}, rows)
    np.testing.assert_allclose(found["y"], passed_on.counterfactual(rows, {"x": 0.5})["y"])


def test_regimes_are_stored_whole(passed_on, rng):
    before = passed_on._system.mechanisms[1]
    record = json.loads(json.dumps(_parameters_record(before.parameters)))
    after = fitted_mechanism(
        _parameters(record), EffectCodings(before.coding), before.parent_codings
    )
    y, x = rng.uniform(0, 1, 50), rng.uniform(0, 2, (1, 50))
    assert isinstance(after, RegimeMechanism)
    np.testing.assert_array_equal(after.log_density(y, x), before.log_density(y, x))


def test_a_mechanism_in_logs_falls_along_its_line(rng):
    x, e = rng.normal(size=(2, 500))
    model = fitted(pd.DataFrame({"x": x, "y": np.exp(x + 0.3 * e)}))
    logs = np.log(model.sample(1000, {"x": -7.5})["y"])
    assert logs.mean() == pytest.approx(-7.5, abs=0.5)
    rows = pd.DataFrame({"x": -7.5, "y": np.exp(np.linspace(-11, -5, 2001))})
    total = np.trapezoid(np.exp(model.log_density(rows)["y"]), rows["y"])
    assert total == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("digits", [0, 1, 9])
def test_a_positive_column_stays_positive(digits, rng):
    x, e = rng.normal(size=(2, 300))
    model = fitted(pd.DataFrame({"x": x, "y": (50 + 10 * x + 3 * e).round(digits)}))
    assert (model.sample(200, {"x": -20})["y"] > 0).all()
