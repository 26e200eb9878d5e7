"""A target's direct causes, from several environments."""

import warnings
from collections.abc import Iterable
from itertools import compress

import numpy as np
import torch
from numpy.typing import ArrayLike

from ..inputs.counters import measured_columns
from ..inputs.environments import (
    Codes,
    Environments,
    read_environments,
    read_labelled_table,
    refuse_recoded_labels,
)
from ..inputs.frames import as_frame
from ..inputs.names import choose_names, quoted, read_columns
from ..inputs.options import RandomState, as_device, as_seed, check_alpha, check_choice
from ..inputs.readers import refuse_few_rows
from ..inputs.screening import DataWarning, screen_for_search
from ..inputs.stand_ins import StandIns
from ..inputs.table import Table
from ..results.parent_graph import ParentGraph
from .regressor import InvariantRegressor
from .repair import best_invariant_set
from .set_tests import SetTests


def invariant_parents(
    data: ArrayLike,
    target: str | int,
    environments: ArrayLike | str | int,
    *,
    alpha: float = 0.05,
    repair: bool = True,
    model: str = "additive",
    missing: str = "raise",
    stand_ins: StandIns = None,
    clusters: ArrayLike | str | int | None = None,
    node_names: Iterable[str] | None = None,
    random_state: RandomState = 0,
    device: str | torch.device = "cpu",
) -> ParentGraph:
    """Find the columns given which the target behaves the same in every environment.

    The gates of an `InvariantRegressor` propose a set. LCIT tests it, and a local search moves to
    the most informative set that passes. Assumes that no environment changes the
    target's own mechanism, directly or through a hidden cause. The result is the target's
    parents if the environments also disturb each of its children. Otherwise it is only a set of
    stable predictors, which may include children.

    Parameters
    ----------
    data : array-like or DataFrame of shape (n, d)
        A row per observation.
    target : str or int
        A column's name, or its position from 0.
    environments : array-like of shape (n,), str or int
        A label of any type per row, or the name or position of the column that holds them, which
        is then no node of the graph. Two or more environments, of at least 30 rows each.
    alpha : float
        A set is invariant if its p-value exceeds this.
    repair : bool
        False returns the gates' own choice with its p-value, invariant or not.
    model : {"additive", "flow"}
        The model behind the gates.
    missing : {"raise", "drop"}
        Refuse gaps, or leave out the rows that have one, so that all sets are compared on the same
        rows. That assumes that the chance of a gap does not depend on the target's own noise.
    stand_ins : list or dict, optional
        The values that mean "no value", as in `cafpono_order`.
    clusters : array-like of shape (n,), str or int, optional
        Rows that may depend on each other, as in `cafpono_order`. The tests count them.
    node_names : list of str, optional
        A name for every column. Defaults to the frame's, or X1..Xd.
    random_state : int, numpy generator or None
        Seed of every draw.
    device : str or torch.device
        Where torch computes.

    Returns
    -------
    ParentGraph
        Edges from the chosen columns into the target. If no set is invariant, it has no edges,
        its ``invariant`` is False, and a warning names the least violated set and the environments
        that break it.

    Examples
    --------
    >>> from causallearn_pnlflow import simulate
    >>> data, environments, _, _ = simulate.environments("X3", 400, intervention="do")
    >>> graph = invariant_parents(data, "X3", environments)
    >>> graph.parents, graph.invariant
    (['X1', 'X2'], True)
    """
    table, position, grouped = _read(
        data, target, environments, node_names, missing, stand_ins, clusters
    )
    alpha, seed, device = check_alpha(alpha), as_seed(random_state), as_device(device)
    check_choice("model", model, ("additive", "flow"))
    name = table.names[position]
    if position not in (measured := measured_columns(table)):
        raise ValueError(
            f"The target {name!r} is constant or counts the rows, so it has no causes to find."
        )
    screen_for_search(table)

    inputs = _without_clocks([j for j in measured if j != position], table, grouped.codes)
    columns, codes = [*inputs, position], grouped.codes
    tests = SetTests(table.select(columns), grouped.among(columns), alpha, seed, device)
    chosen: tuple[int, ...] = ()
    if inputs:
        gated = InvariantRegressor(model, calibrate=False, random_state=seed, device=device)
        try:
            gated._fit(table.values[:, inputs], table.values[:, position], codes)
            chosen = tuple(np.flatnonzero(gated.support_).tolist())
        except RuntimeError as error:
            # Where no set is invariant, the penalty can drive the fit away. The repair needs no
            # proposal to start from.
            if not (repair and "diverged" in str(error)):
                raise
    if repair:
        chosen = best_invariant_set(chosen, len(inputs), tests, alpha)
    p_value = tests.p_value(chosen)
    if repair and p_value <= alpha:
        chosen = tests.least_violated()
    nearest = table.select(sorted(inputs[j] for j in chosen))
    least_violated, breaking = None, []
    if p_value <= alpha:
        least_violated, breaking = list(nearest.names), tests.breaking(chosen)
    if repair and p_value <= alpha:
        warnings.warn(
            f"No invariant set was found for {name!r} (largest p = {p_value:.2g}). The least "
            f"violated is [{quoted(nearest.names)}], which breaks in {quoted(breaking)}. Those may "
            "change its mechanism, or one of its causes may be unmeasured.",
            stacklevel=2,
        )
        nearest = nearest.select([])
    _warn_of_separation(nearest, codes)
    graph = ParentGraph(table.names, name, nearest.names, p_value, alpha, least_violated, breaking)
    graph.settings = {"repair": bool(repair), "model": model, "random_state": seed}
    return graph


