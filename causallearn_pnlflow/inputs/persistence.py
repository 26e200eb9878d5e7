"""Which columns persist: they are autocorrelated along the rows, as in a time series.

A sorted table's columns also drift along its rows, yet those rows are independent. So what sorting
explains is regressed out first: splines in the columns that the rows are sorted by, and a few
shared shifts in mean, as when the rows were sorted by a label that was then dropped. A column
persists if its own past still predicts the residuals.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy.fft import irfft, next_fast_len, rfft
from scipy.interpolate import BSpline
from scipy.signal import lfilter

from ..numerics.series import Floats, centred
from .dependence import Codes

# Persistence that matters shows within this many rows.
_MAX_ROWS = 20_000
# Smoothing constants of exponential moving averages. The small ones detect a random walk that is
# observed with noise.
_RATES = 1.0, 0.5, 0.2, 0.05, 0.01
# The square of a z-score that chance exceeds about once in a thousand times.
_CHANCE = 11.0
# Sorting by a dropped label may explain this many shifts in mean, or one for each so many rows.
# More shifts than that are taken for dependent clusters of rows.
_MAX_STEPS, _ROWS_PER_CLASS = 8, 500
# A curve with knots any closer would follow a random walk too.
_ROWS_PER_KNOT = 12
_MAX_KNOTS = 100
_MAX_KEYS = 6


def persistent_columns(
    normal_scores: Floats, values: Floats, levels: Codes, groupings: Sequence[Codes]
) -> NDArray[np.bool_]:
    """From the columns' normal scores, values and levels, each (d, n)."""
    persistent = _beyond_sorting(normal_scores, values, levels)
    for codes in groupings:
        starts = np.diff(codes, prepend=-1) != 0
        # A value that is copied down a group's rows persists only if it does so between groups.
        copied = persistent & (np.diff(levels)[:, ~starts[1:]] == 0).all(1)
        if copied.any() and starts.sum() == codes.max() + 1:
            between = _beyond_sorting(
                normal_scores[:, starts], values[:, starts], levels[:, starts]
            )
            persistent &= between | ~copied
    return persistent


def _beyond_sorting(normal_scores: Floats, values: Floats, levels: Codes) -> NDArray[np.bool_]:
    normal_scores, values, levels = (
        normal_scores[:, :_MAX_ROWS],
        values[:, :_MAX_ROWS],
        levels[:, :_MAX_ROWS],
    )
    series = centred(normal_scores)
    gains = _gains_from_the_past(series)
    if gains.any() and (keys := sort_keys(levels)):
        gains[keys] = 0
        # A binary key adds only one degree of freedom, so the limit on keys does not apply to it.
        used = [j for at, j in enumerate(keys) if at < _MAX_KEYS or levels[j].max() == 1]
        series = _less_curves(series, values[used])
        gains = _gains_from_the_past(series) * (gains > 0)
    if gains.any():
        # Enough shifts in mean can fit any series, so they count only if they fit better than the
        # forecasts from the past do.
        followers = np.flatnonzero(gains)
        left, by_steps = _less_steps(series[followers])
        if by_steps.sum() > gains.sum():
            gains[followers] = np.minimum(gains[followers] - by_steps, _gains_from_the_past(left))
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
        j for j, own in enumerate(levels) if j not in keys and (mostly[j] or cycles(own))
    ]


def cycles(levels: Codes) -> bool:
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
    total, gains = _squares(series), np.zeros(n_columns)
    for forecast, n_tried in _forecasts(series):
        products = series * forecast
        squared = np.maximum(products.sum(1), 0) ** 2
        # The z-score has a heteroscedasticity-robust variance, so that a few outliers that happen
        # to be neighbours do not make it significant.
        beyond = _CHANCE + 2 * math.log(n_columns * n_tried)
        real = squared > beyond * np.einsum("jn,jn->j", products, products)
        if not real.any():
            continue
        explained = squared / total / _squares(forecast)
        gain = -n_rows * np.log1p(-explained.clip(max=1 - 1e-9)) - math.log(n_rows * n_tried**2)
        gains = np.maximum(gains, gain * real)
    return gains


