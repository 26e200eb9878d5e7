"""The mean of an outcome when a treatment is set, and its interval."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ..inputs.table import Floats
from .intervals import Answers, interval
from .means import N_DRAWS, N_REFIT_DRAWS, drawn_columns, mean_outcomes
from .overlap import unsupported_error
from .paired_halves import paired_estimate
from .refits import Fits
from .system import System

# Small repeated simulations, whose variance gives the Monte Carlo error of the large one.
_N_SIMULATIONS = 4


class Question(NamedTuple):
    """With `contrast`, each mean is a difference from the mean at the last value."""

    treatment: int
    outcome: int
    values: Floats
    contrast: bool

    def means(self, system: System, n_draws: int = N_REFIT_DRAWS, seed: int = 1) -> Floats:
        """One for each value."""
        if self.is_settled(system):
            return np.zeros(len(self.values))
        found = mean_outcomes(system, self.treatment, self.outcome, self.values, n_draws, seed)
        return found - found[-1] if self.contrast else found

    def is_settled(self, system: System) -> bool:
        """Whether the graph alone answers: without a path, every difference is 0."""
        return self.contrast and self.outcome not in system.below([self.treatment])


def effect_table(fits: Fits, question: Question, level: float, learnt: bool) -> pd.DataFrame:
    """A row for each value, in the outcome's units. `learnt` says that a search found the graph."""
    system, (treatment, outcome, values, contrast) = fits.whole, question
    if system.association:
        unsupported = unsupported_error(system, *question)
        mean, low, high = _estimate(fits, question, level)
        low, high = (
            mean - np.hypot(mean - low, unsupported),
            mean + np.hypot(high - mean, unsupported),
        )
        if levels := system.variables[outcome].levels:
            # No mean lies beyond the values that the outcome can take.
            span = levels[-1] - levels[0]
            low, high = np.clip(
                [low, high], *((-span, span) if contrast else (levels[0], levels[-1]))
            )
    else:
        mean, low, high = paired_estimate([system, *fits.refits().halves], *question, level)
    if learnt and question.is_settled(system) and treatment not in system.below([outcome]):
        reach = _undetectable(system, question) * ndtri((1 + level) / 2)
        low, high = np.minimum(low, mean - reach), np.maximum(high, mean + reach)
    variable, (label, offset, unit) = (
        system.variables[treatment],
        system.variables[outcome].measure(),
    )
    mean, *limits = offset * (not contrast) + unit * np.array([mean, low, high]) + 0.0
    beyond = (values < variable.low) | (values > variable.high)
    table = pd.DataFrame({"value": variable.decoded(values), "mean": mean})
    table["low"], table["high"] = np.sort(limits, axis=0)
    table["extrapolated"] = beyond | (contrast and beyond[-1])
    table.attrs["outcome"] = label
    return table


def _estimate(fits: Fits, question: Question, level: float) -> tuple[Floats, Floats, Floats]:
    """The means, and their lower and upper limits.

    A fit to half the rows has twice the variance of the whole fit. Their difference therefore has
    the whole fit's variance, and gives its standard error. All refits use common random numbers, so
    that simulation error mostly cancels in a difference.
    """
    refits, estimate = fits.refits(), question.means(fits.whole, N_DRAWS, 0)
    assert refits.freedom
    rare, chances = [own for own, _ in refits.rare], np.array([own for _, own in refits.rare])
    means, settled = _each_once(fits, question, [fits.system, *refits.wholes, *rare])
    drawn = slice(1, 1 + len(refits.wholes))
    halves = np.array([question.means(fits.unrolled(own)) for own in refits.halves])
    deviations = (halves - means[drawn])[~settled[drawn]]
    if len(deviations):
        error = np.sqrt(np.mean(deviations**2, 0))
    else:
        error = 0 * estimate if settled.all() else _undetectable(fits.whole, question)
    runs = [question.means(fits.whole, seed=2 + k) for k in range(_N_SIMULATIONS)]
    error = np.sqrt(error**2 + np.var(runs, 0, ddof=1) * N_REFIT_DRAWS / N_DRAWS)
    means = np.where(settled[:, None], 0, estimate + means - means[0])
    errors = np.outer(~settled, error)
    own, likely, unlikely = (
        Answers(means[part], errors[part]) for part in (slice(1), drawn, slice(drawn.stop, None))
    )
    return estimate, *interval(own, likely, unlikely, chances, refits.freedom, level)


def _each_once(
    fits: Fits, question: Question, systems: Sequence[System]
) -> tuple[Floats, np.ndarray]:
    """The means of fits to all the rows, and whether each `is_settled`.

    Most graphs differ only away from the question, and then they share one simulation.
    """
    known: dict[Hashable, Floats] = {}
    means, settled = [], []
    for system in map(fits.unrolled, systems):
        columns = drawn_columns(system, question.treatment, question.outcome)
        key = frozenset((j, frozenset(system.equations[j].parents)) for j in columns)
        if key not in known:
            known[key] = question.means(system)
        means.append(known[key])
        settled.append(question.is_settled(system))
    return np.array(means), np.array(settled)


def _undetectable(system: System, question: Question) -> Floats:
    """The standard error of an effect that a search could have missed, between values and the last.

    It is that of a regression on the treatment alone, or of a difference between its classes.
    """
    treatment, outcome, values, _ = question
    drawn = system.sample(2000, {}, np.random.default_rng(0))
    n_rows = min(system.equations[j].n_rows or np.inf for j in (treatment, outcome))
    if system.variables[treatment].kind == "nominal":
        shares = (drawn[treatment] == values[:, None]).mean(1).clip(min=1 / n_rows)
        distances = np.sqrt(1 / shares + 1 / shares[-1]) * (values != values[-1])
    else:
        distances = np.abs(values - values[-1]) / (drawn[treatment].std() or np.inf)
    errors: Floats = drawn[outcome].std() * distances / np.sqrt(n_rows)
    return errors