def _read(
    data: ArrayLike,
    target: str | int,
    environments: ArrayLike | str | int,
    node_names: Iterable[str] | None,
    missing: str,
    stand_ins: StandIns,
    clusters: ArrayLike | str | int | None,
) -> tuple[Table, int, Environments]:
    """The table without any column of labels, the target's position in it, and the labels."""
    names = choose_names(as_frame(data).columns, node_names)
    name = names[read_columns("target", [target], names)[0]]
    table, grouped = read_labelled_table(data, names, missing, environments, stand_ins, clusters)
    if name not in table.names:
        raise ValueError(f"{name!r} cannot be both the target and the environments or clusters.")
    if not (complete := table.complete_rows(range(len(table.names)))).all():
        refuse_few_rows(table := table.on(complete))
        labels = [grouped.labels[code] for code in grouped.codes[complete]]
        grouped = Environments.undeclared(*read_environments(labels, len(labels)), len(table.names))
    position = table.names.index(name)
    others = [j for j in range(len(table.names)) if j != position]
    refuse_recoded_labels(table.select(others), grouped.codes)
    return table, position, grouped


def _without_clocks(columns: list[int], table: Table, codes: Codes) -> list[int]:
    """Where environments follow one another, the time tells them apart as their labels do."""
    steps, turns = np.diff(table.values, axis=0), np.diff(codes) != 0
    if turns.sum() > codes.max():
        return columns
    # With few values, a sorted column is more likely a setting than a time.
    clocks = [
        j
        for j in columns
        if table.kinds[j].name == "continuous"
        and ((steps[:, j] >= 0).all() or (steps[:, j] <= 0).all())
        and steps[turns, j].all()
    ]
    if clocks:
        warnings.warn(
            f"The rows are in the order of {quoted(table.names[j] for j in clocks)}, and no two "
            "environments overlap in it. Like their labels, it would make any mechanism look "
            "invariant, so it is left as an isolated node.",
            DataWarning,
            stacklevel=3,
        )
    return [j for j in columns if j not in clocks]


def _warn_of_separation(parents: Table, codes: Codes) -> None:
    """A mechanism can be compared between environments only where its inputs overlap."""
    apart = np.zeros(len(parents.names), dtype=bool)
    for code in range(codes.max() + 1):
        inside, outside = parents.values[codes == code], parents.values[codes != code]
        apart |= (inside.min(axis=0) > outside.max(axis=0)) | (
            inside.max(axis=0) < outside.min(axis=0)
        )
    if apart.any():
        warnings.warn(
            f"In {quoted(compress(parents.names, apart))}, one environment's values lie beyond all "
            "the others', as a date's would. That can hide a changed mechanism.",
            stacklevel=3,
        )
