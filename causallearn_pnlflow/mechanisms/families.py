"""The families of models of a numeric effect, each first fitted under Gaussian noise.

Every family is ``noise = (a @ terms(effect) + w @ units(parents)) * precision(parents)``:

    linear            one term and a line for each parent, all on one of the three scales
    additive          the measured effect or its log, and a curve for each parent
    post-nonlinear    a CDF flow of the effect's normal scores, and a curve for each parent

So h has the weights -w. `spread` and `interactions` enlarge a family whose noise asks for it.
"""

import math
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..numerics.cdf_flow import N_TERMS, flow_jacobian, flow_slopes
from ..numerics.gaussian import Jacobian, Prior, fit_gaussian
from ..numerics.newton import Evaluation, maximise
from ..numerics.ragged import Cholesky, Floats, Functions, padded
from .basis import Basis
from .design import Design
from .scales import NORMAL_SCORES

PRIOR_ROUNDS = 3
# In nats for each parent. A curve's prior is tuned on the data, and its evidence does not pay
# for that.
CURVE_COST = 2.5
# A linear model's weights are all but free, and it pays the Bayesian information criterion instead
# of an Occam factor, so that equivalent linear Gaussian graphs have equal evidence.
_FLAT = 1e-9
_UNFITTED = np.empty(0)


class Regression(NamedTuple):
    """One family's fit. Its weights are the units' and then the terms'."""

    design: Design
    family: str
    scale: int
    basis: Basis
    functions: list[Tensor]  # (f, n) each: the design's first ones, and then any products
    places: np.ndarray  # of the units and the terms, among the functions
    gram: Floats  # of the units and the terms
    cost: float  # any nats that the family must earn beyond `occam`
    strengths: Floats  # of the prior's profiles
    weights: Floats = _UNFITTED
    precision: Floats = _UNFITTED  # of the prior
    occam: float = math.nan  # of the weights under Gaussian noise
    pairs: np.ndarray = np.empty((0, 2), dtype=np.int64)
    log_spread: Floats | None = None  # the weights of the spread's units
    row_precision: Tensor | None = None  # (n,)

    @property
    def n_terms(self) -> int:
        """How many of the weights are the flow's."""
        return N_TERMS if self.family == "post-nonlinear" else 1

    @property
    def flow(self) -> Floats:
        """The terms' weights."""
        return self.weights[-self.n_terms :]

    def gathered(self, *blocks: Tensor) -> Tensor:
        """The units and the terms (p + k, n), from its `functions` or some of their rows."""
        every = blocks[0] if len(blocks) == 1 else torch.cat(blocks)
        return every.index_select(0, self.design.tensor(self.places))


class Stack:
    """Regressions of any families and designs, as padded arrays."""

    def __init__(self, regressions: Sequence[Regression]) -> None:
        self.regressions, self.weights = regressions, padded([own.weights for own in regressions])
        self.designs = [own.design for own in regressions]
        ends, n_terms = np.array([(len(own.places), own.n_terms) for own in regressions]).T[
            ..., None
        ]
        places = np.arange(self.weights.shape[1])
        # The flow's weights, among all of them and among the flow's terms.
        self.is_flow = (ends - n_terms <= places) & (places < ends)
        self.has_term = np.arange(N_TERMS) < n_terms

    @cached_property
    def functions(self) -> Functions:
        """The units and the terms."""
        return Functions(
            *zip(*((own.functions, own.places) for own in self.regressions), strict=True)
        )

    @cached_property
    def row_weights(self) -> Tensor:
        """Shape (m, n)."""
        return torch.stack([design.row_weights for design in self.designs])

    @cached_property
    def n_rows(self) -> Floats:
        """Shape (m,)."""
        return np.array([design.n_rows for design in self.designs])

    @cached_property
    def jacobian(self) -> Jacobian:
        """A quick stand-in for the slopes of `flows` at the rows."""
        return flow_jacobian(np.array([design.counts for design in self.designs]))

    @cached_property
    def row_precision(self) -> Tensor | None:
        """Shape (m, n), unless every spread is constant."""
        each = [own.row_precision for own in self.regressions]
        if all(own is None for own in each):
            return None
        ones = torch.ones_like(self.designs[0].row_weights)
        return torch.stack([ones if own is None else own for own in each])

    def flows(self, weights: Floats) -> Floats:
        """Shape (m, N_TERMS). One term alone is a line, as the flow's first is."""
        flows = np.zeros(self.has_term.shape)
        flows[self.has_term] = weights[self.is_flow]
        return flows

    def scaled(self, values: Tensor) -> Tensor:
        """Values (m, n), times the rows' precision in place."""
        return values if self.row_precision is None else values.mul_(self.row_precision)

    def noise(self, weights: Floats) -> Tensor:
        """Shape (m, n)."""
        return self.scaled(self.functions.combine(weights))

    def slopes(self) -> Tensor:
        """Of the noise in the effect's scale, shape (m, n)."""
        scores = torch.stack([design.effect.effects[NORMAL_SCORES] for design in self.designs])
        return self.scaled(flow_slopes(self.flows(self.weights), scores))

    def maximise(self, likelihood: Callable[[Floats], Evaluation], max_steps: int) -> None:
        """Take the weights and the complexities that another likelihood gives."""
        precision = padded([own.precision for own in self.regressions], 1.0)
        posterior = maximise(likelihood, self.weights, precision, self.is_flow, max_steps)
        self.weights, found = posterior.weights, posterior.complexity.tolist()
        self.regressions = [
            own._replace(
                weights=weights[: len(own.places)],
                occam=own.occam if own.family == "linear" else occam,
            )
            for own, weights, occam in zip(self.regressions, self.weights, found, strict=True)
        ]


