"""Ways to orient pairs. Each scores two-column tables, positive for first --> second."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch
from causallearn.search.FCMBased.ANM.ANM import ANM

from causallearn_pnlflow import PaperRecipe, cafpono_pair
from causallearn_pnlflow.inputs.readers import read_table
from causallearn_pnlflow.mechanisms.parent_sets import ParentSet
from causallearn_pnlflow.paper.fitter import PaperFitter

from .rivals import andrey_score, fit_resit

_PAIRS_PER_STACK = 25


class PairMethod(NamedTuple):
    scores: Callable[[Sequence[np.ndarray]], Iterable[float]]
    # Slow methods get the first pairs of each simulated set, and evenly spaced rows.
    max_pairs: int | None = None
    max_rows: int | None = None

    def __call__(self, tables: Sequence[np.ndarray]) -> Iterable[float]:
        return self.scores([self._thinned(table) for table in tables])

    def _thinned(self, table: np.ndarray) -> np.ndarray:
        n_rows = min(len(table), self.max_rows or len(table))
        return table[np.linspace(0, len(table) - 1, n_rows).round().astype(int)]


def _fast(table: np.ndarray) -> float:
    return cafpono_pair(table, alpha=None).score


def paper_scores(tables: Sequence[np.ndarray], seed: int = 0) -> Iterable[float]:
    """The scores of ``cafpono_pair(table, recipe="paper")``, with many pairs to a stack."""
    for _, group in groupby(enumerate(tables), lambda t: (t[0] // _PAIRS_PER_STACK, len(t[1]))):
        wide = read_table(np.hstack([table for _, table in group]))
        fitter = PaperFitter(wide, PaperRecipe(), seed, torch.device("cpu"))
        fits = fitter.fit([ParentSet(j ^ 1, (j,)) for j in range(len(wide.names))])
        for j in range(0, len(fits), 2):
            forward, backward = fitter.dependence(fits[j : j + 2], [j, j + 1]).statistic.diagonal()
            yield float(backward - forward)


def _anm(table: np.ndarray) -> float:
    standardised = read_table(table).standardised()
    forward, backward = ANM().cause_or_effect(standardised[:, :1], standardised[:, 1:])
    return float(forward - backward)


def _resit(table: np.ndarray) -> float:
    return 1.0 if fit_resit(table).causal_order_[0] == 0 else -1.0


PAIR_METHODS = {
    "fast recipe": PairMethod(partial(map, _fast)),
    "paper recipe": PairMethod(paper_scores),
    "andrey.pnl": PairMethod(partial(map, andrey_score), max_rows=2000),
    "RESIT": PairMethod(partial(map, _resit), max_pairs=100, max_rows=1000),
    "ANM": PairMethod(partial(map, _anm), max_pairs=50, max_rows=300),
}
