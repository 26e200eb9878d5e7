"""A search's test, with its results kept in a file.

causal-learn's own file cache is never used: it can serve the p-values of another table or test.
"""

import hashlib
from collections.abc import Callable, Sequence
from importlib.metadata import version

import numpy as np

from ..independence.query import Query, Tester
from ..inputs.table import Table
from ..results.lcit_cache import REVISION
from ..results.search_cache import SearchCache


class CachedTest:
    """A `Tester` that asks the one from `build` only what the file lacks.

    `settings` are plain values that say all that the test depends on beside its table. A batch of
    queries is stored whole, since the screen treats a query differently in other company.
    """

    def __init__(
        self, table: Table, build: Callable[[Table], Tester], cache: SearchCache, settings: object
    ) -> None:
        self._tester, self._cache = build(table), cache
        releases = REVISION, version("causallearn-pnlflow"), version("causal-learn")
        own = table.dependence
        kinds = [kind.name for kind in table.kinds]
        digest = hashlib.sha256(
            repr((releases, settings, table.values.shape, kinds, float(own.reach))).encode()
        )
        for array in (table.values, own.persistent, own.cyclic, own.positions, *own.groupings):
            digest.update(array.astype("<f8").tobytes())
        self._identity = digest.digest()

    def __call__(self, queries: Sequence[Query]) -> list[float]:
        """The p-value of each query."""
        batch = repr([np.array([x, y, *given]).tolist() for x, y, given in queries])
        digest = hashlib.sha256(self._identity + batch.encode()).hexdigest()
        if (p_values := self._cache.find(digest, len(queries))) is None:
            self._cache.add(digest, p_values := self._tester(queries))
        return p_values
