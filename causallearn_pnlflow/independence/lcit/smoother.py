"""A ridge regression on given units, ready for any target."""

from functools import cached_property

import torch
from torch import Tensor

from ...numerics.passes import map_over_rows, sum_over_rows
from .dictionary import Units

# Units with less prior variance than this, in units of the noise's, are dropped.
_NEGLIGIBLE = 0.3
_BAND = 32
# A class may act on a variable's spread or shape and not on its mean, to which priors are tuned.
# This prior variance is so wide that every function is centred within every class.
_CLASS_VARIANCE = 1e4


class Smoother:
    """For units with their Gram matrix (p, p) and prior variances (p,)."""

    def __init__(self, units: Units, gram: Tensor, variances: Tensor) -> None:
        variances = variances.clone()
        variances[: units.n_classes] = _CLASS_VARIANCE
        kept = variances * gram.diagonal() > _NEGLIGIBLE
        kept[0] = True
        self._units, self._kept = units.values, kept.nonzero()[:, 0]
        precision = gram.index_select(0, self._kept).index_select(1, self._kept)
        precision.diagonal().add_(variances[self._kept].reciprocal())
        factor = torch.linalg.cholesky(precision)
        identity = torch.eye(len(factor), dtype=factor.dtype, device=factor.device)
        self._whitener = torch.linalg.solve_triangular(factor, identity, upper=False)

    def smooth(self, targets: Tensor) -> Tensor:
        """The fitted values of targets (n,) or (k, n)."""
        (moments,) = sum_over_rows(lambda rows, units: [rows @ units.T], targets, self._units)
        kept_weights = moments[..., self._kept] @ self._whitener.T @ self._whitener
        return moments.zero_().index_copy_(-1, self._kept, kept_weights) @ self._units

    @cached_property
    def leverage(self) -> Tensor:
        """The hat matrix's diagonal (n,), kept below 1."""
        return map_over_rows(self._leverage, self._units)[0].clamp_(max=0.99)

    def _leverage(self, units: Tensor) -> list[Tensor]:
        kept = units.index_select(0, self._kept)
        # The whitener is lower triangular, so each band of it needs only the leading units.
        bands = (
            self._whitener[end - _BAND : end, :end] @ kept[:end]
            for end in range(_BAND, len(kept) + _BAND, _BAND)
        )
        return [torch.stack([band.square_().sum(0) for band in bands]).sum(0)]
