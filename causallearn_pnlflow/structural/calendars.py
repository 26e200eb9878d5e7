"""A model's own count of time steps, on which any later stamps find their place."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..inputs.clocks import DAY, Step
from ..inputs.table import Floats
from ..inputs.times import Timeline

_EPOCH = pd.Timestamp("2001-01-01")


class Calendar(NamedTuple):
    """A step of `size` units, in the plain types that a file holds."""

    stamps: str  # "dates", "durations" or "numbers"
    unit: str  # "months", "month ends", "days", "seconds", "local seconds", "", or a weekmask
    size: float
    origin: float = 0.0  # the first row's count

    @classmethod
    def of(cls, timeline: Timeline) -> "Calendar":
        """With the earliest row at 0."""
        step, sort = timeline.step, _sort(timeline.stamps)
        if isinstance(step, pd.offsets.MonthEnd):
            calendar = cls(sort, "month ends", step.n)
        elif isinstance(step, pd.offsets.CustomBusinessDay):
            calendar = cls(sort, step.weekmask, 1)
        elif isinstance(step, pd.Timedelta):
            calendar = cls(sort, "seconds", step.total_seconds())
        elif isinstance(step, pd.DateOffset):
            ((unit, size),) = step.kwds.items()
            calendar = cls(sort, "local seconds" if unit == "seconds" else unit, size)
        else:
            calendar = cls(sort, "", step)
        return calendar._replace(origin=float(calendar._counts(timeline.stamps).min()))

    @property
    def step(self) -> Step:
        """What takes a stamp to the next."""
        if self.unit == "month ends":
            return pd.offsets.MonthEnd(int(self.size))
        if self.unit.isdigit():
            return pd.offsets.CustomBusinessDay(weekmask=self.unit)
        if self.unit == "seconds":
            return pd.Timedelta(seconds=self.size)
        return pd.DateOffset(**{self.unit.split()[-1]: int(self.size)}) if self.unit else self.size

    def reads(self, stamps: pd.Index) -> bool:
        """Whether some stamps are of the sort that the model was fitted to."""
        return _sort(stamps) == self.stamps

    def positions(self, stamps: pd.Index) -> Floats:
        """Steps since the origin. They go by the local clock, as the seasons do."""
        return (self._counts(stamps) - self.origin).round()

    def _counts(self, stamps: pd.Index) -> Floats:
        if self.stamps != "dates":
            plain = stamps.total_seconds() if self.stamps == "durations" else stamps
            return np.asarray(plain, float) / self.size
        local = stamps.to_timestamp() if isinstance(stamps, pd.PeriodIndex) else stamps
        local = local.tz_localize(None)
        if self.unit.startswith("month"):
            counts = 12 * local.year + local.month
        elif self.unit.isdigit():
            counts = np.busday_count(_EPOCH.date(), local.to_numpy().astype("M8[D]"), self.unit)
        else:
            counts = (local - _EPOCH) / (DAY if self.unit == "days" else pd.Timedelta(seconds=1))
        return np.asarray(counts, float) / self.size


def with_true_stamps(timeline: Timeline) -> Timeline:
    """Row numbers that run on from one group to the next are no times, so steps replace them."""
    if _sort(timeline.stamps) != "numbers":
        return timeline
    starts = np.asarray(timeline.stamps, float) / timeline.step - timeline.steps
    if timeline.stamps.name is not None or not timeline.series.any() or np.ptp(starts) < 1:
        return timeline
    return timeline._replace(stamps=pd.Index(timeline.steps), step=1)


def _sort(stamps: pd.Index) -> str:
    if isinstance(stamps, pd.DatetimeIndex | pd.PeriodIndex):
        return "dates"
    return "durations" if isinstance(stamps, pd.TimedeltaIndex) else "numbers"
