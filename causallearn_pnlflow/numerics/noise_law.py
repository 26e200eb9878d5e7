"""A flexible density for each member's noise, tabulated on a grid.

    log f(e) = -huber(e) + sum_j c_j b_j(e) - log Z(c),    c ~ N(0, strength)

The b_j are cosines, so this is a log-spline density (Kooperberg and Stone 1991) around a Gaussian
with exponential tails. The plain Gaussian and the series at several strengths compete by their
Laplace evidence, so Gaussian noise stays Gaussian while sharp edges, skew and several modes are
within reach.
"""

import math
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from .gaussian import weigh
from .mixture import normal_log_density
from .sums import add_to_groups, group_sums, running_sums

# Near zero, points are 0.05 standard deviations apart, and the fastest cosine's period is 0.8.
_N_POINTS = 161
_N_COSINES = 20
# For noise that is nearly Gaussian, clearly not, and sharp-edged.
_PRIOR_STRENGTHS = (0.1, 3.0, 100.0)
# In standard deviations. Noise beyond this counts as an outlier, at a fixed cost.
_REACH = 12.0
# Grid points are even in asinh(noise / _KNEE): dense where the rows are, sparse in the tails.
_KNEE = 1.5
_HALF_SPAN = math.asinh(_REACH / _KNEE)
_SPACING = 2 * _HALF_SPAN / (_N_POINTS - 1)
# About 30 of these hold Gaussian noise.
_N_BINS = 50


class _Grid(NamedTuple):
    noise: Tensor  # (points,)
    log_widths: Tensor  # (points,)
    log_base_mass: Tensor  # (points,)
    series: Tensor  # (points, coefficients)
    series_products: Tensor  # (points, coefficients * coefficients)
    precisions: Tensor  # (strengths, coefficients)
    differentiate: Tensor  # (points, points)


@cache
def _grid(device: torch.device) -> _Grid:
    even = torch.linspace(-_HALF_SPAN, _HALF_SPAN, _N_POINTS, dtype=torch.float64, device=device)
    noise = _KNEE * even.sinh()
    log_widths = (_KNEE * even.cosh() * _SPACING).log()
    base = torch.nn.functional.huber_loss(noise, torch.zeros_like(noise), "none", delta=2.5)
    frequency = torch.arange(1, _N_COSINES + 1, device=even.device).to(even)
    cosines = (math.pi * frequency * (even[:, None] / _HALF_SPAN + 1) / 2).cos() * frequency**-1.5
    series = torch.column_stack([noise.clamp(-5, 5) / 10, base / 10, cosines])
    precisions = even.new_ones(len(_PRIOR_STRENGTHS), series.shape[1])
    precisions[:, 2:] /= even.new_tensor(_PRIOR_STRENGTHS)[:, None]
    differentiate = torch.gradient(even.new_ones(_N_POINTS).diag(), spacing=(noise,), dim=1)[0]
    products = (series[:, :, None] * series[:, None]).flatten(1)
    return _Grid(noise, log_widths, log_widths - base, series, products, precisions, differentiate)


class Placement(NamedTuple):
    """Where noise values, shape (m, n), fall between grid points."""

    below: Tensor
    fraction: Tensor

    @classmethod
    def of(cls, noise: Tensor) -> "Placement":
        """Values beyond the grid sit at its ends."""
        scaled = noise.clamp(-_REACH, _REACH) / _KNEE
        # asinh, spelt out because torch's own is not vectorised.
        position = ((scaled + (scaled.square() + 1).sqrt()).log() + _HALF_SPAN) / _SPACING
        below = position.long().clamp(0, _N_POINTS - 2)
        return cls(below, position - below)

    def read(self, table: Tensor) -> Tensor:
        """Interpolate each member's table: (m, points) -> (m, n)."""
        lower, upper = table.gather(1, self.below), table[:, 1:].gather(1, self.below)
        return torch.lerp(lower, upper, self.fraction)

    def histogram(self, row_weights: Tensor) -> Tensor:
        """The rows' mass at each grid point, shape (m, points)."""
        upper = self.fraction * row_weights
        mass = group_sums(row_weights - upper, self.below, _N_POINTS)
        return add_to_groups(mass, upper, self.below + 1)


class NoiseLaw(NamedTuple):
    """A stack of fitted densities."""

    log_density: Tensor  # (m, points), with a floor that caps what an outlier can cost
    unfloored: Tensor  # (m, points)
    complexity: Tensor  # (m,), the evidence lost to the series' freedom
    coefficients: Tensor  # (m, strengths, coefficients), to start the next fit from

    def split(self, sizes: list[int]) -> list["NoiseLaw"]:
        """Into smaller stacks."""
        return [NoiseLaw(*own) for own in zip(*(field.split(sizes) for field in self), strict=True)]

    def cdf(self, noise: Placement) -> Tensor:
        """The distribution function at each row."""
        mass = (self.log_density + _grid(self.log_density.device).log_widths).softmax(-1)
        return noise.read(running_sums(mass, -1) - mass / 2)

    def slope(self, noise: Placement) -> Tensor:
        """The log density's derivative at each row."""
        return noise.read(self.log_density @ _grid(self.log_density.device).differentiate)


