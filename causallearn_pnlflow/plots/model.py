"""A structural model's effects and mechanisms."""

from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike, NDArray

from ..inputs.names import read_columns
from ..inputs.stand_ins import StandIns
from ..inputs.table import Floats
from ..structural.model import StructuralModel
from ..structural.rows import read_values
from ..structural.variables import Variable
from .legends import legend_in_strip
from .style import BLUE, GREY, VERMILION, axes_or_new, label_axes, scatter, wrapped

_N_POINTS = 21
_N_DRAWS = 1000
_MAX_CLASSES_SHOWN = 6


def plot_effect(
    model: StructuralModel,
    treatment: str | int,
    outcome: str | int,
    values: ArrayLike | None = None,
    *,
    reference: object = None,
    level: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Draw the mean outcome against the treatment, with its interval and where the data lie.

    Parameters
    ----------
    model : StructuralModel
        From `fit_model`. The picture rests on its assumptions.
    treatment, outcome, values, reference, level
        As in `StructuralModel.effect`.
    ax : Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    Axes
    """
    variable = _variable(model, "treatment", treatment)
    if values is None:
        values = variable.decoded(variable.typical_values(_N_POINTS))
    effect = model.effect(treatment, outcome, values, reference=reference, level=level)
    ax, at = axes_or_new(ax, (5.6, 3.8)), read_values("values", values, variable)
    effect, at = effect.iloc[at.argsort()], np.sort(at)
    x = _curve(
        ax,
        variable,
        at,
        effect[["mean", "low", "high"]].to_numpy().T,
        "mean",
        f"{level:.0%} interval",
    )
    if (beyond := effect["extrapolated"].to_numpy()).any():
        ax.plot(x[beyond], effect["mean"][beyond], "x", color=VERMILION, label="beyond the data")
    if not variable.labelled:
        rug = variable.quantiles((np.arange(50) + 0.5) / 50)
        style = {"color": "0.2", "alpha": 0.6, "transform": ax.get_xaxis_transform()}
        ax.plot(rug, np.full(50, 0.025), "|", label="each 2% of the rows", **style)  # type: ignore[arg-type]
    measure = effect.attrs["outcome"]
    if reference is not None:
        ax.axhline(0, color=GREY, linewidth=0.8)
        measure = f"{measure}, less that at {variable.name} = {reference}"
    label_axes(ax, "", f"{variable.name}, if it were set", measure)
    legend_in_strip(ax, ax.get_legend_handles_labels()[0])
    return ax


def plot_mechanism(
    model: StructuralModel,
    node: str | int,
    data: ArrayLike | None = None,
    *,
    stand_ins: StandIns = None,
    axes: Sequence[Axes] | None = None,
) -> NDArray[np.object_]:
    """Draw a node against each of its parents, with the other parents as they naturally vary.

    A number gets its median and the band that holds 90% of its values. Classes get their shares.

    Parameters
    ----------
    model : StructuralModel
        From `fit_model`.
    node : str or int
        A name or a position. The node must have parents.
    data : DataFrame, optional
        Rows to draw behind a number's curves. They follow a curve only as far as its parent is
        unrelated to the other parents.
    stand_ins : list or dict, optional
        The values in `data` that mean "no value", as in `fit_model`. They are not drawn.
    axes : list of Axes, optional
        One for each parent. The default is a new figure.

    Returns
    -------
    ndarray of Axes
    """
    effect, system = _variable(model, "node", node), model._system
    j = model._names.index(effect.name)
    if not (parents := sorted(system.equations[j].parents)):
        raise ValueError(f"{effect.name!r} has no parents, so its mechanism has no curve.")
    rows = None
    if data is not None:
        rows = model._read(data, stand_ins)[2]
    if axes is None:
        shape = -(-len(parents) // 3), min(len(parents), 3)
        figure = plt.figure(figsize=(1 + 3.2 * shape[1], 3.1 * shape[0]), layout="constrained")
        axes = [figure.add_subplot(*shape, k + 1) for k in range(len(parents))]
    if len(panels := np.ravel(np.array(axes, dtype=object))) != len(parents):
        raise ValueError(
            f"axes must be {len(parents)} Axes, one for each parent of {effect.name!r}."
        )
    rng = np.random.default_rng(0)
    drawn = system.filled(np.full((len(system.variables), _N_DRAWS), np.nan), rng)
    shares = (rng.permutation(_N_DRAWS) + 0.5) / _N_DRAWS
    entries: list[Sequence[Artist]] = []
    for ax, i in zip(panels, parents, strict=True):
        parent, at = system.variables[i], system.variables[i].typical_values(2 * _N_POINTS)
        values = np.tile(drawn, len(at))
        values[i] = at.repeat(_N_DRAWS)
        found = system.quantile(j, np.tile(shares, len(at)), values).reshape(len(at), -1)
        if effect.labelled:
            entries.append(_class_shares(axes_or_new(ax), parent, at, effect, found))
        else:
            if rows is not None:
                scatter(axes_or_new(ax), rows[i], rows[j], GREY)
            _curve(
                axes_or_new(ax),
                parent,
                at,
                np.quantile(found, [0.5, 0.05, 0.95], 1),
                "median",
                "90% of values",
            )
            entries.append(ax.get_legend_handles_labels()[0])
        label_axes(
            ax, "", parent.name, f"share of {effect.name}" if effect.labelled else effect.name
        )
    # The panels share a scale, so that the legend's strip does not flatten the first alone.
    limits = np.array([ax.get_ylim() for ax in panels])
    panels[0].set_ylim(limits.min(), limits.max())
    legend_in_strip(panels[0], entries[0])
    for ax in panels[1:]:
        ax.set_ylim(panels[0].get_ylim())
    return panels


def _variable(model: StructuralModel, option: str, column: str | int) -> Variable:
    if not isinstance(model, StructuralModel):
        raise TypeError(f"model must be fit_model's result, not {type(model).__name__}.")
    return model._variables[read_columns(option, [column], model._names)[0]]


def _curve(
    ax: Axes, variable: Variable, at: Floats, lines: Floats, name: str, label: str
) -> Floats:
    """`lines` are the middle, the low and the high end. Classes get bars in place of a band."""
    middle, low, high = lines
    if variable.labelled or len(at) == 1:
        ax.vlines(at, low, high, color=BLUE, label=label)
        ax.plot(at, middle, "o", color=BLUE, label=name)
    else:
        ax.fill_between(at, low, high, color=BLUE, alpha=0.2, linewidth=0, label=label)
        ax.plot(at, middle, color=BLUE, linewidth=2, label=name)
    _name_ticks(ax, variable, at)
    return at


def _class_shares(
    ax: Axes, parent: Variable, at: Floats, effect: Variable, found: Floats
) -> list[Line2D]:
    levels, lines = np.array(effect.levels), []
    commonest = np.argsort([-(found == level).mean() for level in levels])[:_MAX_CLASSES_SHOWN]
    for level, marker in zip(levels[np.sort(commonest)], "osD^vP", strict=False):
        label = str(effect.decoded(np.array([level]))[0])
        style = marker if parent.labelled else f"{marker}-"
        lines += ax.plot(
            at, (found == level).mean(1), style, markevery=1 + len(at) // 10, label=label
        )
    ax.set(ylim=(-0.03, 1.03), yticks=np.linspace(0, 1, 6))
    _name_ticks(ax, parent, at)
    return lines


def _name_ticks(ax: Axes, variable: Variable, at: Floats) -> None:
    if variable.labelled:
        labels = [wrapped(str(label), 16) for label in variable.decoded(at)]
        ax.set_xticks(at, labels, parse_math=False, rotation=90 * (len(at) > 5))
        ax.set_xlim(at.min() - 0.5, at.max() + 0.5)
