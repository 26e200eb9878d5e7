"""causal-learn's own conditional independence tests, made repeatable."""

import math
import random
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from itertools import compress

import numpy as np
from causallearn.utils.cit import CIT
from joblib import parallel_config

from ..independence.cam import CamTest
from ..independence.query import Query, Tester
from ..inputs.names import quoted
from ..inputs.readers import refuse_labels
from ..inputs.table import Table
from ..numerics.threads import one_blas_thread

_NEED_MORE_THAN_DATA = ("d_separation", "mc_fisherz")
_NEED_CATEGORIES = ("chisq", "gsq")
TAKE_CATEGORIES = ("lcit", *_NEED_CATEGORIES)
_MIN_ROWS_PER_CATEGORY = 5


# The generators, the warning filters and the limits on threads belong to the whole process.
_GLOBAL_STATE = threading.RLock()


@contextmanager
def seeded_globally(seed: int) -> Iterator[None]:
    """Seed the global generators, and restore them after. RCIT, FastKCI and BOSS take no seed.

    One thread at a time is inside, so other global settings can safely change here too. Work is
    not shared out meanwhile, since a worker thread would wait for this one.
    """
    with _GLOBAL_STATE, parallel_config("sequential"):
        callers_states = np.random.get_state(), random.getstate()  # noqa: NPY002
        np.random.seed(np.random.SeedSequence(seed).generate_state(1))  # noqa: NPY002
        random.seed(seed)
        try:
            yield
        finally:
            np.random.set_state(callers_states[0])  # noqa: NPY002
            random.setstate(callers_states[1])


class HostTest:
    """A `Tester` that asks the test which causal-learn knows by this name."""

    def __init__(self, table: Table, name: str, seed: int, options: Mapping[str, object]) -> None:
        too_fine = table.levels.max(axis=1) >= len(table.values) / _MIN_ROWS_PER_CATEGORY
        if name in _NEED_CATEGORIES and too_fine.any():
            raise ValueError(
                f"indep_test={name!r} is for categories, and would find nothing in the many values "
                f"of {quoted(compress(table.names, too_fine))}. Use 'lcit'."
            )
        self._test = CIT(table.without_wild_values().standardised(), name, **options)
        self._name, self._names, self._seed = name, table.names, seed

    def __call__(self, queries: Sequence[Query]) -> list[float]:
        """The p-value of each query."""
        # RCIT inverts a nearly singular matrix, so its fifth digit follows the number of threads,
        # and with it n_jobs.
        with _GLOBAL_STATE, one_blas_thread() if self._name == "rcit" else nullcontext():
            return [self._p_value(query) for query in queries]

    def _p_value(self, query: Query) -> float:
        with seeded_globally(self._seed):
            p_value = float(self._test(query.x, query.y, list(query.given)))
        if math.isnan(p_value):
            pair = quoted(self._names[j] for j in query[:2])
            raise ValueError(f"{self._name!r} gave no p-value for {pair}. Try another indep_test.")
        return p_value


def check_named_test(table: Table, name: str) -> None:
    """Raise if a test cannot be used on the table."""
    if name in _NEED_MORE_THAN_DATA:
        raise ValueError(f"indep_test={name!r} needs a graph as well as data. Choose another.")
    if name not in TAKE_CATEGORIES:
        refuse_labels(table, f"indep_test={name!r}", "Use 'lcit'.")


def named_test(table: Table, name: str, seed: int, options: Mapping[str, object]) -> Tester:
    """CAM's test, or one of causal-learn's, for a table without gaps."""
    check_named_test(table, name)
    return CamTest(table) if name == "cam" else HostTest(table, name, seed, options)
