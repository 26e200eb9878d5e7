"""Whatever holds the user's table becomes a pandas frame, with its cells unchecked."""

from collections import Counter
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from narwhals import Series
from numpy.typing import ArrayLike

from .arrow import converted, from_arrow, needs_conversion, with_stored_index


def as_frame(data: ArrayLike) -> pd.DataFrame:
    """Any table, or one column, as a frame."""
    if isinstance(data, str | bytes | Path):
        raise TypeError("Pass the data itself, not a path. Read files with pandas.read_csv.")
    if isinstance(data := as_pandas(data), pd.DataFrame):
        return data
    if isinstance(data, Mapping) and len({np.size(column) for column in data.values()}) > 1:
        found = ", ".join(f"{name!r} has {np.size(column)}" for name, column in data.items())
        raise ValueError(f"Columns must have equal lengths; {found}.")
    if isinstance(data, Mapping):
        return pd.DataFrame({name: as_pandas(column) for name, column in data.items()})
    if isinstance(data, pd.Series | pd.api.extensions.ExtensionArray):
        return pd.DataFrame(pd.Series(data))
    if isinstance(data, list | tuple):
        lengths = Counter(len(row) if np.ndim(row) else 1 for row in data)
        if len(lengths) > 1:
            found = ", ".join(f"{count} of length {size}" for size, count in lengths.items())
            raise ValueError(f"Rows must have equal lengths; found {found}.")
        # Left to itself, numpy would turn every column into text for the sake of one.
        data = np.array(data, dtype=object)
    array = np.asanyarray(data)
    if array.dtype.names:
        return pd.DataFrame(array)
    if array.ndim not in (1, 2):
        raise TypeError(
            f"Expected a table of rows and columns, got {type(data).__name__} "
            f"of shape {array.shape}."
        )
    return pd.DataFrame(array)


def as_pandas(data: ArrayLike) -> ArrayLike:
    """A table or column of Polars, Arrow and the like as pandas's own. Anything else is kept."""
    if isinstance(data := from_arrow(data), np.ndarray):
        return data
    if isinstance(data, pd.Series):
        return converted(data) if needs_conversion(data.dtype) else data
    if isinstance(data, pd.DataFrame):
        frame = data
        for j in np.flatnonzero(list(map(needs_conversion, data.dtypes))).tolist():
            frame = frame.copy(deep=False)
            frame.isetitem(j, converted(frame.iloc[:, j]).array)
        return with_stored_index(frame)
    foreign = nw.from_native(data, pass_through=True, allow_series=True)
    if isinstance(foreign, nw.LazyFrame):
        return as_pandas(foreign.collect().to_native())
    if isinstance(foreign, nw.DataFrame):
        columns = {column.name: _as_series(column) for column in foreign.iter_columns()}
        return with_stored_index(pd.DataFrame(columns))
    return _as_series(foreign) if isinstance(foreign, nw.Series) else data


def has_names(data: ArrayLike) -> bool:
    """Whether the table's columns are named, as an array's are not."""
    return hasattr(as_pandas(data), "keys")


def _as_series(column: Series) -> pd.Series:
    """Polars's own conversion would need pyarrow."""
    name = column.name or None
    too_wide = column.dtype in (nw.Int128, nw.UInt128)  # for numpy
    if (column.dtype.is_integer() or column.dtype.is_float()) and not too_wide:
        return pd.Series(column.to_numpy(), name=name)
    if isinstance(column.dtype, nw.Categorical | nw.Enum):
        ordered = nw.is_ordered_categorical(column)
        categories = column.cat.get_categories().to_list() if ordered else None
        return pd.Series(pd.Categorical(column.to_list(), categories, ordered), name=name)
    return pd.Series(column.to_list(), name=name)


def side_by_side(first: ArrayLike, second: ArrayLike) -> pd.DataFrame:
    """The two columns of a pair as one frame."""
    first, second = as_pandas(first), as_pandas(second)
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
