"""Each row's expected outcome at every value of the treatment, from a stack of learners."""

from typing import NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingRegressor

from ..inputs.table import Floats
from .covariates import Covariates
from .learners import Folds, GcvRidge, Mask, products, sized_booster, stack_weights
from .single_index import SingleIndex
from .treatments import Treatment

# Ridge regression hardly shrinks the coefficient of a column that is this many times larger.
_UNSHRUNK = 10.0


class Responses(NamedTuple):
    """Coefficients of the treatment's basis, shape (rows, functions)."""

    held_out: Floats  # from fits that did not see the row
    refitted: Floats  # from a fit to all rows, which is the better guess for each
    rivals: Floats  # of each learner in the stack, held out, along a last axis
    detail: Floats  # what the basis misses of the mean response, at each point of the grid


def fit_responses(
    covariates: Covariates, treatment: Treatment, outcome: Floats, folds: Folds
) -> Responses:
    """For a standardised outcome."""
    on_grid, basis = treatment.basis(treatment.grid), treatment.basis(treatment.values)
    if not covariates.linear.size:
        none = np.zeros(basis.shape)
        return Responses(none, none, none[..., None], np.zeros(len(on_grid)))
    learners, everyone = (
        _Learners(covariates, treatment, outcome, folds.seed),
        np.ones(len(basis), bool),
    )
    refitted, held_out = learners.predict(everyone, everyone), folds.held_out(learners.predict)
    projection = np.linalg.pinv(on_grid)
    rivals = projection @ held_out
    weights = stack_weights(np.einsum("nf,nfl->nl", basis, rivals), outcome)
    detail = (held_out.mean(0) - on_grid @ rivals.mean(0)) @ weights
    return Responses(rivals @ weights, projection @ refitted @ weights, rivals, detail)


class _Learners:
    """Three ridge regressions, curves of a single index, and boosting on what those leave."""

    def __init__(
        self, covariates: Covariates, treatment: Treatment, outcome: Floats, seed: int
    ) -> None:
        self._covariates, self._treatment = covariates, treatment
        self._outcome, self._seed = outcome, seed
        self._booster: HistGradientBoostingRegressor | None = None

    def predict(self, train: Mask, test: Mask) -> Floats:
        """Shape (test rows, grid, learners). The first call sets the number of boosting rounds."""
        treatment, target = self._treatment, self._outcome[train]
        seen = treatment.values[train]
        designs = self._designs(train, seen)
        ridges = [GcvRidge(design, target) for design in designs]
        inputs = self._inputs(train, seen)
        slopes = ridges[0].slopes[-inputs[0].shape[1] :]
        index = SingleIndex(*inputs, target, slopes)
        features, left = np.hstack(inputs[::2]), target - ridges[0].predict(designs[0])
        if self._booster is None:
            self._booster = sized_booster(features, left, self._seed)
        booster, predictions = clone(self._booster).fit(features, left), []
        for value in treatment.grid:
            values = np.full(test.sum(), value)
            own = [m.predict(d) for m, d in zip(ridges, self._designs(test, values), strict=True)]
            inputs = self._inputs(test, values)
            boosted = own[0] + booster.predict(np.hstack(inputs[::2]))
            predictions.append([*own, index.predict(*inputs), boosted])
        # A row with an extreme covariate must not get an absurd prediction.
        margin = np.ptp(target) / 4
        return np.transpose(predictions, (2, 0, 1)).clip(
            target.min() - margin, target.max() + margin
        )

    def _inputs(self, rows: Mask, values: Floats) -> tuple[Floats, Floats, Floats]:
        """The covariates, and the treatment's basis and contrasts."""
        treatment = self._treatment
        return self._covariates.linear[rows], treatment.basis(values), treatment.contrasts(values)

    def _designs(self, rows: Mask, values: Floats) -> list[Floats]:
        """Additive and linear; with slopes that follow the treatment; and with curves too."""
        linear, basis, contrasts = self._inputs(rows, values)
        main, slopes = [_UNSHRUNK * contrasts, basis, linear], products(contrasts, linear)
        curved = [*main, slopes / 2, self._covariates.curves[rows]]
        return [np.hstack(main), np.hstack([*main, slopes]), np.hstack(curved)]
