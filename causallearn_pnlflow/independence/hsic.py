"""The Hilbert-Schmidt independence criterion, with the kernel exp(-(a - b)^2)."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

_SPACING = 0.45
_MARGIN = 1.6


class Hsic(NamedTuple):
    """The biased estimate trace(KHLH) / n^2 and its test, each of shape (m, k)."""

    statistic: Tensor
    p_value: Tensor


def hsic(a: Tensor, b: Tensor) -> Hsic:
    """Test each of m standardised variables (m, n) against each of k (k, n), in time linear in n.

    Under independence the statistic is a weighted sum of chi-squares. The p-value comes from the
    gamma law with the same first three cumulants.
    """
    n_rows = a.shape[-1]
    left, right = kernel_features(a), kernel_features(b)
    statistic = (torch.einsum("apn,bqn->abpq", left, right) / n_rows).square().sum((-2, -1))
    first, second, third = _power_traces(left)[:, :, None] * _power_traces(right)[:, None]
    shape = second**3 / third**2 / 2
    position = shape + (n_rows * statistic - first) * second / third / 2
    return Hsic(statistic, torch.special.gammaincc(shape, position.clamp(min=0)))


def kernel_features(values: Tensor) -> Tensor:
    """Centred features whose inner products are the kernel: (..., n) -> (..., features, n).

    The kernel is an integral, over centres, of a product of two narrower Gaussians. The trapezoid
    rule on that integral is accurate to about 1e-5.
    """
    steps = math.ceil((float(values.abs().max()) + _MARGIN) / _SPACING)
    centres = _SPACING * torch.arange(-steps, steps + 1).to(values)
    exponents = (values.unsqueeze(-2) - centres[:, None]).square_().mul_(-2)
    features = exponents.clamp_(min=-60).exp_().mul_(math.sqrt(2 * _SPACING / math.sqrt(math.pi)))
    return features.sub_(features.mean(-1, keepdim=True))


def _power_traces(features: Tensor) -> Tensor:
    """Traces of the first three powers of the features' covariance, shape (3, ...)."""
    covariance = features @ features.mT / features.shape[-1]
    squared = covariance @ covariance
    powers = torch.stack([covariance, squared, squared @ covariance])
    return powers.diagonal(0, -2, -1).sum(-1)
