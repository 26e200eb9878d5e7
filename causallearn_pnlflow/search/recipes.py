"""What a recipe supplies, so that no caller needs to ask which one it has."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import torch

from ..independence.query import Tester
from ..inputs.table import Floats, Table
from ..interop.constraints import Mask
from ..interop.job import Job
from ..mechanisms.stack import ParentSet
from ..paper.recipe import PublishedRecipe
from ..paper.settings import PaperRecipe
from ..results.ordered_graph import EdgeSupport
from ..results.pair_graph import PairEvidence
from .fast_recipe import FastRecipe


class GraphSearch(Protocol):
    """The steps of learning one graph. Columns are positions in the job's table."""

    def find_order(self) -> list[int]:
        """Causes first."""

    def edge_p_values(self, complete: Sequence[ParentSet]) -> Floats:
        """Shape (d, d), for each column's allowed predecessors, and NaN elsewhere."""

    def noise_p_values(self, kept: Sequence[ParentSet]) -> list[Floats]:
        """For each parent set that is not empty, a test of its noise against each parent."""

    def support(self, kept: Sequence[ParentSet], noise_p_values: Floats) -> EdgeSupport | None:
        """Given each column's kept parents and its noise's p-value. None if the recipe has none."""

    def shifts(self, kept: Sequence[ParentSet]) -> Mask | None:
        """Whether each column's mechanism differs in each environment, if the job has any."""


class Recipe(Protocol):
    """A way to test, to orient a pair and to learn a graph. Its tables' columns all vary."""

    @property
    def description(self) -> str | Mapping[str, float]:
        """The recipe as files record it."""

    @property
    def test_is_random(self) -> bool:
        """Whether the independence test depends on its seed."""

    def check(self, table: Table, missing: str = "raise", *, nominal: bool = False) -> None:
        """Raise if the recipe cannot model the table, or lacks an option that was asked for."""

    def independence_test(self, table: Table, seed: int, device: torch.device) -> Tester:
        """LCIT on a table without gaps."""

    def pair(self, table: Table, model: str, seed: int, device: torch.device) -> PairEvidence:
        """Both directions of a table of two columns."""

    def graph_search(self, job: Job) -> GraphSearch:
        """Raises at once if the job asks for something that the recipe lacks."""


def read_recipe(recipe: str | PaperRecipe) -> Recipe:
    """The recipe that the option names."""
    if isinstance(recipe, PaperRecipe):
        return PublishedRecipe(recipe)
    if recipe not in ("fast", "paper"):
        raise ValueError(f"recipe must be 'fast', 'paper' or a PaperRecipe, not {recipe!r}.")
    return PublishedRecipe(PaperRecipe()) if recipe == "paper" else FastRecipe()
