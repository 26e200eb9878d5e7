"""The evidence for any column having any parents, which is all that the fast searches see.

With gaps, each parent set has its own complete rows, and evidence on different rows does not
compare. A set's evidence is therefore that of the set without its weakest parent, plus what that
parent adds when both sets are fitted to the larger one's rows, scaled up to the whole table. Where
that parent's gaps are few and fall at random, the smaller set's own fit serves on those rows too.
"""

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import torch
from cachetools import LRUCache
from torch import Tensor

from ..inputs.sampling_units import repeats, sampling_units
from ..inputs.table import MIN_ROWS, Floats, Table
from ..interop.constraints import Constraints
from ..mechanisms.columns import Column, prepare_columns
from ..mechanisms.fitted import FittedMechanism, fitted_mechanism
from ..mechanisms.fitting import fit_all, in_block_order
from ..mechanisms.parameters import Fit
from ..mechanisms.parent_sets import ParentSet
from ..mechanisms.quick import Ridge, ridges
from ..mechanisms.scales import NORMAL_SCORES
from ..numerics.shared import Shared
from ..numerics.sums import group_sums
from .gaps import GappyRidge, on_fewer_rows
from .stepwise import Choice, Stepwise

# Fits keep two numbers for each row, so the store holds 128 MB.
_MAX_STORED_ROWS = 2**23
# Enough for their spread to show the sampling error of a sum over rows.
_MOST_BLOCKS = 50
# The evidence against a parent that leaves too few rows to fit. It outweighs any sampling error.
_UNFITTABLE = -1e4
# A set is fitted anew to any smaller share of its own complete rows than this.
_LEAST_SHARE = 0.75


class Term(NamedTuple):
    """A parent set, on the rows that are complete in its effect and in some columns with gaps."""

    parent_set: ParentSet
    needs: tuple[int, ...]
    roots: tuple[int, ...] = ()  # the fingerprints of its columns that `with_root` added


class Gain(NamedTuple):
    """What one parent set has over another, on the same rows."""

    evidence: float
    blocks: Floats  # the log likelihood, by block of rows
    n_rows: float


