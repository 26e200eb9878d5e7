"""The fast LCIT's p-value, from studentised cross products of two latents."""

import math
from functools import cache
from itertools import product

import numpy as np
import torch
from scipy.linalg.lapack import dsyevd
from scipy.special import chdtrc
from torch import Tensor

from ...inputs.dependence import Dependence
from ...inputs.table import Codes, Floats
from ...numerics.cosines import cosines
from ..inflation import inflation
from .classes import agreement
from .latents import Latent
from .products import Products

# Each kind of dependence gets a share of the level. One pooled statistic would drown the common
# kinds, which have few degrees of freedom, in the rare ones.
_MONOTONE = 0.47
_EVEN_OR_SPREAD = 0.2
_WAVY = 0.12
CURVED = 0.06
SIGN_FLIPS = 0.04
_ALL_TOGETHER = 0.11
# Added where classes had to be grouped. Groups hide most of an effect that is spread over many
# classes, so it gets as much as the main kind.
_WITHIN_CLASSES = _MONOTONE
# Regressions are shrunk, so they leave at least about this share of the effective rows.
_LEAST_LEFT = 0.25


def latent_p_value(x: Latent, y: Latent, given: Tensor | None, dependence: Dependence) -> float:
    """Test that functions of two latents are uncorrelated, given the scores (k, n) of z."""
    weights, overfit = row_weights(x.leverage, y.leverage)
    factors = inflation(dependence, x.functions, y.functions).cpu().numpy()
    if dependence and given is not None:
        factors *= _further_overfit(overfit, factors, _inflation_of_curves(dependence, x, y, given))
    products = Products(x, y, weights, factors)
    shapes = [(len(own.functions), own.classes is not None) for own in (x, y)]
    a, b = (_roles(*shape)[0] for shape in shapes)
    kinds = [(share, products.of_pairs(*places)) for share, *places in kinds_of_pairs(*shapes)]
    if given is not None and len(a) == len(b) == 1:
        # If y is a curved function of x, its slope in x's latent varies with x's fitted value.
        locations = cosines(math.pi * torch.stack([x.fitted_rank, y.fitted_rank]), 3).flatten(0, 1)
        locations -= locations.mean(-1, keepdim=True)
        kinds += [
            (CURVED, products.first_times(locations)),
            (SIGN_FLIPS, products.first_times(given)),
        ]

    tests = [(share, _p_value(*sums, overfit)) for share, sums in kinds]
    fishers = -2 * sum(math.log(max(p_value, 1e-300)) for _, p_value in tests)
    tests.append((_ALL_TOGETHER, float(chdtrc(2 * len(tests), fishers))))
    for one, other, main in ((x, y, b), (y, x, a)):
        if one.classes is not None and one.classes.max() > len(one.functions):
            values = other.functions[: len(main)] * weights
            alike = float(factors[: len(a), : len(b)].max())
            tests.append((_WITHIN_CLASSES, _agreement_p_value(one.classes, values, overfit, alike)))
    # Weighted Sidak: for independent p-values, the least of these waits is standard exponential,
    # and the overlap of the last test with the others only errs on the safe side.
    total = sum(share for share, _ in tests)
    return -math.expm1(-min(_wait(p_value) * total / share for share, p_value in tests))


def row_weights(of_x: Tensor, of_y: Tensor) -> tuple[Tensor, float]:
    """From two leverages, weights (n,) and the factor by which overfitting raises variances."""
    # Weights that depend on z alone leave the null true. These mute the rows where z is sparse
    # and both regressions are least sure.
    weights = (1 - of_x) * (1 - of_y)
    # Residuals of a regression are correlated across rows, which their products' spread hides.
    retained = weights.square() * (1 - torch.maximum(of_x, of_y))
    return weights, float(retained.sum() / (retained @ (1 - torch.minimum(of_x, of_y))))


@cache
def kinds_of_pairs(x: tuple[int, bool], y: tuple[int, bool]) -> list[tuple[float, Codes, Codes]]:
    """Each kind's share, and the places of its pairs among the functions of x and of y.

    A variable is described by its number of functions, and whether it is nominal.
    """
    (a, a_even, a_wavy), (b, b_even, b_wavy) = _roles(*x), _roles(*y)
    kinds = [
        (_MONOTONE, [*product(a, b)]),
        (_EVEN_OR_SPREAD, [*product(a, b_even), *product(a_even, b)]),
        (_WAVY, [*product(a, b_wavy), *product(a_wavy, b), *product(a_even, b_even)]),
    ]
    places = [(share, np.array(pairs)) for share, pairs in kinds if pairs]
    return [(share, own[:, 0], own[:, 1]) for share, own in places]


def _inflation_of_curves(dependence: Dependence, x: Latent, y: Latent, given: Tensor) -> float:
    """How many rows' worth of the latents a typical unit of the regressions takes."""
    units = cosines(math.pi * torch.special.ndtr(given), 6).flatten(0, 1)
    firsts = torch.cat([x.functions[:1], y.functions[:1]])
    return float(inflation(dependence, units, firsts).mean(0).min())


def _further_overfit(overfit: float, factors: Floats, of_curves: float) -> Floats:
    """A unit takes one effective row, which is a larger share than its leverage says."""
    taken = (1 - 1 / overfit) * np.minimum(factors, of_curves)
    return (1 / overfit / (1 - taken).clip(min=_LEAST_LEFT)).clip(min=1)


def _roles(n_functions: int, nominal: bool) -> tuple[range, range, range]:
    """The places of the main, even and wavy functions. Those of classes are all main ones."""
    places, n_main = range(n_functions), n_functions if nominal else 1
    return places[:n_main], places[n_main : n_main + 1], places[n_main + 1 :]


def _agreement_p_value(classes: Tensor, values: Tensor, overfit: float, inflated: float) -> float:
    """Test that rows of one class have values (k, n) no more alike than other rows have."""
    alikeness, variances = agreement(classes, values)
    if (total := float(variances.sum())) < 1e-20:
        return 1.0
    # The fewer classes carry the variance, the more skewed the sum is. A chi-square with these
    # degrees of freedom has the same skew.
    freedom = total**3 / float(variances.pow(1.5).sum()) ** 2
    excess = float(alikeness.sum()) * math.sqrt(freedom / total) / overfit
    return float(chdtrc(freedom, max(0.0, freedom + excess) / inflated))


def _p_value(totals: Floats, covariance: Floats, overfit: float) -> float:
    """Hotelling's test that sums (q,) have mean zero."""
    variances, directions = dsyevd(covariance)[:2]
    usable = variances > 1e-10 * variances[-1] + 1e-20
    statistic = ((totals @ directions)[usable] ** 2 / variances[usable]).sum()
    return float(chdtrc(usable.sum(), statistic / overfit)) if usable.any() else 1.0


def _wait(p_value: float) -> float:
    return -math.log1p(-p_value) if p_value < 1 else math.inf
