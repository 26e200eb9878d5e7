"""Doubly robust estimates for one group of rows, from held-out outcomes and propensities.

The estimate is the outcome model's mean over the target rows, plus a correction: the weighted
least-squares fit of that model's residuals on the treatment's basis and on the covariates. The
weights are inverse propensities, so the sum is consistent if either model is. This form of the
augmented estimator is steadier than the plain one.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.isotonic import isotonic_regression

from ..inputs.table import Codes, Floats
from .covariates import Covariates, standardised
from .learners import Mask
from .outcomes import Responses
from .treatments import Treatment

_ROWS_AT_ONCE = 2000


class Nuisances(NamedTuple):
    """The complete rows, and what was learnt from them."""

    covariates: Covariates
    treatment: Treatment
    outcome: Floats  # standardised
    responses: Responses
    chances: Floats  # of each arm
    weights: Floats  # how many rows each stands for, given the gaps in others
    units: Codes
    target: Mask  # the rows whose mean effect is wanted
    membership: Floats  # the chance of being one of those, given the covariates


class Weighting:
    """Weights that make each arm's rows in a group resemble the group's target rows."""

    def __init__(self, known: Nuisances, rows: Mask) -> None:
        treatment, weights = known.treatment, known.weights[rows]
        arms, n_arms = treatment.arms[rows], known.chances.shape[1]
        self._treatment, self.target = treatment, weights * known.target[rows]
        shares = np.bincount(arms, weights, n_arms) / weights.sum()
        wanted = known.membership[rows] * weights.sum() / self.target.sum()
        chances, wanted = known.chances[rows].clip(min=1e-12), wanted[:, None] * shares
        self.target = self.target / self.target.sum()
        # Truncation at the root of the count bounds the variance, and its bias fades with it.
        caps = np.sqrt(np.bincount(arms, minlength=n_arms))
        self.weights = weights * np.minimum(wanted / chances, caps)[np.arange(len(arms)), arms]
        self.weights = (self.weights / self.weights.mean()).clip(min=1e-6)
        # For each row and arm, the part of the row that the arm's capped weights do not stand for.
        chances = np.minimum(chances, _frequencies(chances, arms))
        self._unmatched = 1 - np.minimum(1, caps * chances / wanted.clip(min=1e-12))
        classes = known.covariates.classes[rows]
        n_arms_seen = (classes.T @ np.eye(n_arms)[arms] > 0).sum(1)
        self._unmatched[classes @ (n_arms_seen < 2) > 0] = 1

    def support(self, values: Floats, reference: float | None) -> tuple[Floats, Floats]:
        """The share of rows that could have had each value and the reference, and the share lost.

        A row that is only a little too unlikely is lost in part.
        """
        unmatched = self._unmatched
        if reference is not None:
            arm = self._treatment.arm_of(np.array([reference]))
            unmatched = np.maximum(unmatched, unmatched[:, arm])
        arms = self._treatment.arm_of(values)
        return (1 - self.target @ (unmatched > 0))[arms].clip(0, 1), (self.target @ unmatched)[arms]


def _frequencies(chances: Floats, arms: Codes) -> Floats:
    """How often rows of like rank in `chances` had each arm, by isotonic regression, plus one row.

    Learners are slow to say that a chance is zero, but a long run of rows without the arm shows it.
    """
    found = np.empty(chances.shape)
    for arm, order in enumerate(chances.argsort(0, kind="stable").T):
        shares = isotonic_regression(1.0 * (arms[order] == arm))
        _, runs, lengths = np.unique(shares, return_inverse=True, return_counts=True)
        found[order, arm] = shares + 1 / lengths[runs]
    return found


class Figures(NamedTuple):
    """For each value of the treatment, in the standardised outcome's units."""

    mean: Floats
    error: Floats
    freedom: Floats
    overlap: Floats
    robustness: Floats


