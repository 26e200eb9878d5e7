"""A hidden cause's posterior in each row, on a grid, and a draw from it as a column.

For any distribution q of the hidden values h, and one draw from it,

    log evidence >= log p(columns | h) - log(q(h) / p(h))

on average, with equality if q is the posterior. So a drawn column can be scored like any other
root, as long as the search pays the last term: what the draw has learnt from the rows.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from ...inputs.table import Table
from ...mechanisms.columns import Column, prepare_columns
from ...numerics.passes import map_over_rows, sum_over_rows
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
        return cls._by_rows(prior, lambda rows: rows, log_likelihoods)

    @classmethod
    def of_product(cls, prior: Tensor, by_point: Tensor, by_row: Tensor) -> "HiddenPosterior":
        """Likewise, if the log likelihood is the product of factors (points, k) and (k, n)."""
        return cls._by_rows(prior, by_point.matmul, by_row)

    @classmethod
    def near(cls, guesses: Tensor, spread: float) -> "HiddenPosterior":
        """A normal prior, and each row's value near a standardised guess (n,)."""
        points = _grid(guesses.double())
        by_point = torch.stack([points, -(points**2) / 2], 1).float() / spread**2
        by_row = torch.stack([guesses, torch.ones_like(guesses)]).float()
        return cls.of_product((-(points**2) / 2).softmax(0), by_point, by_row)

    @classmethod
    def _by_rows(
        cls, prior: Tensor, log_likelihoods: Callable[[Tensor], Tensor], rows: Tensor
    ) -> "HiddenPosterior":
        log_prior = prior.log().to(rows)[:, None]

        def shares(rows: Tensor) -> list[Tensor]:
            logs = log_likelihoods(rows) + log_prior
            odds = logs.sub_(logs.amax(0)).clamp_(min=-_DEEPEST).exp_()
            return [odds.div_(odds.sum(0))]

        return cls(prior, *map_over_rows(shares, rows))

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
        (own,) = sum_over_rows(lambda rows: [rows.log().mul_(rows).sum().double()], self.shares)
        return float(own - self.shares.sum(1).double() @ self.prior.log())

    def draw(self, uniforms: Tensor) -> Draw:
        """At some uniform numbers (2, n). The second row only keeps the values from tying."""
        (points,) = map_over_rows(_quantiles, self.shares, uniforms[0])
        table = Table((points + uniforms[1]).cpu().numpy()[:, None], ("hidden",))
        (column,) = prepare_columns(table, 0, points.device)
        return Draw(table, column._replace(causes=self.causes[:, points]), points)

    def information(self, points: Tensor) -> Tensor:
        """log(q / p) at each row's point, shape (n,)."""
        return (self.shares.gather(0, points[None])[0] / self.prior[points]).log()


def _quantiles(shares: Tensor, uniforms: Tensor) -> list[Tensor]:
    below = running_sums(shares, 0)
    return [(below < uniforms.to(below) * below[-1]).sum(0)]


def _grid(like: Tensor) -> Tensor:
    return torch.linspace(-_REACH, _REACH, N_POINTS, dtype=like.dtype, device=like.device)
