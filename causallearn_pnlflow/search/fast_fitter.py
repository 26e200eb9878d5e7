"""The fast recipe's fitter: Newton fits on normal scores, each made once."""

from collections.abc import Sequence
from functools import cached_property

import torch
from cachetools import LRUCache
from torch import Tensor

from ..flows.mixture import normal_log_density
from ..flows.models import Family, constant_spread, fit_families, post_nonlinear, varying_spread
from ..flows.own_units import OwnUnits, own_units
from ..flows.ranks import normal_scores, spread_scores
from ..independence.hsic import Hsic, hsic
from ..inputs import Table
from .fitter import Fit, Mechanism
from .parent_search import ParentSearch
from .stacks import stacks

_MAX_STACKED_CELLS = 2**13
_MAX_STORED_ROWS = 2**23
# Log likelihood charged per unit of HSIC between a direction's noise and its cause.
_DEPENDENCE_COST = 12.0
# Two equally good models still differ by chance in their complexity and HSIC, by about this
# variance, which the rows' own differences do not show.
_CHANCE_VARIANCE = 4.0


class FastFitter:
    """A `Fitter` that gives each mechanism the best of the families that `model` allows."""

    def __init__(self, table: Table, model: str, seed: int, device: torch.device) -> None:
        self._values, self._model = table.values.T, model
        self._scores = spread_scores(table, seed, device)
        self._n_rows = len(table.values)
        self._fits: LRUCache[Mechanism, Fit] = LRUCache(max(2, _MAX_STORED_ROWS // self._n_rows))

    @torch.inference_mode()
    def fit(self, mechanisms: Sequence[Mechanism]) -> list[Fit]:
        """Fit mechanisms that each have at least one parent."""
        fits = {m: self._fits[m] for m in mechanisms if m in self._fits}
        fresh, size = set(mechanisms) - fits.keys(), _MAX_STACKED_CELLS // self._n_rows
        for stack, effects, parents in stacks(fresh, size, self._scores.device):
            names, families = zip(*self._families(effects, parents), strict=True)
            fitted = fit_families(families, self._scores[parents])
            for mechanism, noise, log_likelihood in zip(stack, *fitted, strict=True):
                best = int(log_likelihood.sum(-1).argmax())
                fit = Fit(noise[best].clone(), log_likelihood[best].clone(), names[best])
                fits[mechanism] = self._fits[mechanism] = fit
        return [fits[mechanism] for mechanism in mechanisms]

    def choose_parents(self, candidates: Sequence[Mechanism]) -> list[Mechanism]:
        """Narrow each mechanism to its best parents under the quick score."""
        return self.parent_search.quick_parents(candidates)

    def dependence(self, fits: Sequence[Fit], columns: Sequence[int]) -> Hsic:
        """HSIC of each fit's noise with each column, both as normal scores."""
        noise = normal_scores(torch.stack([fit.noise for fit in fits]))
        return hsic(noise, self._scores[list(columns)])

    def compare(self, fits: Sequence[Fit], dependence: Tensor) -> tuple[float, float]:
        """The difference in penalised evidence, in units of its standard error (Vuong's test)."""
        joint = normal_log_density(self._scores) + torch.stack([fit.log_likelihood for fit in fits])
        forward, backward = joint - _DEPENDENCE_COST * dependence[:, None]
        variance = self._n_rows * (forward - backward).var() + _CHANCE_VARIANCE
        return float((forward - backward).sum() / variance.sqrt()), 1.0

    @cached_property
    def parent_search(self) -> ParentSearch:
        """Built on first use, since a pair needs none."""
        return ParentSearch(self._scores, self.fit)

    @cached_property
    def _own_units(self) -> OwnUnits:
        columns = map(own_units, self._values, self._scores)
        return OwnUnits(*map(torch.stack, zip(*columns, strict=True)))

    def _families(self, effects: Tensor, parents: Tensor) -> list[tuple[str, Family]]:
        families, causes = [], self._scores[parents]
        if self._model != "location-scale":
            families.append(("pnl", post_nonlinear(self._scores[effects])))
        if self._model != "pnl":
            units = OwnUnits(*(field[effects] for field in self._own_units))
            families += [
                ("location-scale", f(units, causes)) for f in (constant_spread, varying_spread)
            ]
        return families
