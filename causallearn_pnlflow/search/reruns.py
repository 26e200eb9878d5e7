"""Run anyone's search on some of a table's rows, quietly and repeatably."""

import inspect
import io
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from causallearn.graph.GraphClass import CausalGraph
from pandas.errors import InvalidIndexError
from tqdm.auto import tqdm

from ..inputs.counters import measured_columns, row_counters
from ..inputs.names import quoted
from ..inputs.sampling_units import sampling_units
from ..inputs.screening import DataWarning
from ..inputs.stand_ins import stand_ins_settled
from ..inputs.table import Floats, Table
from ..interop.constraints import read_constraints
from ..interop.host_tests import seeded_globally
from ..interop.matching import named_like
from ..numerics.workers import run_tasks, stopping_workers_on_interrupt
from ..results.graph import ResultGraph
from ..results.hidden_causes import latent_names
from .order import cafpono_order, prune_order

Search = Callable[..., object]

_TESTS_FOR_GAPS = ("lcit", "mv_fisherz")


class RerunResult(NamedTuple):
    """A graph whose measured nodes have the columns' names, or else the search's error."""

    graph: ResultGraph | None
    failure: str | None
    warned: list[tuple[str, type[Warning]]]
    from_pc: bool  # whose <-> is a conflict between arrows, and no hidden cause


def is_ours(search: Search) -> bool:
    """Whether the search screens its table, so that the caller should do so once for all runs."""
    return getattr(search, "func", search) in (cafpono_order, prune_order)


class Rerun:
    """A search and its table. `named` says whether the user's columns have names.

    `labels` holds, for some of the search's options, a value for each row.
    """

    def __init__(
        self, search: Search, table: Table, named: bool, labels: Mapping[str, pd.Series]
    ) -> None:
        taken, options = inspect.signature(search).parameters, getattr(search, "keywords", {})
        self._labels, self._names = dict(labels), table.names
        if "clusters" in taken and (
            table.clusters is not None or options.get("clusters") is not None
        ):
            self._labels["clusters"] = pd.Series(sampling_units(table))
        # Stand-ins are gaps by now, and a dict of them may name the column of labels.
        fixed: dict[str, object] = {"show_progress": False, "stand_ins": ()}
        module = getattr(getattr(search, "func", search), "__module__", None) or ""
        from_host = module.startswith("causallearn.")
        self._usable = np.ones(len(table.values), bool)
        if is_ours(search):
            # A few rows may not show that a column counts rows, but any show a constant.
            counts_rows = np.isin(range(len(table.names)), row_counters(table))
            table = replace(table, values=np.where(counts_rows, 0, table.values))
        if from_host:
            # causal-learn's searches fail on a constant, and most give nonsense on gaps.
            read_constraints(options.get("background_knowledge"), table.names)
            table = table.select(sorted(measured_columns(table)))
            given = [*options.values(), *getattr(search, "args", ())]
            tests = [own for own in given if isinstance(own, str) and own in _TESTS_FOR_GAPS]
            if not tests and not options.get("mvpc"):
                self._usable &= table.observed.all(1)
        if from_host or options.get("node_names") is not None:
            # A column that the search does not get must not be among its names either.
            fixed["node_names"] = list(table.names)
        self._search = partial(search, **{name: fixed[name] for name in fixed if name in taken})
        self._table, self._data = table, table.values if from_host else _as_passed(table, named)

    def __call__(self, rows: np.ndarray, seed: int) -> RerunResult:
        """On the rows at some positions, with the global generators seeded."""
        result, graph, failure = None, None, None
        with (
            seeded_globally(seed),
            stand_ins_settled(),
            warnings.catch_warnings(record=True, action="always") as caught,
            redirect_stdout(io.StringIO()),
            redirect_stderr(io.StringIO()),
        ):
            try:
                result = self._result(rows[self._usable[rows]])
                graph = over_columns(_named(result, self._table.names), self._names)
            # Any search may be passed, so any error may come back. All are reported.
            except Exception as error:
                failure = f"{type(error).__name__}: {error}"
        warned = [(str(w.message), w.category) for w in caught or []]
        return RerunResult(graph, failure, warned, isinstance(result, CausalGraph))

    def _result(self, rows: np.ndarray) -> object:
        labels = {option: own.take(rows).tolist() for option, own in self._labels.items()}
        search = partial(self._search, **labels)
        if not isinstance(self._data, pd.DataFrame):
            return search(self._data[rows])
        try:
            return search(self._data.take(rows).reset_index(drop=True))
        # These are how causal-learn's searches, inside the user's function, refuse a DataFrame.
        except (AssertionError, InvalidIndexError) as refusal:
            try:
                return search(self._table.values[rows])
            except Exception as error:
                raise ValueError(f"{refusal!r} on a DataFrame, and {error!r} on an array") from None


def run_all(
    runs: Sequence[Callable[[], RerunResult]], title: str, n_jobs: int | None, show_progress: bool
) -> list[RerunResult]:
    """In order, behind one progress bar."""
    with stopping_workers_on_interrupt():
        return list(tqdm(run_tasks(runs, n_jobs), title, len(runs), disable=not show_progress))


def repeat_warnings(outcomes: Iterable[RerunResult], *, screened: bool) -> None:
    """Each once, for the public function's caller. A `screened` table's were given already."""
    for message, category in dict.fromkeys(w for outcome in outcomes for w in outcome.warned):
        if not (screened and category is DataWarning):
            warnings.warn(message, category, stacklevel=3)


def on_columns(graph: ResultGraph, names: Sequence[str]) -> ResultGraph:
    """The edges among some measured nodes, in the given order."""
    return graph._select(list(map(graph.get_node_names().index, names)), names)


def over_columns(graph: ResultGraph, names: Sequence[str]) -> ResultGraph:
    """With a node for every column, and every other node latent."""
    nodes = graph.get_node_names()
    absent, latent = [n for n in names if n not in nodes], [n for n in nodes if n not in names]
    if not absent and set(latent) == set(latent_names(graph)):
        return graph
    order = list(map([*nodes, *absent].index, [*names, *latent]))
    marks = np.pad(graph.graph, (0, len(absent)))[np.ix_(order, order)]
    return ResultGraph._with_marks([*names, *latent], marks, latent)


def _as_passed(table: Table, named: bool) -> pd.DataFrame | Floats:
    """Numbers stay floats, so that ``to_numpy`` suits causal-learn's searches."""
    if not named and not any(own.labels for own in table.types):
        return table.values
    columns = (
        own.decoded(values).astype("category") if own.labels or own.categories else values
        for own, values in zip(table.types, table.values.T, strict=True)
    )
    return pd.DataFrame(dict(zip(table.names, columns, strict=True)))


def _named(result: object, names: Sequence[str]) -> ResultGraph:
    """The search's graph, which must have a node for every column."""
    graph = named_like(result, names, searched=True)
    found = [name for name in graph.get_node_names() if name not in latent_names(graph)]
    if sorted(found) != sorted(names):
        raise ValueError(
            f"The search returned the nodes {quoted(found)}, not {quoted(names)}. Pass a "
            "DataFrame whose columns have the search's names."
        )
    return graph
