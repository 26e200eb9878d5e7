"""Any test within environments, so that those cannot act as a hidden common cause."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from ..inputs.table import Codes, Table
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
        self._left_out = set_aside & ~set_aside.all(1, keepdims=True)
        self._as_classes = as_classes
        # Most effects keep every environment, so they share the work of preparing the columns.
        self._on_all_rows = self._tester_without(np.zeros(set_aside.shape[1], bool))

    def __call__(self, queries: Sequence[Query]) -> list[float]:
        """The p-value of each query."""
        p_values: dict[Query, float] = {}
        for effect in {query.y for query in queries}:
            own, left_out = [q for q in queries if q.y == effect], self._left_out[effect]
            tester, added = self._tester_without(left_out) if left_out.any() else self._on_all_rows
            asked = [query._replace(given=query.given + added) for query in own]
            p_values.update(zip(own, tester(asked), strict=True))
        return [p_values[query] for query in queries]

    def _tester_without(self, left_out: NDArray[np.bool_]) -> tuple[Tester, tuple[int, ...]]:
        """A tester on the other environments' rows, and the columns that tell those apart."""
        rows, n_columns = ~left_out[self._codes], len(self._table.names)
        codes = self._codes[rows]
        added = codes[:, None] if self._as_classes else codes[:, None] == np.unique(codes)[1:]
        table = self._table.on(rows).extended(added, "environment")
        table = table.with_nominal([n_columns]) if self._as_classes else table
        return self._build(table), tuple(range(n_columns, len(table.names)))
