"""The published recipe, as the searches and `LCIT` see it."""

import warnings
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial

import numpy as np
import torch

from ..independence.edge_tests import complete_parent_sets, edge_p_values, shared_out
from ..independence.query import Query, Tester
from ..inputs.readers import refuse_labels
from ..inputs.screening import DataWarning
from ..inputs.table import Floats, Table
from ..interop.job import Findings, Job, Progress
from ..mechanisms.parent_sets import ParentSet, adjacency, parent_sets_of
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
        if table.clusters is not None:
            raise ValueError("clusters needs recipe='fast'; the paper has independent rows.")
        refuse_labels(table, "The published recipe", "Use recipe='fast'.")
        if missing != "raise":
            raise ValueError(f"missing={missing!r} needs recipe='fast' in a search.")
        if table.dependence:
            warnings.warn(
                "The rows repeat or follow each other, which fakes dependence. The published "
                "recipe takes them as independent; recipe='fast' allows for that.",
                DataWarning,
                stacklevel=3,
            )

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

    def graph(self, job: Job) -> Findings:
        """Algorithms 2 and 3: remove sinks, then test each edge given all other predecessors."""
        if job.environments:
            raise ValueError("environments needs recipe='fast'; the paper has one environment.")
        fitter = PaperFitter(job.table, self.settings, job.seed, job.device, job.n_jobs)
        test, order = self._edge_test(job), _order(fitter, job)
        job.progress.begin("Pruning (stage 2 of 2)", 0, "tests")
        complete = complete_parent_sets(order, job.constraints)
        kept = adjacency(complete)
        p_values = edge_p_values(complete, complete, test) if test else np.full(kept.shape, np.nan)
        if test:
            kept = (p_values <= job.alpha) | job.constraints.required
        effects = [own for own in parent_sets_of(kept) if own.parents]
        noise_p_values: list[Floats] = [np.empty(0)] * len(kept)
        for (j, parents), fit in zip(effects, fitter.fit(effects), strict=True):
            noise_p_values[j] = fitter.dependence([fit], parents).p_value[0].cpu().numpy()
        return Findings(order, p_values, kept, noise_p_values)

    def _edge_test(self, job: Job) -> Tester | None:
        if job.indep_test == "lcit":
            # It trains all its flows in stacks, which tasks would only shrink.
            build = partial(
                PaperLcit, recipe=self.settings, seed=job.seed, device=job.device, pruning=True
            )
            settings = self.description, job.seed, job.device.type
            stacked = job.test_options.cached(build, "lcit", *settings)(job.table)
            return partial(_counted, stacked, job.progress)
        if not job.indep_test:
            return None
        test = job.test_options.named(job.indep_test, job.seed)(job.table)
        return shared_out(test, job.n_jobs, job.progress)


def _counted(test: Tester, progress: Progress, queries: Sequence[Query]) -> list[float]:
    progress.expect(len(queries))
    p_values = test(queries)
    progress.update(len(queries))
    return p_values


def _order(fitter: PaperFitter, job: Job) -> list[int]:
    """Causes first."""
    if (given := job.constraints.only_order()) is not None:
        return given
    job.progress.begin("Ordering (stage 1 of 2)", len(job.table.names), "columns")
    order: list[int] = []
    for sink in remove_sinks(fitter, job.constraints.precedes):
        order.insert(0, sink)
        job.progress.update()
    return order


def _direction(fit: PaperFit, effect: Floats, hsic: float, p_value: float) -> DirectionFit:
    noise, location = fit.noise.cpu().numpy(), fit.location.cpu().numpy()
    # The transform is increasing, so its sorted values pair off with the effect's.
    median = np.interp(location, np.sort(location + noise), np.sort(effect))
    likelihood = float(fit.log_likelihood.mean())
    return DirectionFit("pnl", noise, hsic, p_value, likelihood, location + noise, median)
