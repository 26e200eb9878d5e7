"""The evidence for a column's parents, when its rows come from several environments.

One mechanism is shared by all environments, but any of them may take a rival of its own, at a
price. A graph that needs few such shifts therefore has more evidence.
"""

import math
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from ..inputs.environments import Environments
from ..inputs.table import Floats, Table
from ..interop.constraints import Constraints, Mask
from ..mechanisms.columns import Column, prepare_columns
from ..mechanisms.fitting import fit_all, in_block_order
from ..mechanisms.parameters import Fit
from ..mechanisms.parent_sets import ParentSet
from ..mechanisms.scales import NORMAL_SCORES
from ..mechanisms.shifts import Groups, adapted, best_rival, cut
from ..numerics.shared import Shared
from .local_score import LocalScore, Term

# With the log of the number of mechanisms that could shift, this many nats leave under a 1% chance
# of any false shift.
_SHIFT_COST = 5.0
# A shared fit is a little off wherever an environment moves its inputs, by this many nats a row.
_MISFIT_PER_ROW = 0.015
# What a known target pays for its own level and spread.
_TARGET_COST = 2.0
# A precise instrument drifts by more than its noise. A shift is reported only if it is as large as
# a change of level by this share of the column's spread.
_LEAST_REPORTED = 0.1
_MAX_ROUNDS = 5


class Trial(NamedTuple):
    """One way to fit a term's shared mechanism."""

    term: Term
    left_out: Mask  # the environments that do not teach it
    levels: bool  # whether each environment has a level of its own


class Appraisal(NamedTuple):
    """A fit with its shifts. The arrays have an entry for each environment."""

    fit: Fit
    excess: Floats  # the nats by which the best rival beats the shared mechanism, after its price
    prices: Floats  # of a shift
    is_cut: Mask
    measured: Mask
    negligible: Floats  # the excess of a shift that is too small to report


