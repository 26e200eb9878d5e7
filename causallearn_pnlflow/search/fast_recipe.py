"""The fast recipe, as the searches and `LCIT` see it."""

from collections.abc import Sequence

import torch

from ..independence.edge_tests import edge_p_values, shared_out
from ..independence.hsic import hsic
from ..independence.lcit.tester import FastLcit
from ..independence.query import Tester
from ..inputs.table import Floats, Table
from ..interop.host_tests import named_test
from ..interop.job import Job
from ..mechanisms.scales import SCORES
from ..mechanisms.stack import ParentSet
from ..numerics.ranks import normal_scores
from ..results.pair_graph import PairEvidence
from .directions import compare_directions
from .local_score import LocalScore
from .parent_search import ParentSearch
from .prune import corroborated, retested_p_values
from .refine import refine_order

# A predecessor gets a latent of its own only if a plain one gives a p-value as small as this.
_SCREEN_LEVEL = 0.1


class FastRecipe:
    """A `Recipe` of Newton fits and their evidence."""

    description = "fast"
    test_is_random = False

    def independence_test(self, table: Table, seed: int, device: torch.device) -> Tester:
        """LCIT by post-nonlinear regressions."""
        return FastLcit(table, device)

    def pair(self, table: Table, model: str, seed: int, device: torch.device) -> PairEvidence:
        """The difference in evidence between the directions."""
        return compare_directions(table, model, seed, device)

    def graph_search(self, job: Job) -> "FastSearch":
        """A search for the order with the most evidence."""
        return FastSearch(job)


class FastSearch:
    """A `GraphSearch` on a `LocalScore`."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._score = LocalScore(job.table, job.seed, job.device, n_jobs=job.n_jobs)
        self._parents = ParentSearch(self._score, job.constraints)
        if job.indep_test == "lcit":
            lcit = FastLcit(job.table, job.device, max(_SCREEN_LEVEL, 10 * job.alpha))
            self._test = corroborated(
                shared_out(lcit, job.n_jobs, job.progress.update), self._parents
            )
        elif job.indep_test:
            test = named_test(job.table, job.indep_test, job.seed)
            self._test = shared_out(test, job.n_jobs, job.progress.update)

    def find_order(self) -> list[int]:
        """Causes first."""
        precedes, progress = self._job.constraints.precedes, self._job.progress
        progress.begin("Refining")
        start = precedes.sum(0).argsort(kind="stable").tolist()
        return refine_order(self._parents, start, precedes, progress.update)

    def edge_p_values(self, complete: Sequence[ParentSet]) -> Floats:
        """Given the parents that the evidence chooses, or all predecessors for CAM's regression."""
        if self._job.indep_test == "cam":
            return edge_p_values(complete, complete, self._test)
        start, required = self._parents.full_parents(complete), self._job.constraints.required
        return retested_p_values(complete, start, self._test, self._job.alpha, required)

    def noise_p_values(self, kept: Sequence[ParentSet]) -> list[Floats]:
        """HSIC's test of each noise against each parent, both as normal scores."""
        scores = torch.stack([column.effects[SCORES] for column in self._score.columns])
        return [
            hsic(normal_scores(fit.noise[None]), scores[list(parents)]).p_value[0].cpu().numpy()
            for (_, parents), fit in zip(kept, self._score.fits(kept), strict=True)
        ]
