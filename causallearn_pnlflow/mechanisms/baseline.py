"""A column's baseline: the evidence for its own distribution, when it has no parents.

A mechanism on ranks explains a column by its baseline and a copula. One on measured values explains
it outright, so the two compare only once the baseline has a likelihood and a complexity too.
"""

import numpy as np
import torch
from scipy.special import exprel, ndtr, ndtri

from ..inputs.table import Floats
from ..numerics.noise_law import Placement, fit_noise_law
from .scales import Standardised

# The spacings of quantiles, in normal scores, for smooth columns and those with piles or gaps.
_SPACINGS = (0.7, 0.35, 0.15)
# Half a nat undoes a quantile's overfitting, and the rest is its Occam factor.
_NATS_PER_QUANTILE = 2.0
# The price of the two ends of a uniform law.
_UNIFORM_COMPLEXITY = 2.0
# Where a threshold may lie beyond the nearest value, in distances from that value to the median.
_DEPTHS = np.geomspace(1e-4, 30, 56)
# More rows than this would not change which of those depths is best.
_ROWS_FOR_THRESHOLD = 2000


def fit_baseline(values: Floats) -> tuple[Floats, float]:
    """Each row's log density under the candidate with the most evidence, and its complexity.

    The mechanisms' own noise law is a candidate, so that a linear Gaussian pair has the same
    evidence both ways. It is also fitted to logs. Quantiles serve where it cannot follow.
    """
    rows, heights = values.argsort(), above_threshold(values)
    scales = (Standardised.of(values), values), (Standardised.of(heights, log=True), heights)
    scaled = torch.from_numpy(np.array([scale.forward(own) for scale, own in scales]))
    noise = Placement.of(scaled)
    law = fit_noise_law(noise, torch.ones_like(scaled), steps=4)
    densities = noise.read(law.log_density).numpy() + [s.log_slope(own) for s, own in scales]
    complexities = law.complexity.numpy() + np.array([0, np.log(len(values)) / 2])
    candidates = list(zip(densities, complexities.tolist(), strict=True))
    # Settings that an experimenter chose are often uniform, which takes no parameter but its ends.
    span = np.ptp(values) * (len(values) + 1) / (len(values) - 1)
    candidates.append((np.full(len(values), -np.log(span)), _UNIFORM_COMPLEXITY))
    for spacing in _SPACINGS:
        in_order, n_quantiles = _between_quantiles(values[rows], spacing)
        log_density = np.empty_like(in_order)
        log_density[rows] = in_order
        candidates.append((log_density, _NATS_PER_QUANTILE * n_quantiles))
    return max(candidates, key=lambda candidate: candidate[0].sum() - candidate[1])


def above_threshold(values: Floats) -> Floats:
    """Distances from the threshold of the best three-parameter log-normal law, on either side.

    Plain logs would depend on where the user's zero lies, and so differ in kelvin and Celsius.
    """
    ordered = np.sort(values)
    picks = np.linspace(0, len(values) - 1, min(len(values), _ROWS_FOR_THRESHOLD)).astype(int)
    ordered, options = ordered[picks], []
    for end, sign in ((ordered[0], 1), (ordered[-1], -1)):
        heights = sign * (ordered - end)
        depths = _DEPTHS * np.median(heights[heights > 0])
        logs = np.log(heights + depths[:, None])
        costs = np.log(logs.std(1)) + logs.mean(1)
        options.append((costs.min(), sign * (values - end) + depths[costs.argmin()]))
    return min(options, key=lambda option: option[0])[1]


def _between_quantiles(ordered: Floats, spacing: float) -> tuple[Floats, int]:
    """The log density if the values grow exponentially in the normal score s between quantiles.

    On a piece from (s0, y0) to (s1, y1), y - y0 is proportional to exp(g t) - 1, where t is the
    share of the way from s0 to s1. The rate g comes from the neighbouring pieces' slopes. This
    follows a column over many orders of magnitude with few pieces.
    """
    n_rows, reach = len(ordered), round(6 / spacing)
    ranks = ndtr(np.arange(-reach, reach + 1) * spacing) * n_rows
    ranks = np.r_[0, ranks[(ranks > 3) & (ranks < n_rows - 3)], n_rows - 1].astype(int)
    ranks = ranks[np.r_[True, np.diff(ordered[ranks]) > 0]]
    scores, rises = ndtri((ranks + 0.5) / n_rows), np.diff(ordered[ranks])
    runs = np.diff(scores)
    log_slopes = np.log(rises) - np.log(runs)
    trend = np.gradient(log_slopes, scores[1:] - runs / 2) if len(runs) > 1 else 0
    rates = (trend * runs).clip(-10, 10) + 1e-9
    piece = (ranks.searchsorted(np.arange(n_rows), "right") - 1).clip(max=len(runs) - 1)
    growth = np.log1p((ordered - ordered[ranks][piece]) / rises[piece] * np.expm1(rates)[piece])
    score = scores[piece] + growth * (runs / rates)[piece]
    log_slope = growth + (log_slopes - np.log(exprel(rates)))[piece]
    return -log_slope - (score**2 + np.log(2 * np.pi)) / 2, len(ranks)
