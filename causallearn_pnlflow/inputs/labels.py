"""One class can be spelt in several ways."""

import unicodedata
from collections.abc import Hashable, Iterable

import pandas as pd

from .names import quoted


def bare(label: Hashable) -> Hashable:
    """Text without the spaces around it. Anything else is kept."""
    return label.strip() if isinstance(label, str) else label


def stripped(column: pd.Series) -> pd.Series:
    """The column without the spaces around its labels, in its own dtype."""
    declared = column.dtype if isinstance(column.dtype, pd.CategoricalDtype) else None
    if column.dtype.kind in "biufcmM":
        return column
    labels = column.tolist() if declared is None else declared.categories.tolist()
    if not any(isinstance(label, str) and label != label.strip() for label in labels):
        return column
    cells = pd.Series(map(bare, column.tolist()), column.index, object, column.name)
    if declared is None:
        return cells.astype(column.dtype)
    categories = list(dict.fromkeys(map(bare, labels)))
    return cells.astype(pd.CategoricalDtype(categories, declared.ordered))


def refuse_lookalikes(owner: str, labels: Iterable[object]) -> None:
    """Raise if distinct labels differ only in case, in spacing or in how a letter is encoded."""
    spellings: dict[str, list[object]] = {}
    for label in labels:
        plain = unicodedata.normalize("NFKC", str(label)).casefold()
        spellings.setdefault(" ".join(plain.split()), []).append(label)
    if alike := [label for group in spellings.values() if len(group) > 1 for label in group]:
        raise ValueError(
            f"In {owner}, the labels {quoted(alike[:6])} look alike. Give each class one spelling, "
            "as with .str.lower(). If they are different classes, say so with astype('category')."
        )
