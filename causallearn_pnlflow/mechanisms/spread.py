"""A spread that varies with the parents: ``y = m(parents) + exp(v @ units(parents)) * noise``.

The weights v follow Fisher scoring under Student's t, so that one large residual cannot pass for
a change of spread. They take turns with m, which is refitted with each row weighted by its
precision (Smyth 1989, "Generalized linear models with varying dispersion").
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor

from ..numerics.gaussian import Prior
from ..numerics.passes import gram, sum_over_rows
from ..numerics.ragged import Cholesky, Floats, Functions, padded
from .basis import Basis
from .design import Design
from .families import Regression, Stack, refitted
from .parameters import MAX_LOG_SPREAD

_FREEDOM = 8.0
# The Fisher information of one row about the log scale of Student's t.
_INFORMATION = 2 * _FREEDOM / (_FREEDOM + 3)
# Log prior odds against a varying spread. With little noise, small errors in m vary the residuals'
# size enough to earn a few nats in whichever direction has the worse m.
_VARYING_SPREAD_COST = 12.0
# The first round finds as little as half of the final gain.
_OPTIMISM = 2.0
# A round has two steps. The first finds as little as two thirds of what both do.
_GROWTHS = (1.5, 1.0)


@cache
def spread_basis(basis: Basis) -> Basis:
    """A spread is harder to learn than a mean, so it gets fewer cosines."""
    return basis.limited(max(2, 10 // max(1, len(basis.blocks))))


def with_varying_spread(
    regressions: Sequence[Regression], residuals: Tensor, shortfalls: Floats
) -> list[Regression]:
    """Those one-term families whose shortfall in evidence a varying spread could make up."""
    spreads = _Spreads([own.design for own in regressions])
    for growth in _GROWTHS:
        spreads.step(residuals)
        promises = _OPTIMISM * (growth * spreads.gains() - spreads.occam)
        if not len(kept := np.flatnonzero(promises > _VARYING_SPREAD_COST + shortfalls)):
            return []
        regressions, shortfalls = [regressions[k] for k in kept], shortfalls[kept]
        residuals = residuals[regressions[0].design.tensor(kept)]
        spreads.keep(kept)
    stack = Stack(refitted(list(map(_reweighted, regressions, spreads.precision)), rounds=2))
    residuals = stack.noise(stack.weights)
    for _ in _GROWTHS:
        spreads.step(residuals)
    regressions = refitted(list(map(_reweighted, stack.regressions, spreads.precision)))
    return [
        own._replace(
            log_spread=spreads.weights[k, : len(spreads.grams[k])],
            row_precision=spreads.precision[k],
            cost=own.cost + float(spreads.occam[k]) + _VARYING_SPREAD_COST,
        )
        for k, own in enumerate(regressions)
    ]


class _Spreads:
    """A log spread for each of some designs, which starts at 0."""

    def __init__(self, designs: Sequence[Design]) -> None:
        bases = [spread_basis(own.basis) for own in designs]
        places = list(map(Design.places, designs, bases))
        functions, grams = zip(*map(Design.among, designs, places), strict=True)
        self._units, self.grams = Functions(functions, places), [_INFORMATION * g for g in grams]
        profiles, self._gram = padded([own.profiles() for own in bases]), padded(self.grams)
        self._prior = Prior(profiles, np.full(profiles.shape[:2], 0.1))
        self._row_weights = torch.stack([own.row_weights for own in designs])
        self.weights: Floats = np.zeros(self._gram.shape[:2])
        self.occam: Floats = np.zeros(len(designs))
        self.precision = torch.ones_like(self._row_weights)

    def step(self, residuals: Tensor) -> None:
        """Of Fisher scoring, and of the prior."""
        factor = Cholesky(self.grams, 1 / self._prior.variances)
        rise = self._units.project(_score(residuals * self.precision).mul_(self._row_weights))
        self.weights = factor.solve(rise + self._moments())
        self.occam = self._prior.occam(factor, self.weights)
        self._prior = self._prior.updated(factor, self.weights)
        log_precision = self._units.combine(-self.weights)
        self.precision = log_precision.clamp_(-MAX_LOG_SPREAD, MAX_LOG_SPREAD).exp_()

    def gains(self) -> Floats:
        """A quadratic estimate. It leaves out the constant, which is no variation."""
        moments = self._moments()
        return ((moments * self.weights).sum(1) - moments[:, 0] ** 2 / self._gram[:, 0, 0]) / 2

    def keep(self, kept: np.ndarray) -> None:
        """Only the designs at some places."""
        self.grams, self._units = [self.grams[k] for k in kept], self._units.among(kept)
        size, rows = max(map(len, self.grams)), torch.as_tensor(kept, device=self.precision.device)
        self._prior = Prior(self._prior.profiles[kept, :, :size], self._prior.strengths[kept])
        self.weights, self._gram = self.weights[kept, :size], self._gram[kept, :size, :size]
        self.precision, self._row_weights = self.precision[rows], self._row_weights[rows]

    def _moments(self) -> Floats:
        return (self._gram @ self.weights[..., None])[..., 0]


def _reweighted(regression: Regression, precision: Tensor) -> Regression:
    (weighted,) = sum_over_rows(
        lambda roots, *blocks: [gram(regression.gathered(*blocks).mul_(roots))],
        regression.design.row_weights.sqrt().mul_(precision),
        *regression.functions,
    )
    return regression._replace(gram=weighted.cpu().numpy())


def _score(noise: Tensor) -> Tensor:
    """The log likelihood's derivative in the log spread, for noise of variance 1."""
    squares = noise.square()
    return squares.div_(squares + (_FREEDOM - 1.5)).mul_(_FREEDOM + 1).sub_(1.0)
