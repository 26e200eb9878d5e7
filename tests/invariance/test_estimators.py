import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest
import sklearn
import torch
from scipy.integrate import trapezoid
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from causallearn_pnlflow import InvariantClassifier, InvariantRegressor, simulate

# These checks never pass environments.
pytestmark = pytest.mark.filterwarnings("ignore:No environments", "ignore:Every gate")

# Calibrating the bands takes more fits, and changes no prediction of the mean.
without_bands = partial(InvariantRegressor, calibrate=False)


def problem(target="X4", n_rows=300, **options):
    data, labels, held_out, _ = simulate.environments(target, n_rows, **options)
    return data.drop(columns=target), data[target], labels, held_out


@parametrize_with_checks(
    [
        InvariantRegressor(n_steps=60, hidden_size=16, learning_rate=0.02),
        InvariantClassifier(n_steps=40, hidden_size=16, learning_rate=0.02),
    ]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("model", ["additive", "flow"])
@pytest.mark.parametrize("gates", [True, False])
def test_every_model_beats_a_pooled_fit_in_a_new_environment(model, gates):
    X, y, labels, held_out = problem(
        "X4", 600, intervention="do", scope="neighbours", mechanism="relu"
    )
    # A child that tells the target almost exactly, until a new environment shifts it.
    noise = np.random.default_rng(0).normal(size=len(y))
    X = X[["X3"]].assign(child=y + np.array([0.1, 0.3, 1.5])[labels] * noise + labels)
    new = held_out[["X3"]].assign(child=held_out["X4"] - 6)

    def error(fitted):
        return np.mean((fitted.predict(new) - held_out["X4"]) ** 2)

    ours = without_bands(model, gates=gates, n_steps=400).fit(X, y, labels)
    assert error(ours) < error(without_bands(gates=False, n_steps=200).fit(X, y)) / 2
    assert ours.selected_features_ == (["X3"] if gates else ["X3", "child"])


def test_the_flow_is_a_density_whose_quantiles_follow_the_spread(rng):
    x = rng.uniform(0, 2, (2000, 1))
    y = 50 + 10 * x[:, 0] + 10 * (0.1 + x[:, 0]) * rng.normal(size=2000)
    flow, additive = (
        InvariantRegressor(model, n_steps=400).fit(x, y, np.arange(2000) % 2)
        for model in ("flow", "additive")
    )
    assert flow.log_density(x, y).mean() > additive.log_density(x, y).mean() + 0.1
    low, high = flow.predict_quantiles(x, [0.1, 0.9]).T
    for half in (x[:, 0] < 1, x[:, 0] > 1):
        assert ((low < y) & (y < high))[half].mean() == pytest.approx(0.8, abs=0.06)
    grid = np.linspace(-100, flow.predict_quantiles([[1]], 0.7).item(), 4000)
    density = np.exp(flow.log_density(np.ones((4000, 1)), grid))
    assert trapezoid(density, grid) == pytest.approx(0.7, abs=1e-4)


def test_units_label_names_and_pickling_change_nothing():
    X, y, labels, _ = problem()
    X, y, labels = X[:750], y[:750], labels[:750]
    plain = InvariantRegressor(n_steps=30).fit(X, y, labels)
    renamed = InvariantRegressor(n_steps=30).fit(
        X * 1e150, y * 1e-150, np.array(list("cab"))[labels]
    )
    restored = pickle.loads(pickle.dumps(renamed))
    np.testing.assert_allclose(restored.predict(X * 1e150) * 1e150, plain.predict(X), atol=1e-3)


def test_calibration_changes_no_mean():
    X, y, labels, _ = problem()
    models = (InvariantRegressor(n_steps=10), without_bands(n_steps=10))
    np.testing.assert_array_equal(*(model.fit(X, y, labels).predict(X) for model in models))


def test_environments_are_routed_through_a_search_over_a_pipeline(recwarn):
    X, y, labels, _ = problem()
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), without_bands())
    search = GridSearchCV(
        pipeline, {"invariantregressor__n_steps": [1, 150]}, cv=LeaveOneGroupOut()
    )
    with sklearn.config_context(enable_metadata_routing=True):
        search.fit(X, y, groups=labels, environments=labels)
    assert "X3" in search.best_estimator_[-1].selected_features_
    assert search.best_estimator_[-1].n_steps == 150
    assert not [w for w in recwarn if "environments" in str(w.message)]


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_classifier_ignores_a_cue_whose_strength_varies(n_classes, rng):
    labels = np.repeat([0, 1, 2], 4000)
    shape = rng.integers(n_classes, size=len(labels))
    y = (shape + (rng.random(len(labels)) < 0.25)) % n_classes
    colour = (y + (rng.random(len(labels)) < np.array([0.05, 0.25, 0.9])[labels])) % n_classes
    X, y, seen = np.eye(n_classes)[np.c_[shape, colour]], np.array(list("abc"))[y], labels < 2
    extractor = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(2 * n_classes, 8))
    for parameter in extractor.parameters():
        parameter.data = torch.tensor(rng.uniform(-0.4, 0.4, parameter.shape)).float()
    before = extractor[1].weight.clone()
    model = InvariantClassifier(extractor, n_steps=300)
    assert model.fit(X[seen], y[seen], labels[seen]).score(X[~seen], y[~seen]) > 0.7
    assert model.fit(X[seen], y[seen]).score(X[~seen], y[~seen]) < 0.4
    assert torch.equal(extractor[1].weight, before)


