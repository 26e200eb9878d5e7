"""The fast recipe, as the searches and `LCIT` see it."""

import torch

from ..independence.lcit.tester import FastLcit
from ..independence.query import Tester
from ..inputs.table import Table
from ..interop.job import Findings, Job
from ..results.pair_graph import PairEvidence
from .directions import compare_directions
from .fast_search import search_graph


class FastRecipe:
    """A `Recipe` of Newton fits and their evidence."""

    description = "fast"
    test_is_random = False

    def check(self, table: Table, missing: str = "raise", *, nominal: bool = False) -> None:
        """It has a model of every table."""

    def independence_test(self, table: Table, seed: int, device: torch.device) -> Tester:
        """LCIT by post-nonlinear regressions."""
        return FastLcit(table, device)

    def pair(self, table: Table, model: str, seed: int, device: torch.device) -> PairEvidence:
        """The difference in evidence between the directions."""
        return compare_directions(table, model, seed, device)

    def graph(self, job: Job) -> Findings:
        """The likeliest arrows, with their probabilities."""
        return search_graph(job)
