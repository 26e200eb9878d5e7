"""What a recipe supplies, so that no caller needs to ask which one it has."""

from collections.abc import Mapping
from typing import Protocol

import torch

from ..independence.query import Tester
from ..inputs.table import Table
from ..interop.job import Findings, Job
from ..paper.recipe import PublishedRecipe
from ..paper.settings import PaperRecipe
from ..results.pair_graph import PairEvidence
from .fast_recipe import FastRecipe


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

    def graph(self, job: Job) -> Findings:
        """Raises at once if the job asks for something that the recipe lacks."""


def read_recipe(recipe: str | PaperRecipe) -> Recipe:
    """The recipe that the option names."""
    if isinstance(recipe, PaperRecipe):
        return PublishedRecipe(recipe)
    if recipe not in ("fast", "paper"):
        raise ValueError(f"recipe must be 'fast', 'paper' or a PaperRecipe, not {recipe!r}.")
    return PublishedRecipe(PaperRecipe()) if recipe == "paper" else FastRecipe()
