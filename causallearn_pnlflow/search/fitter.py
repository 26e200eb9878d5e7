"""What the searches need from a recipe."""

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
