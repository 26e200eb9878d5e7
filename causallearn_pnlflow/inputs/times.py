"""When each row was measured: its series, and its step on a clock that the series share."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from .clocks import Clock, Step, intervals, read_clock
from .seasons import calendar_seasons
from .stamps import Reading, look_like_times, readings
from .table import Codes, Floats

_TIME_NAME = re.compile(
    r"(.*[ _.])?(t|(date)?time(stamp|step)?|date|year|yr|quarter|month|week|day|hour|minute|second"
    r"|step|period|wave)s?([ _.].*)?",
    re.IGNORECASE,
)
_SAY_WHICH = (
    "Pass time=data.index if it counts time steps, or data.reset_index(drop=True) if each row "
    "follows the one before it."
)


class Timeline(NamedTuple):
    """The rows' places in time.

    `series` numbers each row's group, and `steps` counts time steps from the earliest row.
    `seasons` maps the length in steps of each season that the calendar allows to each row's phase
    in [0, 1), however few of its cycles the rows span. Adding `step` to a stamp gives the next.
    """

    series: Codes
    steps: Codes
    stamps: pd.Index
    seasons: dict[float, Floats]
    step: Step

    def take(self, rows: np.ndarray) -> "Timeline":
        """The timeline of some rows."""
        seasons = {period: phases[rows] for period, phases in self.seasons.items()}
        return Timeline(self.series[rows], self.steps[rows], self.stamps[rows], seasons, self.step)

    def earlier(self, lag: int) -> Codes:
        """For each row, the position of its series' row `lag` steps before, or -1."""
        places = pd.MultiIndex.from_arrays([self.series, self.steps])
        wanted = pd.MultiIndex.from_arrays([self.series, self.steps - lag])
        return np.asarray(places.get_indexer(wanted), dtype=np.int64)

    def ahead(self, count: int) -> "Timeline":
        """The steps that follow the latest row, in its series."""
        last, later = int(np.argmax(self.steps)), np.arange(1, count + 1)
        start = self.stamps[last]
        if isinstance(start, pd.Period):
            local = pd.Index([start.to_timestamp() + k * self.step for k in later.tolist()])
            stamps = local.to_period(start.freq)
        else:
            stamps = local = pd.Index([start + k * self.step for k in later.tolist()])
            if isinstance(stamps, pd.DatetimeIndex):
                local = stamps.tz_localize(None)
        series, seasons = np.full(count, self.series[last]), calendar_seasons(local, self.step)
        return Timeline(
            series, self.steps[last] + later, stamps.rename(self.stamps.name), seasons, self.step
        )


def read_times(values: pd.Index, series: Codes) -> Timeline:
    """The timeline of rows with these stamps, in any order."""
    ways = readings(values)
    reading = _settle(ways, values, series) if len(ways) > 1 else next(iter(ways.values()))
    steps, step = _clock(reading, series)
    if reading.stamps.dtype.kind in "iu":
        step = int(step)
    stamps = reading.stamps.rename(values.name)
    return Timeline(series, steps, stamps, calendar_seasons(reading.local, step), step)


def read_index(index: pd.Index, series: Codes) -> Timeline:
    """The timeline of rows that have only their index. Mere labels leave them in their order."""
    levels = [_as_numbers(index.get_level_values(k)) for k in range(index.nlevels)]
    named = [own for own in levels if _is_numeric(own) and _TIME_NAME.fullmatch(str(own.name))]
    timed = [own for own in levels if look_like_times(own)] or named
    fields = {str(own.name).lower(): own for own in timed}
    if fields.keys() in ({"year", "month"}, {"year", "month", "day"}):
        timed = [pd.Index(pd.to_datetime(pd.DataFrame({"day": 1} | fields)))]
    if len(timed) > 1:
        raise ValueError("Several levels of the index hold times. Pass one stamp a row as time.")
    if timed:
        return read_times(timed[0], series)
    if len(levels) == 1 and _is_numeric(levels[0]):
        return _from_numbered_rows(levels[0], series)
    return _in_row_order(series)


