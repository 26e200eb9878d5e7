"""The published recipe, as the searches and `LCIT` see it."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
import torch

from ..independence.edge_tests import edge_p_values, shared_out
from ..independence.query import Tester
from ..inputs.readers import refuse_labels
from ..inputs.table import Floats, Table
from ..interop.host_tests import named_test
from ..interop.job import Job
from ..mechanisms.stack import ParentSet
from ..results.pair_graph import DirectionFit, PairEvidence
from .fitter import PaperFitter
from .lcit import PaperLcit
from .model import PaperFit
from .settings import PaperRecipe
from .sinks import remove_sinks


class PublishedRecipe:
    """A `Recipe` with the paper's algorithms."""

    def __init__(self, settings: PaperRecipe) -> None:
        self.settings, self.description = settings, asdict(settings)
        self.test_is_random = True

    def check(self, table: Table, missing: str = "raise", *, nominal: bool = False) -> None:
        """The paper models complete numbers alone."""
        if nominal:
            raise ValueError("The option nominal needs recipe='fast'.")
        refuse_labels(table, "The published recipe", "Use recipe='fast'.")
        if missing != "raise":
            raise ValueError(f"missing={missing!r} needs recipe='fast' in a search.")

    def independence_test(self, table: Table, seed: int, device: torch.device) -> Tester:
        """LCIT by mixture-density networks."""
        return PaperLcit(table, self.settings, seed, device, pruning=False)

    def pair(self, table: Table, model: str, seed: int, device: torch.device) -> PairEvidence:
        """Algorithm 1."""
        if model == "location-scale":
            raise ValueError(
                "model='location-scale' needs recipe='fast'; the paper has only 'pnl'."
            )
        fitter = PaperFitter(table, self.settings, seed, device)
        fits = fitter.fit([ParentSet(1, (0,)), ParentSet(0, (1,))])
        statistics, p_values = (field.diagonal() for field in fitter.dependence(fits, [0, 1]))
        forward, backward = (
            _direction(
                fit, table.values[:, 1 - cause], float(statistics[cause]), float(p_values[cause])
            )
            for cause, fit in enumerate(fits)
        )
        return PairEvidence(
            *fitter.compare(fits, statistics), forward, backward, fitter.independence()
        )

    def graph_search(self, job: Job) -> "PublishedSearch":
        """Algorithms 2 and 3."""
        return PublishedSearch(job, self.settings)


class PublishedSearch:
    """A `GraphSearch` that removes sinks, then tests each edge given all other predecessors."""

    def __init__(self, job: Job, settings: PaperRecipe) -> None:
        if job.environments:
            raise ValueError("environments needs recipe='fast'; the paper has one environment.")
        self._job = job
        self._fitter = PaperFitter(job.table, settings, job.seed, job.device, job.n_jobs)
        if job.indep_test == "lcit":
            # It trains all its flows in stacks, which tasks would only shrink.
            self._test: Tester = PaperLcit(job.table, settings, job.seed, job.device, pruning=True)
        elif job.indep_test:
            test = named_test(job.table, job.indep_test, job.seed)
            self._test = shared_out(test, job.n_jobs, job.progress.update)

    def find_order(self) -> list[int]:
        """Causes first."""
        order: list[int] = []
        for sink in remove_sinks(self._fitter, self._job.constraints.precedes):
            order.insert(0, sink)
            self._job.progress.update()
        return order

    def edge_p_values(self, complete: Sequence[ParentSet]) -> Floats:
        """Of every edge that the complete parent sets allow."""
        return edge_p_values(complete, complete, self._test)

    def noise_p_values(self, kept: Sequence[ParentSet]) -> list[Floats]:
        """Exact HSIC's test of each noise against each parent."""
        return [
            self._fitter.dependence([fit], parents).p_value[0].cpu().numpy()
            for (_, parents), fit in zip(kept, self._fitter.fit(kept), strict=True)
        ]

    def support(self, kept: Sequence[ParentSet], noise_p_values: Floats) -> None:
        """The paper gives its edges no probabilities."""

    def shifts(self, kept: Sequence[ParentSet]) -> None:
        """It has one environment."""


def _direction(fit: PaperFit, effect: Floats, hsic: float, p_value: float) -> DirectionFit:
    noise, location = fit.noise.cpu().numpy(), fit.location.cpu().numpy()
    # The transform is increasing, so its sorted values pair off with the effect's.
    median = np.interp(location, np.sort(location + noise), np.sort(effect))
    likelihood = float(fit.log_likelihood.mean())
    return DirectionFit("pnl", noise, hsic, p_value, likelihood, location + noise, median)
