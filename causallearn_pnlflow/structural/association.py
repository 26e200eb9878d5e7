"""Draw columns that no edge joins, but that go together in the data.

Each column has features: its normal score, or an indicator for each of its classes. A column is
drawn about the best linear prediction of its features from other columns'. Among numeric columns
that is a Gaussian copula, and each keeps the distribution of its own mechanism.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr

from ..inputs.table import Floats
from ..mechanisms.codings import ClassCoding
from ..mechanisms.scales import SCORES
from .pooling import MIN_POOLED
from .system import System
from .variables import Variable

# Added to each variance, so that columns which repeat each other can be solved for.
_RIDGE = 1e-6


class Association(NamedTuple):
    """The moments of the features of a system's variables."""

    # For each variable, the values that have an indicator, or None if it has a normal score.
    classes: list[list[float] | None]
    mean: Floats
    covariance: Floats

    @classmethod
    def of(cls, variables: Sequence[Variable], values: Floats) -> "Association":
        """From values (variables, n). Each pair of columns uses the rows that have both."""
        classes = list(map(_indicated, variables, values))
        features = np.vstack(list(map(_features, variables, classes, values)))
        frame = pd.DataFrame(features.T)
        # Moments from different rows can contradict each other, which a negative variance shows.
        variances, axes = np.linalg.eigh(frame.cov().fillna(0).to_numpy())
        return cls(classes, frame.mean().to_numpy(), axes * variances.clip(min=0) @ axes.T)

    def drawn(
        self, system: System, column: int, given: Mapping[int, Floats], noise: Floats
    ) -> Floats:
        """A root's values, for standard normal `noise` and some other columns' values."""
        coding = _class_coding(system.variables[column])
        ends = np.cumsum([0, *(1 if own is None else len(own) for own in self.classes)])
        places = [range(start, stop) for start, stop in pairwise(ends)]
        own, known = list(places[column]), [k for j in given for k in places[j]]
        features = [_features(system.variables[j], self.classes[j], given[j]) for j in given]
        centred = np.vstack([np.empty((0, len(noise))), *features]) - self.mean[known, None]
        cross = self.covariance[np.ix_(known, own)]
        among = self.covariance[np.ix_(known, known)] + _RIDGE * np.eye(len(known))
        slopes = np.linalg.solve(among, cross)
        shifts = slopes.T @ centred
        if coding:
            indicated = np.isin(coding.values, self.classes[column] or [])
            chances = np.outer(coding.shares, np.ones_like(noise))
            chances[indicated] += shifts
            chances[coding.shares.argmax()] -= shifts.sum(0)
            ends = chances.clip(min=0).cumsum(0)
            return coding.values[(ends[:-1] < ndtr(noise) * ends[-1]).sum(0)]
        if own:
            variance = self.covariance[own[0], own[0]] + _RIDGE
            left = max(0.0, variance - float(slopes[:, 0] @ cross[:, 0]))
            noise = (shifts[0] + np.sqrt(left) * noise) / np.sqrt(variance)
        shares = ndtr(noise).clip(1e-9, 1 - 1e-9)
        return system.quantile(column, shares, np.empty((0, len(noise))))


def _class_coding(variable: Variable) -> ClassCoding | None:
    coding = variable.codings and variable.codings.whole
    return coding if isinstance(coding, ClassCoding) else None


def _indicated(variable: Variable, values: Floats) -> list[float] | None:
    """All classes but the commonest, and those whose means would give away their few rows."""
    if not (coding := _class_coding(variable)):
        return None if variable.codings else []
    enough = (values == coding.values[:, None]).sum(1) >= MIN_POOLED
    enough[coding.shares.argmax()] = False
    return list(map(float, coding.values[enough]))


def _features(variable: Variable, classes: Sequence[float] | None, values: Floats) -> Floats:
    if classes is not None:
        return np.where(np.isnan(values), np.nan, values == np.reshape(classes, (-1, 1)))
    assert variable.codings
    whole = variable.codings.whole
    return whole.causes(values.clip(*whole.span))[[SCORES]]
