"""Rerun a search on subsamples, to see which edges it keeps finding."""

import warnings
from collections import Counter
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..inputs.environments import read_grouped_table
from ..inputs.frames import has_names
from ..inputs.options import RandomState, as_seed, check_count, check_n_jobs
from ..inputs.screening import screen_for_search
from ..inputs.stand_ins import StandIns
from ..results.edge_stability import EdgeStability
from .order import cafpono_order
from .reruns import Rerun, RerunResult, is_ours, on_columns, repeat_warnings, run_all
from .subsamples import Subsampler


def edge_stability(
    data: ArrayLike,
    search: Callable[..., object] = cafpono_order,
    *,
    n_resamples: int = 100,
    sample_fraction: float = 0.5,
    block_size: int = 1,
    clusters: ArrayLike | str | int | None = None,
    stand_ins: StandIns = None,
    n_jobs: int | None = None,
    show_progress: bool = True,
    random_state: RandomState = 0,
) -> EdgeStability:
    """Count how often a search finds each edge, over random subsamples of the rows.

    Rows are drawn without replacement, since repeated rows fake dependence. Those that repeat
    already, or that resemble their neighbours, are drawn together. Stability measures sampling
    error alone: an edge that a wrong assumption causes can be perfectly stable.

    Parameters
    ----------
    data : array-like or DataFrame of shape (n, d)
        A row per observation.
    search : callable
        Takes a subsample, as a DataFrame if `data` has named columns and else as an array. Numbers
        come as floats, and labels as ``Categorical``. causal-learn's searches get an array, with
        codes for labels, and only its complete rows unless their test takes gaps. Returns a graph
        in any form that `to_graph` takes. Nodes are the columns' names, or X1..Xd by position. Fix
        its options with `functools.partial`; ``node_names`` given that way also name the result.
        With ``environments`` given that way, each environment is subsampled on its own.
    n_resamples : int
        Number of subsamples.
    sample_fraction : float
        The share of the rows in each.
    block_size : int
        Draw runs of this many neighbouring rows. Make it several times as long as a series' memory.
        By default, rows that persist are drawn in up to 50 runs.
    clusters : array-like of shape (n,), str or int, optional
        As in `cafpono_order`. Clusters are drawn whole, but for one that fills the subsample up,
        and a search that takes ``clusters`` gets their labels. Defaults to those fixed in `search`.
    stand_ins : list or dict, optional
        The values that mean "no value", as in `cafpono_order`. The search gets gaps in their place.
        Defaults to those fixed in `search`.
    n_jobs : int, optional
        joblib's workers. The answer does not depend on it.
    show_progress : bool
        Draw a progress bar on standard error. What a search prints is not shown.
    random_state : int, numpy generator or None
        Seed of the subsamples, and of the global generators that some searches draw from.

    Returns
    -------
    EdgeStability
        Frequencies among the resamples that succeeded. Failures are counted and warned of, and
        are an error if no resample succeeds.

    Examples
    --------
    >>> import numpy as np
    >>> dose, noise = np.random.default_rng(0).uniform(-1, 1, (2, 400))
    >>> data = {"dose": dose, "response": 3 * dose**2 + noise}
    >>> edge_stability(data, n_resamples=5, show_progress=False).consensus(0.8)
    ConsensusGraph: 2 nodes, 1 edge
      dose --> response
    """
    options = getattr(search, "keywords", {})
    names, environments = options.get("node_names"), options.get("environments")
    stand_ins = options.get("stand_ins") if stand_ins is None else stand_ins
    clusters = options.get("clusters") if clusters is None else clusters
    table, grouped = read_grouped_table(
        data, names, "drop", environments, options.get("targets"), stand_ins, clusters
    )
    if not callable(search):
        raise TypeError(f"search must be a function of the data, not {search!r}.")
    check_count("n_resamples", n_resamples, 1)
    check_n_jobs(n_jobs)
    seed = as_seed(random_state)
    codes = grouped.codes if grouped else None
    subsampler = Subsampler.of(table, sample_fraction, block_size, codes)
    if screened := is_ours(search):
        read_grouped_table(
            data, names, options.get("missing", "raise"), environments, None, stand_ins, clusters
        )
        screen_for_search(table)
    labels = {}
    if grouped:
        table = grouped.restored(table)
        labels["environments"] = pd.Series(grouped.labels).take(grouped.codes)
    rerun = Rerun(search, table, has_names(data) or bool(grouped), labels)
    streams = np.random.SeedSequence(seed).spawn(n_resamples)
    runs = [partial(_resample, rerun, subsampler, stream) for stream in streams]
    outcomes = run_all(runs, "Resampling", n_jobs, show_progress)
    repeat_warnings(outcomes, screened=screened)
    failures = [outcome.failure for outcome in outcomes if outcome.failure]
    if failures:
        commonest = Counter(failures).most_common(1)[0][0]
        report = f"{len(failures)} of {n_resamples} resamples failed, most often with {commonest}"
        if len(failures) == n_resamples:
            raise ValueError(report)
        warnings.warn(report, stacklevel=2)
    graphs = [on_columns(own.graph, table.names) for own in outcomes if own.graph is not None]
    adjacencies = np.array([graph.to_numpy() for graph in graphs], dtype=bool)
    settings = {"n_resamples": n_resamples, "n_rows": subsampler.size, "random_state": seed}
    return EdgeStability(table.names, adjacencies, tuple(failures), settings)


def _resample(rerun: Rerun, subsampler: Subsampler, stream: np.random.SeedSequence) -> RerunResult:
    rng = np.random.default_rng(stream)
    return rerun(subsampler.draw(rng), as_seed(rng))
