"""A noise whose shape follows the parents: each row is in one of two unobserved regimes.

    transform(y) = h_k(parents) + spread_k * noise,    P(k = 1) = expit(gate(parents))

This is a mixture of experts (Jacobs et al. 1991) whose regimes share one learnt noise law. It
describes a treatment to which only a few respond, or a delay that is passed on half the time. Only
`fit_model` tries it, and only where the best other family's noise still depends on a parent.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import chdtrc
from torch import Tensor
from torch.nn.functional import logsigmoid

from ..inputs.table import Floats
from ..numerics.noise_distribution import NoiseDistribution
from ..numerics.noise_law import NoiseLaw, Placement, fit_noise_law, floored, normal_law
from .basis import Basis, Block, stacked_causes
from .columns import Column
from .continuous import jacobian_gains
from .design import Design, designs
from .families import Regression, Stack, plain_families
from .interactions import with_interactions
from .parameters import MAX_LOG_SPREAD, TWO_REGIMES, Fit, Parameters
from .scales import MEASURED, NORMAL_SCORES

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
# More rows would not change which start is best.
_ROWS_FOR_STARTS = 1500
# A regime of fewer rows is a few outliers, and would give away their values.
_MIN_REGIME_ROWS = 10
# Of each weight, in units of the residual or of log odds. It keeps a gate finite.
_PRIOR_VARIANCE = 25.0


def with_regimes(
    effect: Column,
    parents: Sequence[Column],
    weights: Tensor,
    rival: Fit,
    like: Parameters | None = None,
) -> Parameters:
    """Two regimes if their evidence beats the rival's, or else the rival.

    They are tried on the measured effect, and after a flow if the rival has a transform too. A fit
    to some of the rows looks only for regimes `like` those of the fit to all of them, if any.
    """
    best = rival.evidence, rival.parameters
    scales = [MEASURED] if rival.parameters.scale == MEASURED else [MEASURED, NORMAL_SCORES]
    if like:
        scales = [like.scale] if like.family == TWO_REGIMES else []
    if scales and effect.kind.has_units and (shaping := _shaping(parents, weights, rival.noise)):
        (design,) = designs([effect], [parents], [weights])
        for scale in scales:
            found = _fit(_trend(design, scale), shaping, like, to_beat=best[0])
            best = max(best, found, key=lambda fit: fit[0])
    return best[1]


def _fit(
    trend: Regression, shaping: list[int], like: Parameters | None, to_beat: float
) -> tuple[float, Parameters]:
    """The evidence and the parameters of two regimes, with the trend's transform and curves."""
    design, k = trend.design, trend.n_terms
    used = design.row_weights > 0
    row_weights, functions, gains = (
        own[..., used].cpu().numpy()
        for own in (
            design.row_weights,
            trend.gathered(*trend.functions),
            jacobian_gains(Stack([trend]))[0],
        )
    )
    units, target = functions[:-k], trend.flow @ functions[-k:]
    span, n_rows = _span(trend, shaping, units, row_weights), row_weights.sum()
    mixture = _Mixture(
        *(torch.tensor(own, device="cpu") for own in (target, span @ units, row_weights))
    )
    # The trend has paid for one regime's weights, and for one spread.
    cost = trend.occam + trend.cost - row_weights @ gains
    cost += (2 * len(span) + 1) / 2 * np.log(n_rows) + _COST + _COST_PER_ROW * n_rows
    start = (
        mixture.start_like(like, stacked_causes(design.parents)[..., used].cpu())
        if like
        else mixture.best_start()
    )
    weights, law = mixture.fit(*start, to_beat + cost)
    # Without the law's floor, or regimes could win by writing off a heavy tail as outliers.
    noise, log_factors = mixture.noise(weights)
    joint = (
        NoiseDistribution(law.unfloored[0].numpy()).log_density(noise.numpy()) + log_factors.numpy()
    )
    log_densities = np.logaddexp(*joint)
    enough = np.exp(joint - log_densities).sum(1).min() >= _MIN_REGIME_ROWS
    evidence = row_weights @ log_densities - cost - float(law.complexity)
    spread_basis = trend.basis.limited(0)
    log_spread = np.zeros((3, spread_basis.starts[-1]))
    log_spread[:2, 0] = weights[-2:]
    return evidence if enough else -np.inf, Parameters(
        TWO_REGIMES,
        trend.scale,
        trend.basis,
        torch.from_numpy(trend.pairs),
        torch.from_numpy(trend.flow),
        torch.tensor(weights[:-2].reshape(3, -1) @ span, device="cpu"),
        spread_basis,
        torch.tensor(log_spread, device="cpu"),
        law.unfloored[0],
    )


def _shaping(parents: Sequence[Column], weights: Tensor, noise: Tensor) -> list[int]:
    """The places of the parents on which the noise still depends, by a chi-square test."""
    n_parents, used = len(parents), weights > 0
    basis = Basis(tuple(Block.of(own, n_parents) for own in parents))
    row_weights, waves = weights[used], basis.waves(stacked_causes(parents))[0][..., used]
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


def _trend(design: Design, scale: int) -> Regression:
    """The best regression of the effect on a scale, under Gaussian noise."""
    rivals = plain_families([design], [[scale]])
    curves = Stack(rivals[1:])
    stack = Stack(rivals + with_interactions(rivals[1:], curves.noise(curves.weights)))
    rows = stack.slopes().log() - stack.noise(stack.weights).square() / 2
    costs = [own.occam + own.cost for own in stack.regressions]
    return stack.regressions[((rows @ design.row_weights).cpu().numpy() - costs).argmax()]


