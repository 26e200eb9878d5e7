"""The step between time stamps, and each stamp's count of steps."""

from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from .table import Codes, Floats

Step: TypeAlias = pd.DateOffset | pd.Timedelta | float

DAY = pd.Timedelta(days=1)
# A logged interval may be off by this share of a step. At a half, no count would ever be in doubt.
_JITTER = 0.3
# A logger that restarts leaves a hole of any length. If that is common, the times have no step.
_MAX_RESTARTS = 0.1


class Clock(NamedTuple):
    """Each row's count of steps, and what takes a stamp to the next."""

    steps: Codes
    step: Step


def read_clock(stamps: pd.Index, local: pd.Index, series: Codes) -> Clock:
    """Count in months, working days or a fixed interval. `local` has no time zone."""
    if not isinstance(local, pd.DatetimeIndex):
        if isinstance(stamps, pd.TimedeltaIndex):
            steps, seconds = _count(stamps.total_seconds().to_numpy(), series, stamps)
            return Clock(steps, pd.Timedelta(seconds=seconds))
        return Clock(*_count((stamps - stamps.min()).to_numpy(float), series, stamps))
    if _is_monthly(local, series):
        steps, months = _count((12 * local.year + local.month).to_numpy(float), series, stamps)
        at_ends = (local.day == local.days_in_month).all()
        size = round(months)
        return Clock(steps, pd.offsets.MonthEnd(size) if at_ends else pd.DateOffset(months=size))
    if working := _working_days(local, series):
        days = local.to_numpy().astype("datetime64[D]")
        steps = np.busday_count(days.min(), days, weekmask=working)
        return Clock(steps, pd.offsets.CustomBusinessDay(weekmask=working))
    # When the clocks change, a logger keeps its interval, and a schedule keeps its local hours.
    passed, shown = (
        _seconds(local if isinstance(stamps, pd.PeriodIndex) else stamps),
        _seconds(local),
    )
    scheduled = _regularity(shown, series) > _regularity(passed, series)
    steps, seconds = _count(shown if scheduled else passed, series, stamps)
    if _regularity(passed, series) < 0.5:
        seconds = _round_interval(seconds)
    step = pd.Timedelta(seconds=seconds)
    if step % DAY:
        return Clock(steps, pd.DateOffset(seconds=round(seconds)) if scheduled else step)
    return Clock(steps, pd.DateOffset(days=step.days))


def intervals(values: np.ndarray, series: Codes) -> np.ndarray:
    """The differences between neighbours in time, within each series."""
    order = np.lexsort((values, series))
    return np.diff(values[order])[np.diff(series[order]) == 0]


def _count(values: Floats, series: Codes, stamps: pd.Index) -> tuple[Codes, float]:
    """Each interval is rounded by itself, so that a slow clock does not drift into a hole."""
    order = np.lexsort((values, series))
    gaps, within = np.diff(values[order]), np.diff(series[order]) == 0
    if not within.any():
        return np.zeros(len(values), dtype=np.int64), 1.0
    # Holes only lengthen intervals, so the short ones show the step.
    short = np.quantile(gaps[within], 0.25, method="lower")
    step = float(np.quantile(gaps[within & (gaps < 1.5 * short)], 0.5, method="lower"))
    sizes = gaps / step
    uneven = within & (np.abs(sizes - sizes.round()) > _JITTER)
    early = within & (sizes < 1 - _JITTER)
    if early.any() or (uneven & (sizes < 4)).sum() > max(1, _MAX_RESTARTS * within.sum()):
        k = np.argmax(early if early.any() else uneven)
        raise ValueError(
            f"The times are not evenly spaced: from {stamps[order[k]]} to {stamps[order[k + 1]]} "
            f"is {sizes[k]:.2g} of the usual step. Resample the rows to even steps, as with "
            "DataFrame.resample, or pass each row's step as time."
        )
    counts = np.r_[0, np.where(within, np.where(uneven, np.ceil(sizes), sizes.round()), 0)].cumsum()
    starts = np.r_[True, ~within]
    offsets = ((values[order][starts] - values.min()) / step).round() - counts[starts]
    steps = np.empty(len(values), dtype=np.int64)
    steps[order] = counts + offsets[starts.cumsum() - 1]
    return steps, step


def _is_monthly(local: pd.DatetimeIndex, series: Codes) -> bool:
    """Whether each series keeps to one week of the month, as its last working day does."""
    days = pd.Series(local.day).groupby(series)
    months = (12 * local.year + local.month).to_numpy()
    return bool((days.max() - days.min()).max() < 7 and intervals(months, series).all())


def _working_days(local: pd.DatetimeIndex, series: Codes) -> str | None:
    """For daily rows that always skip the same day or two of the week, numpy's mask of the rest."""
    days = local.to_numpy().astype("datetime64[D]").astype(np.int64)
    gaps = intervals(days, series)
    if not (gaps.size and gaps.all()) or np.mean(gaps == 1) < 0.5:
        return None
    working = np.isin(np.arange(7), local.day_of_week)
    if np.ptp(days) < 14:
        # A day that is skipped once may be a hole, unless it is a whole weekend.
        crosses = local.isocalendar().week.nunique() > 1
        return "1111100" if crosses and not working[5:].any() else None
    return "".join(map(str, working.astype(int))) if working.sum() in (5, 6) else None


def _regularity(seconds: Floats, series: Codes) -> float:
    """The share of the intervals that have the commonest length."""
    return float(pd.Series(intervals(seconds, series)).value_counts(normalize=True).max())


def _round_interval(seconds: float) -> float:
    """The whole days, hours, minutes or seconds that a jittery logger was probably set to."""
    rounded = (unit * round(seconds / unit) for unit in (86_400, 3600, 60, 1))
    return next((own for own in rounded if abs(own - seconds) < 0.02 * seconds), seconds)


def _seconds(stamps: pd.DatetimeIndex) -> Floats:
    return np.asarray((stamps - stamps.min()) / pd.Timedelta(seconds=1))
