"""The door: arrays or frames become checked, named columns."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from itertools import pairwise
from numbers import Real
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from .names import choose_names, quoted
from .table import Floats, Table

MIN_ROWS = 30
MAX_COLUMNS = 500


def read_table(
    data: ArrayLike, node_names: Iterable[str] | None = None, *, allow_gaps: bool = False
) -> Table:
    """Convert and check a table with a row per observation."""
    frame = as_frame(data)
    _check_shape(*frame.shape)
    return read_cells(frame, node_names, allow_gaps=allow_gaps)


def read_cells(
    frame: pd.DataFrame, node_names: Iterable[str] | None = None, *, allow_gaps: bool = False
) -> Table:
    """Convert and check a frame's names and values, whatever its size."""
    names = choose_names(frame.columns, node_names)
    values = np.column_stack(_numeric_columns(frame, names))
    _refuse_cells(np.isinf(values), names, "Infinite values (inf)", "Drop or replace them.")
    if not allow_gaps:
        refuse_gaps(Table(values, names))
    return Table(values, names)


def read_pair(x: ArrayLike, y: ArrayLike | None, node_names: Iterable[str] | None) -> Table:
    """Convert and check two columns, or one two-column table."""
    frame = as_frame(x) if y is None else _side_by_side(x, y)
    _check_shape(*frame.shape)
    if frame.shape[1] != 2:
        raise ValueError(
            f"A pair needs exactly 2 columns, not {frame.shape[1]}. Pass x and y, or one "
            "two-column table; cafpono_order takes wider tables."
        )
    table = read_table(frame, node_names)
    if constant := constant_names(table):
        raise ValueError(f"A constant column has no cause or effect to find: {quoted(constant)}.")
    return table


def refuse_gaps(table: Table, way_out: str = "Drop those rows or fill them in.") -> None:
    """Raise if any value is missing."""
    _refuse_cells(np.isnan(table.values), table.names, "Missing values (NaN)", way_out)


def refuse_shuffled_index(**arguments: object) -> None:
    """Raise if it is unclear whether pandas arguments' rows match by label or by position."""
    indexes = [
        (k, v.index) for k, v in arguments.items() if isinstance(v, pd.Series | pd.DataFrame)
    ]
    for (first, index), (second, other) in pairwise(indexes):
        if not index.equals(other) and set(index) == set(other):
            raise ValueError(
                f"{first} and {second} hold the same index labels in different orders. Pass "
                f"{second}.loc[{first}.index] to match rows by label, or {second}.to_numpy() to "
                "match them by position."
            )


def as_frame(data: ArrayLike) -> pd.DataFrame:
    """Any table as a frame, with its cells unchecked."""
    if isinstance(data, str | bytes | Path):
        raise TypeError("Pass the data itself, not a path. Read files with pandas.read_csv.")
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, Mapping) and len({np.size(column) for column in data.values()}) > 1:
        found = ", ".join(f"{name!r} has {np.size(column)}" for name, column in data.items())
        raise ValueError(f"Columns must have equal lengths; {found}.")
    if isinstance(data, pd.Series | Mapping):
        return pd.DataFrame(data)
    if isinstance(data, list | tuple):
        lengths = Counter(len(row) if np.ndim(row) else 1 for row in data)
        if len(lengths) > 1:
            found = ", ".join(f"{count} of length {size}" for size, count in lengths.items())
            raise ValueError(f"Rows must have equal lengths; found {found}.")
        # Left to itself, numpy would turn every column into text for the sake of one.
        data = np.array(data, dtype=object)
    array = np.asanyarray(data)
    if array.ndim not in (1, 2):
        raise TypeError(
            f"Expected a table of rows and columns, got {type(data).__name__} "
            f"of shape {array.shape}."
        )
    return pd.DataFrame(array)


def _side_by_side(first: ArrayLike, second: ArrayLike) -> pd.DataFrame:
    x, y = as_frame(first), as_frame(second)
    if len(x) != len(y):
        raise ValueError(f"x and y must have equal lengths; x has {len(x)} rows, y has {len(y)}.")
    refuse_shuffled_index(x=first, y=second)
    labelled = all(isinstance(side, pd.Series | pd.DataFrame) for side in (first, second))
    if labelled and not x.index.equals(y.index) and x.index.isin(y.index).any():
        raise ValueError(
            "x and y share only some of their index labels. Pass x.align(y, join='inner') as x "
            "and y to match rows by label, or y.to_numpy() to match them by position."
        )
    sides = [side.reset_index(drop=True) for side in (x, y)]
    # pandas also labels an unnamed column 0, but two numbered Series are named as their table is.
    names = {side.name for side in (first, second) if isinstance(side, pd.Series)}
    if len(names) < 2 or None in names:
        sides = [side.rename(columns={0: f"X{j}"}) for j, side in enumerate(sides, 1)]
    return pd.concat(sides, axis=1)


def _check_shape(n_rows: int, n_columns: int) -> None:
    if n_rows >= MIN_ROWS and 0 < n_columns <= MAX_COLUMNS:
        return
    fits_transposed = n_columns >= MIN_ROWS and 0 < n_rows <= MAX_COLUMNS
    raise ValueError(
        f"The data has {n_rows} rows and {n_columns} columns; at least {MIN_ROWS} rows and "
        f"1 to {MAX_COLUMNS} columns are needed."
        + (" Rows are observations: is it transposed?" if fits_transposed else "")
    )


def _numeric_columns(frame: pd.DataFrame, names: Sequence[str]) -> list[Floats]:
    columns, faults = [], []
    for name, (_, column) in zip(names, frame.items(), strict=True):
        if column.dtype.kind not in "biuf":
            column = column.astype(object).mask(column.isna(), np.nan)
            if odd := [cell for cell in column if not isinstance(cell, Real | Decimal | np.bool_)]:
                faults.append(f"{name!r} ({len(odd)} values, such as {odd[0]!r})")
                continue
        columns.append(column.to_numpy(np.float64, na_value=np.nan))
    if faults:
        raise TypeError(
            f"Columns that are not real numbers: {', '.join(faults)}. Drop them, or convert them "
            "to numbers first."
        )
    return columns


def _refuse_cells(bad: NDArray[np.bool_], names: Sequence[str], fault: str, way_out: str) -> None:
    counts = zip(names, bad.sum(axis=0), strict=True)
    if places := [f"{name!r} ({count} of {len(bad)} rows)" for name, count in counts if count]:
        raise ValueError(f"{fault} in {', '.join(places)}. {way_out}")


def constant_names(table: Table) -> list[str]:
    """The columns that have one value."""
    return [
        name for name, levels in zip(table.names, table.levels, strict=True) if not levels.any()
    ]
