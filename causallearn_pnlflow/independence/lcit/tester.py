"""The fast LCIT on one table, reusing columns and latents between queries."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial

import torch

from ...inputs.dependence import Dependence
from ...inputs.kinds import kind_of
from ...inputs.table import MIN_ROWS, Table
from ...numerics.threads import one_blas_thread
from ..gaps import OnCompleteRows
from ..query import Query
from .columns import GivenColumn, LcitColumn, as_given, prepare_column
from .latents import Latent, concatenated, conditional_latent, marginal_latent
from .layout import RowLayout
from .regression import Conditioning
from .screen import can_be_screened, screened_p_values
from .statistic import latent_p_value
from .store import Store

Places = tuple[int, ...]

_MAX_STORED_BYTES = 128 * 2**20


class FastLcit:
    """A `Tester` for columns that are not constant. Only a query's x may have gaps.

    With `screen_level`, several x that meet one y given the same columns share a rough test. This
    suits pruning, where y's causes are given, so y's latent holds the level. That may fail with
    ties, gaps in x or dependent rows, so there the full test replaces p-values up to that level.
    """

    def __init__(self, table: Table, device: torch.device, screen_level: float = 0.0) -> None:
        self._table, self._device, self._screen_level = table, device, screen_level
        self._store = Store(_MAX_STORED_BYTES)

    @one_blas_thread()
    @torch.inference_mode()
    def __call__(self, queries: Sequence[Query]) -> list[float]:
        """The p-value of each query."""
        by_given: dict[tuple[Places, Places], list[Query]] = {}
        fixes = cache(lambda j, tested: _fixes(self._column(j), self._column(tested)))
        for query in queries:
            by_given.setdefault((query.given, self._joined(query, fixes)), []).append(query)
        p_values: dict[Query, float] = {}
        for (_, joined), group in by_given.items():
            p_values |= self._test(group, joined)
        if gappy := [query for query in queries if query not in p_values]:
            tester = OnCompleteRows(self._table, partial(FastLcit, device=self._device))
            p_values.update(zip(gappy, tester(gappy), strict=True))
        return [p_values[query] for query in queries]

    def _column(self, j: int) -> LcitColumn:
        levels, kind = self._table.levels[j], self._table.kinds[j]
        return self._store.get(("column", j), lambda: prepare_column(levels, kind, self._device))

    def _given(self, j: int) -> GivenColumn:
        values = self._table.values[:, j]
        return self._store.get(("given", j), lambda: as_given(self._column(j), values))

    @cached_property
    def _groups(self) -> list[LcitColumn]:
        """Classes that a query's columns cannot tell apart may still differ in their groups."""
        return [
            prepare_column(codes, kind_of(codes.astype(float), unordered=True), self._device)
            for codes in self._table.dependence.groupings
        ]

    def _joined(self, query: Query, fixes: Callable[[int, int], bool]) -> Places:
        """The given columns whose values repeat together with those of x or y, as after a join.

        A unit for each of their values would leave nothing to test, so they get only curves.
        """
        if not self._table.dependence.groupings:
            return ()
        return tuple(j for j in query.given if fixes(j, query.y) or fixes(j, query.x))

    def _test(self, queries: Sequence[Query], joined: Places) -> dict[Query, float]:
        """For queries with one conditioning set. An x with gaps gets no more than the screen."""
        given = queries[0].given
        columns = [replace(self._given(j), may_be_label=j not in joined) for j in given]
        shared = RowLayout(columns)
        layouts: dict[Places, RowLayout] = {(): shared}

        def tie_breakers(*tested: int) -> Places:
            # No other column may break a tie, or a p-value would depend on the rest of the table.
            return () if shared.settles([self._column(j) for j in tested]) else tested

        def layout(breakers: Places) -> RowLayout:
            nonlocal layouts
            if breakers not in layouts:
                own = [self._column(j) for j in breakers] + self._groups
                layouts = {(): shared, breakers: RowLayout(columns, own)}
            return layouts[breakers]

        def too_few_rows(breakers: Places) -> bool:
            # Where nearly every row has a class to itself, z leaves nothing to compare.
            needed = min(MIN_ROWS, len(self._table.values)) / 2
            return bool(given) and len(layout(breakers).rows) < needed

        def latent(j: int, breakers: Places) -> Latent:
            own = layout(breakers)
            key = "latent", j, given, joined, breakers
            return self._store.get(key, lambda: _latent(own.numbered(self._column(j)), own))

        def p_value(query: Query) -> float:
            if too_few_rows(breakers := tie_breakers(*sorted(query[:2]))):
                return 1.0
            x, y, own = latent(query.x, breakers), latent(query.y, breakers), layout(breakers)
            return latent_p_value(x, y, own.scores if given else None, self._among(query, own))

        p_values: dict[Query, float] = {}
        for y in {query.y for query in queries} if self._screen_level else ():
            own = [q for q in queries if q.y == y and can_be_screened(self._column(q.x))]
            shares_work = len(own) > 1 and can_be_screened(self._column(y))
            if shares_work and not too_few_rows(by := tie_breakers(y)):
                p_values |= self._screened(own, latent(y, by), layout(by))
        left = [q for q in queries if q not in p_values and not self._table.has_gaps[q.x]]
        return p_values | {query: p_value(query) for query in left}

    def _screened(
        self, queries: Sequence[Query], y: Latent, layout: RowLayout
    ) -> dict[Query, float]:
        """The rough p-values that stand, for queries that differ only in x."""
        _, effect, given = queries[0]
        xs = [self._column(query.x) for query in queries]
        parts: Iterable[Conditioning]
        if given:
            parts = map(layout.conditioning, range(len(layout.parts)))
        else:
            parts = [Conditioning([], torch.arange(len(y.leverage), device=self._device))]
        dependence = self._table.dependence.select([effect, *given, *(q.x for q in queries)])
        exact = self._column(effect).continuous and not dependence
        rough = zip(queries, xs, screened_p_values(xs, y, parts, dependence).tolist(), strict=True)
        return {
            query: p
            for query, x, p in rough
            if p > self._screen_level
            or (exact and x.continuous and not self._table.has_gaps[query.x])
        }

    def _among(self, query: Query, layout: RowLayout) -> Dependence:
        """The dependence of rows in a query's columns, at the rows that a layout uses."""
        dependence = self._table.dependence.between(*query)
        return (
            dependence.on(layout.rows.cpu().numpy()) if query.given and dependence else dependence
        )


def _latent(column: LcitColumn, layout: RowLayout) -> Latent:
    if not layout.given:
        return marginal_latent(column)
    parts = range(len(layout.parts))
    return concatenated([conditional_latent(column, layout.conditioning(k)) for k in parts])


def _fixes(column: LcitColumn, other: LcitColumn) -> bool:
    """Whether nine in ten of the rows that repeat a value of one column repeat the other's too."""
    seen = other.levels >= 0
    pairs = column.levels * len(other.levels) + other.levels
    repeats, both = (int(seen.sum()) - len(own[seen].unique()) for own in (column.levels, pairs))
    return both > 0.9 * repeats
