"""Arrow's containers and types as pandas's own.

pyarrow is no dependency. Whoever holds one of its objects has imported it already.
"""

import re
from typing import Any

import pandas as pd
from narwhals.dependencies import get_pyarrow

_INDEX_COLUMN = re.compile(r"__index_level_\d+__")


def from_arrow(data: Any) -> Any:  # noqa: ANN401
    """A table, batch, stream or array of pyarrow as a frame or Series. Anything else is kept."""
    if (pa := get_pyarrow()) is None:
        return data
    if isinstance(data, pa.RecordBatchReader):
        raise TypeError("A stream of batches can be read only once. Pass its read_all().")
    if isinstance(data, pa.Table | pa.RecordBatch):
        frame = pd.DataFrame(dict(enumerate(map(from_arrow, data.columns))))
        return frame.set_axis(data.schema.names, axis=1)
    if isinstance(data, pa.Array):
        data = pa.chunked_array([data])
    if not isinstance(data, pa.ChunkedArray):
        return data
    if pa.types.is_integer(data.type) or pa.types.is_floating(data.type):
        return pd.Series(data.to_numpy())
    if not pa.types.is_dictionary(data.type):
        return pd.Series(data.to_pylist())
    if not data.type.ordered:
        return pd.Series(pd.Categorical(data.to_pylist()))
    return pd.Series(pd.Categorical(data.to_pylist(), _ordered_labels(data), ordered=True))


def _ordered_labels(column: Any) -> list[object]:  # noqa: ANN401
    """Each chunk has its own dictionary, so one of them must give the order of all the others."""
    orders = [
        list(dict.fromkeys(label for label in chunk.dictionary.to_pylist() if pd.notna(label)))
        for chunk in column.chunks
    ]
    longest = max(orders, key=len, default=[])
    if any(own != list(filter(set(own).__contains__, longest)) for own in orders):
        raise ValueError(
            "The chunks of an ordered dictionary column do not give its labels one order. Make it "
            "an ordered pandas Categorical."
        )
    return longest


def needs_conversion(dtype: object) -> bool:
    """Whether pandas holds a column in an Arrow type that it can do little with."""
    if not isinstance(dtype, pd.ArrowDtype):
        return False
    types = get_pyarrow().types
    usable = [types.is_integer, types.is_float32, types.is_float64, types.is_boolean]
    usable += [types.is_temporal, types.is_string, types.is_large_string]
    return not any(test(dtype.pyarrow_dtype) for test in usable)


def converted(column: pd.Series) -> pd.Series:
    """Such a column in a dtype of pandas's own."""
    return from_arrow(get_pyarrow().array(column.array)).set_axis(column.index).rename(column.name)


def with_stored_index(frame: pd.DataFrame) -> pd.DataFrame:
    """Arrow and Parquet keep an unnamed pandas index as columns, which are no variables."""
    stored = [name for name in frame if isinstance(name, str) and _INDEX_COLUMN.fullmatch(name)]
    return frame.set_index(stored).rename_axis([None] * len(stored)) if stored else frame
