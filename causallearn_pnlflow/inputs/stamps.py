"""Time stamps in any of their forms become pandas's dates, periods, durations or numbers."""

from typing import NamedTuple

import numpy as np
import pandas as pd

_DAY_AND_MONTH = r"^(\d{1,2})[./-](\d{1,2})[./-](\d{4}|\d{2})((?:[ T,].*)?)$"
_OFFSET = r"(?<=\d)\s*(?:Z|UTC|[+-]\d\d(?::?\d\d)?)$"
_QUARTER = r"\d{4}[ -]?Q[1-4]|Q[1-4][ -]?\d{4}"
_WEEK = r"\d{4}-?W\d\d"
_HOUR = r"\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?"
_MONTH_NAME = r"(?<![a-z])(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_DATE = rf"^\d{{4}}[./M_-]\d\d?(?!\d)|^\d\d?[./-]\d{{4}}$|^\d{{8}}T|^(?=.*\d{{4}}).*{_MONTH_NAME}"
_SHORT_YEAR = rf"^(\d\d?[ -]{_MONTH_NAME}[a-z]*[ -])(\d\d)((?: .*)?)$"
# In Jan-20, the number may be a day or a year. It is a time all the same, and no mere label.
_PARTIAL = rf"{_MONTH_NAME}[ -]\d\d?$|\d\d?[ -]{_MONTH_NAME}$"
_SAMPLED = 200
_WAY_OUT = "Convert them with pandas.to_datetime(..., format=...)."


class Reading(NamedTuple):
    """The stamps, and the same as a local calendar shows them."""

    stamps: pd.Index
    local: pd.Index


