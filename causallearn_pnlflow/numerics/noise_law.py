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

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import huber, xlogy
from torch import Tensor

from .mixture import normal_log_density
from .sums import add_to_groups, group_sums, running_sums

Floats = NDArray[np.float64]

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
# On the Newton decrement before a step, which leaves far less than this to gain.
_TOLERANCE = 1.0
# About 30 of these hold Gaussian noise.
_N_BINS = 50


class _Grid(NamedTuple):
    noise: Tensor  # (points,)
    log_widths: Tensor  # (points,)
    differentiate: Tensor  # (points, points)


class _Series(NamedTuple):
    """The law's fit sees no rows, and NumPy's calls cost less than torch's at its sizes."""

    log_widths: Floats  # (points,)
    log_base_mass: Floats  # (points,)
    normal: Floats  # (points,), the standard normal's log density
    terms: Floats  # (points, coefficients)
    # Any two terms' product is the sum of two of these few functions, times a factor.
    summands: Floats  # (points, summands)
    places: np.ndarray  # (2, coefficients, coefficients), among the summands
    factors: Floats  # (coefficients, coefficients)
    precisions: Floats  # (strengths, coefficients)


@cache
def _grid(device: torch.device) -> _Grid:
    even = torch.linspace(-_HALF_SPAN, _HALF_SPAN, _N_POINTS, dtype=torch.float64, device=device)
    noise = _KNEE * even.sinh()
    differentiate = torch.gradient(even.new_ones(_N_POINTS).diag(), spacing=(noise,), dim=1)[0]
    return _Grid(noise, (_KNEE * even.cosh() * _SPACING).log(), differentiate)


@cache
def _series() -> _Series:
    grid = _grid(torch.device("cpu"))
    noise, log_widths = grid.noise.numpy(), grid.log_widths.numpy()
    waves = np.cos(np.linspace(0, math.pi, _N_POINTS)[:, None] * np.arange(2 * _N_COSINES + 1))
    base, frequency = huber(2.5, noise), np.arange(1, _N_COSINES + 1)
    terms = np.column_stack([noise.clip(-5, 5) / 10, base / 10, waves[:, frequency]])
    size, sizes = terms.shape[1], np.r_[1, 1, frequency**-1.5]
    precisions = np.ones((len(_PRIOR_STRENGTHS), size))
    precisions[:, 2:] /= np.array(_PRIOR_STRENGTHS)[:, None]
    # 2 cos(a) cos(b) = cos(a + b) + cos(a - b). The two other terms' products are listed in full.
    summands = np.column_stack([terms[:, :1] * terms, terms[:, 1:2] * terms, waves])
    places, listed = np.empty((2, size, size), dtype=int), np.arange(2 * size).reshape(2, size)
    places[:, :2], places[:, :, :2] = listed, listed.T
    for own, other in zip(places, (frequency, -frequency), strict=True):
        own[2:, 2:] = 2 * size + np.abs(frequency[:, None] + other)
    return _Series(
        log_widths=log_widths,
        log_base_mass=log_widths - base,
        normal=normal_log_density(grid.noise).numpy(),
        terms=np.ascontiguousarray(terms * sizes),
        summands=np.ascontiguousarray(summands),
        places=places,
        factors=np.outer(sizes, sizes) / 2,
        precisions=precisions,
    )


class Placement(NamedTuple):
    """Where noise values, shape (m, n), fall between grid points."""

    below: Tensor
    fraction: Tensor

    @classmethod
    def of(cls, noise: Tensor) -> "Placement":
        """Values beyond the grid sit at its ends."""
        scaled = noise.clamp(-_REACH, _REACH).div_(_KNEE)
        # asinh, spelt out because torch's own is not vectorised.
        position = (scaled * scaled).add_(1.0).sqrt_().add_(scaled).log_()
        below = position.add_(_HALF_SPAN).div_(_SPACING).long().clamp_(0, _N_POINTS - 2)
        return cls(below, position.sub_(below))

    def read(self, table: Tensor) -> Tensor:
        """Interpolate each member's table: (m, points) -> (m, n)."""
        lower, upper = table.gather(-1, self.below), table[..., 1:].gather(-1, self.below)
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

    def cdf(self, noise: Placement) -> Tensor:
        """The distribution function at each row."""
        mass = (self.log_density + _grid(self.log_density.device).log_widths).softmax(-1)
        return noise.read(running_sums(mass, -1) - mass / 2)

    @property
    def slopes(self) -> Tensor:
        """The log density's derivative, shape (m, points)."""
        return self.log_density @ _grid(self.log_density.device).differentiate


def noise_grid() -> Tensor:
    """The points at which densities are tabulated."""
    return _grid(torch.device("cpu")).noise


