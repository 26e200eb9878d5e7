"""The fast LCIT on one table, reusing latents between queries."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from cachetools import LRUCache

from ...inputs.table import MIN_ROWS, Table
from ...numerics.shared import Shared
from ..query import Query
from .columns import prepare_column
from .latents import Latent, concatenated, conditional_latent, marginal_latent
from .regression import Conditioning, usable_rows
from .screen import screened_p_values
from .statistic import latent_p_value

_MAX_LATENT_BYTES = 128 * 2**20
# A regression holds some hundreds of numbers for each row. Beyond this many rows, each part of them
# gets its own, and the test pools their latents.
_MAX_ROWS_PER_FIT = 40_000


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
        self._screen_level = screen_level
        self._store = _empty_store()

    @torch.inference_mode()
    def __call__(self, queries: Sequence[Query]) -> list[float]:
        """The p-value of each query."""
        by_given: dict[tuple[int, ...], list[Query]] = {}
        for query in queries:
            by_given.setdefault(query.given, []).append(query)
        p_values: dict[Query, float] = {}
        for given, group in by_given.items():
            test = self._test_conditionally if given else self._test_marginally
            p_values.update(zip(group, test(group), strict=True))
        return [p_values[query] for query in queries]

    def __getstate__(self) -> dict[str, object]:
        # pc copies its test twice, and the store is only there to save time.
        return self.__dict__ | {"_store": _empty_store()}

    def _test_marginally(self, queries: Sequence[Query]) -> list[float]:
        latent = lru_cache(2)(lambda j: marginal_latent(self._columns[j]))
        return [latent_p_value(latent(x), latent(y), None) for x, y, *_ in queries]

    def _test_conditionally(self, queries: Sequence[Query]) -> list[float]:
        """For queries that share their conditioning set."""
        given = queries[0].given
        columns = [self._columns[j] for j in given]
        rows = usable_rows(columns)
        # Where nearly every row has a class to itself, z leaves nothing to compare.
        if len(rows) < min(MIN_ROWS, len(columns[0].scores)) / 2:
            return [1.0] * len(queries)
        # Every part gets rows from all over the table, which may be sorted.
        n_parts = math.ceil(len(rows) / _MAX_ROWS_PER_FIT)
        if n_parts > 1:
            rows = rows[np.random.default_rng(0).permutation(len(rows))]
        parts = rows.tensor_split(n_parts)
        scores = torch.stack([column.scores[rows] for column in columns])
        conditioning = lru_cache(1)(lambda k: Conditioning(columns, parts[k]))

        @lru_cache(2)
        def latent(j: int) -> Latent:
            found = self._store.get((j, given)) or concatenated(
                [conditional_latent(self._columns[j], conditioning(k)) for k in range(n_parts)]
            )
            if _size_in_bytes(found) <= self._store.maxsize:
                self._store[j, given] = found
            return found

        p_values: dict[Query, float] = {}
        for y in {query.y for query in queries} if self._screen_level else ():
            own = [q for q in queries if q.y == y and not self._columns[q.x].nominal]
            if len(own) > 1 and not self._columns[y].nominal:
                xs = [self._columns[query.x] for query in own]
                rough = screened_p_values(xs, latent(y), map(conditioning, range(n_parts))).tolist()
                p_values |= {
                    q: p
                    for q, p in zip(own, rough, strict=True)
                    if p > self._screen_level * math.exp(-q.allowance / 2)
                }
        return [
            p_values.get(q) or latent_p_value(latent(q.x), latent(q.y), scores) for q in queries
        ]


def _empty_store() -> LRUCache[tuple[int, tuple[int, ...]], Latent]:
    return LRUCache(_MAX_LATENT_BYTES, _size_in_bytes)


def _size_in_bytes(latent: Latent) -> int:
    return sum(tensor.nbytes for tensor in latent if tensor is not None)
