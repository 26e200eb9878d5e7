"""A noise whose shape follows the parents: each row is in one of two unobserved regimes.

    transform(y) = h_k(parents) + spread_k * noise,    P(k = 1) = expit(gate(parents))

This is a mixture of experts (Jacobs et al. 1991) whose regimes share one learnt noise law. It
describes a treatment to which only a few respond, or a delay that is passed on half the time. Only
`fit_model` tries it, and only where the best other family's noise still depends on a parent.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import chdtrc, expit, log_expit
from torch import Tensor

from ..inputs.table import Floats
from ..numerics.gaussian import weigh
from ..numerics.noise_distribution import NoiseDistribution
from ..numerics.noise_law import NoiseLaw, Placement, fit_noise_law, noise_grid, normal_law
from .continuous import jacobian_gains
from .families import Regression, additive, linear, post_nonlinear
from .interactions import with_interactions
from .scales import MEASURED, NORMAL_SCORES
from .stack import MAX_LOG_SPREAD, TWO_REGIMES, Fit, Parameters, Stack

# The chance that noise of one shape gets this second fit, which costs time but not accuracy.
_LEVEL = 0.01
# Powers of the noise's normal scores, which stand for its location, spread, skew and tails.
_N_SHAPES = 4
_MAX_PARENTS = 3
# Log prior odds against regimes, in nats and in nats per row. Two regimes can mimic any small
# flaw of another family, and would then follow the parents less well than that family does.
_COST, _COST_PER_ROW = 6.0, 0.004
# The second regime starts as the rows above each of these quantiles of the residual.
_STARTS = (0.5, 0.9, 0.1)
_ROUNDS, _STEPS = 8, 15
# A regime of fewer rows is a few outliers, and would give away their values.
_MIN_REGIME_ROWS = 10
# Of each weight, in units of the residual or of log odds. It keeps a gate finite.
_PRIOR_VARIANCE = 25.0


def with_regimes(stack: Stack, rival: Fit) -> Parameters:
    """For a stack of one, two regimes if their evidence beats the rival's, or else the rival.

    They are tried on the measured effect, and after a flow if the rival has a transform too.
    """
    fits = [(rival.evidence, rival.parameters)]
    if stack.effects[0].kind.has_units and (shaping := _shaping_parents(stack, rival.noise)):
        scales = [MEASURED] if rival.parameters.scale == MEASURED else [MEASURED, NORMAL_SCORES]
        fits += [_fit(stack, _trend(stack, scale), shaping) for scale in scales]
    return max(fits, key=lambda fit: fit[0])[1]


def _fit(stack: Stack, trend: Regression, shaping: list[int]) -> tuple[float, Parameters]:
    """The evidence and the parameters of two regimes, with the trend's transform and curves."""
    used, flow = stack.row_weights[0] > 0, trend.weights[:, : trend.n_terms]
    jacobian = jacobian_gains(stack, trend, trend.weights)
    row_weights, units, target, gains = (
        own[0][..., used].cpu().numpy()
        for own in (stack.row_weights, trend.units, weigh(flow, trend.terms), jacobian)
    )
    span, n_rows = _span(trend, shaping, units, row_weights), row_weights.sum()
    mixture = _Mixture(target, span @ units, row_weights)
    weights, law = mixture.fit()
    # Without the law's floor, or regimes could win by writing off a heavy tail as outliers.
    exact = NoiseDistribution(law.unfloored[0].numpy()).log_density
    log_densities, second, _ = mixture.evaluate(weights, exact)
    # The trend has paid for one regime's weights, and for one spread.
    complexity = float(trend.occam + trend.cost) + float(law.complexity)
    complexity += (2 * len(span) + 1) / 2 * np.log(n_rows) + _COST + _COST_PER_ROW * n_rows
    enough = min(second.sum(), (1 - second).sum()) >= _MIN_REGIME_ROWS
    spread_basis = trend.basis.limited(0)
    log_spread = np.zeros((3, spread_basis.starts[-1]))
    log_spread[:2, 0] = weights[-2:]
    return row_weights @ (log_densities + gains) - complexity if enough else -np.inf, Parameters(
        TWO_REGIMES,
        trend.scale,
        trend.basis,
        trend.pairs[0],
        flow[0],
        torch.tensor(weights[:-2].reshape(3, -1) @ span, device="cpu"),
        spread_basis,
        torch.tensor(log_spread, device="cpu"),
        law.unfloored[0],
    )


def _shaping_parents(stack: Stack, noise: Tensor) -> list[int]:
    """The places of the parents on which the noise still depends, by a chi-square test."""
    n_parents, used = len(stack.basis.blocks), stack.row_weights[0] > 0
    row_weights, waves = stack.row_weights[0, used], stack.basis.waves(stack.causes)[0][..., used]
    ranks = (noise[used].argsort().argsort() + 0.5).double() / len(row_weights)
    powers = torch.linalg.vander(torch.special.ndtri(ranks), N=1 + _N_SHAPES)
    shapes = torch.linalg.qr(powers).Q[:, 1:] * len(ranks) ** 0.5
    waves = waves - (waves @ row_weights)[..., None] / row_weights.sum()
    weighted = waves * row_weights
    sums, chance = weighted @ shapes, weighted @ waves.mT
    inverse = torch.linalg.pinv(chance, atol=1e-8, rtol=1e-8)
    freedom = _N_SHAPES * (inverse * chance).sum((1, 2)).round().clamp(min=1)
    p_values = chdtrc(freedom.cpu().numpy(), (sums * (inverse @ sums)).sum((1, 2)).cpu().numpy())
    return [j for j in p_values.argsort()[:_MAX_PARENTS] if p_values[j] < _LEVEL / n_parents]


