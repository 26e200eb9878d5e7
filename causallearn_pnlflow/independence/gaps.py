"""Any test on a table with gaps: each query gets the rows that are complete in its own columns."""

from collections.abc import Callable, Sequence

from ..inputs.table import MIN_ROWS, Table
from .query import Query, Tester


class OnCompleteRows:
    """A `Tester`. `build` makes one for a table without gaps, whose columns all vary.

    A query's p-value is 1 if x or y is constant on its rows, or if those are too few. With
    `gaps_in_x`, the tester copes with x's gaps itself, so that many x can share the rest's rows.
    """

    def __init__(
        self, table: Table, build: Callable[[Table], Tester], *, gaps_in_x: bool = False
    ) -> None:
        self._table, self._build, self._gaps_in_x = table, build, gaps_in_x
        self._whole = [j for j in table.varying_columns() if gaps_in_x or not table.has_gaps[j]]
        self._whole_tester = build(table.select(self._whole)) if self._whole else None

    def __call__(self, queries: Sequence[Query]) -> list[float]:
        """The p-value of each query. Those with the same rows share a tester."""
        by_rows: dict[tuple[int, ...], list[Query]] = {}
        for query in queries:
            needed = (query.y, *query.given) + (() if self._gaps_in_x else (query.x,))
            gappy = sorted(j for j in needed if self._table.has_gaps[j])
            by_rows.setdefault(tuple(gappy), []).append(query)
        p_values: dict[Query, float] = {}
        for key, group in by_rows.items():
            columns, tester = self._tester(group, key) if key else (self._whole, self._whole_tester)
            places = {j: place for place, j in enumerate(columns)}
            asked = {
                q: Query(
                    places[q.x],
                    places[q.y],
                    tuple(sorted(places[j] for j in q.given if j in places)),
                )
                for q in group
                if q.x in places and q.y in places
            }
            if tester and asked:
                p_values.update(zip(asked, tester(list(asked.values())), strict=True))
        return [p_values.get(query, 1.0) for query in queries]

    def _tester(
        self, queries: Sequence[Query], gappy: Sequence[int]
    ) -> tuple[list[int], Tester | None]:
        columns = sorted({j for q in queries for j in (q.x, q.y, *q.given)})
        table = self._table.select(columns).on(self._table.complete_rows(gappy))
        if len(table.values) < MIN_ROWS or not (varying := table.varying_columns()):
            return [], None
        return [columns[j] for j in varying], self._build(table.select(varying))
