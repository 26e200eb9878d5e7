"""One run of ordering and pruning, from a checked table to its result graph."""

from collections.abc import Sequence
from contextlib import closing

import networkx as nx
import numpy as np
import torch

from ..inputs.counters import measured_columns
from ..inputs.environments import Environments
from ..inputs.options import RandomState, as_device, as_seed, check_alpha, check_n_jobs
from ..inputs.table import Table
from ..interop.constraints import (
    BackgroundKnowledge,
    Constraints,
    read_constraints,
    refuse_contrary_order,
)
from ..interop.job import Job, Progress
from ..mechanisms.stack import ParentSet
from ..numerics.workers import stopping_workers_on_interrupt
from ..paper.settings import PaperRecipe
from ..results.ordered_graph import OrderedGraph
from .prune import complete_parent_sets
from .recipes import GraphSearch, read_recipe


@stopping_workers_on_interrupt()
def learn_graph(
    table: Table,
    environments: Environments | None,
    order: Sequence[int] | None,
    alpha: float,
    indep_test: str | None,
    *,
    background_knowledge: BackgroundKnowledge | None,
    missing: str,
    recipe: str | PaperRecipe,
    show_progress: bool,
    random_state: RandomState,
    n_jobs: int | None,
    device: str | torch.device,
) -> OrderedGraph:
    """Check every option, find an order unless one is given, and prune it."""
    alpha, method = check_alpha(alpha), read_recipe(recipe)
    method.check(table, missing)
    check_n_jobs(n_jobs)
    seed, device = as_seed(random_state), as_device(device)
    if not isinstance(indep_test, str | None):
        raise TypeError(f"indep_test must be a test's name or None, not {indep_test!r}.")
    if not (columns := measured_columns(table)):
        raise ValueError(
            "Every column is constant or counts the rows, so there is nothing to search."
        )
    knowledge = read_constraints(background_knowledge, table.names)
    if order is not None:
        refuse_contrary_order(order, knowledge, table.names)
        places = np.argsort(order)
        knowledge = knowledge._replace(precedes=places[:, None] < places)

    with closing(Progress(show_progress)) as progress:
        varying, constraints = table.select(columns), knowledge.among(columns)
        grouped = environments.among(columns) if environments else None
        job = Job(varying, constraints, indep_test, alpha, seed, device, n_jobs, progress, grouped)
        search = method.graph_search(job)
        if order is None:
            progress.begin("Ordering")
            order = _with_isolated([columns[j] for j in search.find_order()], knowledge)
        progress.begin("Pruning")
        graph = _pruned(search, job, table.names, columns, order, knowledge)
    graph._describe(environments.restored(table) if environments else table)
    names = np.array(table.names, dtype=object)
    graph.settings = {
        "indep_test": indep_test,
        "missing": missing,
        "recipe": method.description,
        "random_state": seed,
        "forbidden": names[np.argwhere(knowledge.forbidden)].tolist(),
        "required": names[np.argwhere(knowledge.required)].tolist(),
    }
    return graph


def _with_isolated(order: Sequence[int], knowledge: Constraints) -> list[int]:
    """Isolated columns come as early as they may."""
    places = {j: place for place, j in enumerate(order)}
    sequence = nx.DiGraph(knowledge.precedes)
    return list(nx.lexicographical_topological_sort(sequence, lambda j: places.get(j, -1)))


def _pruned(
    search: GraphSearch,
    job: Job,
    names: Sequence[str],
    columns: list[int],
    full_order: Sequence[int],
    knowledge: Constraints,
) -> OrderedGraph:
    """`columns` are the positions among all `names` of the job's columns."""
    order = [columns.index(j) for j in full_order if j in columns]
    kept = complete_parent_sets(order, job.constraints)
    p_values = np.full((len(names),) * 2, np.nan)
    if job.indep_test:
        tested = p_values[np.ix_(columns, columns)] = search.edge_p_values(kept)
        edges = (tested <= job.alpha) | job.constraints.required
        kept = [ParentSet(j, tuple(np.flatnonzero(edges[:, j]).tolist())) for j in sorted(order)]

    adjacency, noise_p_values = knowledge.required.copy(), dict.fromkeys(names, 1.0)
    effects = [parent_set for parent_set in kept if parent_set.parents]
    for (effect, parents), tests in zip(effects, search.noise_p_values(effects), strict=True):
        adjacency[[columns[j] for j in parents], columns[effect]] = True
        noise_p_values[names[columns[effect]]] = float(np.minimum(1, tests.min() * len(tests)))
    support = search.support(kept, np.array([noise_p_values[names[j]] for j in columns]))
    probabilities = strengths = None
    if support:
        probabilities, strengths = knowledge.required.astype(float), np.full_like(p_values, np.nan)
        probabilities[np.ix_(columns, columns)], strengths[np.ix_(columns, columns)] = support
    shifts = None
    if job.environments:
        shifted = np.zeros((len(names), len(job.environments.labels)), dtype=bool)
        shifted[columns] = search.shifts(kept)
        shifts = job.environments.labels, shifted.T
    return OrderedGraph(
        names,
        [names[j] for j in full_order],
        p_values,
        job.alpha if job.indep_test else None,
        knowledge.required,
        adjacency,
        noise_p_values,
        probabilities,
        strengths,
        shifts,
    )
