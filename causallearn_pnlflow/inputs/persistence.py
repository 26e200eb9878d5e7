"""Which columns follow their earlier rows, as in a time series.

A sorted table's columns also drift along its rows, yet those rows are independent. So two accounts
of each column compete, by the Bayesian information criterion. One predicts it from its own past.
The other has independent noise about what sorting gives: curves in the columns that the rows are
sorted by, or a few steps where a label was sorted by and then dropped.
"""

import math
from collections.abc import Iterator
from functools import cache
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy.fft import rfft
from scipy.signal import lfilter

from ..numerics.series import Floats, centred, lagged_sums
from .dependence import Codes

# Persistence that matters shows within this many rows.
_MAX_ROWS = 20_000
# Moving averages forget at these rates. The slow ones find a walk under observation noise.
_RATES = 1.0, 0.5, 0.2, 0.05
# The square of a z-score that chance exceeds about once in a thousand times.
_CHANCE = 11.0
# Ten blocks of rows or more are clusters, and fewer are classes.
_MAX_STEPS = 8
_KNOTS = 2, 4, 8, 16, 32, 64
_MAX_KEYS = 6


def persistent_columns(scores: Floats, values: Floats, levels: Codes) -> NDArray[np.bool_]:
    """From the columns' normal scores, values and levels, each (d, n)."""
    scores, values, levels = (own[:, :_MAX_ROWS] for own in (scores, values, levels))
    series, n_rows = centred(scores), scores.shape[1]
    gains = _gains_from_the_past(series)
    if not gains.any():
        return gains > 0
    keys = sort_keys(levels)
    gains[keys] = 0
    followers = np.flatnonzero(gains)
    if keys and len(followers):
        left, price = _less_curves(series[followers], values[keys[:_MAX_KEYS]])
    else:
        left, price = series[followers], np.zeros(len(followers))
    for j, own, paid in zip(followers, left, price, strict=True):
        by_curves = n_rows * math.log(series[j] @ series[j] / max(own @ own, 1e-12)) - paid
        gains[j] -= max(by_curves + _gain_from_steps(own), _gain_from_steps(series[j]))
    return gains > 0


def sort_keys(levels: Codes) -> list[int]:
    """The columns that the rows are sorted by, in turn, and those that cycle as a month does."""
    steps = np.where((levels[:, 1:] < 0) | (levels[:, :-1] < 0), 0, np.sign(np.diff(levels)))
    keys: list[int] = []
    tied = np.ones(steps.shape[1], bool)
    while True:
        moves, net = np.abs(steps[:, tied]).sum(1), np.abs(steps[:, tied].sum(1))
        # A few moves may all go one way by chance, unless long runs lie between them.
        one_way = (moves > 0) & (net == moves) & (tied.sum() >= 15)
        if not one_way.any():
            break
        keys.append(int(np.where(one_way, moves, len(tied) + 1).argmin()))
        tied &= steps[keys[-1]] == 0
    # Within groups whose label is gone, a key still steps one way nearly always.
    moves = np.abs(steps).sum(1)
    mostly = np.abs(steps.sum(1)) > np.maximum(0.6 * moves, 4 * np.sqrt(moves))
    return keys + [
        j for j, own in enumerate(levels) if j not in keys and (mostly[j] or _cycles(own))
    ]


def _cycles(levels: Codes) -> bool:
    """Whether a few values come round in a fixed order."""
    runs = levels[np.diff(levels, prepend=-2) != 0]
    period = levels.max() + 1
    if period == 2:
        # Any two values take turns, so here the runs must also be equally long.
        runs, period = levels, 2 * int((levels != levels[0]).argmax())
    return 0 < 2 * period <= len(runs) and np.array_equal(runs[period:], runs[:-period])


