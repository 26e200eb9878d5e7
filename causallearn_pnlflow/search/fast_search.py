"""The fast recipe's steps from a table to a graph and its probabilities."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from ..independence.edge_tests import edge_p_values, shared_out
from ..independence.gaps import OnCompleteRows
from ..independence.hsic import hsic
from ..independence.lcit.tester import FastLcit
from ..independence.query import Tester
from ..independence.strata import WithinEnvironments
from ..inputs.symptoms import persistence
from ..inputs.table import Floats, Table
from ..interop.constraints import Mask
from ..interop.host_tests import TAKE_CATEGORIES, check_named_test, named_test
from ..interop.job import Job
from ..mechanisms.scales import SCORES
from ..mechanisms.stack import Fit, ParentSet
from ..numerics.ranks import normal_scores
from ..numerics.workers import run_tasks
from ..results.ordered_graph import EdgeSupport
from .batches import without_batch_effects
from .environment_score import EnvironmentScore
from .hints import interaction_hints
from .labels import with_labels_as_classes
from .leaks import Leaks, leak_allowance, pairwise_evidence
from .local_score import LocalScore
from .probabilities import edge_support
from .prune import corroborated, retested_p_values, with_leaks
from .stages import FoundOrder, find_order

# A predecessor gets a latent of its own only if a plain one gives a p-value as small as this.
_SCREEN_LEVEL = 0.05


class FastSearch:
    """A `GraphSearch` on a `LocalScore`."""

    def __init__(self, job: Job) -> None:
        self._job, self._rng = job, np.random.default_rng(job.seed)
        if job.indep_test:
            check_named_test(job.table, job.indep_test)
        scorer = partial(LocalScore, seed=job.seed, device=job.device, n_jobs=job.n_jobs)
        self._score = with_labels_as_classes(scorer(job.table), scorer)
        # With environments, the scores of the table as it was recorded and as it is searched.
        self._recorded: EnvironmentScore | None = None
        self._aligned: EnvironmentScore | None = None
        if job.environments:
            self._recorded = self._environment_score(self._score.table)
            self._aligned = without_batch_effects(self._recorded, self._environment_score)
            self._score = self._aligned
        if job.indep_test:
            self._test = shared_out(self._tester(job.indep_test), job.n_jobs, job.progress.update)
        self._pairwise = pairwise_evidence(self._score.ridges)
        self._hinted: set[ParentSet] = set()

    def find_order(self) -> list[int]:
        """Causes first."""
        return self._found.places.argsort()[0].tolist()

    def edge_p_values(self, complete: Sequence[ParentSet]) -> Floats:
        """Given the parents that the evidence chooses, or all predecessors for CAM's regression."""
        job, test = self._job, self._test
        if job.indep_test == "cam":
            return edge_p_values(complete, complete, test)
        start = self._found.sparse_graph
        if job.indep_test == "lcit":
            test = with_leaks(
                corroborated(test, self._score), self._score, start, self._leaks.allowance
            )
        return retested_p_values(complete, start, test, job.alpha, job.constraints.required)

    def noise_p_values(self, kept: Sequence[ParentSet]) -> list[Floats]:
        """HSIC's test of each noise against each parent, both as normal scores."""

        def task(own: ParentSet, fit: Fit) -> partial[Floats]:
            rows = self._score.rows(own)
            causes = torch.stack([self._score.columns[j].effects[SCORES] for j in own.parents])
            return partial(_hsic_p_values, fit.noise[rows], causes[:, rows])

        fittable = list(filter(self._score.fittable, kept))
        tests = run_tasks(map(task, fittable, self._score.fits(fittable)), self._job.n_jobs)
        p_values = dict(zip(fittable, tests, strict=True))
        return [p_values.get(own, np.array([np.nan])) for own in kept]

    def support(self, kept: Sequence[ParentSet], noise_p_values: Floats) -> EdgeSupport:
        """By replicates of the search within its pool, which gains the sets that pruning kept."""
        (search, places, _), constraints = self._found, self._job.constraints
        (best,) = search.graphs(places)
        kept = kept if self._job.indep_test else best
        optional = [
            (s, i) for s in kept for i in s.parents if not constraints.required[i, s.effect]
        ]
        search.add([*kept, *(parent_set.toggled(i) for parent_set, i in optional)])
        search.add_rivals(best)
        return edge_support(
            search, self._score, places, kept, noise_p_values, self._leaks, self._rng
        )

    def shifts(self, kept: Sequence[ParentSet]) -> Mask | None:
        """Judged on the table as it was recorded, so that batch effects count."""
        return self._recorded.shifts(kept, to_report=True) if self._recorded else None

    def _environment_score(self, table: Table) -> EnvironmentScore:
        job = self._job
        assert job.environments
        score = EnvironmentScore(table, job.environments, job.seed, job.device, n_jobs=job.n_jobs)
        score.set_aside_shifts()
        return score

    def _tester(self, name: str) -> Tester:
        job = self._job
        build: Callable[[Table], Tester] = partial(named_test, name=name, seed=job.seed)
        if name == "lcit":
            level = max(_SCREEN_LEVEL, 10 * job.alpha)
            build = partial(FastLcit, device=job.device, screen_level=level)
        if not (score := self._aligned):
            return OnCompleteRows(job.table, build)
        table = score.environments.restored(replace(job.table, values=score.table.values))
        codes, as_classes = score.environments.codes, name in TAKE_CATEGORIES
        return WithinEnvironments(table, codes, score.set_aside, build, as_classes=as_classes)

    def _hints(self, graph: Sequence[ParentSet]) -> list[ParentSet]:
        constraints = self._job.constraints
        by_shifts = self._aligned.hints(graph, constraints) if self._aligned else []
        fresh = [own for own in graph if own not in self._hinted]
        self._hinted.update(fresh)
        return interaction_hints(self._score, fresh, constraints) + by_shifts

    @cached_property
    def _leaks(self) -> Leaks:
        score, graph = self._score, self._found.sparse_graph
        of_noises = score.persistence.copy()
        persisting = [s for s in graph if s.parents and of_noises[s.effect] and score.fittable(s)]
        for own, fit in zip(persisting, score.fits(persisting), strict=True):
            of_noises[own.effect] = persistence(fit.noise[score.rows(own), None].cpu().numpy())[0]
        allowance = leak_allowance(self._pairwise, score.persistence, of_noises)
        return Leaks(self._pairwise, allowance)

    @cached_property
    def _found(self) -> FoundOrder:
        job = self._job
        return find_order(self._score, self._pairwise, self._hints, job, self._rng)


def _hsic_p_values(noise: Tensor, causes: Tensor) -> Floats:
    return hsic(normal_scores(noise[None]), causes).p_value[0].cpu().numpy()
