"""The fast LCIT's p-value, from studentised cross products of two latents."""

import math

import torch
from scipy.special import chdtrc
from torch import Tensor

from ...numerics.cosines import cosines
from .latents import Latent

# Each kind of dependence gets a share of the level. One pooled statistic would drown the common
# kinds, which have few degrees of freedom, in the rare ones.
_MONOTONE = 0.47
_EVEN_OR_SPREAD = 0.2
_WAVY = 0.12
_CURVED = 0.06
_SIGN_FLIPS = 0.04
_ALL_TOGETHER = 0.11


def latent_p_value(x: Latent, y: Latent, given: Tensor | None) -> float:
    """Test that functions of two latents are uncorrelated, given the scores (k, n) of z."""
    # Weights that depend on z alone leave the null true. These mute the rows where z is sparse
    # and both regressions are least sure.
    weights = (1 - x.leverage) * (1 - y.leverage)
    a, b = x.functions * weights, y.functions
    monotone = a[:1] * b[:1]
    kinds = [
        (_MONOTONE, monotone),
        (_EVEN_OR_SPREAD, torch.cat([a[:1] * b[1:2], a[1:2] * b[:1]])),
        (_WAVY, torch.cat([a[:1] * b[2:], a[2:] * b[:1], a[1:2] * b[1:2]])),
    ]
    if given is not None:
        # If y is a curved function of x, its slope in x's latent varies with x's fitted value.
        locations = cosines(math.pi * torch.stack([x.fitted_rank, y.fitted_rank]), 3).flatten(0, 1)
        locations -= locations.mean(-1, keepdim=True)
        kinds += [(_CURVED, monotone * locations), (_SIGN_FLIPS, monotone * given)]
    kinds = [(share, products) for share, products in kinds if len(products)]

    # Residuals of a regression are correlated across rows, which their products' spread hides.
    retained = weights.square() * (1 - torch.maximum(x.leverage, y.leverage))
    inflation = float(
        retained.sum() / (retained * (1 - torch.minimum(x.leverage, y.leverage))).sum()
    )
    tests = [(share, _p_value(products, inflation)) for share, products in kinds]
    fishers = -2 * sum(math.log(max(p_value, 1e-300)) for _, p_value in tests)
    tests.append((_ALL_TOGETHER, float(chdtrc(2 * len(tests), fishers))))
    # Weighted Sidak: for independent p-values, the least of these waits is standard exponential,
    # and the overlap of the last test with the others only errs on the safe side.
    total = sum(share for share, _ in tests)
    return -math.expm1(-min(_wait(p_value) * total / share for share, p_value in tests))


def _p_value(products: Tensor, inflation: float) -> float:
    """Hotelling's test that the rows of (q, n) have mean zero."""
    variances, directions = torch.linalg.eigh(products @ products.T)
    usable = variances > 1e-10 * variances[-1] + 1e-20
    statistic = ((products.sum(-1) @ directions).square() / variances)[usable].sum()
    return float(chdtrc(int(usable.sum()), float(statistic) / inflation)) if usable.any() else 1.0


def _wait(p_value: float) -> float:
    return -math.log1p(-p_value) if p_value < 1 else math.inf
