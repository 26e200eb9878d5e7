"""One table's test and score, which any number of graphs can share."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike

from ..independence.edge_tests import shared_out
from ..independence.gaps import OnCompleteRows
from ..independence.lcit.tester import FastLcit
from ..independence.query import Query
from ..inputs.counters import row_counters
from ..inputs.table import MIN_ROWS, Floats, Table
from ..interop.job import Progress
from ..search.graph_search import search_columns
from ..search.labels import with_labels_as_classes
from ..search.local_score import LocalScore
from .claims import Claims
from .separation import implied_queries


class Examiner:
    """Works on the columns that a search would use. `names` has them, and gives all positions."""

    def __init__(self, table: Table, device: torch.device, n_jobs: int | None = 1) -> None:
        if len(columns := search_columns(table)) < 2:
            raise ValueError("Fewer than two columns vary, so there is nothing to check.")
        varying = table.select(columns)
        # Dependence is judged again without the row counters, which may have passed for sort keys.
        self.table = replace(varying) if row_counters(table) else varying
        self.names, self.n_jobs, self._device = self.table.names, n_jobs, device
        tester = OnCompleteRows(self.table, partial(FastLcit, device=device))
        self._tester = shared_out(tester, n_jobs, Progress(shown=False))
        self._p_values: dict[Query, float] = {}

    @cached_property
    def score(self) -> LocalScore:
        """The local score that the graph search maximises."""
        scorer = partial(LocalScore, seed=0, device=self._device, n_jobs=self.n_jobs)
        return with_labels_as_classes(scorer(self.table), scorer)

    def test(self, queries: Sequence[Query]) -> list[float]:
        """LCIT's p-values, each computed once. NaN where gaps leave too few rows."""
        fresh = [own for own in sorted(set(queries) - self._p_values.keys()) if self.testable(own)]
        self._p_values.update(zip(fresh, self._tester(fresh), strict=True))
        return [self._p_values.get(query, np.nan) for query in queries]

    def testable(self, query: Query) -> bool:
        """Whether enough rows are complete in its columns."""
        return bool(self.table.complete_rows([query.x, query.y, *query.given]).sum() >= MIN_ROWS)

    def independences(self, claims: Claims, alpha: float) -> pd.DataFrame:
        """As `GraphCheck.independences`."""
        measured = [name if name in claims.columns else "" for name in self.names]
        queries, place = list(implied_queries(claims.possible, measured)), claims.columns.index

        def named(columns: Sequence[int]) -> tuple[str, ...]:
            return tuple(sorted((self.names[j] for j in columns), key=place))

        rows = [(*named(query[:2]), named(query.given)) for query in queries]
        found = pd.DataFrame(rows, columns=["x", "y", "given"])
        found["p_value"] = np.array(self.test(queries), dtype=float)
        found["violated"] = holm(found["p_value"]) <= alpha
        return found.sort_values(["p_value", "x", "y"], ignore_index=True)


def holm(p_values: ArrayLike) -> Floats:
    """P-values adjusted for multiple testing, under any dependence between them (Holm 1979).

    A NaN stays NaN, and is not counted as a test.
    """
    adjusted = np.array(p_values, dtype=float)
    order = adjusted.argsort()[: np.isfinite(adjusted).sum()]
    adjusted[order] = np.maximum.accumulate(adjusted[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1)
