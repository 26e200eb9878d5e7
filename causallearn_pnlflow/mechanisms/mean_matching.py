"""Move a fitted mechanism until its mean matches the rows' mean, also within each arm.

A likelihood fits the bulk of the rows, and its prior shrinks weak parents. Both bias the mean in
the user's units, which is what an effect reports. So the noise gets an offset, a weighted sum of
terms of the parents, whose weights solve

    sum over rows of term * (y - E[y | parents]) = 0

up to a weak prior. These are the equations of a quasi-likelihood (Wedderburn 1974), and the step is
that of targeted learning (van der Laan and Rubin 2006). The offset acts before the transform, so
values keep their range, their grid and their point masses.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import torch
from scipy.interpolate import RectBivariateSpline
from scipy.special import chdtri, expit, ndtr

from ..inputs.table import Floats
from .basis import Basis
from .columns import Column
from .fitted import (
    CategoricalMechanism,
    FittedMechanism,
    NumericMechanism,
    RegimeMechanism,
    TwoPartMechanism,
)
from .stack import Offset, Parameters, Stack

# Each row's mean at an offset of its noise, and the mean's slope in that offset.
Response = Callable[[Floats], tuple[Floats, Floats]]

# Prior variances in units of the noise, for a change of class or of two standard deviations. The
# first holds back only what a handful of rows would decide. The second is shared by the parents.
_MAIN_VARIANCE, _PRODUCT_VARIANCE = 0.5, 0.1
# The chance that terms which the mechanism has right are matched too, which costs some precision.
_LEVEL = 0.01
# A parent with up to so many values splits the rows into arms.
_MAX_ARMS = 6
_MAX_PRODUCTS = 100
# Each Newton step moves no row's noise by more than 1, so a table of this reach holds them all.
_STEPS = 4
_NODES = np.linspace(-4.5, 4.5, 451)


def mean_matched(
    mechanism: FittedMechanism,
    stack: Stack,
    parents: Sequence[Column],
    values: Floats,
    recordable: Callable[[Floats], Floats],
) -> Parameters:
    """For a stack of one and its effect's `values`. Over two classes have no mean to match."""
    used = stack.row_weights[0] > 0
    causes, row_weights = stack.causes[..., used].cpu(), stack.row_weights[0, used].cpu().numpy()
    values = values[used.cpu().numpy()]

    def matched(own: Parameters, response: Response, target: Floats, moves: Floats) -> Parameters:
        units = own.basis.units(causes)[0].numpy()
        places, weights = _offset(own.basis, parents, units, response, target, row_weights)
        weights = np.multiply.outer(moves, weights)
        return own._replace(offset=Offset(torch.tensor(places), torch.tensor(weights)))

    def two_classes(own: CategoricalMechanism, target: Floats) -> Parameters:
        second = 1.0 * own.coding.classes[own.coding.places(target)]
        return matched(own.parameters, _chance(own.parameters, causes), second, np.r_[0.0, 1])

    if isinstance(mechanism, CategoricalMechanism):
        binary = len(mechanism.parameters.weights) == 2
        return two_classes(mechanism, values) if binary else mechanism.parameters
    occurrence, present, atom = None, np.ones_like(values), 0.0
    if isinstance(mechanism, TwoPartMechanism):
        part, atom, mechanism = mechanism.occurrence, mechanism.atom, mechanism.amount
        assert isinstance(part, CategoricalMechanism)
        occurrence = two_classes(part, 1.0 * (values == atom))
        second = _chance(occurrence, causes)(0 * values)[0]
        present = 1 - second if part.coding.classes[1] else second
    if not isinstance(mechanism, NumericMechanism):
        return mechanism.parameters._replace(occurrence=occurrence)
    # In this unit no square overflows.
    unit = mechanism.coding.scales[0].spread
    centre = mechanism.coding.scales[0].centre
    amount = _mean(mechanism, causes, lambda own: (recordable(own) - centre) / unit)

    def response(offsets: Floats) -> tuple[Floats, Floats]:
        means, slopes = amount(offsets)
        return present * means + (1 - present) * (atom - centre) / unit, present * slopes

    moves = np.r_[1.0, 1, 0] if isinstance(mechanism, RegimeMechanism) else np.array(1.0)
    found = matched(mechanism.parameters, response, (values - centre) / unit, moves)
    return found._replace(occurrence=occurrence)


def _chance(parameters: Parameters, causes: torch.Tensor) -> Response:
    """Of the second of two classes."""
    first, second = parameters.h_and_log_spread(causes)[0].numpy()

    def response(offsets: Floats) -> tuple[Floats, Floats]:
        chances = expit(second - first + offsets)
        return chances, chances * (1 - chances)

    return response


def _mean(
    mechanism: NumericMechanism, causes: torch.Tensor, record: Callable[[Floats], Floats]
) -> Response:
    """A row's mean depends only on its h and its spread, so a small table serves all the rows."""
    h, log_spread = (
        np.atleast_2d(own.numpy()) for own in mechanism.parameters.h_and_log_spread(causes)
    )
    chances = np.ones_like(h)
    if isinstance(mechanism, RegimeMechanism):
        h, log_spread, chances = h[:2], log_spread[:2], expit([-h[2], h[2]])
    spread = np.exp(log_spread)
    reach = _STEPS * spread.max()
    centres = np.sinh(np.linspace(-2, 2, 48)) / np.sinh(2) * (np.ptp(h) / 2 + reach)
    centres += (h.max() + h.min()) / 2
    spreads = np.unique(np.geomspace(spread.min(), spread.max(), 8).round(9))
    noise, masses = mechanism.distribution.quantile(ndtr(_NODES)), np.exp(-(_NODES**2) / 2)
    inner = centres[:, None, None] + spreads[:, None] * noise
    drawn = record(mechanism.coding.nearest(mechanism.untransform(inner.ravel())))
    means = drawn.reshape(inner.shape) @ masses / masses.sum()
    if len(spreads) == 1:
        spreads, means = np.r_[spreads, spreads + 1], means.repeat(2, 1)
    table = RectBivariateSpline(centres, spreads, means, ky=1)

    def response(offsets: Floats) -> tuple[Floats, Floats]:
        # A wide difference smooths over the steps of a rounded column.
        low, at, high = (table.ev(h + spread * (offsets + by), spread) for by in (-0.1, 0, 0.1))
        return (chances * at).sum(0), (chances * (high - low) / 0.2).sum(0).clip(min=0)

    return response


