"""From a table and a DAG to a structural model."""

import warnings
from collections.abc import Hashable, Sequence
from functools import partial
from itertools import compress

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike

from ..inputs.clusters import with_clusters
from ..inputs.counters import IF_NO_COUNTER, row_counters
from ..inputs.environments import Targets
from ..inputs.frames import as_frame
from ..inputs.names import choose_names, quoted
from ..inputs.options import RandomState, as_device, as_seed
from ..inputs.readers import read_table
from ..inputs.row_labels import RowLabels, read_labels, split_labels
from ..inputs.screening import DataWarning
from ..inputs.stand_ins import StandIns, read_stand_ins
from ..inputs.table import Codes, Floats
from ..interop.constraints import refuse_cycle
from ..interop.lags import lagged_nodes
from ..interop.matching import named_like
from ..results.graph import ResultGraph
from ..results.hidden_causes import through_latent
from ..results.series_graph import SeriesGraph
from .confounding import Confounding
from .experiments import Experiments, teaching
from .layout import laid_out
from .model import StructuralModel
from .refits import Fits
from .series_rows import Rows, series_rows, stamped
from .system_fitter import SystemFitter
from .unrolled import Dynamics

# An absent edge whose test gave a p-value below this is in at least this share of the refits.
_SUGGESTIVE, _SUGGESTIVE_CHANCE = 0.05, 0.5


def fit_model(
    data: ArrayLike,
    graph: object,
    *,
    missing: str = "raise",
    stand_ins: StandIns = None,
    clusters: RowLabels | None = None,
    environments: RowLabels | None = None,
    targets: Targets | None = None,
    random_state: RandomState = 0,
    device: str | torch.device = "cpu",
) -> StructuralModel:
    """Fit each node's mechanism given its parents, to ask what interventions would do.

    Assumes that the graph is right, and that it has every hidden cause of two columns. Each node
    gets the family of mechanisms with the most evidence, as in a search. The model refuses the
    questions whose answers a hidden cause would bias. With a lagged graph, each earlier step
    follows the present's mechanisms, and the model can `forecast`.

    Parameters
    ----------
    data : array-like or DataFrame of shape (n, d)
        A row per observation, with columns of any kind. Those that are no node are ignored. A
        constant column, or one that counts the rows, is left isolated. A lagged graph takes the
        table that `with_lags` makes, and `cafpono_series`'s result also takes the series.
    graph : graph
        A DAG, in any form that `to_graph` takes. Nodes are matched to columns by name, or by
        position if they have no names. The probabilities of `cafpono_order`'s result carry over
        into the intervals of effects. Latent nodes are hidden causes, and need no column.
    missing : {"raise", "drop"}
        Refuse gaps, or fit each node to the rows that are complete in it and its parents. That
        assumes that a column's chance of a gap does not depend on its own value or its effects'.
    stand_ins : list or dict, optional
        The values that mean "no value", for all columns or as a dict by column. They become gaps,
        so they need ``missing="drop"``. By default, a conventional code such as -999 or "?" is an
        error where it does not belong among its column's values. ``()`` says that there are none.
        The model does not keep them: its methods that read rows take their own.
    clusters : array-like of shape (n,), str or int, optional
        A label per row, or the column that holds them. Rows that share one may be dependent, and
        intervals count the clusters. Rows that repeat or persist are allowed for without it.
    environments : array-like of shape (n,), str or int, optional
        A label per row for its site or experiment, or the column that holds them. The default is
        the column that the graph's search had. Rows in which a column was set, changed or found to
        shift do not teach its mechanism, though they teach its children's. A graph that knows of
        such rows is refused without their labels.
    targets : dict, optional
        For some labels, the columns that were acted on there, as in `cafpono_order`. For those
        labels it takes the place of the graph's own targets and shifts.
    random_state : int, numpy generator or None
        Seed of every draw.
    device : str or torch.device
        Where torch fits. Questions are answered on the CPU.

    Returns
    -------
    StructuralModel

    Examples
    --------
    >>> import numpy as np
    >>> dose, noise = np.random.default_rng(0).uniform(0, 1, (2, 500))
    >>> data = {"dose": dose, "response": 10 * dose + noise}
    >>> model = fit_model(data, [[0, 1], [0, 0]])
    >>> model.effect("dose", "response", [0.8], reference=0.3)["mean"].round().tolist()
    [5.0]
    """
    given = graph
    graph, nodes, rows = _read(data, graph, stand_ins, clusters, environments)
    experiments = Experiments.of(given, graph.get_node_names())
    names = [name for name in rows.frame if name in nodes]
    declared = rows.stand_ins and {name: rows.stand_ins[name] for name in names}
    table = with_clusters(read_table(rows.frame[names], names, missing, declared), rows.clusters)
    dag, chances = _edges(graph, table.names)
    if cut := [table.names[j] for j in row_counters(table) if (dag | dag.T)[j].any()]:
        message = f"{quoted(cut)} counts the rows, so its edges are left out. {IF_NO_COUNTER}"
        warnings.warn(message, DataWarning, stacklevel=2)
    presents, dynamics, learnt = {}, None, chances is not None
    if layout := laid_out(table, dag, nodes, rows, graph):
        table, added = layout.table, (0, len(layout.nodes) - len(dag))
        presents = {j: column for j, (column, lag) in enumerate(layout.nodes) if lag}
        dag = np.pad(dag, added) | layout.edges
        if chances is not None:
            chances = np.pad(chances, added) * layout.allowed + layout.edges
        dynamics = Dynamics(layout.nodes, layout.static, layout.context)
    labels = _environments(data, stand_ins, environments, experiments, rows)
    taught = teaching(table, dag, experiments, labels, targets)
    fitter = SystemFitter(
        table, taught, dag, chances, as_seed(random_state), as_device(device), presents
    )
    own, causes = _fits(fitter, dynamics), graph._named_causes()
    model = StructuralModel(own, None, learnt, causes)
    joint_dag = Confounding(own.system, own.system.repeated(model._answering.children)).joint_dag()
    if layout:
        joint_dag &= layout.allowed
        joint_dag[:, len(names) :] = False
    if joint_dag.sum() <= own.system.dag.number_of_edges():
        return model
    return StructuralModel(
        own, _fits(fitter.with_more_parents(joint_dag), dynamics), learnt, causes
    )


