"""A target's direct causes, from several environments."""

import warnings
from collections.abc import Iterable
from itertools import compress
from numbers import Integral

import numpy as np
import torch
from numpy.typing import ArrayLike

from ..inputs.environments import Codes, read_environments
from ..inputs.frames import as_frame, refuse_shuffled_index
from ..inputs.names import choose_names, quoted, read_columns
from ..inputs.options import RandomState, as_device, as_seed, check_alpha, check_choice
from ..inputs.readers import read_table, refuse_gaps
from ..inputs.screening import screen_for_search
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
    node_names: Iterable[str] | None = None,
    random_state: RandomState = 0,
    device: str | torch.device = "cpu",
) -> ParentGraph:
    """Find the columns given which the target behaves the same in every environment.

    The gates of an `InvariantRegressor` propose a set. LCIT tests it, and a local search moves to
    the most informative set that passes. Assumes independent rows, and that no environment changes
    the target's own mechanism, directly or through a hidden cause. The result is the target's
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
        its ``invariant`` is False, and a warning says so.

    Examples
    --------
    >>> from causallearn_pnlflow import simulate
    >>> data, environments, _, _ = simulate.environments("X3", 400, intervention="do")
    >>> graph = invariant_parents(data, "X3", environments)
    >>> graph.parents, graph.invariant
    (['X1', 'X2'], True)
    """
    table, position, codes = _read(data, target, environments, node_names)
    alpha, seed, device = check_alpha(alpha), as_seed(random_state), as_device(device)
    check_choice("model", model, ("additive", "flow"))
    name = table.names[position]
    if position not in table.varying_columns():
        raise ValueError(f"The target {name!r} is constant, so it has no causes to find.")
    screen_for_search(table)

    inputs = [j for j in table.varying_columns() if j != position]
    tests = SetTests(table.select([*inputs, position]), codes, alpha, seed, device)
    chosen: tuple[int, ...] = ()
    if inputs:
        gated = InvariantRegressor(model, random_state=seed, device=device)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Every gate closed")
            gated.fit(table.values[:, inputs], table.values[:, position], codes)
        chosen = tuple(np.flatnonzero(gated.support_).tolist())
    if repair:
        chosen = best_invariant_set(chosen, len(inputs), tests, alpha)
    p_value = tests.p_value(chosen)
    if repair and p_value <= alpha:
        chosen = ()
        warnings.warn(
            f"No invariant set was found for {name!r} (largest p = {p_value:.2g}). The "
            "environments may change its mechanism, or one of its causes may be unmeasured.",
            stacklevel=2,
        )
    parents = table.select(sorted(inputs[j] for j in chosen))
    _warn_of_separation(parents, codes)
    graph = ParentGraph(table.names, name, list(parents.names), p_value, alpha)
    graph.settings = {"repair": bool(repair), "model": model, "random_state": seed}
    return graph


def _read(
    data: ArrayLike,
    target: str | int,
    environments: ArrayLike | str | int,
    node_names: Iterable[str] | None,
) -> tuple[Table, int, Codes]:
    """The table without any column of labels, the target's position in it, and the labels."""
    frame = as_frame(data)
    names = choose_names(frame.columns, node_names)
    (position,) = read_columns("target", [target], names)
    kept = list(range(len(names)))
    if isinstance(environments, str | Integral):
        (labels,) = read_columns("environments", [environments], names)
        if labels == position:
            raise ValueError(f"{names[labels]!r} cannot be both the target and the environments.")
        kept.remove(labels)
        environments = frame.iloc[:, labels]
    refuse_shuffled_index(data=data, environments=environments)
    table = read_table(frame.iloc[:, kept], [names[j] for j in kept], "drop")
    refuse_gaps(table)
    codes = read_environments(environments, len(table.values))
    position = kept.index(position)
    _refuse_labels_as_inputs(table.select([j for j in range(len(kept)) if j != position]), codes)
    return table, position, codes


def _refuse_labels_as_inputs(inputs: Table, codes: Codes) -> None:
    """Given the labels themselves, in any coding, anything is invariant."""
    samples = inputs.values[np.unique(codes, return_index=True)[1]]
    fixed = (inputs.values == samples[codes]).all(axis=0) & (samples != samples[0]).any(axis=0)
    if fixed.any() and len(np.unique(samples[:, fixed], axis=0)) == len(samples):
        raise ValueError(
            f"The environments' labels are repeated in {quoted(compress(inputs.names, fixed))}, "
            "which would make any target look invariant. Drop that from the data."
        )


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
            "the others', as a row number's or a date's would. That can hide a changed mechanism.",
            stacklevel=3,
        )
