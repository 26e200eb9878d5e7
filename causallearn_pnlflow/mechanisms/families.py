"""The families of models of a numeric effect, each first fitted under Gaussian noise.

Every family is ``noise = (a @ terms(effect) - w @ units(parents)) * precision(parents)``:

    linear            one term and a line for each parent, all on one of the three scales
    additive          the measured effect or its log, and a curve for each parent
    post-nonlinear    a CDF flow of the effect's normal scores, and a curve for each parent

`spread` and `interactions` enlarge these where their noise asks for it.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch import Tensor

from ..numerics.cdf_flow import flow_jacobian, flow_terms, grid_slopes
from ..numerics.gaussian import Grams, Jacobian, fit_gaussian, weigh, with_diagonal
from ..numerics.passes import sum_over_rows, weighted_gram
from .basis import Basis
from .scales import NORMAL_SCORES
from .stack import Stack

PRIOR_ROUNDS = 3
# In nats for each parent. A curve's prior is tuned on the data, and its evidence does not pay
# for that.
CURVE_COST = 2.5
# A linear model's weights are all but free, and it pays the Bayesian information criterion instead
# of an Occam factor, so that equivalent linear Gaussian graphs have equal evidence.
_FLAT = 1e-9


@dataclass(frozen=True)
class Regression:
    """Fits of one family to some members of a stack. Tensors lead with those members."""

    family: str
    scale: int
    basis: Basis
    members: Tensor  # their places in the stack
    pairs: Tensor  # (m, pairs, 2)
    terms: Tensor  # (m, k, n)
    slopes: Tensor  # (m, k, n), of the terms
    units: Tensor  # (m, p, n)
    counts: Tensor  # of the Jacobian's points
    gram: Tensor  # (m, k + p, k + p), of the terms and the negated units
    weights: Tensor  # (m, k + p)
    precision: Tensor  # (m, k + p), of the prior
    strengths: Tensor | None  # (m, profiles), of the prior; None for a linear family
    occam: Tensor  # (m,), of the weights under Gaussian noise
    cost: Tensor  # (m,), any other nats that the family must earn
    log_spread: Tensor | None = None  # (m, units of the spread)
    row_precision: Tensor | None = None  # (m, n)

    @property
    def n_terms(self) -> int:
        """How many of the weights are the flow's."""
        return self.terms.shape[1]

    def among(self, places: Tensor) -> Self:
        """The same fits of fewer members, at increasing places."""
        if len(places) == len(self.members):
            return self
        tensors = {name: own for name, own in vars(self).items() if isinstance(own, Tensor)}
        changes: dict[str, Any] = {k: v.index_select(0, places) for k, v in tensors.items()}
        return replace(self, **changes)

    def noise(self, weights: Tensor) -> Tensor:
        """Shape (m, n)."""
        k = self.n_terms
        noise = weigh(weights[:, :k], self.terms).sub_(weigh(weights[:, k:], self.units))
        return noise if self.row_precision is None else noise.mul_(self.row_precision)

    def log_slopes(self, weights: Tensor) -> Tensor:
        """Of the noise in the effect's scale, shape (m, n) or (m, 1)."""
        slopes = weigh(weights[:, : self.n_terms], self.slopes)
        return (slopes if self.row_precision is None else slopes * self.row_precision).log()

    @property
    def jacobian(self) -> Jacobian:
        """A quick stand-in for the sum of `log_slopes`."""
        if self.n_terms == 1:
            return Jacobian.of_a_line(self.counts[:, 0])
        return Jacobian(grid_slopes(self.counts.device), self.counts)


def linear(stack: Stack, scale: int) -> Regression:
    """Least squares on one scale, for the members whose effect has it."""
    basis = stack.basis.limited(0, scale)
    unfitted = _unfitted(stack, "linear", scale, basis, basis.units(stack.causes))
    gram = weighted_gram(torch.cat([unfitted.terms, -unfitted.units], 1), stack.row_weights)
    return _least_squares(unfitted, gram).among(stack.having(scale))