def _offset(
    basis: Basis,
    parents: Sequence[Column],
    units: Floats,
    response: Response,
    target: Floats,
    row_weights: Floats,
) -> tuple[np.ndarray, Floats]:
    """The pairs of units (k, 2) whose products make up the offset, and their weights."""
    places, owners, is_arm = _main_terms(basis, parents, units)
    mains = units[places]
    centres = mains @ row_weights / row_weights.sum()
    sizes = np.where(is_arm, np.ptp(mains, axis=1), 2 * mains.std(1))
    centres[0], sizes[0] = 0, 1
    mains = (mains - centres[:, None]) / sizes[:, None]

    means, slopes = response(np.zeros_like(target))
    # A term of few rows can have small residuals by luck, so the mechanism's own noise counts too.
    squares = (target - means) ** 2
    squares = (
        squares + slopes**2 * (row_weights @ squares) / (row_weights @ slopes**2 + 1e-300)
    ) / 2
    pairs, variances = _terms(mains, owners, is_arm, target - means, squares, row_weights)
    terms = mains[pairs[:, 0]] * mains[pairs[:, 1]]
    dispersions = terms**2 @ (row_weights * squares) / (terms**2 @ (row_weights * slopes) + 1e-12)
    ridge, weights = dispersions / variances + 1e-9, np.zeros(len(terms))
    for _ in range(_STEPS):
        curvature = terms * (row_weights * slopes) @ terms.T + np.diag(ridge)
        step = np.linalg.solve(
            curvature, terms @ (row_weights * (target - means)) - ridge * weights
        )
        largest = np.abs(step @ terms).max()
        weights += step / max(1, largest)
        if largest < 0.02:
            break
        means, slopes = response(weights @ terms)

    # The products of centred terms are multiplied out, since the first unit is the constant.
    centring = np.diag(1 / sizes)
    centring[:, 0] -= centres / sizes
    form = centring[pairs[:, 0]].T * weights @ centring[pairs[:, 1]]
    form = np.triu(form) + np.tril(form, -1).T
    return places[np.argwhere(form)].reshape(-1, 2), form[form != 0]


def _main_terms(
    basis: Basis, parents: Sequence[Column], units: Floats
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The constant and each parent's line or arms: places, parents, and which are arms."""
    found = [(0, -1, False)]
    for j, (start, stop) in enumerate(pairwise(basis.starts)):
        arms = basis.blocks[j].nominal or parents[j].n_levels <= _MAX_ARMS
        own = range(start, stop)[: parents[j].n_levels - 1 if arms else 1]
        found += [(k, j, arms) for k in own if np.ptp(units[k]) > 1e-9]
    places, owners, is_arm = map(np.array, zip(*found, strict=True))
    return places, owners, is_arm


def _terms(
    mains: Floats,
    owners: np.ndarray,
    is_arm: np.ndarray,
    residuals: Floats,
    squares: Floats,
    row_weights: Floats,
) -> tuple[np.ndarray, Floats]:
    """The pairs of main terms (k, 2) whose products are matched, and their prior variances.

    Arms differ in the other parents, and would be credited with whatever those leave over. So all
    lines are matched if there are arms. Otherwise they are matched only if the residuals ask for
    it, since the likelihood estimates a right line more precisely than means do.

    Products of an arm and another term let a treatment's effect differ between groups as the rows'
    does. Their prior is wider for an arm whose products clearly predict the residuals.
    """
    sums = mains * (row_weights * residuals) @ mains.T
    chance = mains**2 * (row_weights * squares) @ (mains**2).T + 1e-300
    strengths, count = sums**2 / chance, len(mains)
    if not is_arm.any() and (count == 1 or strengths[0, 1:].sum() < chdtri(count - 1, _LEVEL)):
        count = 1
    pairs, variances = [(0, k) for k in range(count)], [_MAIN_VARIANCE] * count

    # About the reciprocal of a product's squared standard error, in units of the noise.
    information = mains**2 * row_weights @ (mains**2).T
    prior = np.outer(is_arm, is_arm) * _PRODUCT_VARIANCE / max(1, owners.max())
    others = (owners[:, None] != owners) & (owners >= 0)
    for k in np.flatnonzero(is_arm & others.any(1)):
        own = strengths[k, others[k]]
        if own.sum() > chdtri(len(own), _LEVEL / is_arm.sum()):
            prior[k] += (own - 1).sum() / information[k, others[k]].sum()
    prior = np.triu(np.maximum(prior, prior.T) * (others & others.T))
    worth = (prior * information).ravel()
    for place in np.argsort(-worth, kind="stable")[: min(_MAX_PRODUCTS, (worth > 0.1).sum())]:
        pairs.append(divmod(int(place), len(mains)))
        variances.append(prior.flat[place])
    return np.array(pairs), np.array(variances)