class LocalScore:
    """Log evidence over a column's having no parents, in nats, for columns that vary.

    Each term is fitted once. `model` limits the families, as in `cafpono_pair`, and `logs` is as
    in `prepare_columns`. With `same_weights`, a row counts for every column as it does for the one
    that repeats most, so that two directions' evidence is a likelihood ratio.
    """

    def __init__(
        self,
        table: Table,
        seed: int,
        device: torch.device,
        *,
        model: str = "auto",
        logs: bool = False,
        same_weights: bool = False,
        n_jobs: int | None = 1,
    ) -> None:
        self._table, self.device = table, device
        self._roots: dict[int, Table] = {}
        self.columns = prepare_columns(table, seed, device, logs=logs)
        self._model, self._n_jobs, self._n_rows = model, n_jobs, len(table.values)
        self._has_gaps = table.has_gaps
        # Copies of one measurement share one row's weight, or curves would overfit them.
        copies = repeats(table)
        if same_weights:
            copies[:] = copies.max(0)
        self.shares = list(torch.as_tensor(1 / copies, device=device))
        self._mean_shares = [float(own.mean()) for own in self.shares]
        # Each row's group, if the quick scores must look only within groups.
        self.groups: Tensor | None = None
        self._totals: dict[ParentSet, tuple[float, Floats]] = {}
        self._sums: dict[Term, Gain] = {}
        self._fits: LRUCache[Term, Fit] = LRUCache(max(2, _MAX_STORED_ROWS // self._n_rows))

    def __call__(self, parent_sets: Sequence[ParentSet]) -> list[float]:
        """The evidence of each parent set."""
        steps: dict[ParentSet, ParentSet] = {}
        fresh = set(parent_sets) - self._totals.keys()
        while fresh:
            steps |= self._smaller(sorted(fresh))
            fresh = set(steps.values()) - steps.keys() - self._totals.keys()
        ordered = sorted(steps, key=lambda parent_set: len(parent_set.parents))
        for larger, gain in zip(ordered, self.gains([(s, steps[s]) for s in ordered]), strict=True):
            evidence, blocks = self._totals.get(steps[larger], (0.0, np.zeros(self.n_blocks)))
            n_rows = gain.n_rows / self._mean_shares[larger.effect]
            scale = self._n_rows / max(MIN_ROWS, n_rows)
            self._totals[larger] = evidence + scale * gain.evidence, blocks + scale * gain.blocks
        return [self._totals[parent_set][0] for parent_set in parent_sets]

    def block_gains(self, parent_sets: Sequence[ParentSet]) -> Floats:
        """Each set's gain in log likelihood, by block of rows: shape (sets, blocks)."""
        self(parent_sets)
        return np.array([self._totals[s][1] for s in parent_sets]).reshape(-1, self.n_blocks)

    def gains(self, rivals: Sequence[tuple[ParentSet, ParentSet]]) -> list[Gain]:
        """What each set has over a subset of it, on the rows that are complete in the larger."""
        terms = [(self._term(larger), self._term(larger, smaller)) for larger, smaller in rivals]
        self._sum(term for pair in terms if pair[0] != pair[1] for term in pair)
        gains = []
        for larger, smaller in terms:
            if larger == smaller:
                gains.append(Gain(0.0, np.zeros(self.n_blocks), self._n_rows))
                continue
            (evidence, blocks, n_rows), less = self._sums[larger], self._sums[smaller]
            evidence = evidence - less.evidence if n_rows else _UNFITTABLE
            gains.append(Gain(evidence, blocks - less.blocks, n_rows))
        return gains

    def fits(self, parent_sets: Sequence[ParentSet]) -> list[Fit]:
        """The fit of each parent set, which must be `fittable`."""
        return self._cached_fits(list(map(self._term, parent_sets)))

    def fittable(self, parent_set: ParentSet) -> bool:
        """Whether the set has enough complete rows, on which its effect varies."""
        return self._fittable(self._term(parent_set))

    def rows(self, parent_set: ParentSet) -> Tensor:
        """Whether each row teaches the set's mechanism."""
        return self._weights(self._term(parent_set)) > 0

    def n_rows(self, parent_set: ParentSet) -> float:
        """The summed weight of the set's complete rows."""
        return float(self._weights(self._term(parent_set)).sum())

    def mechanism(self, parent_set: ParentSet) -> tuple[FittedMechanism, list[int]]:
        """A fit as parameters, and the order in which it takes its parents."""
        parents = in_block_order(parent_set, self.columns)
        effect = self.columns[parent_set.effect].codings
        causes = [self.columns[j].coding for j in parents]
        return fitted_mechanism(self.fits([parent_set])[0].parameters, effect, causes), parents

    def parent_columns(self, parent_set: ParentSet, fit: Fit) -> list[Column]:
        """The columns that a set's fit takes, in its order."""
        return [self.columns[j] for j in in_block_order(parent_set, self.columns)]

    def block_sums(self, values: Tensor) -> Floats:
        """The sum, within each block, of one value for each row."""
        return group_sums(values, self.blocks, self.n_blocks).cpu().numpy()

    def with_root(self, table: Table, column: Column) -> Self:
        """A score with one more column, of no gaps. The two share their fits and blocks of rows."""
        larger = copy(self)
        for name in ("table", "ridges", "blankets", "shared_columns", "_gappy_ridge"):
            vars(larger).pop(name, None)
        larger._roots = self._roots | {len(self.columns): table}
        larger.columns, larger._has_gaps = [*self.columns, column], [*self._has_gaps, False]
        larger.shares, larger._mean_shares = [*self.shares, column.known], [*self._mean_shares, 1.0]
        larger._totals, larger.blocks, larger.turns = dict(self._totals), self.blocks, self.turns
        return larger

    def hints(self, graph: Sequence[ParentSet], constraints: Constraints) -> list[ParentSet]:
        """Sets that only this score could propose. Rows from one environment suggest none."""
        return []

    @cached_property
    def table(self) -> Table:
        """With any roots. Most scores that gain one are dropped before this is needed."""
        table = self._table
        for root in self._roots.values():
            table = table.extended(root.values, *root.names)
        return table

    @cached_property
    def ridges(self) -> list[Ridge]:
        """The quick scores' regressions. The first is linear in the measured values."""
        return ridges(self.columns, self.groups)

    @cached_property
    def blankets(self) -> list[ParentSet]:
        """For each column, the others that best predict it."""
        d = len(self.columns)
        stepwise = Stepwise(self.ridges, Constraints.none(d))
        return list(stepwise.best(Choice(ParentSet(j, ()), 2**d - 1) for j in range(d)).values())

    @cached_property
    def blocks(self) -> Tensor:
        """Each row's block. Rows that depend on each other share one."""
        return torch.as_tensor(sampling_units(self.table) % _MOST_BLOCKS, device=self.device)

    @cached_property
    def n_blocks(self) -> int:
        """None of them is empty."""
        return int(self.blocks.max()) + 1

    @cached_property
    def turns(self) -> np.ndarray:
        """Each row's place in an order that looks random, and that no sorting changes."""
        return self.table.cell_hashes.sum(0).argsort(kind="stable").argsort()

    @cached_property
    def shared_columns(self) -> Shared[Column]:
        """The columns as `fit_all` takes them."""
        return Shared(self.columns)

    @cached_property
    def _gappy_ridge(self) -> GappyRidge:
        return GappyRidge(self.columns)

    def _term(self, parent_set: ParentSet, subset: ParentSet | None = None) -> Term:
        effect, parents = own = subset or parent_set
        needs = tuple(j for j in parent_set.parents if self._has_gaps[j])
        roots = (root for j, root in self._roots.items() if j == effect or j in parents)
        return Term(own, needs, tuple(root.fingerprints[0] for root in roots))

    def _smaller(self, parent_sets: Sequence[ParentSet]) -> dict[ParentSet, ParentSet]:
        """The subset that each set is compared with: none of its parents, if they have no gaps."""
        gappy = [own for own in parent_sets if len(own.parents) > 1 and self._term(own).needs]
        gappy = list(filter(self.fittable, gappy))
        weakest = self._gappy_ridge.weakest_parents(gappy) if gappy else {}
        return {
            own: own.toggled(weakest[own]) if own in weakest else ParentSet(own.effect, ())
            for own in parent_sets
        }

    def _weights(self, term: Term) -> Tensor:
        """Each row's weight in a term, which is 0 if a value that the term needs is missing.

        A row whose effect was fixed by an experiment is not missing. It keeps its weight, and adds
        nothing to the log likelihood ratio.
        """
        weights = self.columns[term.parent_set.effect].known * self.shares[term.parent_set.effect]
        for j in term.needs:
            weights = weights * self.columns[j].known
        return weights

    def _fittable(self, term: Term) -> bool:
        return not term.needs or self._varies(term.parent_set.effect, self._weights(term))

    def _varies(self, effect: int, weights: Tensor) -> bool:
        column = self.columns[effect]
        levels = column.levels[weights * column.observed > 0]
        return len(levels) >= MIN_ROWS and bool((levels != levels[0]).any())

    def _is_baseline(self, term: Term) -> bool:
        return not term.parent_set.parents and not term.needs

    def _sum(self, terms: Iterable[Term]) -> None:
        fresh = []
        for term in sorted(set(terms) - self._sums.keys()):
            if self._fittable(term) and not self._is_baseline(term):
                fresh.append(term)
            else:
                self._sums[term] = Gain(0.0, np.zeros(self.n_blocks), 0)
        self._sum_from(self._sum_from(fresh, self._stand_in), lambda term: term)

    def _sum_from(self, terms: Sequence[Term], source: Callable[[Term], Term]) -> list[Term]:
        """Sum each term from the fit of its source, and return those for which that will not do."""
        left = []
        # A bounded number at a time, so that the store's limit holds.
        for start in range(0, len(terms), size := int(self._fits.maxsize)):
            sources = {term: source(term) for term in terms[start : start + size]}
            fits = self._cached_fits(list(sources.values()))
            for (term, fitted), fit in zip(sources.items(), fits, strict=True):
                weights, column = self._weights(term), self.columns[term.parent_set.effect]
                evidence: float | None = fit.evidence
                if fitted != term:
                    fit = self._at_least_baseline(term.parent_set, fit)
                    evidence = on_fewer_rows(fit, column, self._weights(fitted), weights)
                if evidence is None:
                    left.append(term)
                else:
                    blocks = self.block_sums(fit.gains * weights)
                    self._sums[term] = Gain(evidence, blocks, float(weights.sum()))
        return left

    def _stand_in(self, term: Term) -> Term:
        """The same set on all of its own complete rows, unless those are many more in any group.

        A fit pays for a group's shift, which a rival that lacks the group's rows would not.
        """
        if (own := self._term(term.parent_set)) == term:
            return term
        spare = self._weights(term) - _LEAST_SHARE * self._weights(own)
        groups = self.groups
        sums = spare.sum() if groups is None else group_sums(spare, groups, int(groups.max()) + 1)
        return term if sums.min() < 0 else own

    def _cached_fits(self, terms: Sequence[Term]) -> list[Fit]:
        fits = {term: self._fits[term] for term in terms if term in self._fits}
        fresh = sorted(set(terms) - fits.keys())
        for term, fit in zip(fresh, self._fit(fresh), strict=True):
            fits[term] = self._fits[term] = fit
        return [fits[term] for term in terms]

    def _fit(self, terms: Sequence[Term]) -> list[Fit]:
        parent_sets = [term.parent_set for term in terms]
        weights = list(map(self._weights, terms))
        fits = fit_all(self.shared_columns, parent_sets, weights, self._model, self._n_jobs)
        return [
            self._at_least_baseline(term.parent_set, fit) if term.needs else fit
            for term, fit in zip(terms, fits, strict=True)
        ]

    def _at_least_baseline(self, parent_set: ParentSet, fit: Fit) -> Fit:
        """Without parents, the baseline is a model of any subset of the rows too."""
        if parent_set.parents or fit.evidence >= 0:
            return fit
        noise = self.columns[parent_set.effect].effects[NORMAL_SCORES]
        normal = fit.parameters._replace(log_density=None)
        return Fit(normal, noise, torch.zeros_like(noise), 0.0, 0.0)
