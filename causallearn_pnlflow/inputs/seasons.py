"""The seasons that a calendar allows: the year, the week and the day."""

import numpy as np
import pandas as pd

from .clocks import DAY, Step
from .table import Floats

_DAYS_IN_A_YEAR = 365.25


def calendar_seasons(local: pd.Index, step: Step) -> dict[float, Floats]:
    """For each season of at least two steps, its length in steps and each stamp's phase.

    Phases are read from the local calendar, so they hold through leap years and daylight saving,
    and agree between any two sets of stamps.
    """
    if not isinstance(local, pd.DatetimeIndex):
        return {}
    months = step.n if isinstance(step, pd.offsets.MonthEnd) else getattr(step, "months", 0)
    if months:
        seasons = {12 / months: (local.month.to_numpy() - 1) / 12}
    else:
        hour = np.asarray((local - local.normalize()) / DAY)
        week = (local.day_of_week.to_numpy() + hour) / 7
        year = (local.day_of_year.to_numpy() - 1 + hour) / (365 + local.is_leap_year)
        if isinstance(step, pd.offsets.CustomBusinessDay):
            working = np.array(list(step.weekmask), dtype=int)
            week = (working.cumsum() - 1)[local.day_of_week] / working.sum()
            seasons = {float(working.sum()): week, _DAYS_IN_A_YEAR * working.mean(): year}
        else:
            days = (pd.Timedelta(**step.kwds) if hasattr(step, "kwds") else step) / DAY
            seasons = {1 / days: hour, 7 / days: week, _DAYS_IN_A_YEAR / days: year}
    return {round(float(period), 2): phase for period, phase in seasons.items() if period >= 2}
