"""Rerun a search on subsamples, to see which edges it keeps finding."""

import inspect
import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from tqdm.auto import tqdm

from ..inputs.counters import row_counters
from ..inputs.environments import read_grouped_table
from ..inputs.frames import has_names
from ..inputs.names import quoted
from ..inputs.options import RandomState, as_seed, check_count, check_n_jobs
from ..inputs.screening import DataWarning, screen_for_search
from ..inputs.stand_ins import StandIns, stand_ins_settled
from ..inputs.table import Floats, Table
from ..inputs.units import units
from ..interop.graphs import to_graph
from ..interop.host_tests import seeded_globally
from ..numerics.workers import run_tasks, stopping_workers_on_interrupt
from ..results.edge_stability import EdgeStability
from ..results.graph import Adjacency, adjacency_of
from .order import cafpono_order, prune_order
from .subsamples import Subsampler


class _Outcome(NamedTuple):
    adjacency: Adjacency | None
    failure: str | None
    warned: list[tuple[str, type[Warning]]]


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
        come as floats, and labels as ``Categorical``. Returns a graph in any form that
        `to_graph` takes. Nodes are the columns' names, or X1..Xd by position. Fix its options
        with `functools.partial`; ``node_names`` given that way also name the result. With
        ``environments`` given that way, each environment is subsampled on its own.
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
        Draw a progress bar on standard error. A search's own ``show_progress`` is turned off.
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
    if screened := getattr(search, "func", search) in (cafpono_order, prune_order):
        read_grouped_table(
            data, names, options.get("missing", "raise"), environments, None, stand_ins, clusters
        )
        screen_for_search(table)
        # A subsample may be too small to show that a column counts rows, but any shows a constant.
        counts_rows = np.isin(range(len(table.names)), row_counters(table))
        table = replace(table, values=np.where(counts_rows, 0, table.values))
    taken, labels = inspect.signature(search).parameters, {}
    if grouped:
        table = grouped.restored(table)
        labels["environments"] = pd.Series(grouped.labels).take(grouped.codes)
    if clusters is not None and "clusters" in taken:
        labels["clusters"] = pd.Series(units(table))
    if names is not None:
        # A column of labels is left out of the subsamples, and so must its name be.
        search = partial(search, node_names=list(table.names))
    # Stand-ins are gaps by now, and a dict of them may name the column of labels.
    fixed = {"show_progress": False, "stand_ins": ()}
    search = partial(search, **{name: value for name, value in fixed.items() if name in taken})

    rows = _as_passed(table, has_names(data) or bool(grouped))
    tasks = (
        partial(_resample, search, rows, labels, table.names, subsampler, stream)
        for stream in np.random.SeedSequence(seed).spawn(n_resamples)
    )
    with stopping_workers_on_interrupt():
        runs = run_tasks(tasks, n_jobs)
        outcomes = list(tqdm(runs, "Resampling", total=n_resamples, disable=not show_progress))
    for message, category in dict.fromkeys(w for outcome in outcomes for w in outcome.warned):
        if not (screened and category is DataWarning):
            warnings.warn(message, category, stacklevel=2)
    failures = [outcome.failure for outcome in outcomes if outcome.failure]
    if failures:
        commonest = Counter(failures).most_common(1)[0][0]
        report = f"{len(failures)} of {n_resamples} resamples failed, most often with {commonest}"
        if len(failures) == n_resamples:
            raise ValueError(report)
        warnings.warn(report, stacklevel=2)
    adjacencies = np.array([o.adjacency for o in outcomes if o.adjacency is not None], dtype=bool)
    settings = {"n_resamples": n_resamples, "n_rows": subsampler.size, "random_state": seed}
    return EdgeStability(table.names, adjacencies, tuple(failures), settings)


def _as_passed(table: Table, named: bool) -> pd.DataFrame | Floats:
    """Numbers stay floats, so that ``to_numpy`` suits causal-learn's searches."""
    if not named and not any(own.labels for own in table.types):
        return table.values
    columns = (
        own.decoded(values).astype("category") if own.labels or own.categories else values
        for own, values in zip(table.types, table.values.T, strict=True)
    )
    return pd.DataFrame(dict(zip(table.names, columns, strict=True)))


def _resample(
    search: Callable[..., object],
    data: pd.DataFrame | Floats,
    labels: Mapping[str, pd.Series],
    names: Sequence[str],
    subsampler: Subsampler,
    stream: np.random.SeedSequence,
) -> _Outcome:
    rng = np.random.default_rng(stream)
    drawn = subsampler.draw(rng)
    rows, as_frame = data.take(drawn, axis=0), isinstance(data, pd.DataFrame)
    search = partial(search, **{option: own.take(drawn).tolist() for option, own in labels.items()})
    adjacency, failure = None, None
    with (
        seeded_globally(as_seed(rng)),
        stand_ins_settled(),
        warnings.catch_warnings(record=True, action="always") as caught,
    ):
        try:
            result = search(rows.reset_index(drop=True) if isinstance(rows, pd.DataFrame) else rows)
            adjacency = _in_column_order(result, names)
        # Any search may be passed, so any error may come back. All are reported.
        except Exception as error:
            failure = f"{type(error).__name__}: {error}"
            if isinstance(error, AssertionError) and as_frame:
                failure += " (pc and fci need an array: call them on data.to_numpy())"
    return _Outcome(adjacency, failure, [(str(w.message), w.category) for w in caught or []])


def _in_column_order(result: object, names: Sequence[str]) -> Adjacency:
    graph = to_graph(result)
    found = graph.get_node_names()
    if found == [f"X{j + 1}" for j in range(len(names))]:
        return adjacency_of(graph)
    if sorted(found) != sorted(names):
        raise ValueError(
            f"The search returned the nodes {quoted(found)}, not {quoted(names)}. Pass a "
            "DataFrame whose columns have the search's names."
        )
    positions = [found.index(name) for name in names]
    return adjacency_of(graph)[np.ix_(positions, positions)]
