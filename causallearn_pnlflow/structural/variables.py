"""A model's column: what it keeps of the data, and the way between users' values and numbers."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ..inputs.column_types import ColumnType, encode
from ..inputs.counters import IF_NO_COUNTER
from ..inputs.labels import bare
from ..inputs.names import quoted
from ..inputs.table import Floats, Table
from ..mechanisms.codings import ClassCoding, EffectCodings, NumericCoding
from ..results.labels import plain_label

_IF_A_GAP = "If that means 'no value' in a table of rows, list it in stand_ins."
# Where a mechanism takes a positive column to 0 or below, it gets this share of its least value.
_NEAR_ZERO = 1e-3


class Variable(NamedTuple):
    """Its numbers are those of a `Table`."""

    name: str
    type: ColumnType
    kind: str
    low: float
    high: float
    levels: list[float] | None  # all the values that it can take, unless it is continuous
    whole: bool  # whether all its values are whole numbers
    codings: EffectCodings | None  # None for a constant or a row counter
    positive: bool = False  # whether all its values are above 0

    @classmethod
    def of(cls, table: Table, column: int, codings: EffectCodings | None) -> "Variable":
        """For a column that has some values."""
        seen, kind = np.unique(table.values[table.observed[:, column], column]), table.kinds[column]
        levels, whole = None if kind.name == "continuous" else seen.tolist(), not (seen % 1).any()
        low, high = seen[[0, -1]].tolist()
        if codings and not levels:
            # The coding's range is rounded outwards, so that it gives away no row's value.
            low, high = np.clip(codings.whole.span, *_bounds(codings)).tolist()
        elif not levels:
            low = high = 0.0  # Nothing is kept of a row counter, which may be an identifier.
        own = table.names[column], table.types[column], kind.name
        return cls(*own, low, high, levels, whole, codings, bool(codings and seen[0] > 0))

    @property
    def counts_rows(self) -> bool:
        """Whether it only numbers the rows, so that it has no mechanism and no value is unusual."""
        return not self.codings and not self.levels

    def refuse_counter(self) -> None:
        """Raise if it only numbers the rows."""
        if self.counts_rows:
            raise ValueError(
                f"{self.name!r} counts the rows, so it has no cause or effect. {IF_NO_COUNTER}"
            )

    @property
    def labelled(self) -> bool:
        """Whether its values are classes or labels, so that it can take no new ones."""
        as_classes = self.codings is not None and isinstance(self.codings.whole, ClassCoding)
        return as_classes or self.type.labels is not None or self.kind in ("binary", "nominal")

    def holds_several(self, values: object) -> bool:
        """Whether something is a list of values. A tuple that is one of its labels is not."""
        is_label = isinstance(values, tuple) and values in (self.type.labels or ())
        return pd.api.types.is_list_like(values) and not is_label

    def encoded(self, column: pd.Series) -> Floats:
        """The user's values as numbers, with NaN at gaps."""
        if (labels := self.type.labels) is not None:
            # A model from an earlier release may have labels that differ only in their spaces.
            places = {bare(own): k for k, own in enumerate(labels)}
            places |= {own: k for k, own in enumerate(labels)}
            codes, cells = pd.factorize(column.astype(object))
            # A file may hold only a label's text.
            forms = ((cell, bare(cell), plain_label(cell)) for cell in cells)
            matches = [next((places[f] for f in own if f in places), np.nan) for own in forms]
            values = np.array([*matches, np.nan])[codes]
        else:
            try:
                values, found = encode(column)
            except TypeError as fault:
                raise TypeError(f"Column {self.name!r} {fault}.") from None
            if found.labels or np.isinf(values).any():
                odd = found.labels or [np.inf]
                odd = [own for own in odd if isinstance(own, str)] or odd
                raise ValueError(
                    f"{self.name!r} takes finite numbers, not {quoted(odd[:3])}. {_IF_A_GAP}"
                )
        if self.labelled and self.levels and self.codings:
            unknown = column[~np.isin(values, self.levels) & column.notna().to_numpy()]
            if len(unknown):
                raise ValueError(
                    f"{self.name!r} was never {quoted(unknown.unique().tolist())} in the data. Its "
                    f"values are {quoted(self.decoded(np.array(self.levels)).tolist())}. "
                    + _IF_A_GAP
                )
        return values

    def decoded(self, values: Floats) -> pd.Series:
        """In the user's labels and dtype, or as plain numbers if a category does not hold them."""
        column = self.type.decoded(values)
        return column if column.count() == (~np.isnan(values)).sum() else pd.Series(values)

    def measure(self) -> tuple[str, float, float]:
        """As an outcome: a name for what is averaged, and its offset and unit in these numbers."""
        self.refuse_counter()
        if self.kind == "nominal":
            raise TypeError(
                f"{self.name!r} has unordered classes, and so no mean. For their shares, use "
                f"sample(n, do)[{self.name!r}].value_counts(normalize=True)."
            )
        if not (self.type.labels and self.kind == "binary" and self.codings):
            return self.name, 0.0, 1.0
        labels = {value: self.type.labels[int(value)] for value in (self.low, self.high)}
        order = self.type.categories.index if self.type.categories else str
        zero, one = sorted(labels, key=lambda value: order(labels[value]))
        return f"share of {self.name} = {labels[one]}", zero / (zero - one), 1 / (one - zero)

    def recordable(self, values: Floats) -> Floats:
        """The nearest values that the column can take: counts stay whole, and sizes positive."""
        if self.levels:
            levels = np.array(self.levels)
            return levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, values)]
        values = values.round() if self.whole else values
        if self.positive and self.codings and isinstance(self.codings.whole, NumericCoding):
            least = 1 if self.whole else self.codings.whole.step or _NEAR_ZERO * self.low
            return np.where(values > self.codings.whole.step / 2, values, least)
        return values.clip(min=0 if self.low == 0 or (self.whole and self.low > 0) else -np.inf)

    def quantiles(self, shares: Floats) -> Floats:
        """Of a numeric column's own distribution."""
        assert self.codings
        assert isinstance(self.codings.whole, NumericCoding)
        found = self.codings.whole.scales[1].inverse(ndtri(shares))
        return self.recordable(found.clip(self.low, self.high))

    def typical_values(self, count: int) -> Floats:
        """All its values, or else an even grid over the middle 95% of its rows."""
        self.refuse_counter()
        if self.levels:
            return np.array(self.levels)
        low, high = self.quantiles(np.array([0.025, 0.975]))
        return np.unique(self.recordable(np.linspace(low, high, count)))


def _bounds(codings: EffectCodings) -> tuple[float, float]:
    assert isinstance(codings.whole, NumericCoding)
    return codings.whole.bounds