def refuse_other_times(frame: pd.DataFrame, timeline: Timeline) -> None:
    """Raise if a column of dates puts the rows in another order than they were taken in."""
    for name, column in frame.items():
        if not look_like_times(pd.Index(column)):
            continue
        try:
            dated = read_times(pd.Index(column), timeline.series)
        except ValueError:
            # Such as dates of birth, which make no timeline.
            continue
        if (dated.earlier(1) != timeline.earlier(1)).any():
            raise ValueError(
                f"By the dates in {name!r}, the rows are out of order or have holes. Pass "
                f"time={name!r}, or drop that column if it is not the rows' time."
            )


def _clock(reading: Reading, series: Codes) -> Clock:
    if (repeated := pd.MultiIndex.from_arrays([series, reading.stamps]).duplicated()).any():
        where = " within their group" if series.any() else ""
        raise ValueError(
            f"{repeated.sum():,} rows repeat a time{where}, such as {reading.stamps[repeated][0]}. "
            "Pass groups if the rows hold several series. Otherwise drop or average the repeats, "
            "or give the times their time zone if the clocks went back."
        )
    return read_clock(*reading, series)


def _settle(ways: dict[str, Reading], values: pd.Index, series: Codes) -> Reading:
    """Swapping days and months scatters a series, so the true reading alone fills its span."""
    first, *others = ways.values()
    if all(first.stamps.equals(other.stamps) for other in others):
        return first
    filled, errors = [], []
    for reading in ways.values():
        try:
            gaps = intervals(_clock(reading, series).steps, series)
        except ValueError as error:
            errors.append(error)
        else:
            filled += [reading] * bool(gaps.sum() < 2 * len(gaps))
    if len(errors) == len(ways):
        raise errors[0]
    if len(filled) != 1:
        raise ValueError(
            f"Dates such as {values[-1]!r} could be {' or '.join(ways)}, and the rows do not show "
            "which. Convert them with pandas.to_datetime(..., format=...)."
        )
    return filled[0]


def _from_numbered_rows(index: pd.Index, series: Codes) -> Timeline:
    """Numbers of unknown meaning: pandas's own row numbers, or times without a telling name."""
    values = index.to_numpy(float, na_value=np.nan)
    rises = pd.Series(values).groupby(series).diff().dropna()
    whole = index.dtype.kind in "iu"
    if not (rises > 0).all():
        # Sorting a table by its dates, or stacking its files, leaves the row numbers in disorder.
        if whole and index.name is None and values.min() < len(values):
            return _in_row_order(series)
        raise ValueError(f"The index does not increase, and may or may not be time. {_SAY_WHICH}")
    numbers_rows = whole and series.any() and index.is_unique
    if numbers_rows and np.ptp(values) == len(values) - 1:
        return _in_row_order(series)
    # Filtering leaves holes among even steps. Picking one series out of several leaves anything.
    if whole and len(rises) and ((rises % rises.min()).any() or rises.median() > rises.min()):
        raise ValueError(f"The index skips numbers unevenly, as if rows were lost. {_SAY_WHICH}")
    timeline = read_times(index, series)
    if numbers_rows:
        # The numbers run on from one group to the next, which says nothing of when each began.
        starts = pd.Series(timeline.steps).groupby(series).transform("min").to_numpy()
        return timeline._replace(steps=timeline.steps - starts)
    return timeline


def _in_row_order(series: Codes) -> Timeline:
    steps = pd.Series(series).groupby(series).cumcount().to_numpy()
    return Timeline(series, steps, pd.Index(steps), {}, 1)


def _as_numbers(labels: pd.Index) -> pd.Index:
    """Years come as text from a transposed table, and as categories from a grouped one."""
    if labels.dtype.kind not in "OU" or isinstance(labels, pd.PeriodIndex):
        return labels
    numbers = pd.to_numeric(labels.map(str).astype(object), errors="coerce")
    return labels if numbers.isna().any() else numbers


def _is_numeric(index: pd.Index) -> bool:
    return index.dtype.kind in "iuf"
