"""The fast LCIT on one table, reusing latents between queries."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache

import torch
from cachetools import LRUCache

from ...inputs.dependence import Dependence
from ...inputs.kinds import kind_of
from ...inputs.table import MIN_ROWS, Codes, Table
from ...numerics.shared import Shared
from ..query import Query
from .columns import LcitColumn, prepare_column
from .latents import Latent, concatenated, conditional_latent, marginal_latent
from .layout import RowLayout
from .screen import screened_p_values
from .statistic import latent_p_value

Places = tuple[int, ...]

_MAX_LATENT_BYTES = 128 * 2**20


class FastLcit:
    """A `Tester` for columns that have no gaps and are not constant.

    With `screen_level`, x first gets a rough test, and a p-value above that level stands. This
    suits pruning, where many x meet one y whose causes are given, so y's latent holds the level.
    A query with a conditioning set to itself is not screened, since it has nothing to share.
    """

    def __init__(self, table: Table, device: torch.device, screen_level: float = 0.0) -> None:
        self._columns = Shared(
            prepare_column(values, levels, kind, device)
            for values, levels, kind in zip(table.values.T, table.levels, table.kinds, strict=True)
        )
        self._dependence, self._screen_level = table.dependence, screen_level
        # Classes that a query's columns cannot tell apart may still differ in their rows' groups.
        self._groups = [_as_classes(codes, device) for codes in table.dependence.groupings]
        self._store = _empty_store()

    @torch.inference_mode()
    def __call__(self, queries: Sequence[Query]) -> list[float]:
        """The p-value of each query."""
        by_given: dict[tuple[Places, Places], list[Query]] = {}
        fixes = cache(lambda j, tested: _fixes(self._columns[j], self._columns[tested]))
        for query in queries:
            by_given.setdefault((query.given, self._joined(query, fixes)), []).append(query)
        p_values: dict[Query, float] = {}
        for (given, joined), group in by_given.items():
            found = (
                self._test_conditionally(group, joined) if given else self._test_marginally(group)
            )
            p_values.update(zip(group, found, strict=True))
        return [p_values[query] for query in queries]

    def __getstate__(self) -> dict[str, object]:
        # pc copies its test twice, and the store is only there to save time.
        return self.__dict__ | {"_store": _empty_store()}

    def _joined(self, query: Query, fixes: Callable[[int, int], bool]) -> Places:
        """The given columns whose values repeat together with those of x or y, as after a join.

        A unit for each of their values would leave nothing to test, so they get only curves.
        """
        if not self._dependence.groupings:
            return ()
        return tuple(j for j in query.given if fixes(j, query.y) or fixes(j, query.x))

    def _test_marginally(self, queries: Sequence[Query]) -> list[float]:
        shared = lru_cache(2)(lambda j: marginal_latent(self._columns[j]))

        def latents(*tested: int) -> list[Latent]:
            columns = [self._columns[j] for j in tested]
            if RowLayout([]).settles(columns):
                return [shared(j) for j in tested]
            return list(
                map(marginal_latent, map(RowLayout([], columns + self._groups).numbered, columns))
            )

        pairs = ((latents(query.x, query.y), self._among(query)) for query in queries)
        return [latent_p_value(x, y, None, dependence) for (x, y), dependence in pairs]

    def _test_conditionally(self, queries: Sequence[Query], joined: Places) -> list[float]:
        """For queries that share their conditioning set."""
        given = queries[0].given
        columns = [self._columns[j]._replace(may_be_label=j not in joined) for j in given]
        shared = RowLayout(columns)

        def tie_breakers(*tested: int) -> Places:
            # No other column may break a tie, or a p-value would depend on the rest of the table.
            return () if shared.settles([self._columns[j] for j in tested]) else tested

        @lru_cache(1)
        def layout(breakers: Places) -> RowLayout:
            own = [self._columns[j] for j in breakers]
            return RowLayout(columns, own + self._groups) if breakers else shared

        def too_few_rows(breakers: Places) -> bool:
            # Where nearly every row has a class to itself, z leaves nothing to compare.
            return len(layout(breakers).rows) < min(MIN_ROWS, len(columns[0].scores)) / 2

        @lru_cache(2)
        def latent(j: int, breakers: Places) -> Latent:
            own = layout(breakers)
            found = self._store.get((j, given, joined, breakers)) or concatenated(
                [
                    conditional_latent(own.numbered(self._columns[j]), own.conditioning(k))
                    for k in range(len(own.parts))
                ]
            )
            if _size_in_bytes(found) <= self._store.maxsize:
                self._store[j, given, joined, breakers] = found
            return found

        def p_value(query: Query) -> float:
            if too_few_rows(breakers := tie_breakers(*sorted(query[:2]))):
                return 1.0
            x, y, own = latent(query.x, breakers), latent(query.y, breakers), layout(breakers)
            return latent_p_value(x, y, own.scores, self._among(query, own))

        p_values: dict[Query, float] = {}
        for y in {query.y for query in queries} if self._screen_level else ():
            own = [q for q in queries if q.y == y and not self._columns[q.x].nominal]
            if len(own) < 2 or self._columns[y].nominal or too_few_rows(by := tie_breakers(y)):
                continue
            xs = [self._columns[query.x] for query in own]
            parts = map(layout(by).conditioning, range(len(layout(by).parts)))
            dependence = self._dependence.select([y, *given, *(query.x for query in own)])
            rough = screened_p_values(xs, latent(y, by), parts, dependence).tolist()
            p_values |= {q: p for q, p in zip(own, rough, strict=True) if p > self._screen_level}
        return [p_values.get(query) or p_value(query) for query in queries]

    def _among(self, query: Query, layout: RowLayout | None = None) -> Dependence:
        """The dependence of rows in a query's columns, at the rows that a layout uses."""
        dependence = self._dependence.between(*query)
        return dependence.on(layout.rows.cpu().numpy()) if layout and dependence else dependence


def _as_classes(codes: Codes, device: torch.device) -> LcitColumn:
    values = codes.astype(float)
    return prepare_column(values, codes, kind_of(values, unordered=True), device)


def _fixes(column: LcitColumn, other: LcitColumn) -> bool:
    """Whether nine in ten of the rows that repeat a value of one column repeat the other's too."""
    pairs = column.levels * len(other.levels) + other.levels
    repeats, both = (len(own) - len(own.unique()) for own in (column.levels, pairs))
    return both > 0.9 * repeats


def _empty_store() -> LRUCache[tuple[int, Places, Places, Places], Latent]:
    return LRUCache(_MAX_LATENT_BYTES, _size_in_bytes)


def _size_in_bytes(latent: Latent) -> int:
    return sum(tensor.nbytes for tensor in latent if tensor is not None)
