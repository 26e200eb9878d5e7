"""The fast LCIT's latents: what a conditioning set leaves unexplained in a variable."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ...numerics.cosines import cosines
from ...numerics.sums import group_sums
from .classes import grouped, indicators
from .columns import LcitColumn
from .regression import Conditioning, regress
from .smoother import Smoother
from .ties import mid_ranks

_N_FUNCTIONS = 6
_RUNS_PER_SIGNAL_TO_NOISE = 3
_MIN_RUN_LENGTH = 8


@dataclass(frozen=True)
class Latent:
    """Functions of a variable's latent, each with mean zero given the conditioning set."""

    functions: Tensor  # (functions, n), from the slowest to the fastest varying
    leverage: Tensor  # (n,), how much of each row the regression took
    fitted_rank: Tensor  # (n,), in [0, 1): where z alone would put the variable
    # Of the functions given z, (functions, functions, n or 1). Only ties call for them, since a
    # continuous latent has the same law in every row.
    covariances: Tensor | None
    classes: Tensor | None  # (n,), of a nominal variable, whose functions mark groups of them


def concatenated(latents: Sequence[Latent]) -> Latent:
    """The latents of several parts of the rows as one, with the functions that all of them have."""
    if len(latents) == 1:
        return latents[0]
    count = min(len(latent.functions) for latent in latents)
    functions, leverage, fitted_rank, covariances, classes = zip(
        *(vars(latent).values() for latent in latents), strict=True
    )
    return Latent(
        torch.cat([own[:count] for own in functions], -1),
        torch.cat(leverage),
        torch.cat(fitted_rank),
        None if covariances[0] is None else torch.cat([c[:count, :count] for c in covariances], -1),
        None if classes[0] is None else torch.cat(classes),
    )


def marginal_latent(column: LcitColumn) -> Latent:
    """The latent given nothing: the variable's own normal scores."""
    zeros = torch.zeros_like(column.scores)
    return _latent(column, _functions(column.scores, column), None, zeros, zeros)


def conditional_latent(column: LcitColumn, conditioning: Conditioning) -> Latent:
    """Map a variable through its conditional distribution, and centre functions of the result.

    The post-nonlinear model supplies the location and a second regression the scale. A discrete
    variable has no continuous latent, so functions of the variable itself are centred instead.
    """
    column = column.on(conditioning.rows)
    regression = regress(column, conditioning)
    leverage = conditioning.leverage(regression.smoother)
    latent, n_rows = column.scores, len(leverage)
    fitted_rank = mid_ranks(regression.fitted)
    if column.continuous:
        n_runs = int(_RUNS_PER_SIGNAL_TO_NOISE * regression.signal_to_noise)
        n_runs = max(1, min(n_runs, n_rows // _MIN_RUN_LENGTH))
        residual = _less_run_means(regression.residual / (1 - leverage).sqrt(), fitted_rank, n_runs)
        leverage = leverage + (1 - leverage) * n_runs / n_rows
        spread = conditioning.spread(residual, fitted_rank)
        latent = torch.special.ndtri(mid_ranks(residual / spread))
    return _latent(column, _functions(latent, column), regression.smoother, leverage, fitted_rank)


def _latent(
    column: LcitColumn,
    functions: Tensor,
    smoother: Smoother | None,
    leverage: Tensor,
    fitted_rank: Tensor,
) -> Latent:
    """Centre the functions given z, for which the smoother stands."""
    if smoother:
        functions -= smoother.smooth(functions)
    functions = uncorrelated(functions)
    covariances = None if column.continuous else covariances_of(functions, smoother)
    classes = column.levels if column.nominal else None
    return Latent(functions, leverage, fitted_rank, covariances, classes)


def covariances_of(functions: Tensor, smoother: Smoother | None = None) -> Tensor:
    """Of centred functions (k, n): (k, k, n) at each row's z, or (k, k, 1) with no smoother."""
    count, n_rows = functions.shape
    if smoother is None:
        return (functions @ functions.T / n_rows)[..., None]
    first, second = torch.triu_indices(count, count, device=functions.device)
    covariances = functions.new_empty(count, count, n_rows)
    products = functions[first] * functions[second]
    # The smoother shrinks towards zero, and does so fully where z says nothing about the mean, as
    # in a balanced design. Covariances must shrink towards their average instead.
    average = products.mean(-1, keepdim=True)
    covariances[first, second] = covariances[second, first] = average + smoother.smooth(
        products - average
    )
    return covariances


def _functions(latent: Tensor, column: LcitColumn) -> Tensor:
    """Centred. A nominal column has an indicator for each group of classes but the first."""
    if column.nominal:
        marks = indicators(grouped(column.levels)).to(latent)
        marks = marks[1:] if len(marks) > 1 else marks
        marks -= marks.mean(-1, keepdim=True)
        return marks / marks.std(-1, keepdim=True).clamp(min=1e-12)
    functions = ordered_functions(latent)[: n_functions(column)]
    return functions.sub_(functions.mean(-1, keepdim=True))


def n_functions(column: LcitColumn) -> int:
    """How many functions an ordered column gets. One with few values has fewer."""
    return _N_FUNCTIONS if column.continuous else min(3, column.n_levels - 1)


def ordered_functions(latent: Tensor) -> Tensor:
    """The latent, its square, then cosines of its rank: (..., n) -> (..., functions, n)."""
    functions = cosines(math.pi * torch.special.ndtr(latent), _N_FUNCTIONS)
    functions[..., 0, :], functions[..., 1, :] = latent, latent.square().clamp_(max=6)
    return functions


def uncorrelated(functions: Tensor) -> Tensor:
    """Take from each function (..., k, n) what the earlier ones already say."""
    orthonormal, triangle = torch.linalg.qr(functions.mT)
    return orthonormal.mT.mul_(triangle.diagonal(0, -2, -1)[..., None])


def _less_run_means(residual: Tensor, fitted_rank: Tensor, n_runs: int) -> Tensor:
    """Centre runs of rows with similar fits. This removes the roughness that ranking added."""
    runs = (fitted_rank * n_runs).long()
    totals = group_sums(residual, runs, n_runs)
    return residual - totals[runs] / runs.bincount()[runs]
