"""Draw columns that no edge joins, but that go together in the data.

Each column has features: its normal score, or an indicator for each of its classes. A column is
drawn about the best linear prediction of its features from other columns'. Among numeric columns
that is a Gaussian copula, and each keeps the distribution of its own mechanism. A dependence that
does not rise or fall, such as a U, is lost.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from ..inputs.table import Floats
from ..mechanisms.codings import ClassCoding
from ..mechanisms.fitted import FittedMechanism
from ..mechanisms.scales import NORMAL_SCORES
from .pooling import MIN_POOLED
from .variables import Variable

# Added to each variance, so that columns which repeat each other can be solved for.
_RIDGE = 1e-6
# Iterations that match a large sample to a column's class shares or covariances.
_N_ROUNDS = 5

Mechanisms = Mapping[int, FittedMechanism]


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
        variances, axes = np.linalg.eigh(frame.cov(MIN_POOLED).fillna(0).to_numpy())
        return cls(
            classes, frame.mean().fillna(0).to_numpy(), axes * variances.clip(min=0) @ axes.T
        )

    def drawn(
        self,
        variables: Sequence[Variable],
        mechanisms: Mechanisms,
        shares: Mapping[int, Floats],
        given: Mapping[int, Floats],
        *,
        fair: bool = False,
    ) -> dict[int, Floats]:
        """Values of some roots, for their uniform `shares` and for other columns' values.

        `fair` says that the rows are a large sample of the whole. A numeric root then only changes
        the order of its shares, so that its distribution is exactly its mechanism's.
        """
        places, n_rows = self._places(), len(next(iter(shares.values()), ()))
        centred, known, found = np.empty((len(self.mean), n_rows)), list[int](), dict(given)
        # Classes come first: a number is easier to predict from them than they are from it.
        for j in [*given, *sorted(shares, key=lambda j: (self.classes[j] is None, j))]:
            variable, own, count = variables[j], places[j], len(known)
            if j not in given:
                slopes = self._slopes(own, known)
                shifts = slopes.T @ centred[:count]
                if coding := class_coding(variable):
                    indicated = np.isin(coding.values, self.classes[j] or [])
                    found[j] = _classes(coding, mechanisms[j], indicated, shifts, shares[j], fair)
                else:
                    explained = float(slopes[:, 0] @ self.covariance[known, own[0]])
                    strength = np.sqrt(
                        np.clip(explained / (self.covariance[*own * 2] + _RIDGE), 0, 1)
                    )
                    direction = shifts[0] / np.sqrt(max(explained, _RIDGE))
                    draw = _reordered if fair else _numbers
                    found[j] = draw(variable, mechanisms[j], direction, strength, shares[j])
            features = _features(variable, self.classes[j], found[j])
            centred[count : count + len(own)] = features - self.mean[own, None]
            known += own
        return {j: found[j] for j in shares}

    def explained(self, column: int, by: int) -> float:
        """The share of one column's variance that another's features predict."""
        places = self._places()
        own, known = places[column], places[by]
        explained = np.sum(self._slopes(own, known) * self.covariance[np.ix_(known, own)])
        return float(explained / (self.covariance[own, own].sum() + _RIDGE))

    def _places(self) -> list[list[int]]:
        widths = [1 if own is None else len(own) for own in self.classes]
        return [own.tolist() for own in np.split(np.arange(sum(widths)), np.cumsum(widths)[:-1])]

    def _slopes(self, own: list[int], known: list[int]) -> Floats:
        among = self.covariance[np.ix_(known, known)] + _RIDGE * np.eye(len(known))
        return np.asarray(np.linalg.solve(among, self.covariance[np.ix_(known, own)]), float)


def _classes(
    coding: ClassCoding,
    mechanism: FittedMechanism,
    indicated: np.ndarray,
    shifts: Floats,
    shares: Floats,
    fair: bool,
) -> Floats:
    usual = np.exp(mechanism.log_density(coding.values, np.empty((0, len(coding.values)))))
    chances = np.outer(usual, np.ones_like(shares))
    # In proportion, so that a chance of 0 stays 0 in a refit whose shares differ.
    shifts = shifts * (usual / coding.shares)[indicated, None]
    chances[indicated] += shifts
    chances[coding.shares.argmax()] -= shifts.sum(0)
    chances = chances.clip(min=1e-12)
    # Chances below 0 were cut off, which would make rare classes too common.
    for _ in range(_N_ROUNDS * fair):
        chances /= chances.sum(0)
        chances *= (usual / chances.mean(1))[:, None]
    ends = chances.cumsum(0)
    return coding.values[(ends[:-1] < shares * ends[-1]).sum(0)]


def _numbers(
    variable: Variable,
    mechanism: FittedMechanism,
    direction: Floats,
    strength: float,
    shares: Floats,
) -> Floats:
    """Values whose normal scores have the correlation `strength` with a standard `direction`."""
    if strength:
        normal = strength * direction + np.sqrt(1 - strength**2) * ndtri(shares)
        shares = ndtr(normal).clip(1e-9, 1 - 1e-9)
    parts = np.array_split(shares, 1 + len(shares) // 2**16)
    found = [mechanism.quantile(own, np.empty((0, len(own)))) for own in parts]
    return variable.recordable(np.concatenate(found))


def _reordered(
    variable: Variable,
    mechanism: FittedMechanism,
    direction: Floats,
    strength: float,
    shares: Floats,
) -> Floats:
    """As `_numbers`, by reordering an independent sample (Iman and Conover's method).

    Ties and classes attenuate a correlation, so that of the underlying normal variables is raised
    until the values reach the target.
    """
    values = _numbers(variable, mechanism, direction, 0, shares)
    if not direction.std():
        return values
    values, noise, copula = np.sort(values), ndtri(shares), strength
    (scores,) = _features(variable, None, values)
    scores = (scores - scores.mean()) / (scores.std() or 1)
    direction = direction / direction.std()
    for _ in range(_N_ROUNDS):
        order = np.argsort(copula * direction + np.sqrt(1 - copula**2) * noise)
        copula = np.clip(copula + strength - np.mean(scores * direction[order]), -0.9999, 0.9999)
    values[order] = values.copy()
    return values


def class_coding(variable: Variable) -> ClassCoding | None:
    """None unless the mechanisms take the column's values as classes."""
    coding = variable.codings and variable.codings.whole
    return coding if isinstance(coding, ClassCoding) else None


def _indicated(variable: Variable, values: Floats) -> list[float] | None:
    """All classes but the commonest, and those whose means would give away their few rows."""
    if not (coding := class_coding(variable)):
        return None if variable.codings else []
    enough = (values == coding.values[:, None]).sum(1) >= MIN_POOLED
    enough[coding.shares.argmax()] = False
    # No mechanism tells the merged classes apart, and there may be thousands.
    enough &= np.bincount(coding.classes)[coding.classes] == 1
    return list(map(float, coding.values[enough]))


def _features(variable: Variable, classes: Sequence[float] | None, values: Floats) -> Floats:
    if classes is not None:
        return np.where(np.isnan(values), np.nan, values == np.reshape(classes, (-1, 1)))
    assert variable.codings
    whole = variable.codings.whole
    return whole.causes(values.clip(*whole.span))[[NORMAL_SCORES]]
