"""The labels of a model's classes in JSON, so that they come back as the values that they were."""

from collections.abc import Callable, Hashable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from math import isfinite
from typing import Any

import numpy as np
import pandas as pd

from ..results.labels import plain_label


def label_record(label: object) -> object:
    """What JSON cannot hold becomes {kind: its arguments}, or text if its kind is unknown."""
    match label:
        case tuple():
            return list(map(label_record, label))
        case pd.Interval():
            return {"interval": label_record((label.left, label.right, label.closed))}
        case pd.Period():
            return {"period": [label.ordinal, label.freqstr]}
        case datetime() | np.datetime64():
            stamp = pd.Timestamp(label)
            # zoneinfo and pytz name a zone differently. Any other zone is kept as its offset.
            zone = getattr(stamp.tz, "key", None) or getattr(stamp.tz, "zone", None)
            return {"timestamp": [stamp.isoformat(), stamp.unit, zone]}
        case timedelta() | np.timedelta64():
            span = pd.Timedelta(label)
            return {"timedelta": [int(span.to_timedelta64().astype(np.int64)), span.unit]}
        case date() | time():
            return {"date" if isinstance(label, date) else "time": [label.isoformat()]}
        case Decimal():
            return {"decimal": [str(label)]}
        case bytes():
            return {"bytes": [label.hex()]}
        case float() | np.floating() if not isfinite(label):
            return {"float": [str(label)]}
        case None:
            return None
    return plain_label(label)


def read_label(record: Any) -> Hashable:  # noqa: ANN401
    """The inverse of `label_record`."""
    if isinstance(record, dict):
        ((kind, arguments),) = record.items()
        return _KINDS[kind](*map(read_label, arguments))
    return tuple(map(read_label, record)) if isinstance(record, list | tuple) else record


def _timestamp(text: str, unit: str, zone: str | None) -> Hashable:
    stamp = pd.Timestamp(text).as_unit(unit)
    found: Hashable = stamp.tz_convert(zone) if zone else stamp
    return found


_KINDS: dict[str, Callable[..., Hashable]] = {
    "interval": pd.Interval,
    "period": lambda ordinal, step: pd.Period(ordinal=ordinal, freq=step),
    "timestamp": _timestamp,
    "timedelta": lambda count, unit: pd.Timedelta(np.timedelta64(count, unit)),
    "date": date.fromisoformat,
    "time": time.fromisoformat,
    "decimal": Decimal,
    "bytes": bytes.fromhex,
    "float": float,
}
