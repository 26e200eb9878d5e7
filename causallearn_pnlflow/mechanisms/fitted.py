"""A mechanism as parameters, which evaluates and inverts on new rows in the columns' own units.

Beyond a parent's observed range, the mechanism stays as it is at the end of that range, and the
effect (or a class's logit) moves on with its mean slope over the middle 87% of that parent's rows.
A straight line thus carries on exactly, and no curve can run away. Beyond the effect's own range,
its transform carries on with the mean slope of its last stretch.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy.special import log_softmax, logsumexp

from ..inputs.table import Floats
from ..numerics.cdf_flow import Flow
from ..numerics.noise_distribution import NoiseDistribution
from .codings import ClassCoding, Coding, EffectCodings, NumericCoding
from .scales import Scale
from .stack import Parameters


@dataclass(frozen=True, eq=False)
class FittedMechanism(ABC):
    """One column given its parents. Every `parents` below has shape (parents, n)."""

    parameters: Parameters
    parent_codings: Sequence[Coding]

    @abstractmethod
    def quantile(self, shares: Floats, parents: Floats) -> Floats:
        """The effect that uniform `shares` give, in the mechanism's own order of values."""

    @abstractmethod
    def share(self, effect: Floats, parents: Floats, rng: np.random.Generator) -> Floats:
        """The inverse of `quantile`: a draw, if a range of shares gives the effect."""

    @abstractmethod
    def draw_noise(self, n_rows: int, rng: np.random.Generator) -> Floats:
        """Noise for new rows."""

    @abstractmethod
    def noise(self, effect: Floats, parents: Floats, rng: np.random.Generator) -> Floats:
        """Noise that gives each row's effect: a draw, if a range of noise does."""

    @abstractmethod
    def effect(self, noise: Floats, parents: Floats) -> Floats:
        """The effect that some noise gives."""

    @abstractmethod
    def log_density(self, effect: Floats, parents: Floats) -> Floats:
        """In the effect's units, or the log probability of a value that has a mass of its own."""

    @abstractmethod
    def surprise(self, effect: Floats, parents: Floats) -> Floats:
        """Minus the log probability of an effect that is at least as unusual."""

    def within_range(self, parents: Floats) -> Floats:
        """The parents, clipped to the values that were seen."""
        spans = np.array([coding.span for coding in self.parent_codings]).reshape(-1, 2)
        return parents.clip(spans[:, :1], spans[:, 1:])

    def _overshoot(self, response: Callable[[Floats], Floats], parents: Floats) -> Floats | float:
        """What the rule beyond the range adds to a response (..., n) of the clipped parents."""
        inside = self.within_range(parents)
        total: Floats | float = 0.0
        for j in np.flatnonzero((inside != parents).any(1)).tolist():
            rows, coding = inside[j] != parents[j], self.parent_codings[j]
            assert isinstance(coding, NumericCoding)
            near, far = inside[:, rows].copy(), inside[:, rows].copy()
            near[j], far[j] = coding.central_span
            rise = np.subtract(*np.split(response(np.hstack([far, near])), 2, -1))
            added = np.zeros((*rise.shape[:-1], len(rows)))
            added[..., rows] = rise * (parents - inside)[j, rows] / (far[j] - near[j])
            total = total + added
        return total

    def _h_and_log_spread(self, parents: Floats) -> tuple[Floats, Floats]:
        causes = [c.causes(row) for c, row in zip(self.parent_codings, parents, strict=True)]
        rows = torch.tensor(np.reshape(causes, (1, len(parents), 3, parents.shape[1])))
        h, spread = self.parameters.h_and_log_spread(rows)
        return h.numpy(), spread.numpy()