def plain_families(
    designs: Sequence[Design], scales: Sequence[Collection[int]]
) -> list[Regression]:
    """Lines, and then curves, on each design's scales. Beside a flow, others take its prior."""
    each = [(design, s) for design, own in zip(designs, scales, strict=True) for s in sorted(own)]
    flows = [_unfitted(design, "post-nonlinear", s) for design, s in each if s == NORMAL_SCORES]
    flows = refitted(flows, PRIOR_ROUNDS)
    priors = {id(own.design): own.strengths for own in flows}
    primed, alone = [_unfitted(design, "linear", scale) for design, scale in each], []
    for own in (_unfitted(design, "additive", s) for design, s in each if s != NORMAL_SCORES):
        if id(own.design) in priors:
            primed.append(own._replace(strengths=priors[id(own.design)]))
        else:
            alone.append(own)
    return refitted(primed) + flows + refitted(alone, PRIOR_ROUNDS)


def _unfitted(design: Design, family: str, scale: int) -> Regression:
    basis = design.basis.limited(0, scale) if family == "linear" else design.basis
    places = design.places(basis, scale, N_TERMS if family == "post-nonlinear" else 1)
    cost = CURVE_COST * len(basis.blocks) * (family != "linear")
    (functions, gram), strengths = design.among(places), np.ones(len(basis.profiles()))
    return Regression(design, family, scale, basis, functions, places, gram, cost, strengths)


def refitted(regressions: Sequence[Regression], rounds: int = 1) -> list[Regression]:
    """With the weights that their Gram matrices call for, and their priors after some rounds."""
    found: dict[int, Regression] = {}
    for family in {own.family for own in regressions}:
        alike = {k: own for k, own in enumerate(regressions) if own.family == family}
        own = list(alike.values())
        fits = _least_squares(own) if family == "linear" else _ridge(own, rounds)
        found.update(zip(alike, fits, strict=True))
    return [found[k] for k in range(len(regressions))]


def _ridge(curves: Sequence[Regression], rounds: int) -> list[Regression]:
    k, profiles = curves[0].n_terms, padded([own.basis.profiles() for own in curves])
    jacobian = flow_jacobian(np.array([own.design.counts for own in curves]), k)
    prior = Prior(profiles, padded([own.strengths for own in curves]))
    fit = fit_gaussian([own.gram for own in curves], jacobian, prior, rounds)
    found, no_prior = [], np.zeros(k)
    for own, weights, flow, variances, strengths, occam in zip(curves, *fit, strict=True):
        p = len(own.places) - k
        found.append(
            own._replace(
                weights=np.concatenate([weights[:p], flow]),
                precision=np.concatenate([1 / variances[:p], no_prior]),
                strengths=strengths[: len(own.strengths)],
                occam=float(occam),
            )
        )
    return found


def _least_squares(lines: Sequence[Regression]) -> list[Regression]:
    sizes, squares, n_rows = np.array(
        [(len(own.gram), own.gram[-1, -1], own.design.n_rows) for own in lines]
    ).T[..., None]
    is_term = np.arange(1, sizes.max() + 1) == sizes
    factor = Cholesky([own.gram for own in lines], (_FLAT * squares).repeat(is_term.shape[1], 1))
    columns = factor.solve(1.0 * is_term)
    weights, flat = (
        columns * np.sqrt(n_rows / columns[is_term][:, None]),
        np.full(is_term.shape[1], _FLAT),
    )
    return [
        own._replace(
            weights=row[: len(own.gram)],
            precision=flat[: len(own.gram)],
            occam=(len(own.gram) - 2) / 2 * math.log(own.design.n_rows),
        )
        for own, row in zip(lines, weights, strict=True)
    ]
