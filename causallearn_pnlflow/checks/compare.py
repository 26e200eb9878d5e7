"""Set several graphs, or the searches that find them, against one table."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd
import torch
from causallearn.utils.PCUtils.BackgroundKnowledge import BackgroundKnowledge
from numpy.typing import ArrayLike

from ..inputs.clusters import read_clustered_table
from ..inputs.frames import has_names
from ..inputs.options import RandomState, as_seed, check_alpha, check_count, check_n_jobs
from ..inputs.screening import screen_for_search
from ..inputs.stand_ins import StandIns
from ..interop.constraints import read_constraints
from ..numerics.workers import stopping_workers_on_interrupt
from ..search.reruns import on_columns, repeat_warnings, run_all
from .agreement import against_knowledge, distances, marks_by_pair, shared_edges
from .candidates import Found, given_graph, graphs_found, read_candidates, search_runs
from .examiner import Examiner
from .graph_comparison import GraphComparison
from .held_out import error_of_mean, folds_of, held_out_gains


def compare_graphs(
    data: ArrayLike,
    candidates: Mapping[str, object],
    *,
    knowledge: BackgroundKnowledge | None = None,
    alpha: float = 0.05,
    n_folds: int = 5,
    missing: str = "raise",
    stand_ins: StandIns = None,
    clusters: ArrayLike | str | int | None = None,
    n_jobs: int | None = None,
    show_progress: bool = True,
    random_state: RandomState = 0,
) -> GraphComparison:
    """Compare graphs, or the searches that find them, on a table whose true graph is unknown.

    Every graph is scored with the same mechanisms, those of `cafpono_order`, fitted without the
    rows that score them. Only each column's own distribution is taken from all the rows. A CPDAG or
    PAG is scored as one of its DAGs, chosen without regard to fit, and the children of a hidden
    cause as if they were all joined. So the score cannot tell a hidden cause from an edge.

    Parameters
    ----------
    data : array-like or DataFrame of shape (n, d)
        A row per observation.
    candidates : dict
        Maps names to graphs in any form that `to_graph` takes, or to searches as `edge_stability`
        takes them, such as ``pc``, ``ges``, ``fci`` and `cafpono_order`. A search runs on all the
        rows, and again without each fold. Prefer it to its result, whose score is flattered.
    knowledge : BackgroundKnowledge, optional
        What the graphs are judged against. The searches do not get it.
    alpha : float
        The level of the violations, as in `check_graph`, and of a difference between two scores.
    n_folds : int
        Rows that share a cluster, repeat or persist are held out together. Fewer folds are
        quicker, but need a far larger lead to name a winner.
    missing : {"raise", "drop"}
        With "drop", each mechanism and test uses its own complete rows. A search that takes
        ``missing`` gets it.
    stand_ins : list or dict, optional
        The values that mean "no value", as in `cafpono_order`. The searches get gaps for them.
    clusters : array-like of shape (n,), str or int, optional
        As in `cafpono_order`. A search that takes ``clusters`` gets their labels.
    n_jobs : int, optional
        joblib's workers. The answer does not depend on it.
    show_progress : bool
        Draw a progress bar on standard error. What a search prints is not shown.
    random_state : int, numpy generator or None
        Seed of the global generators that some searches draw from. The folds depend on none.

    Returns
    -------
    GraphComparison

    Examples
    --------
    >>> import numpy as np
    >>> dose, noise = np.random.default_rng(0).uniform(-1, 1, (2, 400))
    >>> data = {"dose": dose, "response": 3 * dose**2 + noise}
    >>> graphs = {"forward": [[0, 1], [0, 0]], "backward": [[0, 0], [1, 0]]}
    >>> compare_graphs(data, graphs).best
    'forward'
    """
    table = read_clustered_table(data, None, missing, stand_ins, clusters)
    searches, given = read_candidates(candidates)
    constraints = None if knowledge is None else read_constraints(knowledge, table.names)
    alpha, seed = check_alpha(alpha), as_seed(random_state)
    check_n_jobs(n_jobs)
    n_folds = check_count("n_folds", n_folds, 2)
    screen_for_search(table)
    examiner = Examiner(table, torch.device("cpu"), n_jobs)
    folds = folds_of(examiner.table, n_folds)
    # Each candidate's graph on all the rows comes first, and then one for each fold.
    found = {name: [given_graph(name, own, table)] * (n_folds + 1) for name, own in given.items()}
    runs = search_runs(searches, table, has_names(data), folds, missing, seed)
    outcomes = run_all(runs, "Searching", n_jobs, show_progress and bool(runs))
    repeat_warnings(outcomes, screened=True)
    found |= graphs_found(list(searches), outcomes, table)
    names = list(candidates)
    graphs = {name: found[name][0].graph for name in names}
    aligned = {name: on_columns(graph, table.names) for name, graph in graphs.items()}
    dags = [[own.claims.parent_sets(examiner.names) for own in found[name][1:]] for name in names]
    with stopping_workers_on_interrupt():
        tests = [examiner.independences(found[name][0].claims, alpha) for name in names]
        gains = held_out_gains(examiner.score, folds, dags, n_jobs)
    error, edges = partial(error_of_mean, table=examiner.table, folds=folds), marks_by_pair(aligned)
    summary = {
        "edges": (edges != "").sum(),
        "violated": [int(own["violated"].sum()) for own in tests],
        "score": gains.mean(1),
        "score_error": list(map(error, gains)),
        "stability": [
            _stability(found[name], table.names) if name in searches else np.nan for name in names
        ],
        "against_knowledge": [
            against_knowledge(own, constraints) if constraints else np.nan
            for own in aligned.values()
        ],
        "clean": [name in searches for name in names],
    }
    leads = [[error(one - other) for other in gains] for one in gains]
    settings = {"alpha": alpha, "n_folds": n_folds, "n_rows": len(folds), "random_state": seed}
    return GraphComparison(
        pd.DataFrame(summary, names),
        edges,
        distances(aligned),
        pd.DataFrame(leads, names, names),
        graphs,
        settings,
    )


def _stability(found: Sequence[Found], names: Sequence[str]) -> float:
    whole, *parts = (on_columns(own.graph, names) for own in found)
    return float(np.mean([shared_edges(whole, part) for part in parts]))
