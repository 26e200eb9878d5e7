"""A mechanism as parameters, which evaluates and inverts on new rows in the columns' own units.

Beyond a parent's observed range, the mechanism stays as it is at the end of that range, and the
effect (or a class's logit) moves on with its mean slope over the middle 87% of that parent's rows.
A straight line thus carries on exactly, and no curve can run away. An effect that is modelled in
logs falls along its line in logs, and so never reaches 0. Beyond the effect's own range, its
transform carries on with the mean slope of its last stretch.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy.special import log_expit, log_softmax, logsumexp

from ..inputs.table import Floats
from ..numerics.cdf_flow import Flow
from ..numerics.noise_distribution import NoiseDistribution
from .codings import ClassCoding, Coding, EffectCodings, NumericCoding
from .parameters import TWO_REGIMES, Parameters
from .scales import MEASURED, Scale

# In units of the noise. Halving alone would reach it well within the steps.
_TOLERANCE, _MAX_STEPS = 1e-9, 80
# In logs. Dividing by such a factor overflows nothing.
_MAX_FALL = 100.0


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

    def h_and_log_spread(self, parents: Floats) -> tuple[Floats, Floats]:
        """For parents that are `within_range`."""
        # Every row has the same parents where they were set, so one stands for all.
        if (n_rows := parents.shape[1]) > 1 and (parents == parents[:, :1]).all():
            h, log_spread = self.h_and_log_spread(parents[:, :1])
            return h.repeat(n_rows, -1), log_spread.repeat(n_rows, -1)
        causes = [c.causes(row) for c, row in zip(self.parent_codings, parents, strict=True)]
        rows = torch.tensor(
            np.reshape(causes, (1, len(parents), 3, parents.shape[1])), device="cpu"
        )
        found = self.parameters.h_and_log_spread(rows)
        return found[0].numpy(), found[1].numpy()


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

    def untransform(self, transformed: Floats) -> Floats:
        """The inverse of `transform`."""
        return self._scale.inverse(self._flow.inverse(transformed))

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
        factor, shift = self._beyond(parents)
        return self.coding.nearest(factor * inside + shift)

    def _beyond(self, parents: Floats) -> tuple[Floats | float, Floats | float]:
        """The factor and the shift that the rule beyond the range gives the effect."""

        def typical(rows: Floats) -> Floats:
            return self._inside(np.zeros(rows.shape[1]), rows)

        shift = self._overshoot(typical, parents)
        if not self.parameters.proportional:
            return 1.0, shift
        logs = self._overshoot(lambda rows: self._scale.forward(typical(rows)), parents)
        logs = np.clip(logs * self.coding.scales[2].spread, -_MAX_FALL, 0)
        return np.exp(logs), np.where(logs < 0, 0, np.maximum(shift, 0))

    def _inside(self, noise: Floats, parents: Floats) -> Floats:
        h, log_spread = self.h_and_log_spread(parents)
        return self.untransform(h + np.exp(log_spread) * noise)

    def log_density(self, effect: Floats, parents: Floats) -> Floats:  # noqa: D102
        lower, upper, log_spread = self._noise_range(effect, parents)
        factor, shift = self._beyond(parents)
        effect, log_spread = (effect - shift) / factor, log_spread + np.log(factor)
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
        h, log_spread = self.h_and_log_spread(self.within_range(parents))
        lower, upper = self._cell(effect, *self._beyond(parents))
        return (lower - h) / np.exp(log_spread), (upper - h) / np.exp(log_spread), log_spread

    def _cell(
        self, effect: Floats, factor: Floats | float = 1.0, shift: Floats | float = 0.0
    ) -> tuple[Floats, Floats]:
        """The least and the greatest transformed value that would be recorded as each effect."""
        (low, high), half = self.coding.bounds, self.coding.step / 2
        lower = self.transform((effect - shift - half) / factor, "left")
        upper = self.transform((effect - shift + half) / factor, "right")
        return np.where(effect == low, -np.inf, lower), np.where(effect == high, np.inf, upper)


@dataclass(frozen=True, eq=False)
class RegimeMechanism(NumericMechanism):
    """A mixture of two numeric mechanisms that share a transform and a noise law.

    A row's regime is unknown, so its noise is the value of that law at the row's rank in the
    mixture. Beyond the data each regime follows its own line, and their chances stay as they were.
    After a flow they move together in the effect's units, since no row teaches the flow out there.
    """

    def noise(self, effect: Floats, parents: Floats, rng: np.random.Generator) -> Floats:  # noqa: D102
        regimes = self._regimes(parents)
        lower, upper = (
            np.where(np.isinf(end), end, self._ranked(np.where(np.isinf(end), 0, end), regimes))
            for end in self._cell(effect, *self._beyond(parents))
        )
        return self.distribution.within(lower, np.maximum(lower, upper), rng.random(len(effect)))

    def effect(self, noise: Floats, parents: Floats) -> Floats:  # noqa: D102
        # Newton's steps, within a bracket that starts as the two regimes' own quantiles.
        regimes = self._regimes(parents)
        own = regimes[0] + np.exp(regimes[1]) * noise
        found: Floats = np.where(regimes[2, 0] > regimes[2, 1], own[0], own[1])
        low, high, rows = own.min(0), own.max(0), np.arange(len(noise))
        for _ in range(_MAX_STEPS):
            at, part = found[rows], regimes[..., rows]
            ranked = self._ranked(at, part)
            excess = ranked - noise[rows]
            low[rows], high[rows] = np.where(excess < 0, [at, high[rows]], [low[rows], at])
            log_slope = self._log_density(at, part) - self.distribution.log_density(ranked)
            step = excess * np.exp(-log_slope.clip(min=-50))
            near = np.abs(step) <= (high - low)[rows] / 2 + _TOLERANCE
            found[rows] = np.where(near, at - step, (low + high)[rows] / 2)
            if not len(rows := rows[np.abs(found[rows] - at) > _TOLERANCE]):
                break
        return self.coding.nearest(self.untransform(found) + self._beyond(parents)[1])

    def log_density(self, effect: Floats, parents: Floats) -> Floats:  # noqa: D102
        regimes, (lower, upper) = self._regimes(parents), self._cell(effect, *self._beyond(parents))
        h, log_spread, log_chances = regimes
        masses = self.distribution.log_mass(*((e - h) / np.exp(log_spread) for e in (lower, upper)))
        effect = effect - self._beyond(parents)[1]
        log_slope = self._flow.forward(self._scale.forward(effect))[1]
        density = self._log_density(self.transform(effect), regimes) + log_slope
        density += self._scale.log_slope(effect)
        return np.where(upper > lower, np.logaddexp(*(masses + log_chances)), density)

    def surprise(self, effect: Floats, parents: Floats) -> Floats:
        """A value is as usual as either regime finds it, so one between the two is surprising."""
        h, log_spread, log_chances = self._regimes(parents)
        lower, upper = (
            (end - h) / np.exp(log_spread) for end in self._cell(effect, *self._beyond(parents))
        )
        tails = np.minimum(self.distribution.log_below(upper), self.distribution.log_above(lower))
        tails += np.log(2) + log_chances - log_chances.max(0)
        return (-np.logaddexp(*tails)).clip(min=0)

    def _beyond(self, parents: Floats) -> tuple[float, Floats | float]:
        def typical(rows: Floats) -> Floats:
            h, _, log_chances = self._regimes(rows)
            found: Floats = (np.exp(log_chances) * [self.untransform(own) for own in h]).sum(0)
            return found

        return 1.0, 0.0 if self.parameters.scale == MEASURED else self._overshoot(typical, parents)

    def _regimes(self, parents: Floats) -> Floats:
        """Their h, their log spreads and their log chances, shape (3, 2, n)."""
        h, log_spread = self.h_and_log_spread(self.within_range(parents))
        if self.parameters.scale == MEASURED:
            h[:2] += self._overshoot(lambda rows: self.h_and_log_spread(rows)[0][:2], parents)
        return np.array([h[:2], log_spread[:2], log_expit([-h[2], h[2]])])

    def _ranked(self, transformed: Floats, regimes: Floats) -> Floats:
        own, law = (transformed - regimes[0]) / np.exp(regimes[1]), self.distribution
        return law.at_tails(
            *(np.logaddexp(*(regimes[2] + tail(own))) for tail in (law.log_below, law.log_above))
        )

    def _log_density(self, transformed: Floats, regimes: Floats) -> Floats:
        h, log_spread, log_chances = regimes
        own = self.distribution.log_density((transformed - h) / np.exp(log_spread))
        found: Floats = np.logaddexp(*(own - log_spread + log_chances))
        return found


@dataclass(frozen=True, eq=False)
class CategoricalMechanism(FittedMechanism):
    """The value whose log probability plus its own Gumbel noise is largest.

    This gives counterfactuals that do not depend on the order of the values (Oberst and Sontag
    2019, "Counterfactual off-policy evaluation with Gumbel-max structural causal models").
    """

    coding: ClassCoding

    def log_shares(self, parents: Floats) -> Floats:
        """Each value's log probability, shape (values, n)."""
        logits = self.h_and_log_spread(self.within_range(parents))[0]
        logits += self._overshoot(lambda rows: self.h_and_log_spread(rows)[0], parents)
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
    kind = RegimeMechanism if parameters.family == TWO_REGIMES else NumericMechanism
    return kind(parameters, parent_codings, effect.whole)
