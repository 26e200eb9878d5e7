"""One run of ordering and pruning, from a checked table to its result graph."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from itertools import compress

import networkx as nx
import numpy as np
import torch
from numpy.typing import ArrayLike

from ..inputs.counters import measured_columns, row_counters
from ..inputs.environments import Environments
from ..inputs.options import RandomState, as_device, as_seed, check_alpha, check_n_jobs
from ..inputs.table import Table
from ..interop.constraints import (
    BackgroundKnowledge,
    Constraints,
    Mask,
    read_constraints,
    refuse_contrary_order,
)
from ..interop.edge_test_options import EdgeTestOptions
from ..interop.job import Findings, Job, Progress
from ..numerics.threads import one_blas_thread
from ..numerics.workers import stopping_workers_on_interrupt
from ..paper.settings import PaperRecipe
from ..results.hidden_causes import HiddenCause
from ..results.labels import plain_label
from ..results.ordered_graph import OrderedGraph
from .recipes import read_recipe


@one_blas_thread()
@stopping_workers_on_interrupt()
def learn_graph(
    table: Table,
    environments: Environments | None,
    order: Sequence[int] | None,
    alpha: float,
    indep_test: str | None,
    *,
    background_knowledge: BackgroundKnowledge | Constraints | None,
    missing: str,
    hidden: bool,
    recipe: str | PaperRecipe,
    show_progress: bool,
    random_state: RandomState,
    n_jobs: int | None,
    device: str | torch.device,
    test_options: EdgeTestOptions,
    own_past: Mask | None = None,
) -> OrderedGraph:
    """Check every option, find an order unless one is given, and prune it."""
    alpha, method = check_alpha(alpha), read_recipe(recipe)
    method.check(table, missing)
    check_n_jobs(n_jobs)
    seed, device = as_seed(random_state), as_device(device)
    if not isinstance(hidden, bool | np.bool_):
        raise TypeError(f"hidden must be True or False, not {hidden!r}.")
    if not (columns := search_columns(table)):
        raise ValueError(
            "Every column is constant or counts the rows, so there is nothing to search."
        )
    knowledge = background_knowledge
    if not isinstance(knowledge, Constraints):
        knowledge = read_constraints(knowledge, table.names)
    if order is not None:
        refuse_contrary_order(order, knowledge, table.names)
        places = np.argsort(order)
        knowledge = knowledge._replace(precedes=places[:, None] < places)

    with closing(Progress(show_progress)) as progress:
        varying, constraints = table.select(columns), knowledge.among(columns)
        if row_counters(table):
            # A row counter is gone now, so it no longer explains how the others drift.
            varying = replace(varying)
        grouped = environments.among(columns) if environments else None
        job = Job(
            varying, constraints, indep_test, alpha, seed, device, n_jobs, progress, grouped, hidden
        )._replace(test_options=test_options)
        if own_past is not None:
            job = job._replace(own_past=own_past[np.ix_(columns, columns)])
        found = method.graph(job)
    if order is None:
        order = _with_isolated([columns[j] for j in found.order], knowledge)
    graph = _as_graph(found, job, table.names, columns, order, knowledge.required)
    graph._describe(environments.restored(table) if environments else table)
    names = np.array(table.names, dtype=object)
    graph.settings = {
        "indep_test": indep_test,
        "missing": missing,
        "hidden": bool(hidden) and found.probabilities is not None,
        "recipe": method.description,
        "random_state": seed,
        "forbidden": names[np.argwhere(knowledge.forbidden)].tolist(),
        "required": names[np.argwhere(knowledge.required)].tolist(),
    }
    if test_options.keywords:
        graph.settings["test_options"] = test_options.description
    if environments:
        graph.settings["environments"] = _experiments(environments, graph)
    return graph


def _experiments(environments: Environments, graph: OrderedGraph) -> dict[str, object]:
    """What `fit_model` needs to set rows aside. As settings, it passes to every derived graph."""
    labels, names = list(map(plain_label, environments.labels)), graph.get_node_names()
    targets, shifts = (
        {
            name: list(compress(labels, own))
            for name, own in zip(names, mask, strict=True)
            if own.any()
        }
        for mask in (environments.targeted, np.transpose(np.asarray(graph.shifts)))
    )
    return {"column": environments.column, "labels": labels, "targets": targets, "shifts": shifts}


def search_columns(table: Table) -> list[int]:
    """The measured columns, in an order that no reordering of rows or columns affects."""
    if not (columns := measured_columns(table)):
        return []
    return [columns[k] for k in table.select(columns).cell_hashes.sum(1).argsort(kind="stable")]


def _with_isolated(order: Sequence[int], knowledge: Constraints) -> list[int]:
    """Isolated columns come as early as they may."""
    places = {j: place for place, j in enumerate(order)}
    sequence = nx.DiGraph(knowledge.precedes)
    return list(nx.lexicographical_topological_sort(sequence, lambda j: places.get(j, -1)))


def _as_graph(
    found: Findings,
    job: Job,
    names: Sequence[str],
    columns: list[int],
    order: Sequence[int],
    required: Mask,
) -> OrderedGraph:
    """`columns` are the positions among all `names` of the job's columns."""

    def widened(matrix: np.ndarray, elsewhere: ArrayLike) -> np.ndarray:
        whole = np.full(required.shape, elsewhere, dtype=matrix.dtype)
        whole[np.ix_(columns, columns)] = matrix
        return whole

    noise_p_values = dict.fromkeys(names, 1.0)
    for j, tests in zip(columns, found.noise_p_values, strict=True):
        noise_p_values[names[j]] = float(np.min(tests * len(tests), initial=1))
    shifts = None
    if job.environments:
        shifted = np.zeros((len(names), len(job.environments.labels)), dtype=bool)
        shifted[columns] = found.shifts
        shifts = job.environments.labels, shifted.T
    return OrderedGraph(
        names,
        [names[j] for j in order],
        widened(found.p_values, np.nan),
        job.alpha if job.indep_test else None,
        required,
        widened(found.kept, required),
        noise_p_values,
        None if found.probabilities is None else widened(found.probabilities, required),
        None if found.strengths is None else widened(found.strengths, np.nan),
        shifts,
        None if found.eligible is None else widened(found.eligible, False),
        [
            HiddenCause(tuple(names[j] for j in sorted(columns[k] for k in children)), probability)
            for children, probability in found.hidden_causes
        ],
    )
