"""A hidden cause's posterior in each row, on a grid, and a draw from it as a column.

For any distribution q of the hidden values h, and one draw from it,

    log evidence >= log p(columns | h) - log(q(h) / p(h))

on average, with equality if q is the posterior. So a drawn column can be scored like any other
root, as long as the search pays the last term: what the draw has learnt from the rows.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from ...inputs.table import Table
from ...mechanisms.columns import Column, prepare_columns
from ...numerics.sums import running_sums

# The points are an eighth of a standard deviation apart, which few posteriors are sharper than.
N_POINTS, _REACH = 57, 3.5
# The learnt prior is smoothed over neighbouring points, so that it has about a dozen parameters.
_SMOOTHING = (0.06, 0.24, 0.4, 0.24, 0.06)
# In nats. Smaller chances change nothing, and their products would be slow, subnormal numbers.
_DEEPEST = 40.0


class Draw(NamedTuple):
    """One value of a hidden cause for each row."""

    table: Table  # of the one column
    column: Column
    points: Tensor  # (n,), on the grid


class HiddenPosterior(NamedTuple):
    """Of a hidden cause whose prior is learnt, so that it may be skewed, or a few classes."""

    prior: Tensor  # (points,)
    shares: Tensor  # (points, n), in single precision

    @classmethod
    def of(cls, prior: Tensor, log_likelihoods: Tensor) -> "HiddenPosterior":
        """By Bayes's rule, from the log likelihood (points, n) of each row at each point."""
        logs = log_likelihoods + prior.log().to(log_likelihoods)[:, None]
        shares = logs.sub_(logs.amax(0)).clamp_(min=-_DEEPEST).exp_()
        return cls(prior, shares.div_(shares.sum(0)))

    @classmethod
    def near(cls, guesses: Tensor, spread: float) -> "HiddenPosterior":
        """A normal prior, and each row's value near a standardised guess (n,)."""
        points = _grid(guesses.double())
        errors = (points.float()[:, None] - guesses.float()).div_(spread)
        return cls.of((-(points**2) / 2).softmax(0), errors.square_().div_(-2))

    def learnt_prior(self) -> Tensor:
        """The rows' mean posterior, smoothed."""
        mean, kernel = self.shares.mean(1).double(), self.prior.new_tensor(_SMOOTHING)
        smooth = torch.conv1d(mean[None, None], kernel[None, None], padding="same")[0, 0] + 1e-6
        return smooth / smooth.sum()

    @property
    def causes(self) -> Tensor:
        """The points on a column's three scales, shape (3, points)."""
        centred = _grid(self.prior) - self.prior @ _grid(self.prior)
        measured = centred / (self.prior @ centred.square()).sqrt()
        scores = torch.special.ndtri(running_sums(self.prior, 0) - self.prior / 2)
        return torch.stack([measured, scores, measured])

    def divergence(self) -> float:
        """From the prior, summed over the rows."""
        own = self.shares.log().mul_(self.shares).sum()
        return float(own - self.shares.sum(1).double() @ self.prior.log())

    def draw(self, uniforms: Tensor) -> Draw:
        """At some uniform numbers (2, n). The second row only keeps the values from tying."""
        below = running_sums(self.shares, 0)
        points = (below < uniforms[0].to(below) * below[-1]).sum(0)
        table = Table((points + uniforms[1]).cpu().numpy()[:, None], ("hidden",))
        (column,) = prepare_columns(table, 0, points.device)
        return Draw(table, column._replace(causes=self.causes[:, points]), points)

    def information(self, points: Tensor) -> Tensor:
        """log(q / p) at each row's point, shape (n,)."""
        return (self.shares.gather(0, points[None])[0] / self.prior[points]).log()


def _grid(like: Tensor) -> Tensor:
    return torch.linspace(-_REACH, _REACH, N_POINTS, dtype=like.dtype, device=like.device)