class EnvironmentScore(LocalScore):
    """A `LocalScore` whose shared fits leave out the environments that evidently differ.

    Call `set_aside_shifts` before the first score to find those.
    """

    def __init__(
        self,
        table: Table,
        environments: Environments,
        seed: int,
        device: torch.device,
        *,
        n_jobs: int | None = 1,
    ) -> None:
        super().__init__(table, seed, device, n_jobs=n_jobs)
        self.environments, self._count = environments, len(environments.labels)
        # Otherwise the environments would act as a hidden cause in the quick scores.
        self.groups = self._codes = torch.as_tensor(environments.codes, device=device)
        self.columns = list(map(self._prepared, self.columns, environments.held))
        self._has_gaps = [not column.known.all() for column in self.columns]
        self._cuts = [cut(c, Groups(self._codes, self._count, c.observed)) for c in self.columns]
        labels = Table(environments.codes[:, None].astype(float), ("",)).with_nominal([0])
        self._with_labels = Shared([*self.columns, *prepare_columns(labels, seed, device)])
        self._acted_on = environments.targeted | ~np.isnan(environments.held)
        self.set_aside = self._acted_on.copy()  # (columns, environments)
        self.unstable: Mask = np.zeros(len(self.columns), dtype=bool)
        self._shift_cost = _SHIFT_COST + math.log(self.set_aside.size)
        self.moved = np.zeros_like(self.set_aside)  # where a column's own distribution differs
        self._shifted: dict[Term, Mask] = {}

    def set_aside_shifts(self) -> None:
        """Find the shifts that no graph would explain, so that they spoil no shared fit.

        Those show both in the column alone and given all its neighbours. A column that is unstable,
        shifting in most environments, keeps them all, and its h gets a level for each.
        """
        self.moved = self.shifts([ParentSet(j, ()) for j in range(len(self.columns))])
        shifted = self.moved & self.shifts(self.blankets)
        self.unstable = (shifted | self._acted_on).mean(1) > 0.5
        self.set_aside |= shifted & ~self.unstable[:, None]

    def shifts(self, parent_sets: Sequence[ParentSet], *, to_report: bool = False) -> Mask:
        """Where each set's mechanism differs from the one that most rows share: (sets, count).

        A shifted environment drags a shared fit away from the others, which then seem to shift too.
        So the worst are left out in turn, until the rest agree. Shifts `to_report` must be large
        enough to matter, and show where the parents take values that other environments have too.
        """
        effects = [own.effect for own in parent_sets]
        acted_on, shifted = self._acted_on[effects], ~np.isnan(self.environments.held[effects])
        # A column that was acted on everywhere must still have a mechanism to compare with.
        acted_on = np.where(acted_on.all(1, keepdims=True), shifted, acted_on)
        left_out = acted_on.copy()
        waiting = [k for k, own in enumerate(parent_sets) if self.fittable(own)]
        terms = list(map(self._term, parent_sets))
        if to_report:
            waiting = [k for k in waiting if self._varies(effects[k], self._comparable(terms[k]))]
            # A pooled fit can hide a shift, so the score's own finding is the place to start.
            self.fits([parent_sets[k] for k in waiting if terms[k] not in self._shifted])
            for k in waiting:
                left_out[k] |= self._shifted[terms[k]] & ~self.unstable[effects[k]]
        for _ in range(_MAX_ROUNDS):
            before = left_out.copy()
            trials = [Trial(terms[k], before[k], levels=False) for k in waiting]
            appraisals = self._appraise(trials, comparable=to_report)
            for k, found in zip(waiting, appraisals, strict=True):
                if to_report:
                    found = found._replace(excess=found.excess - found.negligible)
                differs = found.excess > 0
                left_out[k] &= differs | acted_on[k]
                left_out[k] |= self._worst(found, ~left_out[k], bool(parent_sets[k].parents))
                # The last environment left is the reference. If it has too few rows to teach the
                # mechanism, it is the one that seems to differ, but the shift is the others'.
                inside = found.measured & ~left_out[k]
                if inside.sum() == 1 and differs[inside].all():
                    differs = found.measured & left_out[k]
                shifted[k] = differs | ~np.isnan(self.environments.held[effects[k]])
            waiting = [k for k in waiting if (left_out[k] != before[k]).any()]
        return shifted

    def violation(self, parent_set: ParentSet) -> tuple[Floats, float]:
        """By how many nats a shift beats one mechanism in each environment, and the evidence."""
        pooled = Trial(self._term(parent_set), np.zeros(self._count, bool), levels=False)
        (found,) = self._appraise([pooled])
        return found.excess, found.fit.evidence

    def hints(self, graph: Sequence[ParentSet], constraints: Constraints) -> list[ParentSet]:
        """Each set with a column added that was acted on where the set's mechanism shifts.

        The quick scores look within environments, so they cannot see such a parent.
        """
        return [
            own.toggled(i)
            for own in graph
            if (shifted := self._shifted.get(self._term(own))) is not None
            for i in np.flatnonzero(
                (self.set_aside & shifted & ~self.set_aside[own.effect]).any(1)
            ).tolist()
            if i not in own.parents and not constraints.forbidden[i, own.effect]
        ]

    def rows(self, parent_set: ParentSet) -> Tensor:  # noqa: D102
        effect, weights = parent_set.effect, self._weights(self._term(parent_set))
        return self._teaching(effect, weights, self.set_aside[effect]) > 0

    def parent_columns(self, parent_set: ParentSet, fit: Fit) -> list[Column]:
        """With the labels, if the fit has a level for each environment."""
        if len(fit.parameters.basis.blocks) > len(parent_set.parents):
            parent_set = parent_set.toggled(len(self.columns))
        return [self._with_labels[i] for i in in_block_order(parent_set, self._with_labels)]

    def with_root(self, table: Table, column: Column) -> Self:
        """The new column has the same distribution in every environment."""
        larger, labels = super().with_root(table, column), self._with_labels[len(self.columns)]
        larger._with_labels = Shared([*larger.columns, labels])
        larger._cuts = [*self._cuts, cut(column, Groups(self._codes, self._count, column.observed))]
        larger.environments = self.environments.with_free_column()
        larger._acted_on, larger.set_aside, larger.moved = (
            np.pad(mask, ((0, 1), (0, 0))) for mask in (self._acted_on, self.set_aside, self.moved)
        )
        larger.unstable = np.pad(self.unstable, (0, 1))
        return larger

    def _prepared(self, column: Column, held: Floats) -> Column:
        """A held value is no outcome of the column's mechanism, but it is a cause of others.

        A mix of environments makes a column's law odd, so that earns its mechanisms no credit.
        """
        column, cells = column._replace(complexity=0.0), held[self.environments.codes]
        if not len(rows := np.flatnonzero(~np.isnan(cells))):
            return column
        causes, known = column.causes.clone(), column.known.clone()
        causes[:, rows], known[rows] = causes.new_tensor(column.coding.causes(cells[rows])), 1
        return column._replace(causes=causes, known=known)

    def _worst(self, found: Appraisal, inside: Mask, has_parents: bool) -> Mask:
        """The environments to leave out next. At least one stays, by preference the largest."""
        # An environment where the column was not measured is neither left out nor kept.
        sizes, inside = np.bincount(self.environments.codes), inside & found.measured
        per_row = np.where(inside, found.excess / sizes, -np.inf)
        worst = (per_row > 0) & (per_row >= per_row.max() / 2)
        if worst.any() and (inside.sum() <= 2 or (worst == inside).all()):
            intact = inside & ~(found.is_cut & (found.excess > 0) & has_parents)
            kept = (sizes * (intact if intact.any() else inside)).argmax()
            worst = inside & (np.arange(self._count) != kept)
        return worst

    def _comparable(self, term: Term) -> Tensor:
        """The weights, less the rows where a parent lies beyond all other environments' range."""
        weights = kept = self._weights(term)
        for parent in (self.columns[j] for j in term.parent_set.parents):
            for values in (parent.causes[NORMAL_SCORES], -parent.causes[NORMAL_SCORES]):
                values = values.where(weights > 0, -torch.inf)
                beyond = self._codes == self._codes[values.argmax()]
                kept = kept * (values <= values[~beyond].max())
        return kept

    def _teaching(self, effect: int, weights: Tensor, left_out: Mask) -> Tensor:
        weights = weights * self.columns[effect].observed
        kept = weights * weights.new_tensor(~left_out)[self._codes]
        return kept if self._varies(effect, kept) else weights

    def _is_baseline(self, term: Term) -> bool:
        return False

    def _fit(self, terms: Sequence[Term]) -> list[Fit]:
        """The best of up to three shared fits, each with the shifts that it needs.

        The first pools the environments. A shift can drag it away from all of them, so the second
        leaves out those that differ most. And where the parents' values tell the environments
        apart, a pooled curve can bend to follow a change of level, which then leaves no shift for
        a rival to find. So the third has a level for each environment.
        """
        pooled = [
            Trial(term, self.set_aside[term.parent_set.effect], levels=False)
            for term in terms
            if not self.unstable[term.parent_set.effect]
        ]
        outcomes, further = list(zip(pooled, self._appraise(pooled), strict=True)), []
        for trial, found in outcomes:
            worst = self._worst(found, ~trial.left_out, bool(trial.term.parent_set.parents))
            if worst.any():
                further.append(trial._replace(left_out=trial.left_out | worst))
        moved = self.moved & ~self.set_aside
        for term in terms:
            if self.unstable[j := term.parent_set.effect] or moved[j].any():
                further.append(Trial(term, self.set_aside[j], levels=True))
        best: dict[Term, Fit] = {}
        for (term, _, levels), found in chain(
            outcomes, zip(further, self._appraise(further), strict=True)
        ):
            j, fit, shifted = term.parent_set.effect, found.fit, found.excess > 0
            if levels and not self.unstable[j]:
                # A shift's price covers its level, for which this fit has paid already.
                unpaid = found.prices - math.log(self._n_rows) / 2
                price = float(unpaid[moved[j] & ~shifted].sum())
                fit = fit._replace(complexity=fit.complexity + price, evidence=fit.evidence - price)
                shifted |= moved[j]
            if term not in best or fit.evidence > best[term].evidence:
                best[term], self._shifted[term] = fit, shifted
        return [best[term] for term in terms]

    @torch.inference_mode()
    def _appraise(self, trials: Sequence[Trial], *, comparable: bool = False) -> list[Appraisal]:
        sets, weights, teaching = [], [], []
        for term, left_out, levels in trials:
            sets.append(term.parent_set.toggled(len(self.columns)) if levels else term.parent_set)
            weights.append(self._comparable(term) if comparable else self._weights(term))
            teaching.append(self._teaching(term.parent_set.effect, weights[-1], left_out))
        shared = fit_all(self._with_labels, sets, teaching, n_jobs=self._n_jobs)
        fits = map(self._at_least_baseline, sets, shared)
        return list(map(self._with_shifts, sets, fits, weights, teaching))

    def _with_shifts(
        self, fitted: ParentSet, fit: Fit, weights: Tensor, teaching: Tensor
    ) -> Appraisal:
        j, column = fitted.effect, self.columns[fitted.effect]
        groups = Groups(self._codes, self._count, weights * column.observed)
        parents = [self._with_labels[i] for i in in_block_order(fitted, self._with_labels)]
        rivals = [self._cuts[j], adapted(fit, column, parents, teaching.sum(), groups)]
        rival, chosen = best_rival(rivals, groups)
        prices = self._prices(j, groups.sizes) + self._faked(fit.noise, groups)
        excess = groups.sums(rival.gains - fit.gains) - rival.complexity - prices
        shifted = (excess > 0)[self._codes]
        gains = torch.where(shifted, rival.gains, fit.gains) * column.observed
        complexity = fit.complexity + float((rival.complexity + prices)[excess > 0].sum())
        evidence = float(gains @ groups.weights) - complexity
        noise = torch.where(shifted, rival.noise, fit.noise)
        whole = Fit(fit.parameters, noise, gains, complexity, evidence)
        signal_to_noise = fit.signal_to_noise(float(teaching.sum()))
        negligible = groups.sizes * _LEAST_REPORTED**2 * signal_to_noise / 2
        arrays = excess, prices, chosen == 0, groups.sizes > 1, negligible
        return Appraisal(whole, *(array.cpu().numpy() for array in arrays))

    def _faked(self, noise: Tensor, groups: Groups) -> Tensor | float:
        """The further nats that each environment's own level gains by chance on dependent rows."""
        if not (dependence := self.table.dependence):
            return 0.0
        # A true shift makes an environment's rows alike too, so their means are taken out.
        noise = noise - (groups.sums(noise) / groups.sizes)[self._codes]
        within = noise.where(groups.weights > 0, torch.nan).cpu().numpy()[None]
        members = self.environments.codes == np.arange(self._count)[:, None]
        inflations = dependence.inflation(members.astype(float), within)[:, 0]
        return self._shift_cost * noise.new_tensor(inflations - 1)

    def _prices(self, column: int, sizes: Tensor) -> Tensor:
        """Of a shift in each environment. It doubles where other columns are the known targets."""
        unknown = self._shift_cost + _MISFIT_PER_ROW * sizes
        targeted, declared = self.environments.targeted[column], self.environments.declared
        prices = unknown * (1 + sizes.new_tensor(declared))
        return torch.where(sizes.new_tensor(targeted) > 0, _TARGET_COST, prices)