def post_nonlinear(stack: Stack) -> Regression:
    """Additive noise after an increasing map of the effect."""
    distinct = {id(effect): effect.effects[NORMAL_SCORES] for effect in stack.effects}
    copies = [list(distinct).index(id(effect)) for effect in stack.effects]
    terms, slopes = flow_terms(torch.stack(list(distinct.values())))
    if len(distinct) < len(copies):
        terms, slopes = (torch.stack([own[j] for j in copies]) for own in (terms, slopes))
    unfitted = replace(
        _unfitted(stack, "post-nonlinear", NORMAL_SCORES, stack.basis, stack.units),
        terms=terms,
        slopes=slopes,
        counts=flow_jacobian(stack.targets[:, NORMAL_SCORES], stack.row_weights).counts,
    )
    return refitted(
        unfitted, cross_grams(terms, stack.units, stack.row_weights, stack.gram), PRIOR_ROUNDS
    )


def additive(stack: Stack, scale: int, like: Regression | None) -> Regression:
    """Additive noise in the measured values or their logs, for the members that have the scale.

    Its prior starts as that of a fit `like` it.
    """
    unfitted = _unfitted(stack, "additive", scale, stack.basis, stack.units)
    grams = cross_grams(unfitted.terms, stack.units, stack.row_weights, stack.gram)
    start = replace(unfitted, strengths=like.strengths) if like else unfitted
    return refitted(start, grams, 1 if like else PRIOR_ROUNDS).among(stack.having(scale))


def _unfitted(stack: Stack, family: str, scale: int, basis: Basis, units: Tensor) -> Regression:
    """With one term, the effect on its scale."""
    terms, blank = stack.targets[:, scale, None], torch.zeros_like(stack.n_rows)
    return Regression(
        family=family,
        scale=scale,
        basis=basis,
        members=torch.arange(len(terms), device=stack.device),
        pairs=torch.empty(len(terms), 0, 2, dtype=torch.long, device=stack.device),
        terms=terms,
        slopes=torch.ones_like(terms[..., :1]),
        units=units,
        counts=stack.n_rows[:, None],
        gram=blank,
        weights=blank,
        precision=blank,
        strengths=None,
        occam=blank,
        cost=blank + CURVE_COST * len(basis.blocks) * (family != "linear"),
    )


def refitted(regression: Regression, grams: Grams, rounds: int = 1) -> Regression:
    """The family's weights for some Gram matrices, and its prior after some rounds."""
    gram, jacobian = joined(grams), regression.jacobian
    if regression.family == "linear":
        return _least_squares(regression, gram)
    profiles = regression.basis.profiles(gram.device)
    fit = fit_gaussian(grams, jacobian, profiles, rounds, regression.strengths)
    weights = torch.cat([fit.flow_weights, fit.unit_weights], 1)
    squares = (weigh(weights, gram) * weights).sum(-1)
    return replace(
        regression,
        gram=gram,
        weights=weights,
        precision=torch.cat([0 * fit.flow_weights, fit.prior_variances.reciprocal()], 1),
        strengths=fit.strengths,
        occam=jacobian.log_total(fit.flow_weights) - squares / 2 - fit.log_evidence,
    )


def _least_squares(line: Regression, gram: Tensor) -> Regression:
    column = torch.linalg.inv_ex(with_diagonal(gram, _FLAT * gram[:, :1, 0])).inverse[:, 0]
    weights = column * (line.counts / column[:, :1].abs()).sqrt()
    occam = (gram.shape[1] - 2) / 2 * line.counts[:, 0].log()
    precision = torch.full_like(weights, _FLAT)
    return replace(line, gram=gram, weights=weights, precision=precision, occam=occam)


def cross_grams(terms: Tensor, units: Tensor, row_weights: Tensor, own: Tensor) -> Grams:
    """Given the units' `own` weighted Gram matrix."""

    def products(terms: Tensor, units: Tensor, row_weights: Tensor) -> list[Tensor]:
        weighted = terms * row_weights[:, None]
        return [(weighted @ units.mT).mT, weighted @ terms.mT]

    return Grams(own, *sum_over_rows(products, terms, units, row_weights))


def joined(grams: Grams) -> Tensor:
    """One matrix G, for which ``weights' G weights`` is the noise's sum of squares."""
    top = torch.cat([grams.terms, -grams.cross.mT], 2)
    return torch.cat([top, torch.cat([-grams.cross, grams.units], 2)], 1)
