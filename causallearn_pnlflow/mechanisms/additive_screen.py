"""A quick score for parent sets, at a cost that does not grow with the rows."""

import torch
from torch import Tensor

from ..numerics.cdf_flow import flow_jacobian, flow_terms
from ..numerics.cosines import cosines
from ..numerics.gaussian import Grams, fit_gaussian
from ..numerics.passes import sum_over_rows

_N_UNITS = 10
_PRIOR_ROUNDS = 2


class AdditiveScreen:
    """Post-nonlinear fits with an additive h and Gaussian noise, from Gram blocks computed once.

    Parameters
    ----------
    scores, causes : Tensor of shape (columns, n)
        Normal scores, with ties spread and with ties kept.
    """

    def __init__(self, scores: Tensor, causes: Tensor) -> None:
        self._grams = Grams(*sum_over_rows(_grams, scores, causes))
        # Every column holds the same normal scores, in its own order.
        self._jacobian = flow_jacobian(scores[:1], torch.ones_like(scores[:1]))
        self._baseline = -scores[0].square().sum() / 2

    @torch.inference_mode()
    def gains(self, effects: Tensor, parents: Tensor) -> Tensor:
        """Log evidence over having no parents: positions (m,) and (m, parents) -> (m,)."""
        offsets = torch.arange(1, _N_UNITS + 1, device=parents.device)
        own_units = (_N_UNITS * parents[..., None] + offsets).flatten(1)
        chosen = torch.cat([torch.zeros_like(effects[:, None]), own_units], 1)
        grams = Grams(
            self._grams.units[chosen[:, :, None], chosen[:, None]],
            self._grams.cross[effects[:, None], chosen],
            self._grams.terms[effects],
        )
        shapes = _profiles(parents.shape[1]).to(parents.device)
        fit = fit_gaussian(grams, self._jacobian, shapes, _PRIOR_ROUNDS)
        return fit.log_evidence - self._baseline


def _grams(scores: Tensor, causes: Tensor) -> Grams:
    """All columns' units against each other, and against each column's flow terms."""
    units = torch.cat([torch.ones_like(scores[:1]), column_units(causes, _N_UNITS).flatten(0, 1)])
    terms = flow_terms(scores)[0]
    return Grams(units @ units.T, (terms @ units.T).mT, terms @ terms.mT)


def column_units(scores: Tensor, n_units: int) -> Tensor:
    """A line and cosines: (..., n) -> (..., n_units, n)."""
    waves = cosines(torch.pi * torch.special.ndtr(scores / 1.3), n_units - 1)
    return torch.cat([scores.unsqueeze(-2), waves], -2)


def _profiles(n_parents: int) -> Tensor:
    frequency = torch.arange(_N_UNITS, dtype=torch.float64)
    linear = (frequency == 0).double()
    smooth = (1 - linear) * (-((frequency / 4) ** 2)).exp()
    rough = (1 - linear) * frequency.clamp(min=2) ** -3.0
    own = torch.stack([linear, smooth, rough])
    return torch.block_diag(linear.new_ones(1, 1), *[own] * n_parents)
