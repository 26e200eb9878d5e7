"""Causal graphs over many variables: find an order, then prune its edges."""

from collections.abc import Iterable

import torch
from numpy.typing import ArrayLike

from ..inputs.environments import Targets, read_grouped_table
from ..inputs.names import read_order
from ..inputs.options import RandomState
from ..inputs.screening import screen_for_search
from ..inputs.stand_ins import StandIns
from ..interop.constraints import BackgroundKnowledge
from ..interop.edge_test_options import read_test_options
from ..paper.settings import PaperRecipe
from ..results.ordered_graph import OrderedGraph
from .graph_search import learn_graph


def cafpono_order(
    data: ArrayLike,
    alpha: float = 0.001,
    indep_test: str | None = "lcit",
    *,
    background_knowledge: BackgroundKnowledge | None = None,
    missing: str = "raise",
    stand_ins: StandIns = None,
    hidden: bool = True,
    clusters: ArrayLike | str | int | None = None,
    environments: ArrayLike | str | int | None = None,
    targets: Targets | None = None,
    recipe: str | PaperRecipe = "fast",
    node_names: Iterable[str] | None = None,
    show_progress: bool = True,
    random_state: RandomState = 0,
    n_jobs: int | None = None,
    device: str | torch.device = "cpu",
    **test_options: object,
) -> OrderedGraph:
    """Learn a causal DAG: order the variables, then prune the order's edges.

    The default search is this package's own design, on CAF-PoNo's post-nonlinear model.
    ``recipe="paper"`` is the search that its authors published.

    Assumes no cycles, and that each variable is
    ``g(h(parents) + noise)`` with g invertible or, in the fast recipe,
    ``m(parents) + s(parents) * noise``. There, parents may interact, and a category follows a
    multinomial logit. Every edge is directed, even where the data cannot decide, as with linear
    Gaussian mechanisms: `OrderedGraph.decided` says which arrows to trust.

    Rows that repeat, or that resemble their neighbours, count for less than independent ones. If
    too little is left, as with random walks, that is an error: use `cafpono_series`.

    Parameters
    ----------
    data : array-like or DataFrame of shape (n, d)
        A row per observation: at least 30 rows and at most 500 columns, of numbers, booleans or
        labels. Polars and Arrow tables work too. A column's dtype sets its kind.
    alpha : float
        Keep the edges whose p-value is at most this. With the default test, an edge must also be
        likelier than not.
    indep_test : str or None
        ``"lcit"``, another name that causal-learn's ``CIT`` knows, ``"cam"`` for the terms of an
        additive regression (needs pygam, whose p-values run small), or None to keep the order's
        complete DAG.
    background_knowledge : BackgroundKnowledge, optional
        Tiers and required edges constrain the order. A required edge is always kept. A forbidden
        one is neither kept nor tested, and does not by itself force an order.
    missing : {"raise", "drop"}
        Refuse gaps, or give each comparison of parents, and each test, the rows that are complete
        in its own columns. That assumes that a column's chance of a gap does not depend on its own
        value or its effects'. A column with under 30 values is left as an isolated node.
    stand_ins : list or dict, optional
        The values that mean "no value", for all columns or as a dict by column. They become gaps,
        so they need ``missing="drop"``. By default, a conventional code such as -999 or "?" is an
        error where it does not belong among its column's values. ``()`` says that there are none,
        and ``{"age": ()}`` says so of one column: those that a dict leaves out are still checked.
    hidden : bool
        Allow for hidden common causes and measurement error. A hidden cause of three or more
        columns is fitted and named in `OrderedGraph.hidden_causes`, and the arrows' probabilities
        allow for those that cannot be found. False is the textbook model, in which enough rows find
        every edge. The published recipe always assumes that.
    clusters : array-like of shape (n,), str or int, optional
        A label per row for its patient, school or firm, or the column that holds them, which is
        then no node. Rows of one cluster may depend on each other, and there must be at least 10
        clusters. The published recipe refuses it.
    environments : array-like of shape (n,), str or int, optional
        A label per row for its site, batch or experiment, or the column that holds them, which is
        then no node. Each needs 30 rows. Assumes that all share one graph, and that a mechanism is
        the same in each unless the evidence says that it shifts: see `OrderedGraph.shifts`.
    targets : dict, optional
        For some labels, the columns known to be acted on there, whether they were cut from their
        parents, held constant or only changed. An empty list says that nothing was. The targets of
        a label that is left out are unknown.
    recipe : {"fast", "paper"} or PaperRecipe
        This package's own search, or the published one.
    node_names : list of str, optional
        Defaults to the frame's column names, or X1..Xd.
    show_progress : bool
        Draw a progress bar on standard error.
    random_state : int, numpy generator or None
        Seed of the search's starts, replicates and other draws.
    n_jobs : int, optional
        joblib's workers, for fits and tests that do not depend on each other. They take seconds
        to start, so they pay on long jobs. The answer does not depend on it.
    device : str or torch.device
        Where torch computes.
    **test_options
        The test's own options, such as KCI's ``kernelX``. One that it lacks is an error.
        ``cache_path`` names an SQLite file that keeps the p-values of any built-in test, and serves
        them again only for the same table, test and options.

    Returns
    -------
    OrderedGraph
        The pruned DAG, with its order, p-values and edges' probabilities.

    References
    ----------
    Hoang, Duong and Nguyen (2024). "Enabling Causal Discovery in Post-Nonlinear Models with
    Normalizing Flows" (CAF-PoNo). ECAI. arXiv:2407.04980.

    Examples
    --------
    >>> import numpy as np
    >>> e = np.random.default_rng(0).uniform(-1, 1, (3, 500))
    >>> b = np.exp(2 * e[0] ** 2 + e[1])
    >>> data = {"a": e[0], "b": b, "c": (np.sin(b) + e[2]) ** 3}
    >>> cafpono_order(data, show_progress=False)
    OrderedGraph: 3 nodes, 2 edges
      a --> b
      b --> c
      order: a, b, c
    """
    options = read_test_options(cafpono_order, indep_test, test_options)
    table, grouped = read_grouped_table(
        data, node_names, missing, environments, targets, stand_ins, clusters
    )
    screen_for_search(table)
    return learn_graph(
        table,
        grouped,
        None,
        alpha,
        indep_test,
        background_knowledge=background_knowledge,
        missing=missing,
        hidden=hidden,
        recipe=recipe,
        show_progress=show_progress,
        random_state=random_state,
        n_jobs=n_jobs,
        device=device,
        test_options=options,
    )