def _fits(fitter: SystemFitter, dynamics: Dynamics | None) -> Fits:
    system = fitter.system()
    return Fits(system, partial(fitter.refits, system), dynamics)


def _environments(
    data: ArrayLike,
    stand_ins: StandIns,
    environments: RowLabels | None,
    experiments: Experiments,
    rows: Rows,
) -> tuple[Codes, list[Hashable]] | None:
    """Each row's, and their labels: from the option, or else from the search's column."""
    frame = as_frame(data)
    if environments is None and experiments.column in choose_names(frame.columns, None):
        environments = experiments.column
    if environments is None:
        return None
    (labels,) = split_labels(data, None, stand_ins, environments=environments)[1]
    codes, distinct = read_labels("environments", labels, len(frame))
    return codes[rows.sources], distinct


def _read(
    data: ArrayLike,
    graph: object,
    stand_ins: StandIns,
    clusters: RowLabels | None,
    environments: RowLabels | None,
) -> tuple[ResultGraph, dict[str, tuple[str, int]], Rows]:
    """The graph, each node's column and lag, and the rows that have those nodes."""
    frame = as_frame(data)
    names = choose_names(frame.columns, None)
    frame, codes = frame.set_axis(names, axis=1), None
    declared = None if stand_ins is None else read_stand_ins(stand_ins, names)
    rest, (labels, _) = split_labels(
        data, None, stand_ins, clusters=clusters, environments=environments
    )
    if labels is not None:
        codes = read_labels("clusters", labels, len(frame))[0]
    if isinstance(graph, SeriesGraph):
        rows = series_rows(frame, graph, declared, codes)
        places = lagged_nodes(rows.frame) | graph.lagged_nodes
    else:
        rows = Rows(frame, declared, codes, stamped(frame.index, required=False))
        graph, places = named_like(graph, rest.names), lagged_nodes(names)
    everything = choose_names(pd.Index(graph.get_node_names()), None)
    nodes = list(compress(everything, ~graph._latent()))
    if unknown := [node for node in nodes if node not in rows.frame]:
        raise ValueError(
            f"The graph has nodes that the data lacks: {quoted(unknown)}. Its columns are "
            f"{quoted(names)}."
        )
    _refuse_undirected(graph)
    # A lag's earlier steps need its column, whether or not the graph names that.
    return graph, {name: places[name] for n in nodes for name in (n, places[n][0])}, rows


def _edges(graph: ResultGraph, names: Sequence[str]) -> tuple[np.ndarray, Floats | None]:
    """The DAG on some columns, and its edges' probabilities if it has any."""
    nodes = choose_names(pd.Index(graph.get_node_names()), None)
    places = pd.Index(nodes).get_indexer(pd.Index(names))

    def among(matrix: np.ndarray) -> np.ndarray:
        # A column that is no node has the place -1, which is that of the padding.
        return np.pad(matrix, (0, 1))[np.ix_(places, places)]

    dag = among(through_latent(graph.to_numpy(), graph._latent()))
    refuse_cycle(dag, names, "The graph's edges")
    if (chances := _chances(graph)) is None:
        return dag, None
    indirect = dag & (among(graph.to_numpy()) == 0)
    return dag, np.where(indirect | indirect.T, indirect, among(chances))


def _refuse_undirected(graph: ResultGraph) -> None:
    names, directed = graph.get_node_names(), graph._directed()
    # Two latent nodes confound each other's children whichever way their edge points.
    loose = (graph.graph != 0) & ~(directed | directed.T | np.outer(*[graph._latent()] * 2))
    if loose.any():
        pairs = np.argwhere(np.triu(loose))
        listed = quoted(f"{names[i]} {graph._link(i, j)} {names[j]}" for i, j in pairs)
        raise ValueError(
            f"A model needs a direction for every edge, but the graph has {listed}. Orient them by "
            "what you know, or pass cafpono_order's own result, whose doubts then widen intervals."
        )


def _chances(graph: ResultGraph) -> Floats | None:
    """Each edge's probability. What the user has changed since the search is taken as known."""
    if (probabilities := getattr(graph, "probabilities", None)) is None:
        return None
    suggestive = getattr(graph, "p_values", np.ones_like(probabilities)) < _SUGGESTIVE
    lacking = (_SUGGESTIVE_CHANCE - probabilities - probabilities.T).clip(min=0)
    nodes, now = graph.get_node_names(), graph.to_numpy() > 0
    chances, found = (
        pd.DataFrame(matrix, graph._names, graph._names)
        .reindex(index=nodes, columns=nodes, fill_value=0)
        .to_numpy(float)
        for matrix in (probabilities + suggestive * lacking, graph._found * 1.0)
    )
    edited = now != found
    return np.where(edited | edited.T, now, chances)
