"""Each row's chance of each arm, given its covariates, from a stack of learners."""

import warnings

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import log_softmax, ndtri, softmax
from scipy.stats import rankdata
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.linear_model import Ridge as SparseRidge

from ..inputs.table import Codes, Floats
from .covariates import Covariates, standardised
from .learners import Folds, GcvRidge, Mask, sized_booster, stack_weights
from .treatments import Treatment


def treatment_chances(
    covariates: Covariates, treatment: Treatment, weights: Floats, folds: Folds
) -> Floats:
    """Held out, shape (rows, arms). `weights` says how many rows each one stands for."""
    if not treatment.continuous or not (covariates.names or covariates.class_names):
        return class_chances(covariates, treatment.arms, weights, folds)
    # Ranges of doses are ordered, so the dose's mean and spread say nearly all about their chances.
    dose = ndtri((rankdata(treatment.values) - 0.5) / len(weights))
    mean = _expected(covariates, dose, folds)
    spread = _expected(covariates, np.abs(dose - mean), folds)
    mean, spread = standardised(mean), spread / spread.mean() - 1
    features = np.column_stack([3 * mean, np.abs(mean), 3 * spread, 3 * spread * mean])
    return _logistic(features, treatment.arms, 10.0, weights).predict_proba(features)


def class_chances(covariates: Covariates, classes: Codes, weights: Floats, folds: Folds) -> Floats:
    """Held out, shape (rows, classes), for classes numbered from 0."""
    indicators = np.eye(classes.max() + 1)[classes]
    shares = np.average(indicators, 0, weights)
    if not (covariates.names or covariates.class_names):
        return np.broadcast_to(shares, indicators.shape)
    linear, curves = covariates.linear, covariates.curves

    def logistic(features: Floats, strength: float) -> Floats:
        def predict(train: Mask, test: Mask) -> Floats:
            logs = np.tile(np.log(shares), (test.sum(), 1))
            if len(np.unique(classes[train])) > 1:
                model = _logistic(features[train], classes[train], strength)
                logs[:, model.classes_] = np.log(model.predict_proba(features[test]) + 1e-12)
            return logs

        return folds.held_out(predict)

    logs = []
    if covariates.names:
        logs += [logistic(linear, 0.3), logistic(np.hstack([linear, curves]), 0.02)]
        # Boosting the indicators costs less than boosting log odds, and copes with a rare class.
        two = len(shares) == 2
        boosted = np.column_stack([_boosted(linear, own, folds) for own in indicators.T[two:]])
        boosted = np.column_stack([1 - boosted, boosted]) if two else boosted
        logs.append(np.log(boosted.clip(shares / 20, 1)))
    if covariates.class_names:
        logs.append(logistic(sparse.csr_array(sparse.hstack([covariates.classes, linear])), 1.0))
    return _pooled(np.stack(logs, -1), indicators, weights)


def _pooled(logs: Floats, indicators: Floats, weights: Floats) -> Floats:
    """A logarithmic pool of the learners' probabilities, shape (rows, classes).

    Its exponents maximise the likelihood. They may sum to more than 1, which undoes the shrinkage
    that would hide a lack of overlap.
    """
    n_classes, n_learners = logs.shape[1:]
    logs, weights = logs - logs.mean(0), weights[:, None] / weights.sum()

    def loss(point: Floats) -> tuple[float, Floats]:
        fitted = log_softmax(logs @ point[n_classes:] + point[:n_classes], 1)
        slopes = weights * (np.exp(fitted) - indicators)
        gradient = np.r_[slopes.sum(0), np.einsum("nc,ncl->l", slopes, logs)]
        return -(weights * indicators * fitted).sum(), gradient

    bounds = [(None, None)] * n_classes + [(0, 10)] * n_learners
    start = np.r_[np.log((weights * indicators).sum(0)), np.zeros(n_learners)]
    best = minimize(loss, start, jac=True, bounds=bounds, method="L-BFGS-B").x
    return softmax(logs @ best[n_classes:] + best[:n_classes], 1)


def _expected(covariates: Covariates, target: Floats, folds: Folds) -> Floats:
    """Held-out predictions of a number."""
    linear = covariates.linear
    predictions: list[Floats] = [np.full(len(target), target.mean())]
    if covariates.names:
        wide = np.hstack([linear, covariates.curves])
        predictions.append(_boosted(linear, target, folds))
        predictions += [
            folds.held_out(
                lambda train, test, x=x: GcvRidge(x[train], target[train]).predict(x[test])  # type: ignore[misc]
            )
            for x in (linear, wide)
        ]
    if covariates.class_names:
        both = sparse.csr_array(sparse.hstack([covariates.classes, linear]))
        predictions.append(
            folds.held_out(
                lambda train, test: (
                    SparseRidge().fit(both[train], target[train]).predict(both[test])
                )
            )
        )
    stacked = np.column_stack(predictions)
    return stacked @ stack_weights(stacked, target)


def _boosted(features: Floats, target: Floats, folds: Folds) -> Floats:
    booster = sized_booster(features, target, folds.seed)
    return folds.held_out(
        lambda train, test: (
            clone(booster).fit(features[train], target[train]).predict(features[test])
        )
    )


def _logistic(
    features: Floats, classes: Codes, strength: float, weights: Floats | None = None
) -> LogisticRegression:
    # A fit that stops early is only shrunk a little more, and the stack judges it on other rows.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return LogisticRegression(C=strength, max_iter=200).fit(features, classes, weights)
