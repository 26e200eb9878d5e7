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
from dataclasses import replace
from itertools import pairwise

import numpy as np
import torch
from scipy.interpolate import RectBivariateSpline
from scipy.special import chdtri, expit, ndtr, softmax
from torch import Tensor

from ..inputs.table import Floats
from .basis import Basis, stacked_causes
from .columns import Column
from .fitted import (
    CategoricalMechanism,
    FittedMechanism,
    NumericMechanism,
    RegimeMechanism,
    TwoPartMechanism,
)
from .parameters import Offset, Parameters, offset_units
from .scales import NORMAL_SCORES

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
# An equation whose variance comes from so many outliers is trusted half as much.
_FEW_ROWS = 12
# Each Newton step moves no row's noise by more than 1, so a table of this reach holds them all.
_STEPS = 6
_NODES = np.linspace(-4.5, 4.5, 451)


def mean_matched(
    mechanism: FittedMechanism,
    parents: Sequence[Column],
    weights: Tensor,
    values: Floats,
    recordable: Callable[[Floats], Floats],
) -> Parameters:
    """For `weights` on the rows, and the effect's `values`, which must have a mean."""
    used = weights > 0
    causes = stacked_causes(parents) if parents else weights.new_empty(1, 0, 3, len(used))
    causes, row_weights = causes[..., used].cpu(), weights[used].cpu().numpy()
    values, steps = values[used.cpu().numpy()], _steps(parents)

    def matched(own: Parameters, response: Response, target: Floats, moves: Floats) -> Parameters:
        units = offset_units(own.basis, steps, causes).numpy()
        mains = _main_terms(own.basis, parents, steps, units)
        places, weights = _offset(mains, units, response, target, row_weights)
        weights = np.multiply.outer(moves, weights)
        offset = Offset(
            steps, torch.tensor(places, device="cpu"), torch.tensor(weights, device="cpu")
        )
        return own._replace(offset=offset)

    def tilted(own: CategoricalMechanism, target: Floats) -> Parameters:
        low, size = own.coding.values[0], np.ptp(own.coding.values)
        moves = _class_values(own)
        return matched(own.parameters, _tilt(own, causes), (target - low) / size, moves)

    if isinstance(mechanism, CategoricalMechanism):
        return tilted(mechanism, values)
    occurrence, present, atom = None, np.ones_like(values), 0.0
    if isinstance(mechanism, TwoPartMechanism):
        part, atom, mechanism = mechanism.occurrence, mechanism.atom, mechanism.amount
        assert isinstance(part, CategoricalMechanism)
        occurrence = tilted(part, 1.0 * (values == atom))
        present = 1 - _tilt(replace(part, parameters=occurrence), causes)(0 * values)[0]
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


def _class_values(mechanism: CategoricalMechanism) -> Floats:
    """The mean value of each logit's rows, on a scale from 0 to 1."""
    values, classes, shares, _ = mechanism.coding
    logit = classes.clip(max=len(mechanism.parameters.weights) - 1)
    scaled = (values - values[0]) / np.ptp(values)
    found: Floats = np.bincount(logit, shares * scaled) / np.bincount(logit, shares)
    return found


def _tilt(mechanism: CategoricalMechanism, causes: torch.Tensor) -> Response:
    """For classes that are numbers, an offset moves each logit in proportion to its value."""
    logits = mechanism.parameters.h_and_log_spread(causes)[0].numpy()
    values = _class_values(mechanism)

    def response(offsets: Floats) -> tuple[Floats, Floats]:
        chances = softmax(logits + np.outer(values, offsets), axis=0)
        return values @ chances, (values**2 @ chances - (values @ chances) ** 2).clip(min=0)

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
    main_terms: tuple[np.ndarray, np.ndarray, np.ndarray],
    units: Floats,
    response: Response,
    target: Floats,
    row_weights: Floats,
) -> tuple[np.ndarray, Floats]:
    """The pairs of units (k, 2) whose products make up the offset, and their weights."""
    places, owners, is_arm = main_terms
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
    ridge = _dispersions(terms, squares, slopes, row_weights) / variances + 1e-9
    weights = np.zeros(len(terms))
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


def _dispersions(terms: Floats, squares: Floats, slopes: Floats, row_weights: Floats) -> Floats:
    """The variance of each term's equation over its slope, which is how little it is trusted.

    A sum that a few outliers make up says less still, and must not move all the other rows.
    """

    def concentration(parts: Floats) -> Floats:
        found: Floats = ((parts / (parts.sum(1, keepdims=True) + 1e-300)) ** 2).sum(1)
        return found

    parts = terms**2 * row_weights
    # Under Gaussian noise, `squares` make the first about 1.5 times the second.
    excess = (concentration(parts * squares) - 2 * concentration(parts)).clip(min=0)
    found: Floats = parts @ squares / (parts @ slopes + 1e-12) * (1 + (_FEW_ROWS * excess) ** 2)
    return found


def _steps(parents: Sequence[Column]) -> torch.Tensor:
    """Between the neighbouring values of each ordinal parent that has few, as in `Offset`."""
    steps = [
        (j, *ends)
        for j, parent in enumerate(parents)
        if parent.kind.name == "ordinal" and parent.n_levels <= _MAX_ARMS
        for ends in pairwise(parent.causes[NORMAL_SCORES, parent.known > 0].unique().tolist())
    ]
    return torch.tensor(steps, dtype=torch.float64, device="cpu").view(-1, 3)


def _main_terms(
    basis: Basis, parents: Sequence[Column], steps: torch.Tensor, units: Floats
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The constant and each parent's line or arms: places, parents, and which are arms."""
    stepped = steps[:, 0].long().tolist()
    found = [(k, j, True) for k, j in enumerate(stepped, basis.starts[-1])]
    for j, (start, stop) in enumerate(pairwise(basis.starts)):
        if parents[j].kind.categorical:
            found += [(k, j, True) for k in range(start, stop)]
        elif j not in stepped:
            found.append((start, j, False))
    varying = [term for term in found if np.ptp(units[term[0]]) > 1e-9]
    places, owners, is_arm = map(np.array, zip((0, -1, False), *varying, strict=True))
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