def noise_grid() -> Tensor:
    """The points at which densities are tabulated."""
    return _grid(torch.device("cpu")).noise


def fit_noise_law(
    noise: Placement, row_weights: Tensor, steps: int, start: NoiseLaw | None = None
) -> NoiseLaw:
    """Take Newton steps on the densities of noise whose spread is near 1."""
    grid = _grid(noise.below.device)
    counts = noise.histogram(row_weights)
    n_members, n_rows = len(counts), counts.sum(-1)[:, None, None]
    observed = (counts @ grid.series)[:, None]
    coefficients = (
        start.coefficients if start else counts.new_zeros(n_members, *grid.precisions.shape)
    )
    for _ in range(steps):
        mass = (coefficients @ grid.series.T + grid.log_base_mass).softmax(-1)
        # Smaller masses change nothing, and their products would be slow, subnormal numbers.
        mass.clamp_(min=1e-30)
        mean = mass @ grid.series
        hessian = (mass @ grid.series_products).unflatten(-1, (mean.shape[-1], -1))
        hessian.addcmul_(mean[..., None], mean[..., None, :], value=-1).mul_(n_rows[..., None])
        hessian.diagonal(0, -2, -1).add_(grid.precisions)
        factor = torch.linalg.cholesky(hessian)
        gradient = observed - n_rows * mean - grid.precisions * coefficients
        step = torch.cholesky_solve(gradient[..., None], factor)[..., 0]
        # The quadratic model holds while no point that matters gains much mass.
        rise = step @ grid.series.T - (step * mean).sum(-1, keepdim=True)
        rise -= (1e-3 / mass).log().clamp(min=0)
        coefficients = coefficients + step / (rise.amax(-1, keepdim=True) / 1.5).clamp(min=1)
    log_mass = (coefficients @ grid.series.T + grid.log_base_mass).log_softmax(-1)
    complexity = (grid.precisions * coefficients.square() - grid.precisions.log()).sum(-1) / 2
    complexity += factor.diagonal(0, -2, -1).log().sum(-1)
    gaussian = normal_log_density(grid.noise) + grid.log_widths
    log_mass = torch.cat([log_mass, gaussian.expand(n_members, 1, -1)], 1)
    complexity = torch.nn.functional.pad(complexity, (0, 1))
    unfloored = log_mass - grid.log_widths
    log_density = floored(unfloored, n_rows)
    best = (weigh(counts, log_density.mT) - complexity).argmax(-1)
    chosen = torch.arange(n_members, device=best.device), best
    return NoiseLaw(log_density[chosen], unfloored[chosen], complexity[chosen], coefficients)


def normal_law(n_rows: Tensor) -> NoiseLaw:
    """The standard normal law, for members with so many rows (m,)."""
    table = normal_log_density(_grid(n_rows.device).noise).expand(len(n_rows), -1)
    return NoiseLaw(
        floored(table, n_rows[:, None]), table, 0 * n_rows, n_rows[:, None, None][:, :0]
    )


def floored(log_density: Tensor, n_rows: Tensor) -> Tensor:
    """With one row's worth of mass spread over the grid, which caps what an outlier can cost."""
    return torch.logaddexp(log_density, -(2 * _REACH * n_rows).log())


def histogram_bins(noise: Tensor) -> tuple[Tensor, Tensor]:
    """Each value's bin, and the bins' widths. They are even in e / (2 + |e|)."""
    edges = torch.linspace(-1, 1, _N_BINS + 1, dtype=torch.float32, device="cpu")
    edges = edges.to(noise).clamp(-0.999, 0.999)
    bins = (noise / noise.abs().add_(2)).add_(1).mul_(_N_BINS / 2).long().clamp_(0, _N_BINS - 1)
    return bins, (2 * edges / (1 - edges.abs())).diff()


def rough_log_likelihood(noise: Tensor, row_weights: Tensor) -> Tensor:
    """A quick estimate (m,) of what a fitted law would give noise (m, n), from a histogram.

    Each bin pays the half nat by which it overfits.
    """
    bins, widths = histogram_bins(noise)
    counts = group_sums(row_weights, bins, _N_BINS)
    densities = counts / (counts.sum(-1, keepdim=True) * widths)
    return torch.xlogy(counts, densities).sum(-1) - (counts > 0).sum(-1) / 2
