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
# The rows between two of these quantiles count as their mean when those depths are compared.
_STRATA = ndtr(np.linspace(-4, 4, 81))


def fit_baseline(values: Floats) -> tuple[Floats, float]:
    """Each row's log density under the candidate with the most evidence, and its complexity.

    The mechanisms' own noise law is a candidate, so that a linear Gaussian pair has the same
    evidence both ways. It is also fitted to logs. Quantiles serve where it cannot follow.
    """
    rows = values.argsort()
    ordered = values[rows]
    heights = above_threshold(ordered)
    scales = (Standardised.of(ordered), ordered), (Standardised.of(heights, log=True), heights)
    scaled = torch.from_numpy(np.array([scale.forward(own) for scale, own in scales]))
    noise = Placement.of(scaled)
    law = fit_noise_law(noise, torch.ones_like(scaled), steps=4)
    densities = noise.read(law.log_density).numpy() + [s.log_slope(own) for s, own in scales]
    complexities = law.complexity.numpy() + np.array([0, np.log(len(values)) / 2])
    candidates = list(zip(densities, complexities.tolist(), strict=True))
    # Settings that an experimenter chose are often uniform, which takes no parameter but its ends.
    span = (ordered[-1] - ordered[0]) * (len(values) + 1) / (len(values) - 1)
    candidates.append((np.full(len(values), -np.log(span)), _UNIFORM_COMPLEXITY))
    candidates += [_between_quantiles(ordered, spacing) for spacing in _SPACINGS]
    log_density = np.empty(len(values))
    log_density[rows], complexity = max(candidates, key=lambda own: own[0].sum() - own[1])
    return log_density, complexity


def above_threshold(values: Floats) -> Floats:
    """Distances from the threshold of the best three-parameter log-normal law, on either side.

    Plain logs would depend on where the user's zero lies, and so differ in kelvin and Celsius.
    """
    ordered, n_rows, options = np.sort(values), len(values), []
    edges = np.unique(np.append((_STRATA * n_rows).round(), [0, 1, n_rows - 1, n_rows])).astype(int)
    sizes = edges[1:] - edges[:-1]
    shares = sizes / n_rows
    for end, sign in ((ordered[0], 1), (ordered[-1], -1)):
        heights = sign * (ordered - end)
        n_above = np.count_nonzero(heights)
        depths = _DEPTHS * heights[::-sign][(n_above - 1) // 2 : n_above // 2 + 1].mean()
        logs = np.log(np.add.reduceat(heights, edges[:-1]) / sizes + depths[:, None])
        means = logs @ shares
        costs = np.log((logs - means[:, None]) ** 2 @ shares) / 2 + means
        options.append((costs.min(), sign, end, depths[costs.argmin()]))
    _, sign, end, depth = min(options)
    return sign * (values - end) + depth


def _between_quantiles(ordered: Floats, spacing: float) -> tuple[Floats, float]:
    """The log density and complexity if values grow exponentially in the normal score s by pieces.

    On a piece from (s0, y0) to (s1, y1), y - y0 is proportional to exp(g t) - 1, where t is the
    share of the way from s0 to s1. The rate g comes from the neighbouring pieces' slopes. This
    follows a column over many orders of magnitude with few pieces.
    """
    n_rows, reach = len(ordered), round(6 / spacing)
    inner = ndtr(np.arange(-reach, reach + 1) * spacing) * n_rows
    inner = inner[(inner > 3) & (inner < n_rows - 3)].astype(int)
    ranks = np.concatenate([[0], inner, [n_rows - 1]])
    ranks = ranks[np.append(True, ordered[ranks[1:]] > ordered[ranks[:-1]])]
    scores, knots = ndtri((ranks + 0.5) / n_rows), ordered[ranks]
    runs, rises, sizes = (own[1:] - own[:-1] for own in (scores, knots, ranks))
    sizes[-1] += 1
    log_slopes = np.log(rises) - np.log(runs)
    rates = (_gradient(log_slopes, runs) * runs).clip(-10, 10) + 1e-9
    constants = np.log(exprel(rates)) - log_slopes - np.log(2 * np.pi) / 2
    by_piece = np.array([knots[:-1], rises, np.expm1(rates), scores[:-1], runs / rates, constants])
    knot, rise, bend, score, run, constant = by_piece.repeat(sizes, 1)
    growth = np.log1p((ordered - knot) / rise * bend)
    return constant - growth - (score + growth * run) ** 2 / 2, _NATS_PER_QUANTILE * len(ranks)


def _gradient(heights: Floats, widths: Floats) -> Floats:
    """At the middles of adjoining pieces: the slopes to each neighbour, weighted by nearness."""
    nearness = 2 / (widths[1:] + widths[:-1])
    if not len(nearness):
        return np.zeros(1)
    slopes = (heights[1:] - heights[:-1]) * nearness
    return np.convolve(slopes * nearness, [1, 1]) / np.convolve(nearness, [1, 1])
