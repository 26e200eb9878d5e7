"""Gaussian mixtures in log space. The last two axes are components and rows."""

import math
from statistics import NormalDist
from typing import NamedTuple

import torch
from torch import Tensor

_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2
# Beyond this, a normal tail underflows float32 and follows its asymptote instead.
_FAR_TAIL = 12.0
# Smaller exponentials would be denormal numbers, which processors handle very slowly.
_MIN_EXPONENT = -60.0
_BISECTIONS = 45


def normal_log_density(values: Tensor) -> Tensor:
    """The standard normal's log density."""
    return -0.5 * values.square() - _LOG_ROOT_TWO_PI


class Mixture(NamedTuple):
    """Parameters of shape (m, components, 1), or (m, components, n) if they vary by row."""

    logits: Tensor
    means: Tensor
    log_scales: Tensor

    def log_density(self, values: Tensor) -> Tensor:
        """(m, 1, n) -> (m, n)."""
        terms = normal_log_density(self.standardised(values)) - self.log_scales
        return (terms + self.logits.log_softmax(-2)).logsumexp(-2)

    def cdf(self, values: Tensor) -> Tensor:
        """(m, 1, n) -> (m, n)."""
        return (torch.special.ndtr(self.standardised(values)) * self.logits.softmax(-2)).sum(-2)

    @property
    def mean(self) -> Tensor:
        """Shape (m, n)."""
        return (self.means * self.logits.softmax(-2)).sum(-2)

    def quantile(self, share: float) -> Tensor:
        """Shape (m, n), by bisection between the components' own quantiles."""
        own = self.means + self.log_scales.exp() * NormalDist().inv_cdf(share)
        low, high = own.aminmax(dim=-2)
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            short = self.cdf(middle.unsqueeze(-2)) < share
            low, high = middle.where(short, low), high.where(short, middle)
        return (low + high) / 2

    def standardised(self, values: Tensor) -> Tensor:
        """Distances from each component's mean, in its scale: (m, 1, n) -> (m, components, n)."""
        return (values - self.means) * (-self.log_scales).exp()


class LogitFlow:
    """The logit of a mixture's CDF (equations 5 and 10 of the paper), at values (m, 1, n)."""

    def __init__(self, mixture: Mixture, values: Tensor) -> None:
        self._log_scales, self._log_weights = mixture.log_scales, mixture.logits.log_softmax(-2)
        self._z = mixture.standardised(values)
        density = normal_log_density(self._z) - mixture.log_scales
        terms = torch.stack([*_log_tails(self._z), density]) + self._log_weights
        largest = terms.amax(-2, keepdim=True)
        self._parts = (terms - largest).clamp(min=_MIN_EXPONENT).exp()
        self._totals = self._parts.sum(-2, keepdim=True)
        # Logarithms of the mass below each value, of the mass above it, and of the density.
        self._below, self._above, self._density = self._totals.log() + largest

    @property
    def value(self) -> Tensor:
        """Shape (m, 1, n)."""
        return self._below - self._above

    @property
    def log_slope(self) -> Tensor:
        """Shape (m, 1, n)."""
        return self._density - self._below - self._above

    def gradients(self, on_value: Tensor) -> list[Tensor]:
        """Gradients of the mean of ``on_value * value - log_slope`` in the mixture's parameters.

        Written out because autograd's bookkeeping costs more than the arithmetic at these sizes.
        """
        share_below, share_above, share = self._parts / self._totals
        on_below, on_above = 1 + on_value, 1 - on_value
        on_weights = on_below * share_below + on_above * share_above - share
        hazards = on_below * (self._density - self._below).exp()
        hazards -= on_above * (self._density - self._above).exp()
        scales = self._log_scales.exp()
        on_z = share * torch.addcmul(self._z, scales, hazards)
        return [
            on_weights.mean(-1, keepdim=True) - self._log_weights.exp(),
            -on_z.mean(-1, keepdim=True) / scales,
            torch.addcmul(share, on_z, self._z, value=-1).mean(-1, keepdim=True),
        ]


def _log_tails(z: Tensor) -> tuple[Tensor, Tensor]:
    """The normal's log mass below and above z. torch's `log_ndtr` is several times slower."""
    size = z.abs()
    small = (size.clamp(max=_FAR_TAIL) * math.sqrt(0.5)).erfc() * 0.5
    log_small, log_large = small.log(), (1 - small).log()
    if size.max() > _FAR_TAIL:
        far = size.clamp(min=_FAR_TAIL)
        log_small = log_small - (far.square() - _FAR_TAIL**2) * 0.5 - (far / _FAR_TAIL).log()
    negative = z < 0
    return torch.where(negative, log_small, log_large), torch.where(negative, log_large, log_small)