@dataclass(frozen=True, eq=False)
class NumericMechanism(FittedMechanism):
    """``flow(scale(y)) = h(parents) + spread(parents) * noise``, then rounded and clipped."""

    coding: NumericCoding

    @cached_property
    def distribution(self) -> NoiseDistribution:
        """Of the noise."""
        assert self.parameters.log_density is not None
        return NoiseDistribution(self.parameters.log_density.cpu().numpy())

    def transform(self, effect: Floats, side: str = "middle") -> Floats:
        """The increasing map of the effect under which the noise is additive."""
        return self._flow.forward(self._scale.forward(effect, side))[0]

    def quantile(self, shares: Floats, parents: Floats) -> Floats:  # noqa: D102
        return self.effect(self.distribution.quantile(shares), parents)

    def share(self, effect: Floats, parents: Floats, rng: np.random.Generator) -> Floats:  # noqa: D102
        return np.exp(self.distribution.log_below(self.noise(effect, parents, rng)))

    def draw_noise(self, n_rows: int, rng: np.random.Generator) -> Floats:  # noqa: D102
        return self.distribution.quantile(rng.random(n_rows))

    def noise(self, effect: Floats, parents: Floats, rng: np.random.Generator) -> Floats:  # noqa: D102
        lower, upper, _ = self._noise_range(effect, parents)
        return self.distribution.within(lower, upper, rng.random(len(effect)))

    def effect(self, noise: Floats, parents: Floats) -> Floats:  # noqa: D102
        inside = self._inside(noise, self.within_range(parents))
        return self.coding.nearest(inside + self._shift(parents))

    def _shift(self, parents: Floats) -> Floats | float:
        return self._overshoot(lambda rows: self._inside(np.zeros(rows.shape[1]), rows), parents)

    def _inside(self, noise: Floats, parents: Floats) -> Floats:
        h, log_spread = self._h_and_log_spread(parents)
        return self._scale.inverse(self._flow.inverse(h + np.exp(log_spread) * noise))

    def log_density(self, effect: Floats, parents: Floats) -> Floats:  # noqa: D102
        lower, upper, log_spread = self._noise_range(effect, parents)
        effect = effect - self._shift(parents)
        log_slope = self._flow.forward(self._scale.forward(effect))[1] + self._scale.log_slope(
            effect
        )
        with np.errstate(invalid="ignore"):
            density = self.distribution.log_density(lower) + log_slope - log_spread
        return np.where(upper > lower, self.distribution.log_mass(lower, upper), density)

    def surprise(self, effect: Floats, parents: Floats) -> Floats:  # noqa: D102
        lower, upper, _ = self._noise_range(effect, parents)
        tail = np.minimum(self.distribution.log_below(upper), self.distribution.log_above(lower))
        return (-tail - np.log(2)).clip(min=0)

    @property
    def _scale(self) -> Scale:
        return self.coding.scales[self.parameters.scale]

    @cached_property
    def _flow(self) -> Flow:
        return Flow(self.parameters.flow.cpu(), self.coding.scales[1].scores[[1, -2]])

    def _noise_range(self, effect: Floats, parents: Floats) -> tuple[Floats, Floats, Floats]:
        """The least and the most noise that give each effect, and the log spread."""
        h, log_spread = self._h_and_log_spread(self.within_range(parents))
        (low, high), half = self.coding.bounds, self.coding.step / 2
        moved = effect - self._shift(parents)
        lower = np.where(effect == low, -np.inf, self.transform(moved - half, "left"))
        upper = np.where(effect == high, np.inf, self.transform(moved + half, "right"))
        return (lower - h) / np.exp(log_spread), (upper - h) / np.exp(log_spread), log_spread


@dataclass(frozen=True, eq=False)
class CategoricalMechanism(FittedMechanism):
    """The value whose log probability plus its own Gumbel noise is largest.

    This gives counterfactuals that do not depend on the order of the values (Oberst and Sontag
    2019, "Counterfactual off-policy evaluation with Gumbel-max structural causal models").
    """

    coding: ClassCoding

    def log_shares(self, parents: Floats) -> Floats:
        """Each value's log probability, shape (values, n)."""
        logits = self._h_and_log_spread(self.within_range(parents))[0]
        logits += self._overshoot(lambda rows: self._h_and_log_spread(rows)[0], parents)
        logits = log_softmax(logits, axis=0)
        logit = self.coding.classes.clip(max=len(logits) - 1)
        within = self.coding.shares / np.bincount(logit, self.coding.shares)[logit]
        return logits[logit] + np.log(within)[:, None]

    def quantile(self, shares: Floats, parents: Floats) -> Floats:  # noqa: D102
        return self.coding.values[(np.exp(self.log_shares(parents))[:-1].cumsum(0) < shares).sum(0)]

    def share(self, effect: Floats, parents: Floats, rng: np.random.Generator) -> Floats:  # noqa: D102
        chances, own = (
            np.exp(self.log_shares(parents)),
            (self.coding.places(effect), range(len(effect))),
        )
        return chances.cumsum(0)[own] - chances[own] * rng.uniform(1e-6, 1 - 1e-6, len(effect))

    def draw_noise(self, n_rows: int, rng: np.random.Generator) -> Floats:  # noqa: D102
        return rng.gumbel(size=(len(self.coding.values), n_rows))

    def noise(self, effect: Floats, parents: Floats, rng: np.random.Generator) -> Floats:  # noqa: D102
        # The winner's sum is a standard Gumbel draw, and the others' are truncated below it.
        log_shares, noise = self.log_shares(parents), self.draw_noise(len(effect), rng)
        winners = self.coding.places(effect), np.arange(len(effect))
        sums = -np.logaddexp(-(log_shares + noise), -noise[winners])
        sums[winners] = noise[winners] + 1e-9
        return sums - log_shares

    def effect(self, noise: Floats, parents: Floats) -> Floats:  # noqa: D102
        return self.coding.values[(self.log_shares(parents) + noise).argmax(0)]

    def log_density(self, effect: Floats, parents: Floats) -> Floats:  # noqa: D102
        return self.log_shares(parents)[self.coding.places(effect), np.arange(len(effect))]

    def surprise(self, effect: Floats, parents: Floats) -> Floats:  # noqa: D102
        log_shares = self.log_shares(parents)
        own = log_shares[self.coding.places(effect), np.arange(len(effect))]
        return (-logsumexp(log_shares, axis=0, b=log_shares <= own)).clip(min=0)


