"""Guess at hidden causes, by expectation-maximisation in an additive Gaussian model.

A hidden cause joins its children to each other, so each guess starts from a tangle of triangles.
It cuts the edges within that group, takes the first principal component of what is left, and then
alternates between the posterior and the choice of parents (Elidan, Lotner, Friedman and Koller
2000, "Discovering hidden variables: a structure-based approach").
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from heapq import nlargest
from typing import NamedTuple

import networkx as nx
import numpy as np
import torch
from scipy.linalg.lapack import dposv
from torch import Tensor

from ...inputs.table import Floats
from ...interop.constraints import Mask
from ...mechanisms.basis import Basis, Block
from ...mechanisms.parent_sets import ParentSet, adjacency
from ...mechanisms.quick import CURVE_VARIANCES, N_UNITS, centred, curve_units
from ...mechanisms.scales import NORMAL_SCORES
from ...numerics.passes import sum_over_rows
from ..climbs import Climb
from .posterior import HiddenPosterior

# The dependence of two columns is as well explained by an edge.
_MIN_CHILDREN = 3
# A cause that replaces fewer edges than this is only soaking up what a mechanism cannot fit.
_MIN_REPLACED = 2
_MAX_GROUPS, _MAX_PROPOSALS = 8, 3
# Each round has some steps of EM, and then chooses parents. A proposal is given up if it is then
# behind by more than the round's reach, in nats a row.
_STEPS_PER_ROUND, _REACHES = 7, (0.1, 0.02, 0.0)
# How far the first guess is taken to be off, in standard deviations.
_FIRST_SPREAD = 0.4
# A Gaussian model sees less of a hidden cause than the full one does, so each edge that a proposal
# replaces counts for this many nats more.
_NATS_PER_EDGE = 12.0


class Proposal(NamedTuple):
    """A graph with one more column, a hidden cause, and that cause's posterior."""

    promise: float  # in nats
    graph: list[ParentSet]
    posterior: HiddenPosterior


class _Solution(NamedTuple):
    score: float
    weights: Floats
    variance: float


@torch.inference_mode()
def proposals(climb: Climb, n_observed: int) -> list[Proposal]:
    """The few that promise most, the best first. Only observed columns can be children."""
    if not (groups := _groups(adjacency(climb.best_graph)[:n_observed, :n_observed])):
        return []
    model = _AdditiveModel(climb)
    best: list[Proposal] = []
    promises: dict[frozenset[int], float] = {}
    for group in groups:
        if not any(group <= children for children in promises) and (own := model.fitted(group)):
            children = _children(own)
            if own.promise > promises.get(children, 0):
                promises[children] = own.promise
                # Posteriors are large, so the others are let go at once.
                rivals = (other for other in best if _children(other) != children)
                best = nlargest(_MAX_PROPOSALS, [own, *rivals], key=lambda rival: rival.promise)
    return best


def children_of_last(graph: Sequence[ParentSet]) -> list[ParentSet]:
    """The parent sets that hold the graph's last column."""
    return [own for own in graph if len(graph) - 1 in own.parents]


def replaces_edges(before: Sequence[ParentSet], after: Sequence[ParentSet]) -> bool:
    """Whether the cause that a graph has gained does what only a common cause could."""
    enough = len(children_of_last(after)) >= _MIN_CHILDREN
    return enough and _n_replaced(before, after) >= _MIN_REPLACED


def _n_replaced(before: Sequence[ParentSet], after: Sequence[ParentSet]) -> int:
    return int(adjacency(before).sum() - adjacency(after)[:-1].sum())


def _children(proposal: Proposal) -> frozenset[int]:
    return frozenset(own.effect for own in children_of_last(proposal.graph))


def _groups(arrows: Mask) -> list[frozenset[int]]:
    """Cliques, and each node with its triangles, the densest first. Then all the joined nodes."""
    edges = arrows | arrows.T
    in_triangles = edges & (edges @ edges)
    groups = {frozenset([j, *np.flatnonzero(own).tolist()]) for j, own in enumerate(in_triangles)}
    groups |= set(map(frozenset, nx.find_cliques(nx.Graph(in_triangles))))
    ranked = sorted(
        (-edges[np.ix_(own, own)].sum() / len(own), own)
        for own in map(sorted, groups)
        if len(own) >= _MIN_CHILDREN
    )
    best = [frozenset(own) for _, own in ranked[:_MAX_GROUPS]]
    return [*best, frozenset(np.flatnonzero(edges.any(0)).tolist())] if best else []