def prune_order(
    data: ArrayLike,
    order: Iterable[str | int],
    alpha: float = 0.001,
    indep_test: str | None = "lcit",
    *,
    background_knowledge: BackgroundKnowledge | None = None,
    missing: str = "raise",
    stand_ins: StandIns = None,
    hidden: bool = True,
    clusters: ArrayLike | str | int | None = None,
    environments: ArrayLike | str | int | None = None,
    targets: Targets | None = None,
    recipe: str | PaperRecipe = "fast",
    node_names: Iterable[str] | None = None,
    show_progress: bool = True,
    random_state: RandomState = 0,
    n_jobs: int | None = None,
    device: str | torch.device = "cpu",
    **test_options: object,
) -> OrderedGraph:
    """Turn a causal order from anywhere into a DAG, by testing each edge that it allows.

    Assumes that the order is right.

    Parameters
    ----------
    data : array-like or DataFrame of shape (n, d)
        A row per observation.
    order : list of str or int
        Every column once, causes first. Text is a name; an integer is a position from 0.
    background_knowledge : BackgroundKnowledge, optional
        As in `cafpono_order`. An order against its tiers or required edges is an error.
    alpha, indep_test, missing, stand_ins, hidden, clusters, environments, targets
        As in `cafpono_order`.
    recipe, node_names, show_progress, random_state, n_jobs, device, **test_options
        As in `cafpono_order`.

    Returns
    -------
    OrderedGraph
        The pruned DAG, with the order and p-values.
    """
    options = read_test_options(prune_order, indep_test, test_options)
    table, grouped = read_grouped_table(
        data, node_names, missing, environments, targets, stand_ins, clusters
    )
    positions = read_order(order, table.names)
    screen_for_search(table)
    return learn_graph(
        table,
        grouped,
        positions,
        alpha,
        indep_test,
        background_knowledge=background_knowledge,
        missing=missing,
        hidden=hidden,
        recipe=recipe,
        show_progress=show_progress,
        random_state=random_state,
        n_jobs=n_jobs,
        device=device,
        test_options=options,
    )
