"""An estimate in plain sentences."""

from typing import TYPE_CHECKING

import numpy as np

from ..inputs.names import abridged

if TYPE_CHECKING:
    from .effect_estimate import EffectEstimate

_MAX_NAMES, _MAX_ROWS = 10, 12
# Below this share of rows that could have had either value, the summary says so.
_GOOD_OVERLAP = 0.9
_ASSUMPTIONS = {
    "list": "the names given hold every common cause of {0} and {1}, and no effect of {0}",
    "dag": "the graph is right, and has every common cause of {0} and {1}",
    "class": "the graph's equivalence class is right, and has every common cause of {0} and {1}",
    "undirected": "the graph has every common cause of {0} and {1}, and that its arrows are "
    "right. Its undirected edges may point either way",
    "pag": "FCI's marks are right. They allow for hidden causes",
    "probabilities": "the graph has every common cause of {0} and {1}. Its edges are weighed by "
    "their probabilities",
}


def shown(value: object) -> str:
    """A treatment's value or a group's label."""
    return f"{value:.6g}" if isinstance(value, float | np.floating) else str(value)


def row_labels(estimate: "EffectEstimate") -> list[str]:
    """For each row of the table, such as "1 against 0, where sex is f"."""
    labels = [
        f"mean at {value}"
        if estimate.reference is None
        else f"{value} against {shown(estimate.reference)}"
        for value in map(shown, estimate.table["value"])
    ]
    if "group" not in estimate.table:
        return labels
    where = f"where {estimate._by} is" if estimate._by else "in group"
    groups = estimate.table["group"]
    return [f"{own}, {where} {shown(group)}" for own, group in zip(labels, groups, strict=True)]


def set_label(columns: tuple[str, ...] | None, limit: int = _MAX_NAMES) -> str:
    """What a set adjusts for."""
    if columns is None:
        return "no effect"
    # "And 1 more" is no shorter than the name.
    return abridged(columns, limit + (len(columns) == limit + 1)) or "nothing"


def heading(estimate: "EffectEstimate") -> str:
    """What was estimated."""
    return (
        f"EffectEstimate: {estimate.treatment} on the mean of {estimate.outcome}, from "
        f"{estimate.n_rows:,} rows, with {100 * estimate.level:g}% intervals"
    )


def findings(estimate: "EffectEstimate") -> list[str]:
    """A line for each row of the table."""
    labels, figures = row_labels(estimate), estimate.table[["mean", "low", "high"]].to_numpy(float)
    lines = [
        "{}: {} ({} to {})".format(labels[k], *_rounded(*figures[k]))
        for k in np.flatnonzero(_informative(estimate))
    ]
    if (more := len(lines) - _MAX_ROWS) > 0:
        lines[_MAX_ROWS:] = [f"... and {more} more; see table"]
    return lines


def sentences(estimate: "EffectEstimate") -> list[str]:
    """What was assumed and adjusted for, and what could overturn the findings."""
    assumed = _ASSUMPTIONS[estimate._basis].format(estimate.treatment, estimate.outcome)
    return [
        f"Assumes that {assumed}.",
        *_about_sets(estimate),
        *_about_rows(estimate),
        *estimate._notes,
    ]


def _informative(estimate: "EffectEstimate") -> np.ndarray:
    """The rows that do not compare the reference with itself, or else all."""
    others = np.array([value != estimate.reference for value in estimate.table["value"]])
    return others if others.any() else ~others


def _rounded(mean: float, low: float, high: float) -> list[str]:
    """To the third digit of the interval's width."""
    digits = 2 - int(np.floor(np.log10(high - low))) if 0 < high - low < np.inf else 0
    form = f",.{max(digits, 0)}f" if digits < 7 else ".3g"
    return [format(figure, form) for figure in (mean, low, high)]


def _about_sets(estimate: "EffectEstimate") -> list[str]:
    sets, first = estimate.adjustments, estimate.adjustments.iloc[0]
    if first["columns"] is None:
        lead = (
            f"By the graph, {estimate.treatment} has no effect on {estimate.outcome}. That is "
            "not estimated from the rows."
        )
    else:
        lead = f"Adjusted for {set_label(first['columns'])}."
    if len(sets) == 1:
        settled = estimate._basis in {"list", "dag"} or first["columns"] is None
        return [lead + ("" if settled else " One set serves, so the graph's doubt adds no width.")]
    probable = estimate._basis == "probabilities"
    others = [
        ("no effect" if columns is None else f"adjusting for {set_label(columns, 4)}")
        + (f" ({weight:.2f})" if probable else "")
        for columns, weight in zip(sets["columns"][1:], sets["weight"][1:], strict=True)
    ]
    listed = "; ".join(others[:3]) + (f"; and {len(others) - 3} more" if len(others) > 3 else "")
    chance = f" That has probability {first['weight']:.2f}." if probable else ""
    widths = (estimate.table["high"] - estimate.table["low"]).to_numpy(float)
    own = np.atleast_1d(np.subtract(first["high"], first["low"]))
    shares = 1 - own[widths > 0] / widths[widths > 0]
    return [
        f"{lead}{chance} The graph also allows: {listed}.",
        f"The graph's doubt makes up {_span(shares.clip(min=0))} of the width.",
    ]


def _about_rows(estimate: "EffectEstimate") -> list[str]:
    table, lines = estimate.table[_informative(estimate)], []
    if estimate.reference is not None and len(robustness := table["robustness"].dropna()):
        lines.append(
            f"A hidden cause would have to explain {_span(robustness.to_numpy())} of the remaining "
            "variance, in treatment and outcome, to bring the effect to 0."
        )
    if (overlap := table["overlap"].min()) < _GOOD_OVERLAP:
        lines.append(f"As few as {overlap:.0%} of the rows could have had either value.")
    return lines


def _span(shares: np.ndarray) -> str:
    ends = (min(shares, default=0), max(shares, default=0))
    return " to ".join(dict.fromkeys(f"{share:.0%}" for share in ends))
