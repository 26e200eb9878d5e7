"""CAM pruning: the significance of each term in an additive regression."""

import math
from collections.abc import Sequence

from ..inputs.table import Table
from .query import Query

_MAX_SPLINES = 10
_MIN_SPLINES = 4
_ROWS_PER_COEFFICIENT = 3


class CamTest:
    """A `Tester` for whether x has a term in the additive model of y on x and the given columns."""

    def __init__(self, table: Table) -> None:
        try:
            from pygam import LinearGAM
        except ImportError as error:
            raise ImportError(
                "indep_test='cam' needs pygam, which is the 'cam' extra: run pip install pygam."
            ) from error
        self._model = LinearGAM
        self._values = table.without_wild_values().standardised()

    def __call__(self, queries: Sequence[Query]) -> list[float]:
        """The p-value of each query. Queries about one regression share its fit."""
        regressions = [(y, tuple(sorted((x, *given)))) for x, y, given in queries]
        fitted = {regression: self._term_p_values(*regression) for regression in set(regressions)}
        return [fitted[key][query.x] for query, key in zip(queries, regressions, strict=True)]

    def _term_p_values(self, effect: int, causes: tuple[int, ...]) -> dict[int, float]:
        n_rows = len(self._values)
        n_splines = min(_MAX_SPLINES, math.ceil(n_rows / (_ROWS_PER_COEFFICIENT * len(causes))))
        if n_splines < _MIN_SPLINES:
            raise ValueError(
                f"indep_test='cam' cannot fit {len(causes)} causes to {n_rows} rows. Use 'lcit'."
            )
        model = self._model(n_splines=n_splines).fit(
            self._values[:, causes], self._values[:, effect]
        )
        # The intercept's p-value comes last.
        return dict(zip(causes, map(float, model.statistics_["p_values"][:-1]), strict=True))
