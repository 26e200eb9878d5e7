"""Guess at hidden causes, by expectation-maximisation in an additive Gaussian model.

A hidden cause joins its children to each other, so each guess starts from a tangle of triangles.
It cuts the edges within that group, takes the first principal component of what is left, and then
alternates between the posterior and the choice of parents (Elidan, Lotner, Friedman and Koller
2000, "Discovering hidden variables: a structure-based approach").
"""

from collections.abc import Sequence
from typing import NamedTuple

import networkx as nx
import numpy as np
import torch
from scipy.linalg import cho_factor, cho_solve
from torch import Tensor

from ...inputs.table import Floats
from ...interop.constraints import Mask
from ...mechanisms.basis import Basis, Block
from ...mechanisms.quick import CURVE_VARIANCES, N_UNITS, centred, curve_units
from ...mechanisms.scales import SCORES
from ...mechanisms.stack import ParentSet, adjacency
from ..climbs import Climb
from .posterior import Posterior

# The dependence of two columns is as well explained by an edge.
_MIN_CHILDREN = 3
# A cause that replaces fewer edges than this is only soaking up what a mechanism cannot fit.
_MIN_REPLACED = 2
_MAX_GROUPS = 8
_N_ROUNDS, _STEPS_PER_ROUND = 3, 7
# How far the first guess is taken to be off, in standard deviations.
_FIRST_SPREAD = 0.4
# A Gaussian model sees less of a hidden cause than the full one does, so each edge that a proposal
# replaces counts for this many nats more.
_NATS_PER_EDGE = 12.0


class Proposal(NamedTuple):
    """A graph with one more column, a hidden cause, and that cause's posterior."""

    promise: float  # in nats
    graph: list[ParentSet]
    posterior: Posterior


class _Solution(NamedTuple):
    score: float
    weights: Floats
    variance: float


def proposals(climb: Climb, n_observed: int) -> list[Proposal]:
    """Those that promise a gain, the best first. Only observed columns can be children."""
    if not (groups := _groups(adjacency(climb.best_graph)[:n_observed, :n_observed])):
        return []
    model = _AdditiveModel(climb)
    found: dict[frozenset[int], Proposal] = {}
    for group in groups:
        if not any(group <= children for children in found) and (own := model.fitted(group)):
            children = frozenset(child.effect for child in children_of_last(own.graph))
            found[children] = max(own, found.get(children, own), key=_promise)
    return sorted(found.values(), key=_promise, reverse=True)


def children_of_last(graph: Sequence[ParentSet]) -> list[ParentSet]:
    """The parent sets that hold the graph's last column."""
    return [own for own in graph if len(graph) - 1 in own.parents]


def replaces_edges(before: Sequence[ParentSet], after: Sequence[ParentSet]) -> bool:
    """Whether the cause that a graph has gained does what only a common cause could."""
    enough = len(children_of_last(after)) >= _MIN_CHILDREN
    return enough and _n_replaced(before, after) >= _MIN_REPLACED


def _n_replaced(before: Sequence[ParentSet], after: Sequence[ParentSet]) -> int:
    return int(adjacency(before).sum() - adjacency(after)[:-1].sum())


