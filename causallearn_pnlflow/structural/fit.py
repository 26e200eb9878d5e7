"""From a table and a DAG to a structural model."""

import warnings
from itertools import compress

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike

from ..inputs.counters import IF_NO_COUNTER, row_counters
from ..inputs.frames import as_frame
from ..inputs.names import choose_names, quoted
from ..inputs.options import RandomState, as_device, as_seed
from ..inputs.readers import read_table
from ..inputs.screening import DataWarning
from ..inputs.stand_ins import StandIns, read_stand_ins
from ..inputs.table import Floats
from ..interop.constraints import refuse_cycle
from ..interop.graphs import named_like
from ..results.graph import ResultGraph
from ..results.hidden_causes import through_latent
from .fitting import Fitter
from .model import StructuralModel

# An absent edge whose test gave a p-value below this is in at least this share of the refits.
_SUGGESTIVE, _SUGGESTIVE_CHANCE = 0.05, 0.5


def fit_model(
    data: ArrayLike,
    graph: object,
    *,
    missing: str = "raise",
    stand_ins: StandIns = None,
    random_state: RandomState = 0,
    device: str | torch.device = "cpu",
) -> StructuralModel:
    """Fit each node's mechanism given its parents, to ask what interventions would do.

    Assumes that the graph is right, that it has every hidden cause of two columns, and that rows
    are independent. Each node gets the family of mechanisms with the most evidence, as in a search.
    The model refuses the questions whose answers a hidden cause would bias.

    Parameters
    ----------
    data : array-like or DataFrame of shape (n, d)
        A row per observation, with columns of any kind. Those that are no node are ignored. A
        constant column, or one that counts the rows, is left isolated.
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
    frame = as_frame(data)
    names = choose_names(frame.columns, None)
    graph = named_like(graph, names)
    everything, latent = choose_names(pd.Index(graph.get_node_names()), None), graph._latent()
    nodes = list(compress(everything, ~latent))
    if unknown := [node for node in nodes if node not in names]:
        raise ValueError(
            f"The graph has nodes that the data lacks: {quoted(unknown)}. Its columns are "
            f"{quoted(names)}."
        )
    _refuse_undirected(graph)
    kept = [j for j, name in enumerate(names) if name in nodes]
    if stand_ins is not None:
        declared = read_stand_ins(stand_ins, names)
        stand_ins = {name: declared[name] for name in nodes}
    table = read_table(frame.iloc[:, kept], [names[j] for j in kept], missing, stand_ins)
    places = np.ix_(*[[everything.index(name) for name in table.names]] * 2)
    dag, chances = through_latent(graph.to_numpy(), latent)[places], _chances(graph)
    refuse_cycle(dag, table.names, "The graph's edges")
    if chances is not None:
        indirect = dag & (graph.to_numpy()[places] == 0)
        chances = np.where(indirect | indirect.T, indirect, chances[places])
    if cut := [table.names[j] for j in row_counters(table) if (dag | dag.T)[j].any()]:
        message = f"{quoted(cut)} counts the rows, so its edges are left out. {IF_NO_COUNTER}"
        warnings.warn(message, DataWarning, stacklevel=2)
    fitter = Fitter(table, dag, chances, as_seed(random_state), as_device(device))
    learnt = chances is not None
    model = StructuralModel(fitter.system(), fitter.replicates, learnt, graph._named_causes())
    if ((joint_dag := model._confounding.joint_dag()) != model.graph.to_numpy()).any():
        joint = fitter.with_more_parents(joint_dag)
        model._joint = StructuralModel(joint.system(), joint.replicates, learnt, {})
    return model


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
