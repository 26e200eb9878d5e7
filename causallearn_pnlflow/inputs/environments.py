"""Labels that say which environment each row came from."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from .readers import MIN_ROWS

Codes = NDArray[np.int64]

_MAX_NAMED = 5


def read_environments(environments: ArrayLike, n_rows: int) -> Codes:
    """Number the environments from 0 in order of appearance, so that their names do not matter."""
    expected = f"environments must have one label for each of the {n_rows} rows"
    if not pd.api.types.is_list_like(environments, allow_sets=False):
        raise ValueError(f"{expected}, but has the one value {environments!r}.")
    # Tuples, such as (site, batch), become several columns.
    labels = pd.DataFrame(environments)
    if len(labels) != n_rows:
        raise ValueError(f"{expected}, but has {len(labels)}.")
    if gaps := int(labels.isna().any(axis=1).sum()):
        raise ValueError(f"environments has no label for {gaps} rows. Drop them or label them.")
    several = labels.shape[1] > 1
    codes, index = (pd.MultiIndex.from_frame(labels) if several else labels.iloc[:, 0]).factorize()
    names = index.tolist()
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
    return codes.astype(np.int64)
