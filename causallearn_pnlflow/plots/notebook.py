"""What a result shows in a notebook: its picture and its table."""

import base64
from collections.abc import Sequence
from html import escape
from io import BytesIO

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..estimation.effect_estimate import EffectEstimate
from ..estimation.summary import sentences
from ..results.edge_stability import EdgeStability
from ..results.graph import ResultGraph
from .estimates import forest_size, plot_estimate
from .graph import draw_graph, places_in_time
from .stability import plot_stability

# A larger picture could not be read in a cell.
_MAX_NODES, _MAX_EDGES = 50, 120


def graph_html(graph: ResultGraph, remarks: Sequence[str]) -> str:
    """The figure never enters pyplot, which would show it a second time."""
    # Arrows from a column's own past stay in its row, and crowd nothing.
    columns = [column for column, _ in places_in_time(graph)]
    links = sum(columns[i] != columns[j] for i, j, _ in graph._edges())
    small = 0 < len(set(columns)) <= _MAX_NODES and links <= _MAX_EDGES
    return _html(graph, draw_graph(graph, Figure) if small else None, graph.to_frame(), remarks)


def stability_html(stability: EdgeStability) -> str:
    """With the heat map."""
    side = 2.5 + 0.3 * min(len(stability.names), _MAX_NODES)
    ax = Figure((side + 1, side), layout="compressed").add_subplot()
    return _html(stability, plot_stability(stability, ax=ax), stability.to_frame(), [])


def estimate_html(estimate: EffectEstimate) -> str:
    """With the forest plot."""
    ax = Figure(forest_size(estimate), layout="constrained").add_subplot()
    return _html(estimate, plot_estimate(estimate, ax=ax), estimate.table, sentences(estimate))


def _html(result: object, ax: Axes | None, table: pd.DataFrame, remarks: Sequence[str]) -> str:
    parts = [f"<p><b>{escape(repr(result).splitlines()[0])}</b></p>"]
    if ax and isinstance(ax.figure, Figure):
        ax.figure.savefig(picture := BytesIO(), format="svg")
        source = base64.b64encode(picture.getvalue()).decode()
        parts.append(f'<img alt="A plot of the result" src="data:image/svg+xml;base64,{source}">')
    parts.append(table.to_html(index=False, max_rows=40, float_format="{:.3g}".format))
    parts += [f"<p>{escape(remark)}</p>" for remark in remarks]
    # These classes keep a notebook from reading names with dollars as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
