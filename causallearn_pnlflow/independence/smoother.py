"""A ridge regression on given units, ready for any target."""

from functools import cached_property

import torch
from torch import Tensor

from ..flows.passes import map_over_rows
from .dictionary import Units

# Units with less prior variance than this, in units of the noise's, are dropped.
_NEGLIGIBLE = 0.3


class Smoother:
    """For units with their Gram matrix (p, p) and prior variances (p,)."""

    def __init__(self, units: Units, gram: Tensor, variances: Tensor) -> None:
        kept = variances * gram.diagonal() > _NEGLIGIBLE
        kept[0] = True
        self._units, self._kept = units.values, kept.nonzero()[:, 0]
        precision = gram[self._kept][:, self._kept] + variances[self._kept].reciprocal().diag()
        self._factor = torch.linalg.cholesky(precision)

    def smooth(self, targets: Tensor) -> Tensor:
        """The fitted values of targets (n,) or (k, n)."""
        moments = torch.atleast_2d(targets) @ self._units.T
        weights = torch.zeros_like(moments)
        weights[:, self._kept] = torch.cholesky_solve(moments[:, self._kept].T, self._factor).T
        return (weights @ self._units).view_as(targets)

    @cached_property
    def leverage(self) -> Tensor:
        """The hat matrix's diagonal (n,), kept below 1."""
        return map_over_rows(self._leverage, self._units)[0].clamp_(max=0.99)

    def _leverage(self, units: Tensor) -> list[Tensor]:
        rows = units[self._kept].T
        whitened = torch.linalg.solve_triangular(self._factor.T, rows, upper=True, left=False)
        return [whitened.square_().sum(1)]