@pytest.mark.parametrize("estimator", [InvariantRegressor, InvariantClassifier])
@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a"] * 90, "one environment, 'a'"),
        (["a"] * 87 + ["b"] * 3, "'b' has 3"),
        ([("a", 1)] * 87 + [("a", 2)] * 3, r"\('a', 2\) has 3"),
        (np.array(["2020-01-01"] * 90, "datetime64[ns]"), "one environment, .*2020-01-01"),
        ("site", "the one value 'site'"),
        ([0, 1] * 40, "each of the 90 rows"),
        ([0, 1, None] * 30, "no label for 30 rows"),
        (pd.Series([0, 1] * 45)[::-1], "different orders"),
    ],
)
def test_bad_environments_are_named(estimator, labels, message, rng):
    with pytest.raises(ValueError, match=message):
        estimator().fit(pd.DataFrame(rng.normal(size=(90, 2))), [0, 1] * 45, labels)


def test_bad_cells_are_named_and_a_fit_without_environments_warns():
    X, y, labels, _ = problem()
    with pytest.raises(ValueError, match=r"NaN.*'X2' \(900 of 900"):
        InvariantRegressor().fit(X.assign(X2=np.nan), y, labels)
    with pytest.raises(TypeError, match="'site'"):
        InvariantRegressor().fit(X.assign(site="a"), y, labels)
    with pytest.warns(UserWarning, match="ordinary fit"):
        InvariantRegressor(n_steps=1).fit(X, y)


def test_the_gates_keep_a_parent_that_acts_through_a_kink():
    X, y, labels, _ = problem("X4", 1024, mechanism="relu")
    assert without_bands().fit(X, y, labels).selected_features_ == ["X3"]


@pytest.mark.parametrize("model", ["additive", "flow"])
def test_weak_causes_are_kept_and_neither_noise_nor_an_unstable_child_is(model, rng):
    labels, (*causes, noise, e, f) = np.arange(3000) % 3, rng.normal(size=(6, 3000))
    y = 0.25 * sum(causes) + e
    X = np.column_stack([*causes, noise, 0.3 * y + f + 2 * labels])
    fitted = without_bands(model, n_steps=300).fit(X, y, labels)
    assert fitted.selected_features_ == ["X1", "X2", "X3"]
    assert np.mean((fitted.predict(X) - (y - e)) ** 2) < 0.04


def test_a_weak_cause_is_kept_beside_a_strong_one_without_environments(rng):
    X = rng.normal(size=(2000, 3))
    y = 2 * X[:, 0] + 0.15 * X[:, 1] + rng.normal(size=2000)
    assert without_bands(n_steps=300).fit(X, y).selected_features_ == ["X1", "X2"]


def test_the_classifier_does_not_bury_weak_causes_in_memorised_noise(rng):
    X = rng.normal(size=(12_000, 10))
    y = 0.4 * X[:, :3].sum(axis=1) + rng.logistic(size=len(X)) > 0
    model = InvariantClassifier(hidden_size=64, n_steps=400, learning_rate=0.01)
    model.fit(X[:2000], y[:2000], np.arange(2000) % 2)
    best = np.mean((X[2000:, :3].sum(axis=1) > 0) == y[2000:])
    assert model.score(X[2000:], y[2000:]) > best - 0.035


@pytest.mark.parametrize("estimator", [without_bands, InvariantClassifier])
@pytest.mark.parametrize("convert", [np.asarray, partial(pd.DataFrame, columns=["X1", "X2"])])
def test_stand_ins_are_refused_in_the_inputs_and_the_target(estimator, convert, rng):
    X, y, labels = rng.normal(size=(200, 2)), rng.integers(3, size=200), np.arange(200) % 2
    coded, quick = X.copy(), partial(estimator, n_steps=2, hidden_size=4)
    coded[:10, 1] = -999
    X, coded, coded_y = convert(X), convert(coded), np.r_[[-999] * 10, y[10:]]
    with pytest.raises(ValueError, match=r"'X2': \[-999\]"):
        quick().fit(coded, y, labels)
    with pytest.raises(ValueError, match=r"'y': \[-999\]"):
        quick().fit(X, coded_y, labels)
    with pytest.raises(ValueError, match="y has 10 missing"):
        quick(stand_ins={"y": -999}).fit(X, coded_y, labels)
    with pytest.raises(ValueError, match=r"'X2' \(1 of 1 rows\). Stand-ins count as gaps"):
        quick(stand_ins=[-999]).fit(X, y, labels).predict(coded[:1])
    assert len(quick(stand_ins=()).fit(coded, y, labels).predict(coded)) == 200


