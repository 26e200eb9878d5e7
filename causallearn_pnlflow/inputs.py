"""The door: arrays or frames become checked, named columns."""

import hashlib
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import pairwise
from numbers import Integral, Real
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

MIN_ROWS = 30
MAX_COLUMNS = 500
MIN_LEVELS_TO_ORIENT = 5


@dataclass(frozen=True, eq=False)
class Table:
    """Our own float64 copy of the user's data, shape (rows, columns), with unique names."""

    values: Floats
    names: tuple[str, ...]

    def select(self, columns: Sequence[int]) -> "Table":
        """The given columns, in the given order."""
        return Table(self.values[:, list(columns)], tuple(self.names[j] for j in columns))

    def standardised(self) -> Floats:
        """Columns with mean 0 and variance 1, computed without overflow. Constants become 0."""
        size = np.abs(self.values).max(axis=0)
        centred = self.values / np.where(size > 0, size, 1)
        centred -= centred.mean(axis=0)
        spread = centred.std(axis=0)
        return centred / np.where(spread > 0, spread, 1)

    def without_wild_values(self) -> "Table":
        """The table after `pull_in_wild_values`."""
        return Table(pull_in_wild_values(self.values), self.names)

    @cached_property
    def tie_chances(self) -> Floats:
        """For each column, the chance that two different rows have the same value."""
        n_rows = len(self.values)
        same = np.array([np.square(np.bincount(levels)).sum() for levels in self.levels])
        return (same - n_rows) / (n_rows * (n_rows - 1))

    @cached_property
    def largest_ties(self) -> Floats:
        """For each column, the share of rows that have its commonest value."""
        return np.array([np.bincount(levels).max() for levels in self.levels]) / len(self.values)

    @cached_property
    def levels(self) -> NDArray[np.int64]:
        """Each value's position among its column's distinct values, shape (columns, rows)."""
        # numpy sorts gaps last and counts them as one level.
        levels = [np.unique(column, return_inverse=True)[1] for column in self.values.T]
        return np.array(levels, dtype=np.int64).reshape(self.values.T.shape)

    @cached_property
    def fingerprints(self) -> list[int]:
        """A hash of each column's ranks, which its name, units and position do not enter."""
        digests = (hashlib.sha256(column.astype("<i8").tobytes()) for column in self.levels)
        return [int.from_bytes(digest.digest()[:8]) for digest in digests]

    def varying_columns(self) -> list[int]:
        """The columns that are not constant, in an order set by their content.

        Working in this order is what makes answers independent of the user's column order.
        """
        varying = np.flatnonzero(self.levels.any(axis=1)).tolist()
        return sorted(varying, key=self.fingerprints.__getitem__)


def pull_in_wild_values(values: Floats) -> Floats:
    """Each column with its two extremes at most the others' range beyond the others."""
    low, high = np.sort(values, axis=0)[[1, -2]]
    reach = np.where(high > low, high - low, np.inf)
    return values.clip(low - reach, high + reach)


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
    if constant := _constant_names(table):
        raise ValueError(f"A constant column has no cause or effect to find: {quoted(constant)}.")
    return table


def read_order(order: Iterable[str | int], names: Sequence[str]) -> list[int]:
    """Convert and check a list of names or positions that has every column once."""
    if isinstance(order, str | set | frozenset) or not isinstance(order, Iterable):
        raise TypeError(f"order must be a list of names or positions, not {order!r}.")
    positions = read_columns("order", list(order), names)
    counts = Counter(positions)
    if faults := [f"{name!r} {counts[j]} times" for j, name in enumerate(names) if counts[j] != 1]:
        raise ValueError(f"order must list every column once, but lists {', '.join(faults)}.")
    return positions


def read_columns(option: str, entries: Sequence[object], names: Sequence[str]) -> list[int]:
    """The positions of columns that are given by name (text) or by position (an integer)."""
    known: dict[object, int] = {key: j for j, name in enumerate(names) for key in (j, name)}
    if unknown := [
        e
        for e in entries
        if isinstance(e, bool) or not isinstance(e, str | Integral) or e not in known
    ]:
        raise ValueError(
            f"{option} has unknown entries: {quoted(unknown)}. Use positions 0 to "
            f"{len(names) - 1} or the names {quoted(names)}."
        )
    if torn := [e for e in entries if known.get(str(e), known[e]) != known[e]]:
        raise ValueError(
            f"In {option}, {quoted(torn)} could be a position or another column's name. "
            "Give names as text."
        )
    return [known[entry] for entry in entries]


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


def screen_for_search(table: Table) -> None:
    """Refuse columns that determine each other, and warn of those that say little."""
    seen: dict[bytes, str] = {}
    coarse = []
    for name, levels, tie in zip(table.names, table.levels, table.largest_ties, strict=True):
        if not levels.any():
            continue
        shape = min(levels.tobytes(), (levels.max() - levels).tobytes())
        if shape in seen:
            raise ValueError(
                f"Columns {seen[shape]!r} and {name!r} are copies or monotone functions of each "
                "other, so no noise tells them apart. Drop one of them."
            )
        seen[shape] = name
        if levels.max() + 1 < MIN_LEVELS_TO_ORIENT or tie > 0.8:
            coarse.append(name)
    if constant := _constant_names(table):
        _warn(f"Constant columns are left as isolated nodes: {quoted(constant)}.")
    if coarse:
        _warn(f"Too few distinct values to orient edges reliably in: {quoted(coarse)}.")


def quoted(names: Iterable[object]) -> str:
    """Names as they appear in messages."""
    return ", ".join(map(repr, names))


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


def choose_names(labels: pd.Index, node_names: Iterable[str] | None) -> tuple[str, ...]:
    """Unique names as text: those given, or else the labels, or X1..Xd if there are none."""
    if isinstance(node_names, str):
        raise TypeError(f"node_names must be a list of names, not the one string {node_names!r}.")
    if isinstance(node_names, set | frozenset):
        raise TypeError("node_names must be a list: a set has no order to match the columns by.")
    if node_names is None:
        unlabelled = list(labels) == list(range(len(labels)))
        node_names = [f"X{j + 1}" for j in labels] if unlabelled else labels
    names = tuple(map(str, node_names))
    if len(names) != len(labels):
        raise ValueError(f"node_names has {len(names)} names for {len(labels)} columns.")
    if repeated := [f"{name!r} ({n} times)" for name, n in Counter(names).items() if n > 1]:
        raise ValueError(f"Duplicate column names: {', '.join(repeated)}. Rename them.")
    return names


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


def _constant_names(table: Table) -> list[str]:
    return [
        name for name, levels in zip(table.names, table.levels, strict=True) if not levels.any()
    ]


def _warn(message: str) -> None:
    # The frames below the user's call: this one, the screen, and the public function.
    warnings.warn(message, UserWarning, stacklevel=4)
