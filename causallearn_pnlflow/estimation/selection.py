"""Which columns a mask or a row's labels were made from, as ``data["age"] > 60`` is from age."""

import numpy as np
import pandas as pd

from ..inputs.table import Codes

# Any labels are a function of a column of names, so its values must repeat.
_LEAST_CLASS = 5


def source_columns(frame: pd.DataFrame, labels: Codes) -> list[str]:
    """Those whose ranges or classes give the labels, which are -1 at gaps."""
    return [name for name, column in frame.items() if _determines(column, labels)]


def _determines(column: pd.Series, labels: Codes) -> bool:
    numeric = pd.api.types.is_numeric_dtype(column)
    levels = pd.factorize(column if numeric else column.map(str, "ignore"), sort=numeric)[0]
    seen = (levels >= 0) & (labels >= 0)
    levels, own = np.unique([levels[seen], labels[seen]], axis=1)
    n_labels = len(np.unique(own))
    if n_labels < 2 or len(np.unique(levels)) < len(levels):
        return False
    if numeric:
        # One label may lie on both sides of the others, as outside a range.
        return bool(np.count_nonzero(np.diff(own)) <= n_labels and n_labels < seen.sum())
    return bool(_LEAST_CLASS * len(levels) <= seen.sum())
