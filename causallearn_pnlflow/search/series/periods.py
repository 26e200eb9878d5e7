"""The seasons that series may follow: those given, those of the calendar, and those they show.

Persistence makes a smooth spectrum, about which each ordinate of the periodogram is exponential.
A season shows as a peak that stands far above the ordinates around it.
"""

from collections.abc import Iterable, Sequence
from numbers import Real

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter

from ...inputs.table import Codes, Floats, Table
from ...inputs.times import Timeline

# Periods this close, as 52 weeks and a year are, mean one season.
_SAME = 0.005
_MAX_PERIODS = 3
# A slower wave cannot be told from a random walk's wandering.
_MIN_CYCLES = 4
_MIN_STEPS = 24
# The false-alarm rate for periods. A false one only costs time, since no column has to use it.
_LEVEL = 0.05
# How many ordinates around a peak give its background.
_NEIGHBOURS = 41
# A period with no peak at its fundamental frequency needs peaks at this share of its harmonics.
_LEAST_HARMONICS = 1 / 3
# Padding with zeros places a peak to this fraction of a cycle over the whole series.
_PADDING = 16
# A curve in a season's phase follows this many harmonics. Up to the period below, each step of the
# season can also have a level of its own.
N_HARMONICS, MAX_CLASSES = 3, 60


def read_periods(period: float | Iterable[float]) -> list[float]:
    """The option, as a list."""
    periods = list(period) if isinstance(period, Iterable) else [period]
    for own in periods:
        if not isinstance(own, Real):
            raise TypeError(
                f"period must be a number of steps, or a list of them, not {period!r}. A year of "
                "monthly data is 12."
            )
        if not 2 <= float(own) < np.inf:
            raise ValueError(f"A period must be at least 2 steps, and finite, not {own!r}.")
    return sorted(set(map(float, periods)))


def seasons_of(
    table: Table, timeline: Timeline, periods: list[float] | None
) -> dict[float, Floats]:
    """Each season's phases in [0, 1). With no `periods`, those of the calendar and of the table."""
    calendar, steps = timeline.seasons, timeline.steps
    if periods is None:
        # Within fewer cycles than two, a season is a trend.
        periods = [period for period in calendar if 2 * period <= steps.max() + 1]
        periods += _shown_periods(table.ranked().values, steps, periods)
    seasons = {}
    for given in sorted(periods):
        # The calendar's own phases hold through leap years and daylight saving.
        period = next((own for own in calendar if abs(own / given - 1) < _SAME), given)
        seasons[period] = calendar.get(period, steps % period / period)
    return seasons


def _shown_periods(scores: Floats, steps: Codes, known: Sequence[float]) -> list[float]:
    """The periods of the peaks in `scores` (n, d) that no `known` season accounts for."""
    series = _on_grid(scores, steps)
    if (length := len(series)) < _MIN_STEPS:
        return []
    peaks, found = _peaks(series), list[float]()
    for _ in range(_MAX_PERIODS):
        peaks = [f for f in peaks if not any(_is_harmonic(f, p, length) for p in (*known, *found))]
        if peaks:
            found.append(_fundamental(peaks, length))
    return found


def _fundamental(peaks: list[float], length: int) -> float:
    """The period of which the first peak is a harmonic.

    A sharp season has many harmonics, and the slowest need not stand out.
    """
    counts = {}
    for period in range(2, min(MAX_CLASSES, length // _MIN_CYCLES) + 1):
        fits = [abs(f - round(f * period) / period) * length < 0.5 for f in peaks]
        if fits[0] and sum(fits) >= max(2, period // 2 * _LEAST_HARMONICS):
            counts[period] = sum(fits)
    if counts:
        return max(counts, key=counts.__getitem__)
    slower = [f for f in peaks if _is_harmonic(peaks[0], 1 / f, length)]
    return _rounded(min(slower), length)


def _on_grid(scores: Floats, steps: Codes) -> Floats:
    """The groups' mean at each step, prewhitened by its first lag. Missing steps are 0."""
    steps = steps - steps.min()
    # Series that are far apart in time would make a grid that is nearly all holes.
    near = steps < 10 * len(steps)
    sums, counts = np.zeros((2, steps[near].max() + 1, scores.shape[1]))
    np.add.at(sums, steps[near], np.nan_to_num(scores[near]))
    np.add.at(counts, steps[near], np.isfinite(scores[near]))
    means, paired = sums / counts.clip(min=1), (counts[1:] > 0) & (counts[:-1] > 0)
    now, before = means[1:] * paired, means[:-1] * paired
    return now - before * (now * before).sum(0) / (before**2).sum(0).clip(min=1e-12)


def _peaks(series: Floats) -> list[float]:
    """The peaks' frequencies in cycles a step, the highest over its background first."""
    length, peaks = len(series), dict[float, float]()
    # The taper keeps a strong season from raising the ordinates around it.
    tapered = (series - series.mean(0)) * np.hanning(length)[:, None]
    # A median of few ordinates is itself uncertain, which gives the ratio a heavier tail.
    independent = min(_NEIGHBOURS, length // 2) / 2
    threshold = independent * ((series.size / _LEVEL) ** (1 / independent) - 1)
    for column in tapered.T:
        power = np.abs(np.fft.rfft(column, _PADDING * length)) ** 2
        background = median_filter(power[::_PADDING], _NEIGHBOURS, mode="mirror") / np.log(2)
        heights = power / background.repeat(_PADDING)[: len(power)].clip(min=1e-12)
        is_peak = (heights > threshold) & (power == maximum_filter1d(power, 6 * _PADDING + 1))
        for place in np.flatnonzero(is_peak).tolist():
            if place >= (_MIN_CYCLES - 0.5) * _PADDING:
                peaks[place / (_PADDING * length)] = heights[place]
    return _merged(peaks, length)


def _merged(peaks: dict[float, float], length: int) -> list[float]:
    """Of peaks closer than the periodogram's resolution, only the highest."""
    kept: list[float] = []
    for frequency in sorted(peaks, key=peaks.__getitem__, reverse=True):
        if all(abs(frequency - other) * length > 1 for other in kept):
            kept.append(frequency)
    return kept


def _is_harmonic(frequency: float, period: float, length: int) -> bool:
    order = max(1, round(frequency * period))
    followed = order <= N_HARMONICS or period <= MAX_CLASSES
    return followed and abs(frequency - order / period) * length < 1 + order / 4


def _rounded(frequency: float, length: int) -> float:
    """The period, rounded if that shifts the phase by under a quarter cycle over the series."""
    whole = round(1 / frequency)
    return whole if abs(frequency - 1 / whole) * length < 0.25 else float(f"{1 / frequency:.6g}")