def estimate_group(
    known: Nuisances, rows: Mask, values: Floats, reference: float | None
) -> Figures:
    """The mean outcome of a group's target rows at each value, less that at any reference."""
    treatment, weighting = known.treatment, Weighting(known, rows)
    weights, target = weighting.weights, weighting.target
    basis, responses = treatment.basis(treatment.values[rows]), known.responses.held_out[rows]
    design, penalties = _design(known, rows, basis)
    n_rows, n_functions = basis.shape
    gram = (design.T @ (design * weights[:, None])).toarray()
    inverse = np.linalg.inv(gram + np.diag(penalties))
    residuals = known.outcome[rows] - (basis * responses).sum(1)
    coefficients = inverse @ (design.T @ (weights * residuals))
    residuals = residuals - design @ coefficients
    # Each row's outcome at any value is this matrix times (basis(value), 1).
    others = design[:, n_functions:]
    outcomes = np.column_stack(
        [responses + coefficients[:n_functions], others @ coefficients[n_functions:]]
    )
    asked = contrast(treatment, values, reference)
    means = target @ outcomes
    # The correction is linear in the residuals, with these multipliers for each column above.
    towards = np.column_stack(
        [inverse[:, :n_functions], inverse[:, n_functions:] @ (target @ others)]
    )
    multipliers = weights[:, None] * (design @ towards)
    # Residuals as if each row had been left out keep intervals honest where few rows weigh much.
    left_out = residuals / (1 - weights * _quadratic(design, inverse)).clip(min=0.05)
    influence = multipliers * left_out[:, None] + target[:, None] * (outcomes - means)
    units = np.unique(known.units[rows], return_inverse=True)[1]
    by_unit = sparse.csr_array((np.ones(n_rows), (units, np.arange(n_rows))))
    n_units = by_unit.shape[0]
    # That allows for a row's own pull on the fit, but not for the pull of the rest of its unit.
    inflation = (n_units / max(n_units - 1, 1) * (n_rows - 1) / n_rows) ** 2
    variance = inflation * _squares(by_unit @ influence, asked)
    noise = np.average(left_out**2, weights=weights)
    overlap, lost = weighting.support(values, reference)
    rivals = asked[:, :-1] @ np.einsum("n,nfl->fl", target, known.responses.rivals[rows])
    # Rows without a match, and doses beyond the knots, rest on the outcome model alone. It may be
    # off there by as much as outcomes and effects vary here.
    spread = noise + _squares(np.sqrt(target)[:, None] * (outcomes - means), asked)
    same = ~asked.any(1)
    lost = ~same * (lost + _beyond(treatment, values, reference))
    detail = np.interp(values, treatment.grid, known.responses.detail)
    if reference is not None:
        detail -= np.interp(reference, treatment.grid, known.responses.detail)
    doubt = lost**2 * spread + lost.clip(max=1) * rivals.var(1) + detail**2
    mean = asked @ means
    # Satterthwaite's degrees of freedom, which are few if few units carry the weight.
    loads = (by_unit @ (multipliers @ own) ** 2 + 1e-100 for own in asked)
    freedom = np.array([max(own.sum() ** 2 / (own @ own) - 1, 1) for own in loads])
    freedom *= (1 + doubt / variance.clip(min=1e-30)) ** 2
    reach = np.sqrt(
        np.average(residuals**2, weights=weights) * n_rows * _squares(multipliers, asked)
    )
    robustness = _robustness(mean, reach) if reference is not None else np.full(len(mean), np.nan)
    return Figures(mean, np.sqrt(variance + doubt), freedom, overlap, robustness)


def contrast(treatment: Treatment, values: Floats, reference: float | None) -> Floats:
    """The basis at each value, and then a constant, less the same at any reference."""
    at = values if reference is None else np.r_[values, reference]
    rows = np.column_stack([treatment.basis(at), np.ones(len(at))])
    return rows if reference is None else rows[:-1] - rows[-1]


def _design(known: Nuisances, rows: Mask, basis: Floats) -> tuple[sparse.csr_array, Floats]:
    """The correction's regressors, the treatment's basis first, and a ridge penalty for each."""
    linear, classes = known.covariates.linear[rows], known.covariates.classes[rows]
    classes = classes[:, classes.sum(0) > 0]
    fitted = known.responses.held_out[rows].mean(1, keepdims=True)
    blocks = [basis, standardised(fitted), linear - linear.mean(0), classes]
    # This is negligible while rows far outnumber covariates, and shrinks hard once they do not.
    n_rows, n_covariates = linear.shape
    penalty = 4 * n_covariates**2 / n_rows
    # Shrinking a covariate that clearly goes with treatment or outcome would leave confounding.
    ends = standardised(np.column_stack([basis, known.outcome[rows]]))
    clear = np.square(standardised(linear).T @ ends).max(1) > 2 * n_rows * np.log(n_covariates + 1)
    penalties = np.r_[
        np.full(basis.shape[1], 1e-9),
        1,
        np.where(clear, min(penalty, 1), penalty),
        np.full(classes.shape[1], 1e-5),
    ]
    return sparse.csr_array(sparse.hstack(list(map(sparse.csr_array, blocks)))), penalties


def _quadratic(design: sparse.csr_array, matrix: Floats) -> Floats:
    """The diagonal of ``design @ matrix @ design.T``."""
    parts = (design[k : k + _ROWS_AT_ONCE] for k in range(0, design.shape[0], _ROWS_AT_ONCE))
    return np.concatenate([(part * (part @ matrix)).sum(1) for part in parts])


def _squares(rows: Floats, asked: Floats) -> Floats:
    """The sum over rows of the square of each asked combination of the columns."""
    return ((np.linalg.qr(rows, mode="r") @ asked.T) ** 2).sum(0)


def _beyond(treatment: Treatment, values: Floats, reference: float | None) -> Floats:
    """How far the curve is carried on as a line, as a share of the knots' range."""
    if (knots := treatment.knots) is None:
        return np.zeros(len(values))
    at = np.r_[values, knots[0] if reference is None else reference]
    distances = np.abs(at - at.clip(knots[0], knots[-1])) * (at != treatment.atom) / np.ptp(knots)
    return distances[:-1] + distances[-1]


def _robustness(effect: Floats, reach: Floats) -> Floats:
    """Cinelli and Hazlett's value. In a linear regression, `effect / reach` is the partial f."""
    size = np.abs(effect)
    return 2 * size / (size + np.sqrt(size**2 + 4 * reach**2)).clip(min=1e-300)
