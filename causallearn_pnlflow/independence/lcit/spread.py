"""The size of a residual, as a smooth function of the conditioning set."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from scipy.linalg.lapack import dposv
from torch import Tensor

from ...numerics.cosines import cosines
from ...numerics.passes import gram
from .columns import GivenColumn

_PENALTY = 30
_MAX_UNITS = 10


class SpreadRegression:
    """Holds the units of the given columns, which serve every residual."""

    def __init__(self, given: Sequence[GivenColumn]) -> None:
        angles = torch.stack([column.angles for column in given])
        rows_each = angles.shape[1] / (len(given) + 1)
        self._count = min(max(3, round(rows_each ** (1 / 3))), _MAX_UNITS)
        self._units = _centred(cosines(angles, self._count).flatten(0, 1))
        self._gram = gram(self._units)

    def __call__(self, residual: Tensor, fitted_rank: Tensor) -> Tensor:
        """The residual's size at each row, up to a constant.

        An additive fit of the log size is followed by a curve in that fit, since spreads level off.
        """
        size = residual.abs()
        log_size = size.add_(0.2 * size.median() + 1e-12).log_()
        own = _centred(cosines(math.pi * fitted_rank, self._count))
        cross = own @ self._units.T
        joint = torch.cat([torch.cat([gram(own), cross], 1), torch.cat([cross.T, self._gram], 1)])
        weights = _ridge_weights(joint, torch.cat([own @ log_size, self._units @ log_size]))
        additive = weights[: len(own)] @ own + weights[len(own) :] @ self._units
        position = torch.special.ndtr(additive / max(float(additive.std()), 1e-6))
        bends = _centred(cosines(math.pi * position, 5)[1:])
        return (additive + _ridge_weights(gram(bends), bends @ (log_size - additive)) @ bends).exp()


def _centred(units: Tensor) -> Tensor:
    return units.sub_(units.mean(-1, keepdim=True))


def _ridge_weights(unit_gram: Tensor, moments: Tensor) -> Tensor:
    precision = unit_gram.cpu().numpy() + _PENALTY * np.eye(len(moments))
    return torch.as_tensor(dposv(precision, moments.cpu().numpy())[1], device=moments.device)