@dataclass(frozen=True, eq=False)
class TwoPartMechanism(FittedMechanism):
    """A point mass, or else an amount. The noise is the occurrence's two rows and the amount's."""

    atom: float
    occurrence: FittedMechanism
    amount: FittedMechanism

    def quantile(self, shares: Floats, parents: Floats) -> Floats:  # noqa: D102
        mass = np.exp(self.occurrence.log_density(np.ones_like(shares), parents))
        amounts = self.amount.quantile((shares - mass) / (1 - mass).clip(min=1e-300), parents)
        return np.where(shares <= mass, self.atom, amounts)

    def share(self, effect: Floats, parents: Floats, rng: np.random.Generator) -> Floats:  # noqa: D102
        mass = np.exp(self.occurrence.log_density(np.ones_like(effect), parents))
        elsewhere = mass + (1 - mass) * self.amount.share(effect, parents, rng)
        return np.where(effect == self.atom, mass * rng.random(len(effect)), elsewhere)

    def draw_noise(self, n_rows: int, rng: np.random.Generator) -> Floats:  # noqa: D102
        return np.vstack([part.draw_noise(n_rows, rng) for part in (self.occurrence, self.amount)])

    def noise(self, effect: Floats, parents: Floats, rng: np.random.Generator) -> Floats:  # noqa: D102
        at_atom, amounts = effect == self.atom, self.amount.draw_noise(len(effect), rng)
        if not at_atom.all():
            amounts[~at_atom] = self.amount.noise(effect[~at_atom], parents[:, ~at_atom], rng)
        return np.vstack([self.occurrence.noise(1.0 * at_atom, parents, rng), amounts])

    def effect(self, noise: Floats, parents: Floats) -> Floats:  # noqa: D102
        at_atom = self.occurrence.effect(noise[:2], parents) > 0
        return np.where(at_atom, self.atom, self.amount.effect(noise[-1], parents))

    def log_density(self, effect: Floats, parents: Floats) -> Floats:  # noqa: D102
        own = self.occurrence.log_density(1.0 * (effect == self.atom), parents)
        return own + np.where(effect == self.atom, 0, self.amount.log_density(effect, parents))

    def surprise(self, effect: Floats, parents: Floats) -> Floats:  # noqa: D102
        own = self.occurrence.surprise(1.0 * (effect == self.atom), parents)
        return own + np.where(effect == self.atom, 0, self.amount.surprise(effect, parents))


def fitted_mechanism(
    parameters: Parameters, effect: EffectCodings, parent_codings: Sequence[Coding]
) -> FittedMechanism:
    """From a fit, with the parents' codings in their blocks' order."""
    if parameters.occurrence and effect.parts:
        halves = parameters.occurrence, parameters._replace(occurrence=None)
        occurrence, amount = (
            fitted_mechanism(half, EffectCodings(coding), parent_codings)
            for half, coding in zip(halves, effect.parts, strict=True)
        )
        return TwoPartMechanism(parameters, parent_codings, effect.atom, occurrence, amount)
    if isinstance(effect.whole, ClassCoding):
        return CategoricalMechanism(parameters, parent_codings, effect.whole)
    return NumericMechanism(parameters, parent_codings, effect.whole)
