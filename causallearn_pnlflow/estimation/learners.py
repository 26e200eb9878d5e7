"""Cross-fitting, and the learners that the models of outcome and treatment share."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingRegressor

from ..inputs.table import Codes, Floats

Mask = NDArray[np.bool_]

_N_FOLDS = 5
# A small table is split several times, so that the luck of one split does not show in the answer.
_MOST_SPLITS, _ROWS_FOR_ONE_SPLIT = 3, 2400
_MOST_ROUNDS, _PATIENCE = 250, 10
_PENALTIES = np.logspace(-1, 5, 25)


class Folds:
    """Splits of the rows that keep each unit whole, and spread each arm evenly."""

    def __init__(self, sampling_units: Codes, arms: Codes, seed: int) -> None:
        generator, n_units = np.random.default_rng(seed), sampling_units.max() + 1
        unit_arms = np.bincount(sampling_units, arms) // np.bincount(sampling_units)
        self.seed, self._splits = int(generator.integers(2**31)), []
        for _ in range(int(np.clip(_ROWS_FOR_ONE_SPLIT // len(sampling_units), 1, _MOST_SPLITS))):
            places = np.lexsort([generator.random(n_units), unit_arms]).argsort()
            self._splits.append(places[sampling_units] % _N_FOLDS)

    def __iter__(self) -> Iterator[Mask]:
        """The rows that each fold holds out."""
        return (split == fold for split in self._splits for fold in np.unique(split))

    def held_out(self, predict: Callable[[Mask, Mask], Floats]) -> Floats:
        """Each row's mean prediction by `predict(train, test)`, from fits that did not see it."""
        parts = [(test, predict(~test, test)) for test in self]
        total = np.zeros((len(self._splits[0]), *parts[0][1].shape[1:]))
        for test, predictions in parts:
            total[test] += predictions
        return total / len(self._splits)


class GcvRidge:
    """Ridge regression, with the penalty that generalised cross-validation prefers.

    It needs only the Gram matrix, which makes it several times quicker than `RidgeCV`.
    `error` estimates the mean squared error on new rows.
    """

    def __init__(self, features: Floats, target: Floats) -> None:
        centre, level = features.mean(0), target.mean()
        features, target = features - centre, target - level
        sizes, directions = np.linalg.eigh(features.T @ features)
        loads = directions.T @ (features.T @ target)
        inverses = 1 / (sizes.clip(min=0) + _PENALTIES[:, None])
        errors = target @ target - (inverses * (2 - sizes * inverses)) @ loads**2
        freedom = (len(target) - 1 - inverses @ sizes).clip(min=1e-9)
        best = np.argmin(criteria := len(target) * errors / freedom**2)
        self.slopes, self.error = directions @ (loads * inverses[best]), float(criteria[best])
        self._intercept = level - centre @ self.slopes

    def predict(self, features: Floats) -> Floats:
        """The expected target."""
        return features @ self.slopes + self._intercept


def sized_booster(features: Floats, target: Floats, seed: int) -> HistGradientBoostingRegressor:
    """Unfitted gradient boosting, with as many rounds as predict a fifth of the rows best."""
    booster = HistGradientBoostingRegressor(
        learning_rate=0.15,
        max_leaf_nodes=8,
        max_bins=63,
        min_samples_leaf=10,
        max_features=0.5,
        l2_regularization=3.0,
        early_stopping=False,
        random_state=seed,
    )
    trial = clone(booster).set_params(
        max_iter=_MOST_ROUNDS,
        early_stopping=True,
        validation_fraction=0.2,
        n_iter_no_change=_PATIENCE,
    )
    best = int(np.argmax(trial.fit(features, target).validation_score_))
    return booster.set_params(max_iter=max(best, 1))


def stack_weights(predictions: Floats, target: Floats) -> Floats:
    """The convex combination of some columns of held-out predictions that errs least."""
    errors = (predictions - target[:, None]) / np.sqrt(len(target))
    # The last row fixes only the weights' scale, so normalising gives the constrained solution.
    weights = nnls(
        np.vstack([errors, np.ones(errors.shape[1])]), np.r_[0 * target, 1], maxiter=1000
    )[0]
    return weights / weights.sum()


def products(first: Floats, second: Floats) -> Floats:
    """Each column of one matrix times each column of another."""
    return (first[:, :, None] * second[:, None]).reshape(len(first), -1)
