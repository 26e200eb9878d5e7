"""The fast LCIT on one table, reusing latents between queries."""

from collections.abc import Sequence

import torch
from cachetools import LRUCache
from joblib import Parallel, delayed

from ..inputs import Table
from .columns import prepare_column
from .latents import Conditioning, Latent, conditional_latent, marginal_latent
from .query import Query
from .statistic import latent_p_value

_MAX_LATENT_BYTES = 128 * 2**20


class FastLcit:
    """A `Tester` for columns that have no gaps and are not constant."""

    def __init__(self, table: Table, device: torch.device, n_jobs: int | None = None) -> None:
        self._columns = [prepare_column(values, device) for values in table.values.T]
        self._n_jobs = n_jobs
        self._latents: LRUCache[tuple[int, tuple[int, ...]], Latent] = LRUCache(
            _MAX_LATENT_BYTES, _size_in_bytes
        )

    def __call__(self, queries: Sequence[Query]) -> list[float]:
        """The p-value of each query."""
        by_given: dict[tuple[int, ...], list[Query]] = {}
        for query in queries:
            by_given.setdefault(query.given, []).append(query)
        p_values = {}
        for given, group in by_given.items():
            latents = self._latents_given(given, {j for query in group for j in query[:2]})
            columns = [self._columns[j] for j in given]
            for query in group:
                p_values[query] = latent_p_value(latents[query.x], latents[query.y], columns)
        return [p_values[query] for query in queries]

    def _latents_given(self, given: tuple[int, ...], variables: set[int]) -> dict[int, Latent]:
        if not given:
            return {j: marginal_latent(self._columns[j]) for j in variables}
        latents = {j: self._latents[j, given] for j in variables if (j, given) in self._latents}
        if fresh := sorted(variables - latents.keys()):
            conditioning = Conditioning([self._columns[j] for j in given])
            fits = Parallel(self._n_jobs or 1, require="sharedmem")(
                delayed(conditional_latent)(self._columns[j], conditioning) for j in fresh
            )
            for j, latent in zip(fresh, fits, strict=True):
                latents[j] = latent
                if _size_in_bytes(latent) <= _MAX_LATENT_BYTES:
                    self._latents[j, given] = latent
        return latents


def _size_in_bytes(latent: Latent) -> int:
    return sum(tensor.nbytes for tensor in latent)
