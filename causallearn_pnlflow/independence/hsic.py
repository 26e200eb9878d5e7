"""The Hilbert-Schmidt independence criterion, with the kernel exp(-(a - b)^2)."""

import math
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from ..inputs.dependence import Dependence
from ..numerics.passes import sum_over_rows
from .inflation import inflation

_SPACING = 0.5
_MARGIN = 1.2
# Of each centre in the trapezoid rule.
_WEIGHT = 2 * _SPACING / math.sqrt(math.pi)


class Hsic(NamedTuple):
    """The biased estimate trace(KHLH) / n^2 and its test, each of shape (m, k)."""

    statistic: Tensor
    p_value: Tensor


def hsic(a: Tensor, b: Tensor, dependence: Dependence | None = None) -> Hsic:
    """Test each of m standardised variables (m, n) against each of k (k, n), in time linear in n.

    Under independence the statistic is a weighted sum of chi-squares. The p-value comes from the
    gamma law with the same first three cumulants, at the effective number of rows.
    """
    n_rows = a.shape[-1]
    steps = math.ceil((max(float(a.abs().max()), float(b.abs().max())) + _MARGIN) / _SPACING)
    centres = _SPACING * torch.arange(-steps, steps + 1, dtype=torch.float32, device=a.device)
    means, own, cross = (m / n_rows for m in sum_over_rows(partial(_moments, centres), a, b))
    cross -= torch.outer(means[: len(a)].flatten(), means[len(a) :].flatten())
    statistic = cross.square_().view(len(a), len(centres), len(b), -1).sum((1, 3))
    traces = _power_traces(own - means[:, :, None] * means[:, None])
    first, second, third = traces[:, : len(a), None] * traces[:, None, len(a) :]
    shape = second**3 / third**2 / 2
    effective = n_rows / _largest_inflation(dependence, a, b) if dependence else n_rows
    position = shape + (effective * statistic - first) * second / third / 2
    return Hsic(statistic, torch.special.gammaincc(shape, position.clamp(min=0)))


def _largest_inflation(dependence: Dependence, a: Tensor, b: Tensor) -> Tensor:
    """Of the values and of their sizes, which are the slowest features and so persist the most."""
    factors = inflation(dependence, torch.cat([a, a.abs()]), torch.cat([b, b.abs()]))
    return factors.view(2, len(a), 2, len(b)).amax((0, 2))


def _moments(centres: Tensor, a: Tensor, b: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Sums of each variable's features, of their products, and of a's products with b's.

    Inner products of the features are the kernel, which is an integral over centres of a product
    of two narrower Gaussians. The trapezoid rule on that integral is accurate to about 1e-4.
    """
    squares = (torch.cat([a, b]).float()[:, None] - centres[:, None]).square_()
    # Smaller features change nothing, and their products would be slow, subnormal numbers.
    features = squares.clamp_(max=15).mul_(-2 / math.log(2)).exp2_()
    cross = features[: len(a)].flatten(0, 1) @ features[len(a) :].flatten(0, 1).T
    own, sums = features @ features.mT, features.sum(-1)
    return _WEIGHT**0.5 * sums.double(), _WEIGHT * own.double(), _WEIGHT * cross.double()


def _power_traces(covariance: Tensor) -> Tensor:
    """Traces of the first three powers, shape (3, ...)."""
    squared = covariance @ covariance
    powers = torch.stack([covariance, squared, squared @ covariance])
    return powers.diagonal(0, -2, -1).sum(-1)
