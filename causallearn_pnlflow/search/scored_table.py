"""A job's table as the search sees it: through one score, and through one test."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Self

from ..independence.edge_tests import shared_out
from ..independence.gaps import OnCompleteRows
from ..independence.lcit.tester import FastLcit
from ..independence.query import Tester
from ..independence.strata import WithinEnvironments
from ..inputs.table import Table
from ..interop.constraints import Constraints, Mask
from ..interop.host_tests import TAKE_CATEGORIES, check_named_test
from ..interop.job import Job
from ..mechanisms.parent_sets import ParentSet
from .batches import without_batch_effects
from .distant_shifts import with_distant_shifts
from .environment_score import EnvironmentScore
from .labels import with_labels_as_classes
from .local_score import LocalScore

# Where LCIT's rough test is inexact, the full one follows if the p-value is as small as this.
_SCREEN_LEVEL = 0.05
# Ties are spread in the same way under every seed, so that all seeds climb the same score.
_TIE_SEED = 0


class ScoredTable:
    """Raises at once if the job's test cannot be used."""

    def __init__(self, job: Job) -> None:
        self.job = job
        if job.indep_test:
            check_named_test(job.table, job.indep_test)
        scorer = partial(LocalScore, seed=_TIE_SEED, device=job.device, n_jobs=job.n_jobs)
        self.score = with_labels_as_classes(scorer(job.table), scorer)
        # With environments, the score of the table before any batch effects are taken out.
        self._recorded: EnvironmentScore | None = None
        if job.environments:
            self._recorded = self._environment_score(self.score.table)
            self.score = without_batch_effects(self._recorded, self._environment_score)
        # This test only shows any fault before the search, which need not hold its tables.
        self.new_test()

    def with_roots(self, score: LocalScore, constraints: Constraints) -> Self:
        """For a score that has gained some columns by `with_root`."""
        larger, table = copy(self), self.job.table
        for j in range(len(table.names), len(score.columns)):
            root = score.table.select([j])
            table = table.extended(root.values, *root.names)
            if larger._recorded:
                larger._recorded = larger._recorded.with_root(root, score.columns[j])
        larger.score, larger.job = score, self.job._replace(table=table, constraints=constraints)
        return larger

    def shifts(self, graph: Sequence[ParentSet]) -> Mask | None:
        """Judged on the table as it was recorded, so that batch effects count."""
        if not (score := self._recorded):
            return None
        return with_distant_shifts(score, graph, score.shifts(graph, to_report=True))

    def new_test(self) -> Tester | None:
        """The job's test, if it has one."""
        if not (name := self.job.indep_test):
            return None
        return shared_out(self._tester(name), self.job.n_jobs, self.job.progress)

    def _environment_score(self, table: Table) -> EnvironmentScore:
        job = self.job
        assert job.environments
        score = EnvironmentScore(table, job.environments, _TIE_SEED, job.device, n_jobs=job.n_jobs)
        score.set_aside_shifts()
        return score

    def _tester(self, name: str) -> Tester:
        job, score = self.job, self.score
        if name == "lcit":
            level = max(_SCREEN_LEVEL, 10 * job.alpha)
            lcit = partial(FastLcit, device=job.device, screen_level=level)
            build = job.test_options.cached(lcit, name, level, job.device.type)
        else:
            build = job.test_options.named(name, job.seed)
        build = partial(OnCompleteRows, build=build, gaps_in_x=name == "lcit")
        if not isinstance(score, EnvironmentScore):
            return build(job.table)
        table = score.environments.restored(replace(job.table, values=score.table.values))
        codes, as_classes = score.environments.codes, name in TAKE_CATEGORIES
        return WithinEnvironments(table, codes, score.set_aside, build, as_classes=as_classes)