@pytest.mark.parametrize("estimator", [partial(without_bands, gates=False), InvariantClassifier])
def test_a_row_counter_is_no_input(estimator, rng):
    X, y = pd.DataFrame({"x": rng.normal(size=200)}).reset_index(), np.arange(200) // 100
    with pytest.warns(UserWarning, match="'index' counts the rows"):
        model = estimator(n_steps=20, hidden_size=4).fit(X, y, [0, 1] * 100)
    np.testing.assert_array_equal(model.predict(X.assign(index=0)), model.predict(X))


def test_classes_that_look_alike_are_refused(rng):
    with pytest.raises(ValueError, match="'Ill', 'ill'"):
        InvariantClassifier().fit(
            rng.normal(size=(90, 2)), ["Ill", "ill", "well"] * 30, [0, 1] * 45
        )


def test_the_classifier_keeps_causes_whose_scale_varies(rng):
    labels = np.repeat([0, 1, 2], 1000)
    X = np.array([0.3, 3, 1])[labels, None] * rng.normal(size=(3000, 2))
    y, seen = 3 * X.sum(axis=1) + rng.logistic(size=3000) > 0, labels < 2
    model = InvariantClassifier(hidden_size=32, n_steps=300).fit(X[seen], y[seen], labels[seen])
    best = np.mean((X.sum(axis=1) > 0)[~seen] == y[~seen])
    assert not model.penalised_
    assert model.score(X[~seen], y[~seen]) > best - 0.02


class Projection(torch.nn.Module):
    def forward(self, rows):
        return rows @ torch.eye(2)


def test_an_extractor_may_assume_float32(rng):
    X = rng.normal(size=(200, 2))
    model = InvariantClassifier(Projection(), n_steps=20).fit(X, X[:, 0] > 0, [0, 1] * 100)
    assert model.score(X, X[:, 0] > 0) > 0.95


def test_closing_every_gate_warns(rng):
    with pytest.warns(UserWarning, match="Every gate closed"):
        without_bands(n_steps=200).fit(rng.normal(size=(900, 1)), rng.random(900), [0, 1] * 450)


def test_numbers_as_names_are_kept_and_rounding_is_no_input(rng):
    x = rng.normal(size=200)
    X = pd.DataFrame({2020: x, 2021: (x + 0.3) - x})
    model = InvariantRegressor(gates=False, n_steps=5).fit(X, x, [0, 1] * 100)
    assert model.selected_features_ == ["2020"]
    np.testing.assert_array_equal(model.predict(np.c_[x, 0 * x]), model.predict(X))


def test_threads_change_no_fit():
    X, y, labels, _ = problem()

    def predictions(_):
        return without_bands(n_steps=20).fit(X, y, labels).predict(X)

    with ThreadPoolExecutor(2) as pool:
        np.testing.assert_allclose(list(pool.map(predictions, range(2))), [predictions(0)] * 2)


def test_bad_targets_are_named_and_a_failed_refit_leaves_no_model():
    X, y, labels, _ = problem()
    with pytest.raises(ValueError, match="y has 450 missing"):
        InvariantClassifier().fit(X, ["a", None] * 450, labels)
    with pytest.raises(TypeError, match="gates must be"):
        InvariantRegressor(gates="False").fit(X, y, labels)
    model = InvariantRegressor(n_steps=1).fit(X, 0 * y, labels)
    with pytest.raises(ValueError, match="different orders"):
        model.log_density(X, y[::-1])
    with pytest.raises(ValueError, match="no density"):
        model.log_density(X, y)
    with pytest.raises(ValueError, match="one environment"):
        model.fit(X[["X3"]], y, 0 * labels)
    with pytest.raises(NotFittedError):
        model.predict(X[["X3"]])


def test_bands_cover_new_rows_after_few_training_rows(rng):
    x = rng.normal(size=(2300, 5))
    y = np.sin(x[:, 0]) + x[:, 1] + 0.5 * rng.normal(size=2300)
    model = InvariantRegressor(gates=False, n_steps=400).fit(x[:300], y[:300], np.arange(300) % 2)
    low, high = model.predict_quantiles(x[300:], [0.05, 0.95]).T
    assert 0.86 < ((low < y[300:]) & (y[300:] < high)).mean() < 0.94
    grid = np.linspace(-15, 15, 3001)
    density = np.exp(model.log_density(x[[0] * len(grid)], grid))
    assert density.sum() * 0.01 == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("estimator", [InvariantRegressor, InvariantClassifier])
def test_a_fit_that_diverges_is_an_error(estimator, rng):
    x = rng.normal(size=(200, 3))
    y = 1.0 * (x[:, 0] + rng.normal(size=200) > 0)
    with pytest.raises(RuntimeError, match="diverged"):
        estimator(learning_rate=1000, n_steps=50).fit(x, y, np.arange(200) % 2)