def _span(trend: Regression, parents: list[int], units: Floats, row_weights: Floats) -> Floats:
    """Orthonormal mixtures of the units that span a constant, the trend and some parents' lines."""
    lines = trend.basis.places(trend.basis.limited(0))
    starts = trend.basis.starts
    own = [0, *(k for k in lines for j in parents if starts[j] <= k < starts[j + 1])]
    span = np.vstack([np.eye(len(units))[own], -trend.weights[: -trend.n_terms]])
    rows = span @ units
    sizes, axes = np.linalg.eigh(rows * row_weights @ rows.T / row_weights.sum())
    kept = sizes > 1e-9 * sizes[-1]
    found: Floats = (axes[:, kept] / np.sqrt(sizes[kept])).T @ span
    return found


class _Mixture(NamedTuple):
    """Its weights are those of h_0, h_1 and the gate on the units, and then two log spreads."""

    target: Tensor
    units: Tensor  # orthonormal
    row_weights: Tensor

    def best_start(self) -> tuple[Floats, NoiseLaw]:
        """The best of a few fits under Gaussian noise."""
        law, climbed = normal_law(self.row_weights.sum()[None]), []
        mean, one = self._projected(torch.stack([self.target, torch.ones_like(self.target)]))
        residual = self.target.numpy() - mean @ self.units.numpy()
        # Evenly spaced ranks of the residual give a rare regime its share of the rows.
        step = -(-len(residual) // _ROWS_FOR_STARTS)
        rows = residual.argsort()[step // 2 :: step]
        few = _Mixture(self.target[rows], self.units[:, rows], step * self.row_weights[rows])
        for share in _STARTS:
            low, high = np.quantile(residual, [share / 2, (1 + share) / 2])
            gate = np.log(1 / share - 1) * one
            start = np.concatenate([mean + low * one, mean + high * one, gate, [-0.5, -0.5]])
            climbed.append(few._climb(start, law))
        return max(climbed, key=lambda found: found[1])[0], law

    def start_like(self, other: Parameters, causes: Tensor) -> tuple[Floats, NoiseLaw]:
        """Another fit's gate, spreads and law, and its regimes' distances from their mean."""
        assert other.log_density is not None
        h, log_spread = other._replace(offset=None).h_and_log_spread(causes)
        h[:2] += self.target - torch.lerp(h[0], h[1], h[2].sigmoid())
        n_rows = self.row_weights.sum()[None]
        law = normal_law(n_rows)._replace(log_density=floored(other.log_density[None], n_rows))
        return np.append(self._projected(h), log_spread[:2, 0].numpy()), law

    def fit(self, weights: Floats, law: NoiseLaw, to_beat: float) -> tuple[Floats, NoiseLaw]:
        """The law and the weights take turns, while their log likelihood could reach `to_beat`."""
        reached = -np.inf
        for done in range(_ROUNDS):
            noise, log_factors = self.noise(weights)
            placement = Placement.of(noise.view(1, -1))
            joint = placement.read(law.log_density).view(2, -1) + log_factors
            counts = (joint.softmax(0) * self.row_weights).view(1, -1)
            law = fit_noise_law(placement, counts, steps=4, start=law if done else None)
            before, (weights, reached) = reached, self._climb(weights, law)
            if reached - before < max(0.5, (to_beat - reached) / (_ROUNDS - done)):
                break
        return weights, law

    def noise(self, weights: Floats) -> tuple[Tensor, Tensor]:
        """In each regime (2, n), and the log of the regime's chance over its spread."""
        own = torch.from_numpy(weights)
        h, log_spread = own[:-2].view(3, -1) @ self.units, own[-2:, None]
        second = logsigmoid(h[2])
        return (self.target - h[:2]) / log_spread.exp(), torch.stack(
            [second - h[2], second]
        ) - log_spread

    def _projected(self, values: Tensor) -> Floats:
        return (values * self.row_weights @ self.units.T / self.row_weights.sum()).numpy()

    def _climb(self, start: Floats, law: NoiseLaw) -> tuple[Floats, float]:
        """Better weights, and their log likelihood less the prior's penalty."""
        n_rows, weighted = float(self.row_weights.sum()), (self.units * self.row_weights).T

        def loss(weights: Floats) -> tuple[float, Floats]:
            noise, log_factors = self.noise(weights)
            placement, spreads = Placement.of(noise.view(1, -1)), np.exp(weights[-2:])
            joint = placement.read(law.log_density).view(2, -1).add_(log_factors).exp_()
            densities = joint.sum(0)
            chances = joint.div_(densities)
            pulls = placement.read(law.slopes).view(2, -1).mul_(chances).neg_()
            on_gate = chances[1:] - log_factors[1:].exp() * spreads[1]
            on_h = (torch.cat([pulls, on_gate]) @ weighted).numpy() / np.append(spreads, 1)[:, None]
            rise = np.append(on_h, ((pulls * noise - chances) @ self.row_weights).numpy())
            # The prior holds the gate and the difference between the regimes, but not their mean.
            first, other, odds = weights[:-2].reshape(3, -1)
            held = np.concatenate([first - other, other - first, odds, [0, 0]]) / _PRIOR_VARIANCE
            total = weights @ held / 2 - float(self.row_weights @ densities.log_())
            return total / n_rows, (held - rise) / n_rows

        bounds = [(None, None)] * (len(start) - 2) + [(-MAX_LOG_SPREAD, MAX_LOG_SPREAD)] * 2
        # A step that gains under a hundredth of a nat ends the climb.
        options = {"maxiter": _STEPS, "ftol": 0.01 / n_rows}
        found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
        return found.x, -n_rows * float(found.fun)
