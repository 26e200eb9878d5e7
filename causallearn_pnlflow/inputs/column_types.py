"""A column of any dtype as numbers, and those numbers as the user's own values again."""

import re
from collections.abc import Sequence
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .labels import stripped
from .names import quoted

# With a currency or percent sign, either decimal mark, or the "<" of a detection limit.
_NUMBER = re.compile(r"\s*[<>]?\s*[-+]?[$€£]?\s*(\d[\d.,' ]*|[.,]\d+)([eE][-+]?\d+)?\s*[%€]?\s*")
_DATE = re.compile(r"\s*(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})([ T].*)?")
_DATES_WAY_OUT = "Drop them, or turn them into numbers such as days since the start"


class ColumnType(NamedTuple):
    """What a column's dtype declares. With `labels`, its numbers are positions among those."""

    dtype: str = "float64"
    labels: Sequence[Any] | None = None
    categories: Sequence[Any] | None = None  # of a Categorical, in the user's order
    ordered: bool = False

    @property
    def unordered(self) -> bool:
        """Whether the values are classes, whose order says nothing."""
        return not self.ordered and (self.labels is not None or self.categories is not None)

    def decoded(self, values: NDArray[np.float64]) -> pd.Series:
        """In the user's labels and dtype. Whole numbers widen only if they must."""
        column = pd.Series(values)
        if self.labels is not None:
            column = column.map(dict(enumerate(self.labels)))
        elif self.categories is not None:
            # A decimal such as 0.1 does not equal the float that stands for it.
            column = column.map({float(own): own for own in self.categories if is_number(own)})
        if self.categories is not None:
            return column.astype(pd.CategoricalDtype(self.categories, self.ordered))
        if self.labels is not None or self.dtype.lower().startswith("float"):
            return column.astype(self.dtype)
        for dtype in (self.dtype, "int64") if self.dtype != "object" else ():
            try:
                cast = column.astype(dtype)
            except (TypeError, ValueError):
                continue
            if np.array_equal(cast.to_numpy(float, na_value=np.nan), values, equal_nan=True):
                return cast
        return column


def encode(column: pd.Series) -> tuple[NDArray[np.float64], ColumnType]:
    """Gaps become NaN. Raises TypeError with what is wrong, to follow the column's name."""
    column = stripped(column)
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        declared = ColumnType("category", None, dtype.categories.tolist(), bool(dtype.ordered))
        if all(map(is_number, dtype.categories)):
            return _as_numbers(column), declared
        if dtype.ordered:
            return _as_positions(column.cat.codes), declared._replace(labels=declared.categories)
        codes, labels = pd.factorize(column)
        return _as_positions(codes), declared._replace(labels=labels.tolist())
    if dtype.kind in "biuf":
        return column.to_numpy(np.float64, na_value=np.nan), ColumnType(str(dtype))
    if dtype.kind in "mM":
        raise TypeError(f"holds dates or durations. {_DATES_WAY_OUT}")
    cells = column.dropna().tolist()
    if all(map(is_number, cells)):
        return _as_numbers(column), ColumnType("object")
    if odd := [cell for cell in cells if not isinstance(cell, str) and not is_number(cell)]:
        raise TypeError(f"holds neither real numbers nor labels, such as {odd[0]!r:.60}. Drop it")
    # Labels are numbered as they first appear, so that what they are called changes nothing.
    codes, labels = pd.factorize(column)
    if len(labels) > 2:
        _refuse_false_labels(labels.tolist(), np.bincount(codes[codes >= 0]))
    return _as_positions(codes), ColumnType(str(dtype), labels.tolist())


def _refuse_false_labels(labels: list[Any], counts: NDArray[np.int64]) -> None:
    override = "If they are categories, say so with astype('category')"
    if np.mean([bool(_DATE.fullmatch(str(label))) for label in labels]) > 0.5:
        raise TypeError(f"holds dates, such as {labels[0]!r}. {_DATES_WAY_OUT}. {override}")
    words = [label for label in labels if not (is_number(label) or _NUMBER.fullmatch(label))]
    if len(words) < len(labels) / 2:
        shown = words or [label for label in labels if isinstance(label, str)]
        raise TypeError(
            f"holds numbers stored as text, with cells such as {quoted(shown[:3])}. List "
            "any that mean 'no value' in stand_ins. Otherwise pass decimal or thousands to "
            f"read_csv, or use pandas.to_numeric. {override}"
        )
    if (counts == 1).sum() > counts.sum() / 4 or len(labels) > counts.sum() / 2.5:
        raise TypeError(
            f"looks like identifiers or free text: it has {len(labels)} different values in "
            f"{counts.sum()} rows. Drop it. {override}"
        )


def is_number(cell: object) -> bool:
    """Whether a cell is a real number or a boolean, and not text that spells one."""
    return isinstance(cell, Real | Decimal | np.bool_)


def _as_numbers(column: pd.Series) -> NDArray[np.float64]:
    try:
        return column.astype(object).mask(column.isna(), np.nan).to_numpy(np.float64)
    except OverflowError:
        raise TypeError("holds a number too large for a float. Rescale it, or take logs") from None


def _as_positions(codes: NDArray[np.int64]) -> NDArray[np.float64]:
    return np.where(codes < 0, np.nan, codes)
