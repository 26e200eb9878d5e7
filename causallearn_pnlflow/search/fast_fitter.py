"""The fast recipe's fitter: Newton fits on normal scores, each made once."""

import math
from collections.abc import Sequence
from functools import cached_property

import torch
from cachetools import LRUCache
from torch import Tensor

from ..flows.mixture import normal_log_density
from ..flows.models import Family, constant_spread, fit_families, post_nonlinear, varying_spread
from ..flows.own_units import OwnUnits, own_units
from ..flows.ranks import middle_scores, normal_scores, spread_scores
from ..flows.rounded_model import Intervals, fit_rounded
from ..independence.hsic import Hsic, hsic
from ..inputs import Table
from ..interop.constraints import Constraints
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
# From this chance that two rows tie, an effect is also modelled as rounded.
_MIN_TIE_CHANCE = 0.02
# Where more rows than this share a value, a column's units no longer describe its distribution.
MAX_TIE_FOR_UNITS = 0.3
# The share of a test's level that a Bayes factor may add to it.
_BAYES_FACTOR_SHARE = 0.1


class FastFitter:
    """A `Fitter` that gives each mechanism the best of the families that `model` allows.

    With `model_ties`, a cause's ties stay tied and a coarse effect may be modelled as rounded.
    Without it, all ties are spread at random.
    """

    def __init__(
        self,
        table: Table,
        model: str,
        seed: int,
        device: torch.device,
        *,
        model_ties: bool = True,
        constraints: Constraints | None = None,
    ) -> None:
        self._table, self._model = table, model
        self._constraints = constraints or Constraints.none(len(table.names))
        rounding_allowed = model_ties and model != "location-scale"
        self._rounded = (table.tie_chances > _MIN_TIE_CHANCE) & rounding_allowed
        self._levels = torch.as_tensor(table.levels, device=device)
        self._scores = spread_scores(table, seed, device)
        tied = model_ties and table.tie_chances.any()
        self._causes = middle_scores(table, device) if tied else self._scores
        self._n_rows = len(table.values)
        self._fits: LRUCache[Mechanism, Fit] = LRUCache(max(2, _MAX_STORED_ROWS // self._n_rows))

    @torch.inference_mode()
    def fit(self, mechanisms: Sequence[Mechanism]) -> list[Fit]:
        """Fit mechanisms that each have at least one parent."""
        fits = {m: self._fits[m] for m in mechanisms if m in self._fits}
        fresh, size = set(mechanisms) - fits.keys(), _MAX_STACKED_CELLS // self._n_rows
        for stack, effects, parents in stacks(fresh, size, self._scores.device):
            names, families = zip(*self._families(effects, parents), strict=True)
            fitted = fit_families(families, self._causes[parents])
            for mechanism, *fields in zip(stack, *fitted, strict=True):
                options = list(map(Fit, names, *fields))
                fits[mechanism] = self._fits[mechanism] = self._best(mechanism, options)
        return [fits[mechanism] for mechanism in mechanisms]

    def choose_parents(self, candidates: Sequence[Mechanism]) -> list[Mechanism]:
        """Narrow each mechanism to its best parents under the quick score."""
        return self.parent_search.quick_parents(candidates)

    def dependence(self, fits: Sequence[Fit], columns: Sequence[int]) -> Hsic:
        """HSIC of each fit's noise with each column, both as normal scores."""
        noise = normal_scores(torch.stack([fit.noise for fit in fits]))
        return hsic(noise, self._scores[list(columns)])

    def independence(self, fits: Sequence[Fit]) -> float:
        """HSIC's test, unless a fit's evidence is decisive: the kernel is blind to fine detail."""
        first, second = (((c - c.mean()) / c.std()).clamp(-5, 5)[None] for c in self._causes)
        evidence = max(float(fit.log_likelihood.sum()) for fit in fits)
        log_factor = evidence - float(normal_log_density(self._scores[0]).sum())
        bound = math.exp(-max(0, log_factor)) / _BAYES_FACTOR_SHARE
        return min(float(hsic(first, second).p_value), bound)

    def compare(self, fits: Sequence[Fit], dependence: Tensor) -> tuple[float, float]:
        """The difference in penalised evidence, in units of its standard error (Vuong's test)."""
        joint = normal_log_density(self._scores) + torch.stack([fit.log_likelihood for fit in fits])
        forward, backward = joint - _DEPENDENCE_COST * dependence[:, None]
        variance = self._n_rows * (forward - backward).var() + _CHANCE_VARIANCE
        return float((forward - backward).sum() / variance.sqrt()), 1.0

    @cached_property
    def parent_search(self) -> ParentSearch:
        """Built on first use, since a pair needs none."""
        return ParentSearch(self._scores, self._causes, self.fit, self._constraints)

    @cached_property
    def _own_units(self) -> OwnUnits:
        columns = map(own_units, self._table.values.T, self._scores)
        return OwnUnits(*map(torch.stack, zip(*columns, strict=True)))

    def _best(self, mechanism: Mechanism, options: list[Fit]) -> Fit:
        effect, parents = mechanism
        if self._table.largest_ties[effect] > MAX_TIE_FOR_UNITS and self._model == "auto":
            options = options[:1]
        if self._rounded[effect]:
            intervals = Intervals.of(self._levels[effect])
            rounded = fit_rounded(self._scores[effect], intervals, self._causes[list(parents)])
            options.append(Fit("pnl", *rounded))
        best = max(options, key=lambda fit: float(fit.log_likelihood.sum()))
        return Fit(best.model, *(rows.clone() for rows in best[1:]))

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
