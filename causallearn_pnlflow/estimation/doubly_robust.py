"""Doubly robust estimates for one group of rows, from held-out outcomes and propensities.

The estimate is the outcome model's mean over the target rows, plus a correction: the weighted
least-squares fit of that model's residuals on the treatment's basis and on the covariates. The
weights are inverse propensities, so the sum is consistent if either model is. This form of the
augmented estimator is steadier than the plain one.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..inputs.table import Floats
from .covariates import standardised
from .learners import Mask
from .treatments import Treatment
from .weighting import Nuisances, Weighting

_ROWS_AT_ONCE = 2000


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
    # Leave-one-out residuals (as in HC3) keep the coverage where a few rows have high leverage.
    left_out = residuals / (1 - weights * _quadratic(design, inverse)).clip(min=0.05)
    influence = multipliers * left_out[:, None] + target[:, None] * (outcomes - means)
    sampling_units = np.unique(known.sampling_units[rows], return_inverse=True)[1]
    by_unit = sparse.csr_array((np.ones(n_rows), (sampling_units, np.arange(n_rows))))
    n_units = by_unit.shape[0]
    # Those correct for a row's own leverage, but not for that of the other rows in its cluster.
    # This small-sample factor allows for them.
    inflation = (n_units / max(n_units - 1, 1) * (n_rows - 1) / n_rows) ** 2
    variance = inflation * _squares(totals := by_unit @ influence, asked)
    noise = np.average(left_out**2, weights=weights)
    overlap, lost = weighting.support(values, reference)
    # Rows without overlap rely on the outcome model alone. Its error there is taken to have the
    # residual variance, plus that of half the standard deviation of the rows' effects.
    spread = noise + _squares(np.sqrt(target)[:, None] * (outcomes - means), asked) / 4
    rivals = asked[:, :-1] @ np.einsum("n,nfl->fl", target, known.responses.rivals[rows])
    lost = asked.any(1) * (lost + _beyond(treatment, values, reference))
    doubt = (
        lost**2 * spread + lost.clip(max=1) * rivals.var(1) + _missed(known, values, reference) ** 2
    )
    mean = asked @ means
    freedom = np.array(
        [_freedom(by_unit @ (multipliers @ own) ** 2, totals @ own) for own in asked]
    )
    # Satterthwaite's formula for variance + doubt, with the doubt taken as known.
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
    n_rows, n_covariates = linear.shape
    # This is negligible while rows far outnumber covariates, and shrinks hard once they do not.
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


def _freedom(loads: Floats, influences: Floats) -> float:
    """Satterthwaite's degrees of freedom: few if few units carry the weight, or the variance."""
    loads, squares = loads + 1e-100, influences**2 + 1e-100
    by_variance = 2 * squares.sum() ** 2 / (len(squares) * squares.var() + 1e-250)
    return float(max(min(loads.sum() ** 2 / (loads @ loads) - 1, by_variance), 1))


def _quadratic(design: sparse.csr_array, matrix: Floats) -> Floats:
    """The diagonal of ``design @ matrix @ design.T``."""
    parts = (design[k : k + _ROWS_AT_ONCE] for k in range(0, design.shape[0], _ROWS_AT_ONCE))
    return np.concatenate([(part * (part @ matrix)).sum(1) for part in parts])


def _squares(rows: Floats, asked: Floats) -> Floats:
    """The sum over rows of the square of each asked combination of the columns."""
    return ((np.linalg.qr(rows, mode="r") @ asked.T) ** 2).sum(0)


def _missed(known: Nuisances, values: Floats, reference: float | None) -> Floats:
    """The dose curve's smoothing bias: the part of the learners' response that it cannot follow."""
    grid, detail = known.treatment.grid, known.responses.detail
    at_reference = 0.0 if reference is None else float(np.interp(reference, grid, detail))
    return np.interp(values, grid, detail - at_reference)


def _beyond(treatment: Treatment, values: Floats, reference: float | None) -> Floats:
    """How far the curve is extrapolated beyond its knots, as a share of their range."""
    if (knots := treatment.knots) is None:
        return np.zeros(len(values))
    at = np.r_[values, knots[0] if reference is None else reference]
    distances = np.abs(at - at.clip(knots[0], knots[-1])) * (at != treatment.atom) / np.ptp(knots)
    return distances[:-1] + distances[-1]


def _robustness(effect: Floats, reach: Floats) -> Floats:
    """Cinelli and Hazlett's robustness value. If linear, `effect / reach` is the partial f."""
    size = np.abs(effect)
    return 2 * size / (size + np.sqrt(size**2 + 4 * reach**2)).clip(min=1e-300)
