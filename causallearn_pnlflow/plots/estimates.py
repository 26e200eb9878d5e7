"""An estimate's intervals, and the balance of its covariates."""

from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from ..estimation.effect_estimate import EffectEstimate
from ..estimation.summary import row_labels, set_label
from .legends import legend_in_strip
from .style import BLUE, GREY, VERMILION, TickLabels, axes_or_new, label_axes

_MAX_COVARIATES = 30
# By convention, a standardised difference below this is negligible.
_BALANCED = 0.1


def plot_estimate(estimate: EffectEstimate, *, ax: Axes | None = None) -> Axes:
    """Draw a forest plot: each value's and group's effect, with its interval.

    Where the graph leaves several adjustment sets, their own intervals lie beneath each row.

    Parameters
    ----------
    estimate : EffectEstimate
        The result of `estimate_effect`.
    ax : Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    Axes
    """
    _check(estimate)
    ax = axes_or_new(ax, forest_size(estimate))
    table, sets = estimate.table, estimate.adjustments
    places = np.arange(len(table), dtype=float)
    title, measure = "Means", f"mean of {estimate.outcome}"
    if estimate.reference is not None:
        title, measure = "Effects", f"change in the {measure}"
        ax.axvline(0, color=GREY, lw=0.8, zorder=0)
    ax.hlines(places, table["low"], table["high"], color=BLUE, lw=2.5)
    handles = ax.plot(table["mean"], places, "s", color=BLUE)
    if len(sets) == 1:
        labels, ticks = row_labels(estimate), places
    else:
        # Each row is followed by a line for each set.
        offsets = np.arange(len(sets) + 1) / (len(sets) + 1.5)
        for offset, own in zip(offsets[1:], sets.to_dict("records"), strict=True):
            ax.hlines(places + offset, own["low"], own["high"], color=GREY, lw=1.2)
            line = ax.plot(np.atleast_1d(own["mean"]), places + offset, "o", color=GREY, ms=4)
        handles += line
        names = _set_labels(estimate)
        labels = [label for row in row_labels(estimate) for label in (row, *names)]
        ticks = np.add.outer(places, offsets).ravel()
    title += f", with {100 * estimate.level:g}% intervals"
    label_axes(ax, title, measure, estimate.treatment)
    _label_rows(ax, ticks, labels)
    if len(sets) > 1:
        for k, text in enumerate(ax.get_yticklabels()):
            if k % (len(sets) + 1):
                text.set(color="0.35", fontsize="small")
        _legend(ax, handles, ["over all sets", "one adjustment set"])
    return ax


def plot_balance(estimate: EffectEstimate, *, ax: Axes | None = None) -> Axes:
    """Draw each covariate's standardised difference, before and after weighting.

    The band marks differences under 0.1. Of many covariates, the 30 least balanced are drawn.

    Parameters
    ----------
    estimate : EffectEstimate
        The result of `estimate_effect`.
    ax : Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    Axes
    """
    _check(estimate)
    if estimate.balance.empty:
        raise ValueError("This estimate adjusts for no column, so there is no balance to draw.")
    sizes = estimate.balance[["before", "after"]].abs()
    worst = np.argsort(-sizes.max(axis=1).to_numpy(), kind="stable")[:_MAX_COVARIATES]
    balance = estimate.balance.iloc[worst]
    labels, places = list(map(str, balance.index)), np.arange(len(balance))
    ax = axes_or_new(ax, _size(labels))
    ax.axvspan(-_BALANCED, _BALANCED, color="0.93", zorder=0)
    ax.axvline(0, color=GREY, lw=0.8, zorder=0)
    ax.hlines(places, balance["before"], balance["after"], color=GREY, lw=0.8)
    handles = ax.plot(balance["before"], places, "o", color=VERMILION, mfc="white")
    handles += ax.plot(balance["after"], places, "o", color=BLUE)
    part = f": the worst {len(balance)} of {len(sizes)}" if len(balance) < len(sizes) else ""
    label_axes(ax, f"Balance{part}", f"standardised difference by {estimate.treatment}", "")
    _label_rows(ax, places, labels)
    _legend(ax, handles, ["before weighting", "after"])
    return ax


def forest_size(estimate: EffectEstimate) -> tuple[float, float]:
    """In inches."""
    sets = _set_labels(estimate) if len(estimate.adjustments) > 1 else []
    labels = [label for row in row_labels(estimate) for label in (row, *sets)]
    return _size(labels)


def _check(estimate: object) -> None:
    if not isinstance(estimate, EffectEstimate):
        raise TypeError(f"Expected estimate_effect's result, not {type(estimate).__name__}.")


def _set_labels(estimate: EffectEstimate) -> list[str]:
    sets, probable = estimate.adjustments, estimate._basis == "probabilities"
    return [
        ("" if columns is None else "given ")
        + set_label(columns, 3)
        + f" ({weight:.2f})" * probable
        for columns, weight in zip(sets["columns"], sets["weight"], strict=True)
    ]


def _size(labels: list[str]) -> tuple[float, float]:
    _, width, height = TickLabels.of(labels)
    return 4.6 + width, min(1.5 + 0.85 * height * len(labels), 40)


def _label_rows(ax: Axes, places: np.ndarray, labels: list[str]) -> None:
    ax.set_yticks(places, TickLabels.of(labels).texts, parse_math=False)
    margin = 0.7 * (places[1] - places[0] if len(places) > 1 else 1)
    ax.set_ylim(places[-1] + margin, places[0] - margin)
    ax.tick_params(axis="y", length=0)


def _legend(ax: Axes, handles: Sequence[Artist], labels: list[str]) -> None:
    for handle, label in zip(handles, labels, strict=True):
        handle.set_label(label)
    legend_in_strip(ax, handles)
