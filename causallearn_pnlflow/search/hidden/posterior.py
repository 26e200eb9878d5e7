"""A hidden cause's posterior in each row, on a grid, and a draw from it as a column.

For any distribution q of the hidden values h, and one draw from it,

    log evidence >= log p(columns | h) - log(q(h) / p(h))

on average, with equality if q is the posterior. So a drawn column can be scored like any other
root, as long as the search pays the last term: what the draw has learnt from the rows.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...inputs.table import Table
from ...mechanisms.columns import Column, prepare_columns
from ...numerics.sums import running_sums

# The points are an eighth of a standard deviation apart, which few posteriors are sharper than.
N_POINTS, _REACH = 57, 3.5
# The learnt prior is smoothed over neighbouring points, so that it has about a dozen parameters.
_SMOOTHING = (0.06, 0.24, 0.4, 0.24, 0.06)


class Draw(NamedTuple):
    """One value of a hidden cause for each row."""

    table: Table  # of the one column
    column: Column
    information: Tensor  # (n,), log(q / p) at the drawn point


class HiddenPosterior(NamedTuple):
    """Of a hidden cause whose prior is learnt, so that it may be skewed, or a few classes."""

    prior: Tensor  # (points,)
    shares: Tensor  # (points, n)

    @classmethod
    def of(cls, prior: Tensor, log_likelihoods: Tensor) -> "HiddenPosterior":
        """By Bayes's rule, from the log likelihood (points, n) of each row at each point."""
        return cls(prior, (log_likelihoods + prior.log()[:, None]).softmax(0))

    @classmethod
    def near(cls, guesses: Tensor, spread: float) -> "HiddenPosterior":
        """A normal prior, and each row's value near a standardised guess (n,)."""
        points = _grid(guesses)
        log_likelihoods = -(((points[:, None] - guesses) / spread) ** 2) / 2
        return cls.of((-(points**2) / 2).softmax(0), log_likelihoods)

    def learnt_prior(self) -> Tensor:
        """The rows' mean posterior, smoothed."""
        mean, kernel = self.shares.mean(1), self.prior.new_tensor(_SMOOTHING)
        smooth = torch.conv1d(mean[None, None], kernel[None, None], padding="same")[0, 0] + 1e-6
        return smooth / smooth.sum()

    @property
    def causes(self) -> Tensor:
        """The points on a column's three scales, shape (3, points)."""
        centred = _grid(self.prior) - self.prior @ _grid(self.prior)
        measured = centred / (self.prior @ centred.square()).sqrt()
        scores = torch.special.ndtri(running_sums(self.prior, 0) - self.prior / 2)
        return torch.stack([measured, scores, measured])

    def information(self) -> float:
        """The divergence from the prior, summed over the rows."""
        return float(torch.xlogy(self.shares, self.shares / self.prior[:, None]).sum())

    def draw(self, uniforms: Tensor) -> Draw:
        """At some uniform numbers (2, n). The second row only keeps the values from tying."""
        points = (running_sums(self.shares, 0) < uniforms[0]).sum(0).clamp(max=N_POINTS - 1)
        table = Table((points + uniforms[1]).cpu().numpy()[:, None], ("hidden",))
        (column,) = prepare_columns(table, 0, points.device)
        chances = self.shares.gather(0, points[None])[0].clamp(min=np.finfo(float).tiny)
        information = (chances / self.prior[points]).log()
        return Draw(table, column._replace(causes=self.causes[:, points]), information)


def _grid(like: Tensor) -> Tensor:
    return torch.linspace(-_REACH, _REACH, N_POINTS, dtype=like.dtype, device=like.device)