def _trend(stack: Stack, scale: int) -> Regression:
    """The best regression of the effect on a scale, under Gaussian noise."""

    def evidence(own: Regression) -> float:
        rows = own.log_slopes(own.weights) - own.noise(own.weights).square() / 2
        return float((rows * stack.row_weights).sum() - own.occam - own.cost)

    curves = post_nonlinear(stack) if scale == NORMAL_SCORES else additive(stack, scale, None)
    products = with_interactions(stack, curves, curves.noise(curves.weights), curves.members)
    return max(linear(stack, scale), curves, *products, key=evidence)


def _span(trend: Regression, parents: list[int], units: Floats, row_weights: Floats) -> Floats:
    """Orthonormal mixtures of the units that span a constant, the trend and some parents' lines."""
    lines = trend.basis.places(trend.basis.limited(0))
    starts = trend.basis.starts
    own = [0, *(k for k in lines for j in parents if starts[j] <= k < starts[j + 1])]
    span = np.vstack([np.eye(len(units))[own], trend.weights[0, trend.n_terms :].cpu().numpy()])
    rows = span @ units
    sizes, axes = np.linalg.eigh(rows * row_weights @ rows.T / row_weights.sum())
    kept = sizes > 1e-9 * sizes[-1]
    found: Floats = (axes[:, kept] / np.sqrt(sizes[kept])).T @ span
    return found


def _floored(law: NoiseLaw) -> Callable[[Floats], Floats]:
    """The log density that a fit climbs, in which an outlier has a fixed cost."""
    return lambda noise: np.interp(noise, noise_grid().numpy(), law.log_density[0].numpy())


class _Mixture(NamedTuple):
    """Its weights are those of h_0, h_1 and the gate on the units, and then two log spreads."""

    target: Floats
    units: Floats
    row_weights: Floats

    def fit(self) -> tuple[Floats, NoiseLaw]:
        """From the best start under Gaussian noise, the law and the weights take turns."""
        law = normal_law(torch.tensor([self.row_weights.sum()], device="cpu"))
        starts = (self._climb(self._start(share), law) for share in _STARTS)
        weights, loss = min(starts, key=lambda found: found[1])
        for done in range(_ROUNDS):
            _, second, noise = self.evaluate(weights, _floored(law))
            counts = torch.from_numpy(np.array([1 - second, second]) * self.row_weights).view(1, -1)
            placement = Placement.of(torch.tensor(noise, device="cpu").view(1, -1))
            law = fit_noise_law(placement, counts, steps=4, start=law if done else None)
            before, (weights, loss) = loss, self._climb(weights, law)
            if (before - loss) * self.row_weights.sum() < 0.5:
                break
        return weights, law

    def evaluate(
        self, weights: Floats, log_density: Callable[[Floats], Floats]
    ) -> tuple[Floats, Floats, Floats]:
        """Each row's log density, its chance of the second regime, and its noise (2, n)."""
        h, log_spread = weights[:-2].reshape(3, -1) @ self.units, weights[-2:, None]
        noise = (self.target - h[:2]) * np.exp(-log_spread)
        joint = log_density(noise) - log_spread
        joint[1] += h[2]
        return np.logaddexp(*joint) + log_expit(-h[2]), expit(joint[1] - joint[0]), noise

    def _start(self, share: float) -> Floats:
        def projected(values: Floats) -> Floats:
            found: Floats = self.units @ (values * self.row_weights) / self.row_weights.sum()
            return found

        mean, one = projected(self.target), projected(np.ones_like(self.target))
        residual = self.target - mean @ self.units
        low, high = np.quantile(residual, [share / 2, (1 + share) / 2])
        gate = np.log(1 / share - 1) * one
        return np.concatenate([mean + low * one, mean + high * one, gate, [-0.5, -0.5]])

    def _climb(self, start: Floats, law: NoiseLaw) -> tuple[Floats, float]:
        """Better weights, and their loss for each row."""
        grid, n_rows = noise_grid().numpy(), self.row_weights.sum()
        slopes = np.gradient(law.log_density[0].numpy(), grid)

        def loss(weights: Floats) -> tuple[float, Floats]:
            log_densities, second, noise = self.evaluate(weights, _floored(law))
            counts = np.array([1 - second, second]) * self.row_weights
            pulls = -np.interp(noise, grid, slopes, 0, 0) * counts
            gate = expit(weights[:-2].reshape(3, -1)[2] @ self.units)
            on_h = np.vstack(
                [pulls * np.exp(-weights[-2:, None]), counts[1] - gate * self.row_weights]
            )
            rise = np.r_[(on_h @ self.units.T).ravel(), (pulls * noise - counts).sum(1)]
            # The prior holds the gate and the difference between the regimes, but not their mean.
            first, other, odds = weights[:-2].reshape(3, -1)
            held = np.r_[first - other, other - first, odds, 0, 0] / _PRIOR_VARIANCE
            total = weights @ held / 2 - self.row_weights @ log_densities
            return total / n_rows, (held - rise) / n_rows

        bounds = [(None, None)] * (len(start) - 2) + [(-MAX_LOG_SPREAD, MAX_LOG_SPREAD)] * 2
        found = minimize(
            loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": _STEPS}
        )
        return found.x, float(found.fun)
