"""LCIT behind causal-learn's interface for conditional independence tests."""

from collections.abc import Iterable
from numbers import Integral

import torch
from causallearn.utils.cit import CIT_Base, register_ci_test
from numpy.typing import ArrayLike

from ..independence.fast_lcit import FastLcit
from ..independence.paper_lcit import PaperLcit
from ..independence.query import Query
from ..inputs import read_table
from ..options import RandomState, as_device, as_seed
from ..recipes import PaperRecipe, paper_settings


class LCIT(CIT_Base):
    """Latent conditional independence test, registered with causal-learn as ``"lcit"``."""

    method = "lcit"

    def __init__(
        self,
        data: ArrayLike,
        *,
        recipe: str | PaperRecipe = "fast",
        random_state: RandomState = 0,
        device: str | torch.device = "cpu",
    ) -> None:
        paper, seed, device = paper_settings(recipe), as_seed(random_state), as_device(device)
        table = read_table(data)
        super().__init__(table.values)
        varying = table.varying_columns()
        self._places = {column: place for place, column in enumerate(varying)}
        self._tester = (
            PaperLcit(table.select(varying), paper, seed, device, pruning=False)
            if paper
            else FastLcit(table.select(varying), device)
        )

    def __call__(self, X: int, Y: int, condition_set: Iterable[int] | None = None) -> float:
        """The p-value of X being independent of Y given the conditioning set."""
        given = set(() if condition_set is None else condition_set)
        for column in (X, Y, *given):
            if not isinstance(column, Integral) or not 0 <= column < self.num_features:
                raise ValueError(f"{column!r} is not a column's position.")
        if X not in self._places or Y not in self._places:
            return 1.0
        x, y = sorted((self._places[X], self._places[Y]))
        places = tuple(sorted(self._places[j] for j in given if j in self._places))
        return self._tester([Query(x, y, places)])[0]


register_ci_test(LCIT.method, LCIT)