def _promise(proposal: Proposal) -> float:
    return proposal.promise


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
        self._known = torch.stack([column.observed for column in columns])
        self._units, variances = curve_units(columns, score.groups)
        self._units = self._units.mul_(variances.sqrt()[..., None]).flatten(0, 1)
        fitted = [own for own in graph if own.parents and score.fittable(own)]
        scales = {
            own.effect: fit.parameters.scale
            for own, fit in zip(fitted, score.fits(fitted), strict=True)
        }
        # Ties are spread, or a hidden cause would gain without limit by copying a discrete column.
        targets = torch.stack(
            [column.effects[scales.get(j, SCORES)] for j, column in enumerate(columns)]
        )
        self._targets = centred(targets[:, None], self._known[:, None], score.groups)[:, 0]
        self._targets /= self._targets.square().mean(1, keepdim=True).sqrt().clamp(min=1e-9)
        self._hidden, self._n_rows = len(columns), self._targets.shape[1]
        width = len(self._units)
        self._gram, self._cross = (
            np.zeros((width + N_UNITS,) * 2),
            np.zeros((len(columns), width + N_UNITS)),
        )
        self._gram[:width, :width] = (self._units @ self._units.T).cpu().numpy()
        self._cross[:, :width] = (self._targets @ self._units.T).cpu().numpy()
        # Classes have no order for a curve to follow. The full search may still add them.
        allowed = np.flatnonzero(~climb.job.constraints.with_root().forbidden[-1, :-1]).tolist()
        self._effects = [j for j in allowed if columns[j].kind.name != "nominal"]
        self._graph = list(graph)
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
        residuals = torch.stack([self._residual(own, self._solved(own).weights) for own in sets])
        residuals /= residuals.std(1, keepdim=True)
        first = torch.linalg.eigh(residuals @ residuals.T).eigenvectors[:, -1] @ residuals
        posterior = Posterior.near(first / first.std(), _FIRST_SPREAD)
        sets = [own.toggled(self._hidden) for own in sets]
        for _ in range(_N_ROUNDS):
            for _ in range(_STEPS_PER_ROUND):
                posterior = self._updated(posterior, sets)
            self._expect(posterior)
            offered = (self._thinned(self._graph[j].toggled(self._hidden)) for j in self._effects)
            sets = [own for own in offered if self._hidden in own.parents]
            if len(sets) < _MIN_CHILDREN:
                return None
        changed = {own.effect: own for own in sets}
        graph = [
            *(changed.get(own.effect, own) for own in self._graph),
            ParentSet(self._hidden, ()),
        ]
        promise = sum(self._solved(own).score - self._alone[own.effect] for own in sets)
        promise += _NATS_PER_EDGE * _n_replaced(self._graph, graph) - posterior.information()
        worthwhile = promise > 0 and replaces_edges(self._graph, graph)
        return Proposal(promise, graph, posterior) if worthwhile else None

    def _expect(self, posterior: Posterior) -> Tensor:
        """Enter the hidden cause's expected products. Returns its units (units, points)."""
        basis = Basis((Block(False, N_UNITS),))
        units, mass = basis.units(posterior.causes[None, None])[0, 1:], posterior.shares.sum(1)
        units = (units - units @ mass[:, None] / self._n_rows) * units.new_tensor(
            CURVE_VARIANCES
        ).sqrt()[:, None]
        expected, own = units @ posterior.shares, slice(-N_UNITS, None)
        self._gram[own] = (
            torch.cat([expected @ self._units.T, units * mass @ units.T], 1).cpu().numpy()
        )
        self._gram[:, own] = self._gram[own].T
        self._cross[:, own] = (self._targets @ expected.T).cpu().numpy()
        return units

    def _updated(self, posterior: Posterior, sets: Sequence[ParentSet]) -> Posterior:
        """One step of expectation-maximisation."""
        units, curves, residuals = self._expect(posterior), [], []
        for own in sets:
            _, weights, variance = self._solved(own)
            curves.append(units.new_tensor(weights[-N_UNITS:]) @ units / variance**0.5)
            others = own.toggled(self._hidden)
            residuals.append(self._residual(others, weights[:-N_UNITS]) / variance**0.5)
        curve, known = torch.stack(curves, 1), self._known[[own.effect for own in sets]]
        log_likelihoods = curve @ (torch.stack(residuals) * known) - curve.square() @ known / 2
        return Posterior.of(posterior.prior, log_likelihoods)

    def _residual(self, own: ParentSet, weights: Floats) -> Tensor:
        fitted = self._units.new_tensor(weights) @ self._units[_places(own)]
        return self._targets[own.effect] - fitted

    def _solved(self, own: ParentSet) -> _Solution:
        if not own.parents:
            return _Solution(0.0, np.empty(0), 1.0)
        places = _places(own)
        gram, cross = self._gram[np.ix_(places, places)], self._cross[own.effect, places]
        factor = cho_factor(gram + np.eye(len(gram)), check_finite=False)
        weights = cho_solve(factor, cross, check_finite=False)
        variance = max(1 - cross @ weights / self._n_rows, 1e-6)
        evidence = -self._n_rows * np.log(variance) / 2 - np.log(factor[0].diagonal()).sum()
        return _Solution(evidence - self._prices[own.parents, own.effect].sum(), weights, variance)

    def _thinned(self, own: ParentSet) -> ParentSet:
        """Drop one parent at a time while the score rises."""
        optional = (
            i for i in own.parents if i == self._hidden or not self._required[i, own.effect]
        )
        best = max([own, *map(own.toggled, optional)], key=lambda s: self._solved(s).score)
        return own if best is own else self._thinned(best)


def _places(own: ParentSet) -> list[int]:
    return [N_UNITS * i + k for i in own.parents for k in range(N_UNITS)]