class _AdditiveModel:
    """The quick score's ridge regressions on curves, with a hidden cause's expected units."""

    def __init__(self, climb: Climb) -> None:
        score, graph, columns = climb.score, climb.best_graph, climb.score.columns
        self._prices, self._required = climb.root_prices, climb.job.constraints.required
        known = torch.stack([column.observed for column in columns])
        self._units = known.new_empty(N_UNITS * len(columns), known.shape[1], dtype=torch.float32)
        for block, column in zip(self._units.split(N_UNITS), columns, strict=True):
            units, variances = curve_units([column], score.groups)
            block[:] = units[0] * variances.sqrt().T
        fitted = [own for own in graph if own.parents and score.fittable(own)]
        scales = {
            own.effect: fit.parameters.scale
            for own, fit in zip(fitted, score.fits(fitted), strict=True)
        }
        # Ties are spread, or a hidden cause would gain without limit by copying a discrete column.
        targets = torch.stack(
            [column.effects[scales.get(j, NORMAL_SCORES)] for j, column in enumerate(columns)]
        )
        targets = centred(targets[:, None], known[:, None], score.groups)[:, 0]
        targets /= targets.square().mean(1, keepdim=True).sqrt().clamp(min=1e-9)
        self._hidden, self._n_rows = targets.shape
        self._targets, self._known = targets.float(), known.float()
        # These sums must resolve nearly exact fits, so they alone are in double precision.
        gram, cross = sum_over_rows(
            lambda units, targets: [(own := units.double()) @ own.T, targets @ own.T],
            self._units,
            targets,
        )
        self._gram = np.pad(gram.cpu().numpy() + np.eye(len(gram)), (0, N_UNITS))
        self._cross = np.pad(cross.cpu().numpy(), ((0, 0), (0, N_UNITS)))
        # Classes have no order for a curve to follow. The full search may still add them.
        allowed = np.flatnonzero(~climb.job.constraints.with_root().forbidden[-1, :-1]).tolist()
        self._effects = [j for j in allowed if columns[j].kind.name != "nominal"]
        self._graph = list(graph)
        # Only the sets that hold the hidden cause change with its posterior.
        self._with_cause: dict[ParentSet, _Solution] = {}
        self._without: dict[ParentSet, _Solution] = {}
        self._alone = {j: self._solved(self._thinned(graph[j])).score for j in self._effects}

    def fitted(self, group: frozenset[int]) -> Proposal | None:
        """The proposal that a group leads to, if any."""
        sets = [
            ParentSet(j, tuple(i for i in self._graph[j].parents if i not in group))
            for j in self._effects
            if j in group
        ]
        if len(sets) < _MIN_CHILDREN:
            return None
        posterior, sets = self._first_guess(sets), [own.toggled(self._hidden) for own in sets]
        units = self._expect(posterior, _hidden_units(posterior))
        for reach in _REACHES:
            for _ in range(_STEPS_PER_ROUND):
                posterior = self._updated(posterior, units, sets)
                units = self._expect(posterior, units)
            offered = (self._thinned(self._graph[j].toggled(self._hidden)) for j in self._effects)
            sets = [own for own in offered if self._hidden in own.parents]
            graph = [*self._graph, ParentSet(self._hidden, ())]
            for own in sets:
                graph[own.effect] = own
            promise = sum(self._solved(own).score - self._alone[own.effect] for own in sets)
            promise += _NATS_PER_EDGE * _n_replaced(self._graph, graph) - posterior.divergence()
            if len(sets) < _MIN_CHILDREN or promise < -reach * self._n_rows:
                return None
        return Proposal(promise, graph, posterior) if replaces_edges(self._graph, graph) else None

    def _first_guess(self, sets: Sequence[ParentSet]) -> HiddenPosterior:
        """Near the first principal component of the sets' residuals."""
        residuals = self._residuals(sets, self._weights(sets)[0])
        residuals /= residuals.std(1, keepdim=True)
        first = torch.linalg.eigh(residuals @ residuals.T).eigenvectors[:, -1] @ residuals
        return HiddenPosterior.near(first / first.std(), _FIRST_SPREAD)

    def _expect(self, posterior: HiddenPosterior, units: Tensor) -> Tensor:
        """Enter the expected products of the hidden cause's units, and return those centred."""
        mass, own = posterior.shares.sum(1), slice(-N_UNITS, None)
        units = units - units @ mass[:, None] / self._n_rows
        expected = units @ posterior.shares
        self._gram[own, :-N_UNITS] = (self._units @ expected.T).cpu().numpy().T
        self._gram[own, own] = (units * mass @ units.T).cpu().numpy() + np.eye(N_UNITS)
        self._gram[:, own] = self._gram[own].T
        self._cross[:, own] = (self._targets @ expected.T).cpu().numpy()
        self._with_cause.clear()
        return units

    def _updated(
        self, posterior: HiddenPosterior, units: Tensor, sets: Sequence[ParentSet]
    ) -> HiddenPosterior:
        """The posterior that the children's regressions imply."""
        weights, variances = self._weights(sets)
        curves, known = (weights[:, -N_UNITS:] @ units).T, self._known[[j for j, _ in sets]]
        by_point = torch.cat([curves / variances, curves.square() / (-2 * variances)], 1)
        by_row = torch.cat([self._residuals(sets, weights).mul_(known), known])
        return HiddenPosterior.of_product(posterior.prior, by_point, by_row)

    def _weights(self, sets: Sequence[ParentSet]) -> tuple[Tensor, Tensor]:
        """Of all the units (sets, units), and the noise's variances (sets,)."""
        rows = np.zeros((len(sets), len(self._gram) + 1), dtype=np.float32)
        for row, own in zip(rows, sets, strict=True):
            _, row[_places(own)], row[-1] = self._solved(own)
        both = torch.as_tensor(rows, device=self._units.device)
        return both[:, :-1], both[:, -1]

    def _residuals(self, sets: Sequence[ParentSet], weights: Tensor) -> Tensor:
        """Of the observed parents alone, shape (sets, n)."""
        targets = self._targets[[own.effect for own in sets]]
        return targets.addmm_(weights[:, :-N_UNITS], self._units, alpha=-1)

    def _solved(self, own: ParentSet) -> _Solution:
        known = self._with_cause if self._hidden in own.parents else self._without
        if own not in known:
            known[own] = self._solution(own)
        return known[own]

    def _solution(self, own: ParentSet) -> _Solution:
        if not own.parents:
            return _Solution(0.0, np.empty(0), 1.0)
        places = _places(own)
        gram = self._gram.take(places, 0).take(places, 1)
        cross = self._cross[own.effect].take(places)
        # The prior keeps the matrix positive definite, and scipy's checks cost more than the solve.
        factor, weights, _ = dposv(gram.T, cross, lower=True, overwrite_a=True)
        variance = max(1 - cross @ weights / self._n_rows, 1e-6)
        evidence = -self._n_rows * math.log(variance) / 2 - np.log(factor.diagonal()).sum()
        price = sum(self._prices[i, own.effect] for i in own.parents)
        return _Solution(evidence - price, weights, variance)

    def _thinned(self, own: ParentSet) -> ParentSet:
        """Drop one parent at a time while the score rises."""
        optional = (
            i for i in own.parents if i == self._hidden or not self._required[i, own.effect]
        )
        best = max([own, *map(own.toggled, optional)], key=lambda s: self._solved(s).score)
        return own if best is own else self._thinned(best)


def _hidden_units(posterior: HiddenPosterior) -> Tensor:
    """At the grid's points, shape (units, points). They depend on the prior alone."""
    units = Basis((Block(False, N_UNITS),)).units(posterior.causes[None, None])[0, 1:]
    return (units * units.new_tensor(CURVE_VARIANCES).sqrt()[:, None]).float()


@lru_cache(1024)
def _places(own: ParentSet) -> np.ndarray:
    return (N_UNITS * np.array(own.parents, dtype=int)[:, None] + np.arange(N_UNITS)).ravel()