def _forecasts(series: Floats) -> Iterator[tuple[Floats, int]]:
    """Forecasts of each series, each with the number of candidates searched to find it."""
    n_rows = series.shape[1]
    for rate in _RATES:
        yield lfilter([0, rate], [1, rate - 1], series), 1
    # Single precision is enough to find a peak, and to draw its wave.
    size = next_fast_len(2 * n_rows, real=True)
    spectrum = rfft(series.astype(np.float32), size)
    power = spectrum.real**2 + spectrum.imag**2
    # With k series interleaved, a row follows the one k rows back, so the best lag is tried.
    lags = 1 + irfft(power, size)[:, 1 : n_rows // 2 + 1].argmax(1)
    earlier = np.zeros_like(series)
    for j, lag in enumerate(lags):
        earlier[j, lag:] = series[j, :-lag]
    yield earlier, n_rows // 2
    # A season may be too faint to show at any one lag.
    peaks = power.argmax(1)
    phases = np.angle(spectrum[np.arange(len(peaks)), peaks])
    angles = np.outer(2 * np.pi / size * peaks, np.arange(n_rows)) + phases[:, None]
    yield np.cos(angles, dtype=np.float32).astype(float), size


def _less_steps(series: Floats) -> tuple[Floats, Floats]:
    """The residuals from shared shifts in mean, and twice the log likelihood that those gain.

    Change points are found by binary segmentation. The BIC penalty counts each one's position, and
    its height in every column.
    """
    (n_columns, n_rows), left, edges = series.shape, series.copy(), [0, series.shape[1]]
    total, best = _squares(series), (series, np.zeros(n_columns))
    for count in range(1, max(_MAX_STEPS, n_rows // _ROWS_PER_CLASS) + 1):
        # Each stretch has mean zero, so these sums start afresh in each.
        explained, sizes = left.cumsum(1) ** 2, np.diff(edges)
        size, before = sizes.repeat(sizes), np.arange(1, n_rows + 1) - np.repeat(edges[:-1], sizes)
        explained *= size / (before * (size - before)).clip(min=1)
        shares = (explained / _squares(left)[:, None]).clip(max=1 - 1e-9)
        edges = sorted({*edges, int(np.log1p(-shares).sum(0).argmin()) + 1})
        sizes = np.diff(edges)
        left = series - (np.add.reduceat(series, edges[:-1], 1) / sizes).repeat(sizes, 1)
        price = count * (1 + 2 / n_columns) * math.log(n_rows)
        gains = n_rows * np.log(total / _squares(left)) - price
        if gains.sum() > best[1].sum():
            best = left, gains
    return best


def _less_curves(series: Floats, keys: Floats) -> Floats:
    """The residuals from a spline in each sort key, and coarser tensor products of pairs."""
    n_rows = series.shape[1]
    keys = centred(keys / np.nanmax(np.abs(keys), axis=1, keepdims=True))
    n_knots = min(n_rows // _ROWS_PER_KNOT, _MAX_KNOTS)
    coarse = [_splines(key, math.isqrt(n_knots)) for key in keys[:3]]
    crossed = [(a[:, None] * b).reshape(-1, n_rows) for a, b in combinations(coarse, 2)]
    basis = np.vstack([_splines(key, n_knots) for key in keys] + crossed)
    return series - np.linalg.lstsq(basis @ basis.T, basis @ series.T, rcond=1e-10)[0].T @ basis


def _splines(key: Floats, n_knots: int) -> Floats:
    """A cubic B-spline basis (k, n), with knots at quantiles of the distinct values."""
    distinct = np.unique(key)
    if len(distinct) <= n_knots + 2:
        return 1.0 * (key == distinct[:, None])
    knots = np.quantile(distinct, np.linspace(0, 1, max(2, n_knots)))
    return BSpline.design_matrix(key, np.pad(knots, 3, "edge"), 3).toarray().T


def _squares(series: Floats) -> Floats:
    return np.einsum("jn,jn->j", series, series).clip(min=1e-12)
