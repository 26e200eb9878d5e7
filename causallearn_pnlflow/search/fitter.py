"""What the searches need from a recipe."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from torch import Tensor

from ..independence.hsic import Hsic


class Mechanism(NamedTuple):
    """A column and its presumed parents, as positions; the parents are sorted."""

    effect: int
    parents: tuple[int, ...]


class Fit(NamedTuple):
    """A fitted mechanism: its family's name, then the fields of a `ModelFit`."""

    model: str
    noise: Tensor
    log_likelihood: Tensor  # of only those rows that the recipe uses as evidence
    transformed: Tensor
    median: Tensor


class Fitter(Protocol):
    """Fits mechanisms among the columns of one table."""

    def fit(self, mechanisms: Sequence[Mechanism]) -> list[Fit]:
        """Fit mechanisms that each have at least one parent."""

    def choose_parents(self, candidates: Sequence[Mechanism]) -> list[Mechanism]:
        """Narrow each mechanism to the parents worth fitting."""

    def dependence(self, fits: Sequence[Fit], columns: Sequence[int]) -> Hsic:
        """HSIC of each fit's noise with each column."""

    def independence(self, fits: Sequence[Fit]) -> float:
        """The p-value of columns 0 and 1 being independent, given both directions' fits."""

    def compare(self, fits: Sequence[Fit], dependence: Tensor) -> tuple[float, float]:
        """A score that is positive for column 0 --> column 1, and its standard error.

        Takes that direction's fit and then the reverse's, and the HSIC of each with its cause.
        """


def bayes_factor_p_value(log_factor: float) -> float:
    """A bound that may stand in for a test's p-value whenever it is the smaller of the two.

    Under the null, a Bayes factor exceeds 10 / alpha with probability at most alpha / 10, which is
    all that this adds to the test's level.
    """
    return 10 * math.exp(-max(0, log_factor))
