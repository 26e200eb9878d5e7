"""What a fit returns: a mechanism's parameters, and each row's part in it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ..numerics.passes import map_over_rows
from .basis import Basis, pair_products
from .scales import NORMAL_SCORES

# No row's spread may be more than e**4, or 55, times another's typical one.
MAX_LOG_SPREAD = 4.0
# The family whose effect comes from either of two regimes.
TWO_REGIMES = "two regimes"


class Offset(NamedTuple):
    """What is added to the noise so that means match: a weighted sum of products of two units."""

    steps: Tensor  # (s, 3), an ordinal parent's place, and the scores of two neighbouring values
    places: Tensor  # (k, 2), among the units, of which the first is 1
    weights: Tensor  # (k,), or a row of them for each row of h's weights


def offset_units(basis: Basis, steps: Tensor, causes: Tensor) -> Tensor:
    """The basis's additive units, and a ramp from 0 to 1 over each step: shape (p + s, n)."""
    parents, low, high = steps.to(causes).T
    ramps = (causes[0, parents.long(), NORMAL_SCORES] - low[:, None]) / (high - low)[:, None]
    return torch.cat([basis.units(causes)[0], ramps.clamp(0, 1)])


class Parameters(NamedTuple):
    """One fitted model, whose noise is ``(flow(effect) - h(parents)) / spread(parents)``.

    A categorical effect has no flow, and `weights` has a row of h's weights for each class. Two
    regimes have a row each, in `log_spread` too, and a third for the second regime's log odds.
    """

    family: str
    scale: int  # of the effect
    basis: Basis
    pairs: Tensor  # (pairs, 2), the places among the parents of those that interact
    flow: Tensor  # the weights of the flow's terms, or of the scale alone
    weights: Tensor  # of the basis's units
    spread_basis: Basis
    log_spread: Tensor | None  # the weights of the spread's own basis
    log_density: Tensor | None  # of the noise, on the noise law's grid
    occurrence: "Parameters | None" = None  # of a point mass, if the rest model the other values
    offset: Offset | None = None
    proportional: bool = False  # whether the effect falls by a factor beyond the parents' range

    def h_and_log_spread(self, causes: Tensor) -> Sequence[Tensor]:
        """At the parents' `causes` (1, parents, 3, n), on the device that those are on."""
        return map_over_rows(self._evaluate, causes)

    def _evaluate(self, causes: Tensor) -> list[Tensor]:
        units = self.basis.units(causes)[0]
        spread = torch.zeros_like(units[0])
        if self.log_spread is not None:
            spread = self.log_spread.to(units) @ self.spread_basis.units(causes)[0]
        if self.basis.n_pairs:
            products = pair_products(self.basis.factors(causes)[0], self.pairs.cpu().numpy())
            units = torch.cat([units, products])
        h, spread = self.weights.to(units) @ units, spread.clamp(-MAX_LOG_SPREAD, MAX_LOG_SPREAD)
        if self.offset:
            units = offset_units(self.basis, self.offset.steps, causes)
            left, right = self.offset.places.to(units.device).T
            h = h + spread.exp() * (self.offset.weights.to(units) @ (units[left] * units[right]))
        return [h, spread]


class Fit(NamedTuple):
    """A fitted mechanism, and each row's part in it. Rows of weight 0 are predicted."""

    parameters: Parameters
    noise: Tensor  # (n,)
    gains: Tensor  # (n,), log likelihood over the column's baseline
    complexity: float  # what the log evidence falls short of the weighted gains
    evidence: float

    def signal_to_noise(self, n_rows: float) -> float:
        """The variance that the parents explain over the noise's, as the evidence implies it."""
        return math.expm1(2 * max(0, self.evidence) / n_rows)
