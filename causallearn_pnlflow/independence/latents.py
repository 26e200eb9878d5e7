"""The fast LCIT's latents: what a conditioning set leaves unexplained in a variable."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ..flows.cdf_flow import binned_slopes, flow_terms
from ..flows.newton import Grams, Jacobian, fit_gaussian
from ..flows.ranks import normal_scores
from .columns import Column
from .dictionary import Units, base_dictionary, cosines, join
from .pursuit import missing_units

N_FUNCTIONS = 6

_PRIOR_ROUNDS = 3
_PURSUIT_ROUNDS = 2
# Shrinkage leaves a bias that x and y share, so the fit is freer than prediction would want.
_UNDERSMOOTHING = 10.0


class Latent(NamedTuple):
    """Functions of a variable's latent, each with mean zero given the conditioning set."""

    functions: Tensor  # (at most N_FUNCTIONS, n), from the slowest to the fastest varying
    leverage: Tensor  # (n,), how much of each row the regression took


class Conditioning:
    """A conditioning set, with the work that all variables given it can share."""

    def __init__(self, given: Sequence[Column]) -> None:
        self.given = given
        self.units = base_dictionary(given)
        self.gram = self.units.values @ self.units.values.T


class _Regression(NamedTuple):
    """A flow and a ridge regression, on the units that earned a place."""

    transformed: Tensor  # (n,)
    units: Tensor  # (p, n)
    gram: Tensor
    variances: Tensor
    factor: Tensor  # Cholesky factor of the penalised Gram matrix

    def fitted(self, targets: Tensor) -> Tensor:
        """Smooth each row of (m, n)."""
        return torch.cholesky_solve(self.units @ targets.T, self.factor).T @ self.units


def marginal_latent(column: Column) -> Latent:
    """The latent given nothing: the variable's own normal scores."""
    functions = _functions(column.scores, column)
    return Latent(functions - functions.mean(-1, keepdim=True), torch.zeros_like(column.scores))


@torch.inference_mode()
def conditional_latent(column: Column, conditioning: Conditioning) -> Latent:
    """Map a variable through its conditional distribution, and centre functions of the result.

    The post-nonlinear model supplies the location and a second regression the scale. A discrete
    variable has no continuous latent, so functions of the variable itself are centred instead.
    """
    regression = _regress(column, conditioning)
    whitened = torch.linalg.solve_triangular(regression.factor, regression.units, upper=False)
    leverage = whitened.square().sum(0).clamp(max=0.99)
    latent = column.scores
    if column.continuous:
        fitted = (whitened @ regression.transformed) @ whitened
        residual = (regression.transformed - fitted) / (1 - leverage).sqrt()
        latent = normal_scores(residual / _spread(residual, fitted, conditioning.given))
    functions = _functions(latent, column)
    return Latent(functions - (functions @ whitened.T) @ whitened, leverage)


def _functions(latent: Tensor, column: Column) -> Tensor:
    """The latent, its square, then cosines of its rank; a column with few values has fewer."""
    waves = cosines(math.pi * torch.special.ndtr(latent), N_FUNCTIONS)[2:]
    functions = torch.cat([torch.stack([latent, latent.square().clamp(max=6)]), waves])
    functions = functions[: N_FUNCTIONS if column.continuous else min(3, column.n_levels - 1)]
    return functions - functions.mean(-1, keepdim=True)


def _regress(column: Column, conditioning: Conditioning) -> _Regression:
    scores = column.scores
    if column.continuous:
        terms = flow_terms(scores)[0]
        jacobian = Jacobian(*binned_slopes(len(scores), scores.device))
    else:
        terms = scores[None]
        jacobian = Jacobian(scores.new_ones(1, 1, 1), scores.new_full((1,), len(scores)))
    units = conditioning.units
    regression = _fit(terms, jacobian, units, conditioning.gram)
    for _ in range(_PURSUIT_ROUNDS if len(conditioning.given) > 1 else 0):
        fitted = regression.fitted(regression.transformed[None])[0]
        residual = regression.transformed - fitted
        blocks = missing_units(conditioning.given, residual, fitted / residual.std())
        if not blocks:
            break
        units = join([units, *blocks])
        regression = _fit(terms, jacobian, units, units.values @ units.values.T)
    return regression


def _fit(terms: Tensor, jacobian: Jacobian, units: Units, gram: Tensor) -> _Regression:
    n_rows = terms.shape[1]
    # The added diagonal keeps the flow finite where the conditioning set determines the variable.
    own = terms @ terms.T + 1e-6 * n_rows * torch.eye(len(terms)).to(terms)
    grams = Grams(gram[None], (units.values @ terms.T)[None], own[None])
    fit = fit_gaussian(grams, jacobian, units.shapes, _PRIOR_ROUNDS)
    variances = _UNDERSMOOTHING * fit.prior_variances[0]
    kept = (variances * gram.diagonal() > 0.3).nonzero()[:, 0]
    gram, variances = gram[kept[:, None], kept], variances[kept]
    factor = torch.linalg.cholesky(gram + variances.reciprocal().diag())
    return _Regression(fit.flow_weights[0] @ terms, units.values[kept], gram, variances, factor)


def _spread(residual: Tensor, fitted: Tensor, given: Sequence[Column]) -> Tensor:
    """A smooth estimate of the residual's size at each row, up to a constant."""
    angles = [column.angles for column in given]
    angles.append(math.pi * torch.special.ndtr(normal_scores(fitted)))
    units = cosines(torch.stack(angles), 4).flatten(0, 1)
    units = units - units.mean(-1, keepdim=True)
    size = residual.abs() + 0.2 * residual.abs().median() + 1e-12
    log_size = size.log() - size.log().mean()
    gram = units @ units.T + 30 * torch.eye(len(units)).to(units)
    return (torch.linalg.solve(gram, units @ log_size) @ units).exp()
