"""The families of models of a numeric effect, each first fitted under Gaussian noise.

Every family is ``noise = (a @ terms(effect) - w @ units(parents)) * precision(parents)``:

    linear            one term and a line for each parent, all on one of the three scales
    additive          the measured effect, and a curve for each parent
    post-nonlinear    a CDF flow of the effect's normal scores, and a curve for each parent

`spread` and `interactions` enlarge these where their noise asks for it.
"""

from dataclasses import dataclass, fields, replace
from typing import Self

import torch
from torch import Tensor

from ..numerics.cdf_flow import flow_jacobian, flow_terms, grid_slopes
from ..numerics.gaussian import Grams, Jacobian, fit_gaussian, weigh
from ..numerics.passes import sum_over_rows
from .basis import Basis
from .scales import MEASURED, SCORES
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
    chosen: list[int] | None  # the basis's units that a linear family uses
    members: Tensor  # their places in the stack
    pairs: Tensor  # (m, pairs, 2)
    terms: Tensor  # (m, k, n)
    slopes: Tensor  # (m, k, n), of the terms
    units: Tensor  # (m, p, n)
    counts: Tensor  # of the Jacobian's points
    gram: Tensor  # (m, k + p, k + p), of the terms and the negated units
    weights: Tensor  # (m, k + p)
    precision: Tensor  # (m, k + p), of the prior
    occam: Tensor  # (m,), of the weights under Gaussian noise
    cost: Tensor  # (m,), any other nats that the family must earn
    log_spread: Tensor | None = None  # (m, additive units)
    row_precision: Tensor | None = None  # (m, n)

    @property
    def n_terms(self) -> int:
        """How many of the weights are the flow's."""
        return self.terms.shape[1]

    def among(self, places: Tensor) -> Self:
        """The same fits of fewer members, at increasing places."""
        if len(places) == len(self.members):
            return self
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(self, **{k: v[places] for k, v in values.items() if isinstance(v, Tensor)})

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
    chosen = stack.basis.lines(scale)
    terms, units = stack.targets[:, scale, None], stack.units[:, chosen]
    grams = cross_grams(terms, units, stack.row_weights, stack.gram[:, chosen][:, :, chosen])
    ridged = grams.units + _FLAT * torch.eye(len(chosen)).to(terms) * stack.n_rows[:, None, None]
    slopes = torch.linalg.solve_ex(ridged, grams.cross).result[..., 0]
    squares = grams.terms[:, 0, 0] - (slopes * grams.cross[..., 0]).sum(-1)
    size = (stack.n_rows / squares.clamp(min=_FLAT * stack.n_rows)).sqrt()[:, None]
    weights = torch.cat([size, size * slopes], 1)
    regression = Regression(
        family="linear",
        scale=scale,
        basis=stack.basis,
        chosen=chosen,
        members=torch.arange(len(terms), device=stack.device),
        pairs=_no_pairs(stack),
        terms=terms,
        slopes=torch.ones_like(terms[..., :1]),
        units=units,
        counts=stack.n_rows[:, None],
        gram=joined(grams),
        weights=weights,
        precision=torch.full_like(weights, _FLAT),
        occam=(len(chosen) - 1) / 2 * stack.n_rows.log(),
        cost=torch.zeros_like(stack.n_rows),
    )
    having = [j for j, effect in enumerate(stack.effects) if scale in effect.scales]
    return regression.among(regression.members[having])


def additive(stack: Stack) -> Regression:
    """Additive noise in the measured values."""
    terms = stack.targets[:, MEASURED, None]
    ones = torch.ones_like(terms[..., :1])
    return _curved(stack, "additive", MEASURED, terms, ones, stack.n_rows[:, None])


def post_nonlinear(stack: Stack) -> Regression:
    """Additive noise after an increasing map of the effect."""
    scores = stack.targets[:, SCORES]
    counts = flow_jacobian(scores, stack.row_weights).counts
    return _curved(stack, "post-nonlinear", SCORES, *flow_terms(scores), counts)


def _curved(
    stack: Stack, family: str, scale: int, terms: Tensor, slopes: Tensor, counts: Tensor
) -> Regression:
    unfitted = torch.zeros_like(stack.n_rows)
    regression = Regression(
        family=family,
        scale=scale,
        basis=stack.basis,
        chosen=None,
        members=torch.arange(len(terms), device=stack.device),
        pairs=_no_pairs(stack),
        terms=terms,
        slopes=slopes,
        units=stack.units,
        counts=counts,
        gram=unfitted,
        weights=unfitted,
        precision=unfitted,
        occam=unfitted,
        cost=unfitted + CURVE_COST * len(stack.basis.blocks),
    )
    return refitted(regression, cross_grams(terms, stack.units, stack.row_weights, stack.gram))


def refitted(regression: Regression, grams: Grams) -> Regression:
    """The family's weights and prior for some Gram matrices."""
    gram, jacobian = joined(grams), regression.jacobian
    if regression.chosen is not None:
        ridged = gram + regression.precision.diag_embed() * regression.counts[..., None]
        column = torch.linalg.inv_ex(ridged).inverse[:, 0]
        weights = column * (regression.counts / column[:, :1].abs()).sqrt()
        return replace(regression, gram=gram, weights=weights)
    profiles = regression.basis.profiles(gram.device, regression.scale)
    fit = fit_gaussian(grams, jacobian, profiles, PRIOR_ROUNDS, interim_steps=2)
    weights = torch.cat([fit.flow_weights, fit.unit_weights], 1)
    squares = (weigh(weights, gram) * weights).sum(-1)
    return replace(
        regression,
        gram=gram,
        weights=weights,
        precision=torch.cat([0 * fit.flow_weights, 1 / fit.prior_variances], 1),
        occam=jacobian.log_total(fit.flow_weights) - squares / 2 - fit.log_evidence,
    )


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


def _no_pairs(stack: Stack) -> Tensor:
    return torch.empty(len(stack.effects), 0, 2, dtype=torch.long, device=stack.device)
