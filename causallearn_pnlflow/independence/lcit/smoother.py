"""A ridge regression on given units, ready for any target."""

from functools import cached_property

import numpy as np
import torch
from scipy.linalg.lapack import dtrtri
from torch import Tensor

from ...inputs.table import Floats
from .dictionary import Units

# Units with less prior variance than this, in units of the noise's, are dropped.
_NEGLIGIBLE = 0.3
_BAND = 64
# A class may act on a variable's spread or shape and not on its mean, to which priors are tuned.
# This prior variance is so wide that every function is centred within every class.
_CLASS_VARIANCE = 1e4


class Smoother:
    """For units with their Gram matrix (p, p) and prior variances (p,)."""

    def __init__(self, units: Units, gram: Floats, variances: Floats) -> None:
        prior = variances.copy()
        prior[: units.n_classes] = _CLASS_VARIANCE
        matters = prior * gram.diagonal() > _NEGLIGIBLE
        matters[0] = True
        self.units, self._kept = units, np.flatnonzero(matters)
        precision = gram.take(self._kept, 0).take(self._kept, 1) + np.diag(1 / prior[self._kept])
        # The dropped units get columns of zeros, which costs less than copying the others.
        whitener = np.zeros((len(precision), len(prior)))
        whitener[:, self._kept] = dtrtri(np.linalg.cholesky(precision), lower=True)[0]
        self._whitener = torch.as_tensor(whitener, device=units.values.device)

    def smooth(self, targets: Tensor) -> Tensor:
        """The fitted values of targets (..., n)."""
        values = self.units.values
        return targets @ values.T @ self._whitener.T @ self._whitener @ values

    @cached_property
    def leverage(self) -> Tensor:
        """The hat matrix's diagonal (n,), kept below 1."""
        values = self.units.values
        leverage = values.new_zeros(values.shape[1])
        # The whitener is lower triangular, so each band of it needs only the leading units.
        for start in range(0, len(self._kept), _BAND):
            band = slice(start, start + _BAND)
            width = self._kept[band][-1] + 1
            leverage += (self._whitener[band, :width] @ values[:width]).square_().sum(0)
        return leverage.clamp_(max=0.99)