@np.errstate(all="ignore")
def fit_noise_law(
    noise: Placement, row_weights: Tensor, steps: int, start: NoiseLaw | None = None
) -> NoiseLaw:
    """Take at most some Newton steps on the densities of noise whose spread is near 1."""
    series, counts = _series(), noise.histogram(row_weights).cpu().numpy()
    # Each member has a problem for each strength.
    shape, n_rows = (len(counts), len(_PRIOR_STRENGTHS), -1), counts.sum(-1, keepdims=True)
    sums = np.hstack([n_rows, counts @ series.terms]).repeat(shape[1], 0)
    precisions = np.tile(series.precisions, (len(counts), 1))
    coefficients = np.zeros(precisions.shape)
    if start:
        coefficients[:] = start.coefficients.cpu().numpy().reshape(precisions.shape)
    hessians = np.empty((*precisions.shape, precisions.shape[1]))
    moving: np.ndarray = np.arange(len(sums))
    for _ in range(steps):
        found = _newton_step(coefficients[moving], precisions[moving], sums[moving])
        coefficients[moving], hessians[moving], decrements = found
        if not len(moving := moving[decrements > _TOLERANCE]):
            break
    # The last candidate is the plain Gaussian, which costs nothing.
    unfloored = np.empty((len(counts), shape[1] + 1, _N_POINTS))
    unfloored[:, :-1] = (_log_mass(coefficients) - series.log_widths).reshape(shape)
    unfloored[:, -1], complexity = series.normal, np.zeros(unfloored.shape[:2])
    prior = (precisions * coefficients**2 - np.log(precisions)).sum(-1)
    complexity[:, :-1] = (prior + np.linalg.slogdet(hessians)[1]).reshape(shape[:2]) / 2
    log_density = np.log(np.exp(unfloored) + 1 / (2 * _REACH * n_rows[..., None]))
    evidence = (log_density @ counts[..., None])[..., 0] - complexity
    best = np.arange(len(counts)), evidence.argmax(-1)
    fields = log_density[best], unfloored[best], complexity[best], coefficients.reshape(shape)
    return NoiseLaw(*(torch.as_tensor(field, device=row_weights.device) for field in fields))


def _log_mass(coefficients: Floats) -> Floats:
    """At each grid point: (problems, coefficients) -> (problems, points)."""
    series = _series()
    heights = coefficients @ series.terms.T + series.log_base_mass
    heights -= heights.max(-1, keepdims=True)
    return heights - np.log(np.exp(heights).sum(-1, keepdims=True))


def _newton_step(
    coefficients: Floats, precisions: Floats, sums: Floats
) -> tuple[Floats, Floats, Floats]:
    """The next coefficients, the negative Hessians and the Newton decrements.

    `sums` hold the rows' total weight, and then each term's total over the rows.
    """
    series, n_rows, (n_problems, size) = _series(), sums[:, :1], coefficients.shape
    # Smaller masses change nothing, and their products would be slow, subnormal numbers.
    log_mass = np.maximum(_log_mass(coefficients), math.log(1e-30))
    mass = np.exp(log_mass)
    mean = mass @ series.terms
    expected, summands = n_rows * mean, n_rows * (mass @ series.summands)
    hessian = summands.take(series.places[0], 1)
    hessian += summands.take(series.places[1], 1)
    hessian *= series.factors
    hessian -= np.einsum("mi,mj->mij", expected, mean)
    hessian.reshape(n_problems, -1)[:, :: size + 1] += precisions
    gradient = sums[:, 1:] - expected - precisions * coefficients
    step = np.linalg.solve(hessian, gradient[..., None])[..., 0]
    # The quadratic model holds while no point that matters gains much mass.
    rise = step @ series.terms.T - np.maximum(math.log(1e-3) - log_mass, 0)
    most = rise.max(-1) - (step * mean).sum(-1)
    moved = coefficients + step / np.maximum(most / 1.5, 1)[:, None]
    return moved, hessian, (step * gradient).sum(-1)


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
    bins = (noise / noise.abs().add_(2.0)).add_(1.0).mul_(_N_BINS / 2).long().clamp_(0, _N_BINS - 1)
    return bins, _bin_widths(noise.dtype, noise.device)


@cache
def _bin_widths(dtype: torch.dtype, device: torch.device) -> Tensor:
    edges = torch.linspace(-1, 1, _N_BINS + 1, dtype=torch.float32, device="cpu")
    edges = edges.to(device, dtype).clamp(-0.999, 0.999)
    return (2 * edges / (1 - edges.abs())).diff()


def rough_log_likelihood(noise: Tensor, row_weights: Tensor) -> Floats:
    """A quick estimate (m,) of what a fitted law would give noise (m, n), from a histogram.

    Each bin pays the half nat by which it overfits.
    """
    bins, widths = histogram_bins(noise)
    counts = group_sums(row_weights, bins, _N_BINS).cpu().numpy()
    densities = counts / (counts.sum(-1, keepdims=True) * widths.cpu().numpy())
    return (xlogy(counts, densities) - (counts > 0) / 2).sum(-1)
