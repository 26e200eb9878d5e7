"""Check one graph against the data."""

from math import comb

import pandas as pd
import torch
from numpy.typing import ArrayLike

from ..inputs.clusters import with_clusters
from ..inputs.counters import measured_columns
from ..inputs.names import quoted
from ..inputs.options import as_device, check_alpha, check_n_jobs
from ..inputs.readers import read_table
from ..inputs.row_labels import RowLabels, split_labels
from ..inputs.screening import refuse_determined_columns
from ..inputs.stand_ins import StandIns, read_stand_ins
from ..interop.constraints import Constraints
from ..numerics.workers import stopping_workers_on_interrupt
from ..search.effective_rows import faked_evidence
from .claims import PAST, Claims, read_claims
from .examiner import Examiner
from .graph_check import GraphCheck
from .mechanisms import edge_table, node_table


def check_graph(
    data: ArrayLike,
    graph: object,
    *,
    alpha: float = 0.05,
    missing: str = "raise",
    stand_ins: StandIns = None,
    clusters: RowLabels | None = None,
    n_jobs: int | None = 1,
    device: str | torch.device = "cpu",
) -> GraphCheck:
    """Find where the data contradict a graph: in its independences, its edges and its nodes.

    The independences assume only what LCIT does. Reversals and misfits also assume that each
    mechanism is of a family that `cafpono_order` fits. Data can refute a graph but not prove it,
    and a graph that was learnt from these very rows passes more easily. Nothing is drawn at random.

    Parameters
    ----------
    data : array-like or DataFrame of shape (n, d)
        A row per observation, with columns of any kind. Those without a node are left out. For a
        graph with lags, pass the table that `with_lags` makes.
    graph : object
        Anything that `to_graph` takes: a DAG, a CPDAG, a PAG or any search's result. Nodes without
        a column are hidden, and so are the causes that ``<->`` and ``hidden_causes`` stand for.
        Where undirected edges form no equivalence class, as in ``decided()``, only the
        independences that hold for all their directions are tested.
    alpha : float
        The chance that a true graph is given any violation.
    missing : {"raise", "drop"}
        Refuse gaps (NaN), or give each test and fit the rows that are complete in its columns.
        Dropping assumes that values are missing completely at random.
    stand_ins : list or dict, optional
        The values that mean "no value", as in `cafpono_order`.
    clusters : array-like of shape (n,), str or int, optional
        A label for each row, or the column that holds them. Rows that share one may depend on each
        other. Rows that repeat or persist count for less without being declared.
    n_jobs : int or None
        The number of workers. It does not change the answer.
    device : str or torch.device
        Where torch computes.

    Returns
    -------
    GraphCheck

    Examples
    --------
    >>> import networkx as nx
    >>> import numpy as np
    >>> rain, e1, e2 = np.random.default_rng(0).normal(size=(3, 500))
    >>> data = {"rain": rain, "mud": rain + e1, "umbrellas": rain + e2}
    >>> found = check_graph(data, nx.DiGraph([("rain", "mud"), ("mud", "umbrellas")]))
    >>> found.independences[["x", "y", "given", "violated"]]
          x          y   given  violated
    0  rain  umbrellas  (mud,)      True
    """
    alpha, device = check_alpha(alpha), as_device(device)
    check_n_jobs(n_jobs)
    rest, (labels,) = split_labels(data, None, stand_ins, clusters=clusters)
    claims = read_claims(graph, rest.names)
    used, declared = list(claims.columns), read_stand_ins(rest.stand_ins, rest.names)
    codes = None if stand_ins is None else {name: declared[name] for name in used}
    table = read_table(rest.frame.set_axis(rest.names, axis=1)[used], used, missing, codes)
    refuse_determined_columns(table.select(sorted(measured_columns(table))))
    with stopping_workers_on_interrupt():
        return examine(Examiner(with_clusters(table, labels), device, n_jobs), claims, alpha)


def examine(examiner: Examiner, claims: Claims, alpha: float) -> GraphCheck:
    """`check_graph`, once the table and the graph have been read."""
    if PAST not in claims.dag:
        # This refuses series so slow that no test could fail.
        faked_evidence(examiner.score, Constraints.none(len(examiner.names)))
    independences = examiner.independences(claims, alpha)
    edges, nodes = edge_table(examiner, claims, alpha), node_table(examiner, claims, alpha)
    ends = pd.concat([independences.loc[independences["violated"], end] for end in "xy"])
    nodes["violations"] = ends.value_counts().reindex(nodes.index, fill_value=0)
    notes = claims.notes + _left_out(examiner, claims, independences)
    nodes = nodes.sort_values("p_value", kind="stable")
    return GraphCheck(independences, edges, nodes, alpha, notes)


def _left_out(examiner: Examiner, claims: Claims, independences: pd.DataFrame) -> list[str]:
    """What could not be tested, so that a vague graph does not pass for a good one."""
    notes, used = [], set(claims.columns) & set(examiner.names)
    if idle := [name for name in claims.columns if name not in used]:
        notes.append(f"Taken as hidden, being constant, nearly empty or a counter: {quoted(idle)}.")
    if untested := independences["p_value"].isna().sum():
        notes.append(f"Gaps leave too few rows to test {untested} of the independences.")
    apart = comb(len(used), 2) - sum(set(edge) <= used for edge in claims.marks)
    if (vague := apart - len(independences)) > 0:
        notes.append(
            f"Hidden causes or open directions leave nothing to test for {vague} of the {apart} "
            "pairs without an edge."
        )
    return notes
