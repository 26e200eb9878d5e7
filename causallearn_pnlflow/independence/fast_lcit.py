"""The fast LCIT on one table, reusing latents between queries."""

from collections.abc import Sequence

import torch
from cachetools import LRUCache
from joblib import Parallel, delayed
from torch import Tensor

from ..inputs import Table
from .columns import prepare_column
from .latents import Latent, conditional_latent, marginal_latent
from .query import Query
from .regression import Conditioning, usable_rows
from .statistic import latent_p_value

_MAX_LATENT_BYTES = 128 * 2**20


class FastLcit:
    """A `Tester` for columns that have no gaps and are not constant."""

    def __init__(self, table: Table, device: torch.device, n_jobs: int | None = None) -> None:
        self._columns = [prepare_column(values, device) for values in table.values.T]
        self._n_jobs = n_jobs
        self._store = _empty_store()

    @torch.inference_mode()
    def __call__(self, queries: Sequence[Query]) -> list[float]:
        """The p-value of each query."""
        by_given: dict[tuple[int, ...], list[Query]] = {}
        for query in queries:
            by_given.setdefault(query.given, []).append(query)
        p_values = {}
        for given, group in by_given.items():
            latents, columns = self._latents_given(given, {j for q in group for j in q[:2]})
            for query in group:
                p_values[query] = latent_p_value(latents[query.x], latents[query.y], columns)
        return [p_values[query] for query in queries]

    def __getstate__(self) -> dict[str, object]:
        # pc copies its test twice, and the store is only there to save time.
        return self.__dict__ | {"_store": _empty_store()}

    def _latents_given(
        self, given: tuple[int, ...], variables: set[int]
    ) -> tuple[dict[int, Latent], Tensor | None]:
        """Each variable's latent, and the conditioning columns' scores on the same rows."""
        if not given:
            return {j: marginal_latent(self._columns[j]) for j in variables}, None
        columns = [self._columns[j] for j in given]
        latents = {j: self._store[j, given] for j in variables if (j, given) in self._store}
        if fresh := sorted(variables - latents.keys()):
            conditioning = Conditioning(columns)
            fits = Parallel(self._n_jobs or 1, require="sharedmem")(
                delayed(conditional_latent)(self._columns[j], conditioning) for j in fresh
            )
            for j, latent in zip(fresh, fits, strict=True):
                latents[j] = latent
                if _size_in_bytes(latent) <= self._store.maxsize:
                    self._store[j, given] = latent
        return latents, torch.stack([column.scores for column in columns])[:, usable_rows(columns)]


def _empty_store() -> LRUCache[tuple[int, tuple[int, ...]], Latent]:
    return LRUCache(_MAX_LATENT_BYTES, _size_in_bytes)


def _size_in_bytes(latent: Latent) -> int:
    return sum(tensor.nbytes for tensor in latent)