def _gains_from_the_past(series: Floats) -> Floats:
    """Twice the log likelihood that the best forecast gains, or 0 if chance explains them all."""
    n_columns, n_rows = series.shape
    total, gains = (series**2).sum(1).clip(min=1e-100), np.zeros(n_columns)
    for forecast, n_tried in _forecasts(series):
        products = series * forecast
        squared = products.sum(1) ** 2
        # The products' own spread keeps a few meetings of rare values from counting for much.
        beyond = _CHANCE + 2 * math.log(n_columns * n_tried)
        real = squared > beyond * (products**2).sum(1)
        explained = squared / total / (forecast**2).sum(1).clip(min=1e-100)
        gain = -n_rows * np.log1p(-explained.clip(max=1 - 1e-9)) - math.log(n_rows * n_tried**2)
        gains = np.maximum(gains, gain * real)
    return gains


def _forecasts(series: Floats) -> Iterator[tuple[Floats, int]]:
    """Each with the number of candidates that it was the best of."""
    n_rows = series.shape[1]
    for rate in _RATES:
        yield lfilter([0, rate], [1, rate - 1], series), 1
    times = np.arange(n_rows)
    # Interleaved series follow the row that lies one round back.
    earlier = times - 1 - lagged_sums(series)[:, 1 : n_rows // 2 + 1].argmax(1)[:, None]
    yield np.take_along_axis(series, earlier.clip(min=0), 1) * (earlier >= 0), n_rows // 2
    # A season may be too faint to show at any one lag.
    spectrum = rfft(series, 2 * n_rows)
    peaks = np.abs(spectrum).argmax(1)[:, None]
    phases = np.angle(np.take_along_axis(spectrum, peaks, 1))
    yield np.cos(np.pi * peaks * times / n_rows + phases), 2 * n_rows


def _gain_from_steps(series: Floats) -> float:
    """Of the best few steps, found by splitting in turn. Each pays for its place and height."""
    n_rows, sums = len(series), np.r_[0, series.cumsum()]

    @cache
    def split(start: int, stop: int) -> tuple[float, int]:
        size, before = stop - start, np.arange(1, stop - start)
        if size < 2:
            return 0.0, start
        excess = sums[start + 1 : stop] - sums[start] - before * (sums[stop] - sums[start]) / size
        explained = excess**2 * size / (before * (size - before))
        return explained.max(), start + 1 + int(explained.argmax())

    total = left = max(series @ series, 1e-12)
    edges, best = [0, n_rows], 0.0
    for count in range(1, _MAX_STEPS + 1):
        explained, place = max(map(split, edges, edges[1:]))
        edges, left = sorted([*edges, place]), max(left - explained, 1e-12)
        best = max(best, n_rows * math.log(total / left) - 2 * count * math.log(n_rows))
    return best


def _less_curves(series: Floats, keys: Floats) -> tuple[Floats, Floats]:
    """What the best curves in the keys leave of each column, and the price of their weights."""
    n_rows = series.shape[1]
    keys = centred(keys / np.nanmax(np.abs(keys), axis=1, keepdims=True))
    left, prices, costs = series.copy(), np.zeros(len(series)), np.full(len(series), np.inf)
    coarse = [_hats(key, 3) for key in keys[:3]]
    crossed = [(a[:, None] * b).reshape(-1, n_rows) for a, b in combinations(coarse, 2)]
    for n_knots in (count for count in _KNOTS if count <= n_rows / 4):
        curves = [_hats(key, n_knots) for key in keys]
        for units in map(np.vstack, [curves, curves + crossed] if crossed else [curves]):
            weights, _, rank, _ = np.linalg.lstsq(units @ units.T, units @ series.T, rcond=1e-10)
            residuals, price = series - weights.T @ units, (rank - 1) * math.log(n_rows)
            cost = n_rows * np.log((residuals**2).sum(1).clip(min=1e-12)) + price
            better = cost < costs
            left[better], prices[better], costs[better] = residuals[better], price, cost[better]
    return left, prices


def _hats(key: Floats, n_knots: int) -> Floats:
    """The units (knots, n) of a broken line, with knots at quantiles of the distinct values."""
    knots = np.unique(np.quantile(np.unique(key), np.linspace(0, 1, n_knots), method="nearest"))
    place = np.interp(key, knots, np.arange(len(knots)))
    return (1 - np.abs(place - np.arange(len(knots))[:, None])).clip(min=0)
