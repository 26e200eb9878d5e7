"""One stack of the fast recipe's fits, with only the columns that a worker needs for it."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..mechanisms.models import constant_spread, post_nonlinear, varying_spread
from ..mechanisms.own_units import OwnUnits
from ..mechanisms.rounded_model import Intervals, fit_rounded
from ..mechanisms.selection import fit_best_family
from .fitter import Fit


class FitTask(NamedTuple):
    """The columns of m mechanisms."""

    model: str
    effects: Tensor  # (m, n) normal scores
    own_units: OwnUnits | None  # of the effects; None for the model "pnl"
    rounded_levels: list[Tensor | None]  # of each effect that may be modelled as rounded
    parents: Tensor  # (m, parents, n) normal scores, with ties spread
    tied_parents: Tensor  # the same, with ties kept

    @torch.inference_mode()
    def run(self) -> list[Fit]:
        """Each mechanism's best fit among the families that the model allows."""
        families = [] if self.model == "location-scale" else [post_nonlinear(self.effects)]
        if self.own_units:
            families += [f(self.own_units, self.parents) for f in (constant_spread, varying_spread)]
        fits = [
            Fit("location-scale" if families[best].scales_noise else "pnl", *fit)
            for best, fit in fit_best_family(families, self.tied_parents)
        ]
        del families
        for j, levels in enumerate(self.rounded_levels):
            if levels is not None:
                rounded = fit_rounded(self.effects[j], Intervals.of(levels), self.tied_parents[j])
                if rounded.log_likelihood.sum() > fits[j].log_likelihood.sum():
                    fits[j] = Fit("pnl", *rounded)
        # A view would keep the whole stack alive in the fitter's store.
        return [fit._replace(noise=fit.noise.clone()) for fit in fits]
