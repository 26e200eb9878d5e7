"""Values that stand in for gaps: declared ones become gaps, and undeclared codes are refused."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from .column_types import is_number
from .gap_codes import as_written, foreign_labels, foreign_numbers
from .labels import stripped
from .names import abridged, read_columns

StandIn = str | float
StandIns = StandIn | Iterable[StandIn] | Mapping[Any, StandIn | Iterable[StandIn] | None] | None

_MAX_COLUMNS_SHOWN = 10
_SETTLED = ContextVar("stand_ins_settled", default=False)


@contextmanager
def stand_ins_settled() -> Iterator[None]:
    """Look for no codes meanwhile, in this thread. It is for parts of a table that has passed.

    A real value can stand apart in a part, and a user's own function cannot be given ``stand_ins``.
    """
    token = _SETTLED.set(True)
    try:
        yield
    finally:
        _SETTLED.reset(token)


def read_stand_ins(stand_ins: StandIns, names: Sequence[str]) -> dict[str, list[StandIn] | None]:
    """Each column's declared stand-ins, or None if nothing is declared and it is to be checked.

    The result is itself `StandIns`, so a caller that leaves columns out can pass on a part of it.
    """
    if not isinstance(stand_ins, Mapping):
        return dict.fromkeys(names, _listed(stand_ins))
    columns = read_columns("stand_ins", list(stand_ins), names)
    declared = {names[j]: _listed(own) for j, own in zip(columns, stand_ins.values(), strict=True)}
    return {name: declared.get(name) for name in names}


def with_gaps(
    frame: pd.DataFrame, names: Sequence[str], stand_ins: StandIns, nominal: Sequence[int] = ()
) -> pd.DataFrame:
    """The frame with gaps for its declared stand-ins. Raises if another column has a code.

    `nominal` has the positions of columns whose numbers are classes, whatever their dtype says.
    """
    columns = [column for _, column in frame.items()]
    frame, found, check = frame.copy(deep=False), {}, not _SETTLED.get()
    for j, (name, declared) in enumerate(read_stand_ins(stand_ins, names).items()):
        column = columns[j]
        if declared:
            frame.isetitem(j, _blanked(column, declared).array)
        elif declared is None and check and (codes := _codes(column, nominal=j in nominal)):
            found[name] = codes
    if found:
        raise ValueError(_about_codes(found))
    return frame


def _listed(values: object) -> list[StandIn] | None:
    if values is None:
        return None
    listed: list[Any] = list(values) if pd.api.types.is_list_like(values) else [values]  # type: ignore[call-overload]
    if odd := [own for own in listed if isinstance(own, bool) or not isinstance(own, str | Real)]:
        raise TypeError(
            "stand_ins must list numbers and labels, for all columns or in a dict by column, but "
            f"has {odd[0]!r:.60}. Pass () to say that there are none."
        )
    return listed


def _blanked(column: pd.Series, declared: list[StandIn]) -> pd.Series:
    """As ``read_csv(na_values=declared)`` would have left the column."""
    if column.dtype.kind in "bcmM":
        return column
    words = [own.strip() for own in declared if isinstance(own, str)]
    codes = _numbers(pd.Series(declared, dtype=object))
    # A code such as -99.9 is another number once it has been through single precision.
    with np.errstate(over="ignore"):
        single = codes.astype(np.float32)
    codes = np.r_[
        codes, [own for own in single[np.isfinite(single)].tolist() if as_written(own) in codes]
    ]
    numbers = _numbers(column)
    hits = np.isin(numbers, codes)
    if column.dtype.kind not in "iuf":
        hits |= stripped(column).isin(words).to_numpy(bool)
    if not hits.any():
        return column
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.remove_categories(column[hits].unique().tolist())
    column = column.mask(hits)
    # It was only the stand-ins that made text of these numbers.
    if column.dtype.kind not in "iuf" and not np.isnan(numbers[column.notna()]).any():
        return pd.Series(np.where(hits, np.nan, numbers))
    return column


def _codes(column: pd.Series, *, nominal: bool = False) -> list[StandIn]:
    if column.dtype.kind in "bcmM":
        return []
    numbers, words = _numbers(column), []
    if column.dtype.kind not in "iuf":
        cells = stripped(column)[np.isnan(numbers)].dropna()
        others = list(dict.fromkeys(cell for cell in cells if isinstance(cell, str)))
        words = foreign_labels(others)
        if len(words) < len(others):
            # Among words a number is a label, and has no neighbours to be measured against.
            return list(foreign_labels(list(dict.fromkeys(map(str, stripped(column).dropna())))))
    codes = foreign_numbers(numbers[np.isfinite(numbers)])
    if nominal or (isinstance(column.dtype, pd.CategoricalDtype) and not column.dtype.ordered):
        # Only its distance from the others makes a digit suspect, and classes have no distances.
        codes = [code for code in codes if code not in range(10)]
    return [*words, *map(as_written, codes)]


def _numbers(column: pd.Series) -> np.ndarray:
    """The number that each cell is or spells, or else NaN."""
    if column.dtype.kind in "iuf":
        return column.to_numpy(np.float64, na_value=np.nan)
    return np.fromiter(map(_number, column.tolist()), np.float64, len(column))


def _number(cell: object) -> float:
    try:
        return float(cell) if is_number(cell) or isinstance(cell, str) else np.nan  # type: ignore[arg-type]
    except (OverflowError, ValueError):
        return np.nan


def _about_codes(found: dict[str, list[StandIn]]) -> str:
    entries = [f"{name!r:.100}: {codes!r:.200}" for name, codes in found.items()]
    listed = abridged(entries, _MAX_COLUMNS_SHOWN)
    return (
        "Some values look like codes for a gap, and do not belong among their column's other "
        f"values. If they mean 'no value', pass stand_ins={{{listed}}}"
        ", and missing='drop' where the call takes it. If a column's are real, give it an empty "
        f"list, as in stand_ins={{{next(iter(found))!r:.100}: []}}."
    )
