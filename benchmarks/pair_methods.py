"""Ways to orient a pair. Each scores a two-column table, positive for first --> second."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from causallearn_pnlflow import cafpono_pair


class PairMethod(NamedTuple):
    score: Callable[[np.ndarray], float]
    # Slow methods get the first pairs of each simulated set, and evenly spaced rows.
    max_pairs: int | None = None
    max_rows: int | None = None

    def __call__(self, table: np.ndarray) -> float:
        n_rows = min(len(table), self.max_rows or len(table))
        return self.score(table[np.linspace(0, len(table) - 1, n_rows).round().astype(int)])


def _andrey(table: np.ndarray) -> float:
    import andrey

    evidence = andrey.pnl(table).metadata
    return float(np.log(evidence["stat_backward"] / evidence["stat_forward"]))


PAIR_METHODS = {
    "fast recipe": PairMethod(lambda table: cafpono_pair(table).score),
    "andrey.pnl": PairMethod(_andrey, max_rows=2000),
}
