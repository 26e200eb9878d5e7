"""The fast recipe's fitter: Newton fits on normal scores, each made once."""

from collections.abc import Sequence
from functools import cached_property

import torch
from cachetools import LRUCache

from ..flows.mixture import normal_log_density
from ..flows.models import fit_post_nonlinear
from ..flows.ranks import normal_scores, spread_scores
from ..independence.hsic import Hsic, hsic
from ..inputs import Table
from .fitter import Fit, Mechanism
from .parent_search import ParentSearch
from .stacks import stacks

_MAX_STACKED_CELLS = 2**15
_MAX_STORED_ROWS = 2**23


class FastFitter:
    """A `Fitter` that also scores mechanisms, so that orders can be compared."""

    def __init__(self, table: Table, seed: int, device: torch.device) -> None:
        self._scores = spread_scores(table, seed, device)
        self._n_rows = len(table.values)
        self._fits: LRUCache[Mechanism, Fit] = LRUCache(max(2, _MAX_STORED_ROWS // self._n_rows))

    def fit(self, mechanisms: Sequence[Mechanism]) -> list[Fit]:
        """Fit mechanisms that each have at least one parent."""
        fits = {m: self._fits[m] for m in mechanisms if m in self._fits}
        fresh = set(mechanisms) - fits.keys()
        for stack, effects, parents in stacks(
            fresh, _MAX_STACKED_CELLS // self._n_rows, self._scores.device
        ):
            fitted = fit_post_nonlinear(self._scores[effects], self._scores[parents])
            for mechanism, noise, log_likelihood in zip(stack, *fitted, strict=True):
                fits[mechanism] = self._fits[mechanism] = Fit(noise, log_likelihood)
        return [fits[mechanism] for mechanism in mechanisms]

    def choose_parents(self, candidates: Sequence[Mechanism]) -> list[Mechanism]:
        """Narrow each mechanism to its best parents under the quick score."""
        return self.parent_search.quick_parents(candidates)

    def dependence(self, fits: Sequence[Fit], columns: Sequence[int]) -> Hsic:
        """HSIC of each fit's noise with each column, both as normal scores."""
        noise = normal_scores(torch.stack([fit.noise for fit in fits]))
        return hsic(noise, self._scores[list(columns)])

    def compare(self, forward: Fit, backward: Fit) -> tuple[float, float]:
        """The difference in log evidence, in units of its standard error."""
        columns = normal_log_density(self._scores)
        difference = (columns[0] + forward.log_likelihood) - (columns[1] + backward.log_likelihood)
        return float(difference.sum() / (self._n_rows * difference.var() + 1).sqrt()), 1.0

    @cached_property
    def parent_search(self) -> ParentSearch:
        """Built on first use, since a pair needs none."""
        return ParentSearch(self._scores, self.fit)
