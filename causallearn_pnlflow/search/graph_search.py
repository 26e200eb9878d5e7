"""One run of ordering and pruning, from a checked table to its result graph."""

from collections.abc import Sequence

import networkx as nx
import numpy as np
import torch
from tqdm.auto import tqdm

from ..independence.cam import CamTest
from ..independence.lcit.tester import FastLcit
from ..independence.query import Tester
from ..inputs.options import RandomState, as_device, as_seed, check_alpha, check_n_jobs
from ..inputs.table import Floats, Table
from ..interop.constraints import BackgroundKnowledge, read_constraints, refuse_contrary_order
from ..interop.host_tests import HostTest
from ..numerics.workers import stopping_workers_on_interrupt
from ..paper.fitter import PaperFitter
from ..paper.lcit import PaperLcit
from ..paper.settings import PaperRecipe, describe_recipe, paper_settings
from ..results.ordered_graph import OrderedGraph
from .fast_fitter import FastFitter
from .fitter import Mechanism
from .parent_search import ParentSearch
from .prune import complete_mechanisms, corroborated, edge_p_values, retested_p_values, shared_out
from .refine import refine_order
from .sinks import remove_sinks

# A predecessor gets a latent of its own only if a plain one gives a p-value as small as this.
_SCREEN_LEVEL = 0.1


class GraphSearch:
    """Checks every option before any fitting, then works on the columns that vary."""

    def __init__(
        self,
        table: Table,
        alpha: float,
        indep_test: str | None,
        *,
        background_knowledge: BackgroundKnowledge | None,
        recipe: str | PaperRecipe,
        show_progress: bool,
        random_state: RandomState,
        n_jobs: int | None,
        device: str | torch.device,
    ) -> None:
        self._alpha = check_alpha(alpha)
        check_n_jobs(n_jobs)
        paper = paper_settings(recipe)
        seed, device = as_seed(random_state), as_device(device)
        self._names = table.names
        self._columns = table.varying_columns()
        if not self._columns:
            raise ValueError("Every column is constant, so there is nothing to search.")
        self._knowledge = read_constraints(background_knowledge, table.names)
        self._constraints = self._knowledge.among(self._columns)
        self._settings = {
            "indep_test": indep_test,
            "recipe": describe_recipe(paper),
            "random_state": seed,
            "forbidden": np.array(table.names, dtype=object)[
                np.argwhere(self._knowledge.forbidden)
            ].tolist(),
            "required": np.array(table.names, dtype=object)[
                np.argwhere(self._knowledge.required)
            ].tolist(),
        }
        varying = table.select(self._columns)
        self._tester = _tester(varying, indep_test, paper, seed, self._alpha, device)
        self._fitter = (
            PaperFitter(varying, paper, seed, device, n_jobs)
            if paper
            else FastFitter(
                varying, "auto", seed, device, constraints=self._constraints, n_jobs=n_jobs
            )
        )
        self._show_progress, self._n_jobs = show_progress, n_jobs

    @stopping_workers_on_interrupt()
    def find_order(self) -> list[int]:
        """Positions of the table's columns, causes first. Constants come as early as they may."""
        precedes = self._constraints.precedes
        sinks = remove_sinks(self._fitter, precedes)
        order = list(self._progress("Ordering", sinks, total=len(precedes)))[::-1]
        if self._parent_search:
            with self._progress("Refining", unit=" moves") as bar:
                order = refine_order(self._parent_search, order, precedes, bar.update)
        places = {self._columns[j]: place for place, j in enumerate(order)}
        sequence = nx.DiGraph(self._knowledge.precedes)
        return list(nx.lexicographical_topological_sort(sequence, lambda j: places.get(j, -1)))

    @stopping_workers_on_interrupt()
    def prune(self, full_order: Sequence[int]) -> OrderedGraph:
        """The graph of the edges that this order of the table's columns allows and tests keep."""
        refuse_contrary_order(full_order, self._knowledge, self._names)
        order = [self._columns.index(j) for j in full_order if j in self._columns]
        kept = complete_mechanisms(order, self._constraints)
        p_values = np.full((len(self._names),) * 2, np.nan)
        if self._tester is not None:
            tested = self._edge_p_values(kept, self._tester)
            p_values[np.ix_(self._columns, self._columns)] = tested
            edges = (tested <= self._alpha) | self._constraints.required
            kept = [Mechanism(j, tuple(np.flatnonzero(edges[:, j]).tolist())) for j in order]

        adjacency = self._knowledge.required.copy()
        noise_p_values = dict.fromkeys(self._names, 1.0)
        kept = [mechanism for mechanism in kept if mechanism.parents]
        for (effect, parents), fit in zip(kept, self._fitter.fit(kept), strict=True):
            adjacency[[self._columns[j] for j in parents], self._columns[effect]] = True
            least = float(self._fitter.dependence([fit], parents).p_value.min())
            noise_p_values[self._names[self._columns[effect]]] = min(1.0, least * len(parents))
        graph = OrderedGraph(
            self._names,
            [self._names[j] for j in full_order],
            p_values,
            None if self._tester is None else self._alpha,
            self._knowledge.required,
            adjacency,
            noise_p_values,
        )
        graph.settings = self._settings
        return graph

    @property
    def _parent_search(self) -> ParentSearch | None:
        """Refinement and re-testing need scores of parent sets, which only the fast recipe has."""
        return self._fitter.parent_search if isinstance(self._fitter, FastFitter) else None

    def _edge_p_values(self, complete: list[Mechanism], tester: Tester) -> Floats:
        with self._progress("Pruning", unit=" tests") as bar:
            # The published LCIT trains all its flows in stacks, which tasks would only shrink.
            stacked = isinstance(tester, PaperLcit)
            test = tester if stacked else shared_out(tester, self._n_jobs, bar.update)
            if self._parent_search is None or isinstance(tester, CamTest):
                p_values = edge_p_values(complete, complete, test)
                bar.update(int(np.isfinite(p_values).sum()) - bar.n)
                return p_values
            if isinstance(tester, FastLcit):
                test = corroborated(test, self._parent_search)
            start = self._parent_search.full_parents(complete)
            return retested_p_values(complete, start, test, self._alpha, self._constraints.required)

    def _progress(self, stage: str, steps: object = None, **options: object) -> tqdm:
        return tqdm(steps, desc=stage, disable=not self._show_progress, **options)


def _tester(
    table: Table,
    indep_test: str | None,
    paper: PaperRecipe | None,
    seed: int,
    alpha: float,
    device: torch.device,
) -> Tester | None:
    if indep_test is None:
        return None
    if not isinstance(indep_test, str):
        raise TypeError(f"indep_test must be a test's name or None, not {indep_test!r}.")
    if indep_test == "cam":
        return CamTest(table)
    if indep_test == "lcit":
        if paper:
            return PaperLcit(table, paper, seed, device, pruning=True)
        return FastLcit(table, device, screen_level=max(_SCREEN_LEVEL, 10 * alpha))
    return HostTest(table, indep_test, seed)
