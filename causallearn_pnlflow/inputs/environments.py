"""Labels that say which environment each row came from."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from .frames import as_pandas
from .table import MIN_ROWS

Codes = NDArray[np.int64]

_MAX_NAMED = 5


def read_labels(option: str, labels: ArrayLike, n_rows: int) -> tuple[Codes, list[Hashable]]:
    """Number each row's label from 0 in order of appearance, so that names do not matter."""
    expected = f"{option} must have one label for each of the {n_rows} rows"
    labels = as_pandas(labels)
    if not pd.api.types.is_list_like(labels, allow_sets=False):
        raise ValueError(f"{expected}, but has the one value {labels!r}.")
    # Tuples, such as (site, batch), become several columns.
    frame = pd.DataFrame(labels)
    if len(frame) != n_rows:
        raise ValueError(f"{expected}, but has {len(frame)}.")
    if gaps := int(frame.isna().any(axis=1).sum()):
        raise ValueError(f"{option} has no label for {gaps} rows. Drop them or label them.")
    several = frame.shape[1] > 1
    codes, index = (pd.MultiIndex.from_frame(frame) if several else frame.iloc[:, 0]).factorize()
    return codes.astype(np.int64), index.tolist()


def read_environments(environments: ArrayLike, n_rows: int) -> Codes:
    """Each row's environment, of which there must be several that are large enough."""
    codes, names = read_labels("environments", environments, n_rows)
    if len(names) < 2:
        raise ValueError(
            f"All rows are in one environment, {names[0]!r}. Invariance needs at least two."
        )
    sizes = zip(names, np.bincount(codes), strict=True)
    if tiny := [f"{name!r} has {size}" for name, size in sizes if size < MIN_ROWS]:
        more = f", and {len(tiny) - _MAX_NAMED} more are short" if len(tiny) > _MAX_NAMED else ""
        raise ValueError(
            f"Each environment needs at least {MIN_ROWS} rows, but {', '.join(tiny[:_MAX_NAMED])}"
            f"{more}. Merge or drop those."
        )
    return codes
