"""The fast recipe's fitter: Newton fits on normal scores, each made once."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from cachetools import LRUCache
from torch import Tensor

from ..independence.hsic import Hsic, hsic
from ..inputs.table import Table
from ..interop.constraints import Constraints
from ..mechanisms.own_units import OwnUnits, own_units
from ..numerics.mixture import normal_log_density
from ..numerics.ranks import middle_scores, normal_scores, spread_scores
from ..numerics.workers import run_tasks
from .fit_task import FitTask
from .fitter import Fit, Mechanism, bayes_factor_p_value
from .parent_search import ParentSearch
from .stacks import positions, stacks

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
_DECISIVE = 1e-20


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
        n_jobs: int | None = 1,
    ) -> None:
        self._table, self._n_jobs = table, n_jobs
        too_tied = (table.largest_ties > MAX_TIE_FOR_UNITS) & (model == "auto")
        self._models: list[str] = np.where(too_tied, "pnl", model).tolist()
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
        groups = [
            stack
            for model in sorted(set(self._models))
            for stack in stacks([m for m in fresh if self._models[m.effect] == model], size)
        ]
        results = run_tasks((self._task(stack).run for stack in groups), self._n_jobs)
        for stack, fitted in zip(groups, results, strict=True):
            for mechanism, fit in zip(stack, fitted, strict=True):
                fits[mechanism] = self._fits[mechanism] = fit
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
        evidence = max(float(fit.log_likelihood.sum()) for fit in fits)
        log_factor = evidence - float(normal_log_density(self._scores[0]).sum())
        bound = bayes_factor_p_value(log_factor)
        if bound < _DECISIVE:
            return bound
        first, second = (((c - c.mean()) / c.std()).clamp(-5, 5)[None] for c in self._causes)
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

    def _task(self, stack: list[Mechanism]) -> FitTask:
        effects, parents = positions(stack, self._scores.device)
        model = self._models[stack[0].effect]
        return FitTask(
            model,
            self._scores[effects],
            None if model == "pnl" else OwnUnits(*(field[effects] for field in self._own_units)),
            [self._levels[j].clone() if self._rounded[j] else None for j, _ in stack],
            self._scores[parents],
            self._causes[parents],
        )