def look_like_times(values: pd.Index) -> bool:
    """Whether most of the values are dates or durations, or text in the shape of them."""
    values = _plain(values[:: len(values) // _SAMPLED + 1]).dropna()
    if isinstance(values, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex):
        return True
    if pd.api.types.is_numeric_dtype(values) or values.empty:
        return False
    shapes = f"{_DAY_AND_MONTH}|{_DATE}|{_SHORT_YEAR}|{_PARTIAL}|(?:{_QUARTER}|{_WEEK}|{_HOUR})$"
    return bool(_text(values).str.match(shapes, case=False).mean() > 0.5)


def readings(values: pd.Index) -> dict[str, Reading]:
    """Every way to read the values, by name. Only text such as 01/02/2020 has more than one."""
    values = _plain(values)
    if gaps := int(values.isna().sum()):
        raise ValueError(f"The time is missing in {gaps} rows. Drop them or give their times.")
    if isinstance(values, pd.PeriodIndex):
        return {"periods": Reading(values, values.to_timestamp())}
    if isinstance(values, pd.DatetimeIndex):
        return {"dates": Reading(values, values.tz_localize(None))}
    if isinstance(values, pd.TimedeltaIndex):
        return {"durations": Reading(values, values)}
    if values.dtype.kind in "iuf":
        return {"numbers": _from_numbers(values)}
    text = _text(values)
    if (numbers := pd.to_numeric(text, errors="coerce")).notna().all():
        return {"numbers": _from_numbers(pd.Index(numbers))}
    if text.str.fullmatch(_QUARTER, case=False).all():
        quarters = text.str.upper().str.replace(r"^(Q\d)\D?(\d+)", r"\2\1", regex=True)
        return readings(pd.PeriodIndex(quarters.str.replace(r"[ -]", "", regex=True), freq="Q"))
    if text.str.fullmatch(_WEEK).all():
        mondays = pd.to_datetime(text.str.replace("-", "") + "1", format="%GW%V%u")
        return readings(pd.Index(mondays))
    if text.str.fullmatch(_HOUR).all():
        whole = text.where(text.str.count(":") > 1, text + ":00")
        return readings(pd.Index(pd.to_timedelta(whole)))
    if text.str.match(_DAY_AND_MONTH).all():
        return _either_way(text)
    if text.str.match(_SHORT_YEAR, case=False).all():
        parts = text.str.lower().str.extract(_SHORT_YEAR)
        years = _with_century(parts[1].astype(int)).astype(str).astype(object)
        text = parts[0] + years + parts[2]
    return {"dates": _from_text(text.str.replace(r"(?<=\d)[M_](?=\d)", "-", regex=True))}


def _plain(values: pd.Index) -> pd.Index:
    """Categories, Arrow's types and Python's objects, in the dtype that pandas would infer."""
    native = isinstance(values, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex)
    if native or (isinstance(values.dtype, np.dtype) and values.dtype != object):
        return values
    return pd.Index(values.tolist(), tupleize_cols=False)


def _text(values: pd.Index) -> pd.Series:
    """As objects, since Arrow's strings have regular expressions of their own."""
    return pd.Series([str(value).strip() for value in values], dtype=object)


def _from_numbers(values: pd.Index) -> Reading:
    """202001 and 20200131 are dates, or the turn of each year would be a hole."""
    if not np.isfinite(values).all():
        raise ValueError("The times must be finite.")
    for layout, scale in (("%Y%m", 100), ("%Y%m%d", 10_000)):
        if ((values > 1700 * scale) & (values < 2200 * scale) & (values % 1 == 0)).all():
            dates = pd.to_datetime(values.astype(int).astype(str), format=layout, errors="coerce")
            if dates.notna().all() and values.astype(int).equals(
                dates.strftime(layout).astype(int)
            ):
                return Reading(dates, dates)
    return Reading(values, values)


def _from_text(text: pd.Series) -> Reading:
    """Dates that start with the year, or name the month."""
    zoned = text.str.contains(":") & text.str.contains(_OFFSET)
    local = _parse(text.mask(zoned, text.str.replace(_OFFSET, "", regex=True)), utc=False)
    if zoned.any() and not zoned.all():
        raise ValueError(f"Only some times have a time zone, such as {text[zoned].iloc[0]!r}.")
    return Reading(_parse(text, utc=True) if zoned.any() else local, local)


def _parse(text: pd.Series, *, utc: bool) -> pd.DatetimeIndex:
    # Left to itself, pandas would make up a year for "March" or "12".
    dated = text.where(text.str.contains(_DATE, case=False))
    dates = pd.to_datetime(dated, format="ISO8601", errors="coerce", utc=utc)
    if dates.isna().any():
        dates = pd.to_datetime(dated, format="mixed", errors="coerce", utc=utc)
    if dates.isna().any():
        raise ValueError(f"Cannot read {text[dates.isna()].iloc[0]!r} as a time. {_WAY_OUT}")
    return pd.DatetimeIndex(dates)


def _either_way(text: pd.Series) -> dict[str, Reading]:
    parts = text.str.extract(_DAY_AND_MONTH)
    orders = {"day first": (2, 1, 0), "month first": (2, 0, 1)}
    if (parts[2].str.len() == 2).all():
        orders["year first"] = (0, 1, 2)
    found = {}
    for name, order in orders.items():
        year, month, day = (parts[k].astype(int) for k in order)
        fields = {"year": _with_century(year), "month": month, "day": day}
        dates = pd.to_datetime(pd.DataFrame(fields), errors="coerce")
        if dates.notna().all():
            found[name] = _from_text(dates.dt.strftime("%Y-%m-%d").astype(object) + parts[3])
    if not found:
        raise ValueError(
            f"The dates, such as {text[0]!r}, are neither all day first nor all month first. "
            + _WAY_OUT
        )
    return found


def _with_century(years: pd.Series) -> pd.Series:
    """Years of two digits are taken to begin after the longest stretch that has none."""
    if years.max() > 99:
        return years
    seen = np.unique(years)
    first = seen[np.argmax(np.diff(seen, prepend=seen[-1] - 100))]
    return (years - first) % 100 + first + (2000 if first < 40 else 1900)
