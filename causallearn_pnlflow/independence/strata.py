"""Any test within environments, so that those cannot act as a hidden common cause."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from ..inputs.table import Codes, Table
from .gaps import OnCompleteRows
from .query import Query, Tester


class WithinEnvironments:
    """A `Tester` that conditions on the environment, as classes or else as dummies.

    A query leaves out the environments where its y is `set_aside` (columns, environments).
    """

    def __init__(
        self,
        table: Table,
        codes: Codes,
        set_aside: NDArray[np.bool_],
        build: Callable[[Table], Tester],
        *,
        as_classes: bool,
    ) -> None:
        self._table, self._codes, self._build = table, codes, build
        self._set_aside, self._as_classes = set_aside, as_classes

    def __call__(self, queries: Sequence[Query]) -> list[float]:
        """The p-value of each query."""
        p_values: dict[Query, float] = {}
        for effect in {query.y for query in queries}:
            own = [query for query in queries if query.y == effect]
            table = self._table_for(effect)
            added = tuple(range(len(self._table.names), len(table.names)))
            asked = [query._replace(given=query.given + added) for query in own]
            p_values.update(zip(own, OnCompleteRows(table, self._build)(asked), strict=True))
        return [p_values[query] for query in queries]

    def _table_for(self, effect: int) -> Table:
        left_out = self._set_aside[effect] & ~self._set_aside[effect].all()
        table, codes = self._table.on(~left_out[self._codes]), self._codes[~left_out[self._codes]]
        added = codes[:, None] if self._as_classes else codes[:, None] == np.unique(codes)[1:]
        table = table.extended(added, "environment")
        return table.with_nominal([len(self._table.names)]) if self._as_classes else table
