"""What a result shows in a notebook: its picture and its table."""

import base64
from collections.abc import Sequence
from html import escape
from io import BytesIO

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..checks.graph_check import GraphCheck
from ..checks.graph_comparison import GraphComparison
from ..estimation.effect_estimate import EffectEstimate
from ..estimation.summary import sentences
from ..results.display import as_html
from ..results.edge_stability import EdgeStability
from ..results.graph import ResultGraph
from ..structural.model import StructuralModel
from .comparison import draw_comparison
from .estimates import forest_size, plot_estimate
from .findings import draw_findings
from .graph import draw_graph, places_in_time
from .stability import plot_stability

# A larger picture could not be read in a cell.
_MAX_NODES, _MAX_EDGES = 50, 120


@as_html.register
def graph_html(graph: ResultGraph) -> str:
    """With the picture and the edges."""
    return _drawn_graph(graph, graph._notes())


@as_html.register
def model_html(model: StructuralModel) -> str:
    """Its graph, and a line for each mechanism."""
    return _drawn_graph(model.graph, repr(model).splitlines()[1:])


def _drawn_graph(graph: ResultGraph, remarks: Sequence[str]) -> str:
    """The figure never enters pyplot, which would show it a second time."""
    # Arrows from a column's own past stay in its row, and crowd nothing.
    columns = [column for column, _ in places_in_time(graph)]
    links = sum(columns[i] != columns[j] for i, j, _ in graph._edges())
    ax = draw_graph(graph, Figure) if _legible(len(set(columns)), links) else None
    return _html(graph, ax, [graph.to_frame()], remarks)


@as_html.register
def stability_html(stability: EdgeStability) -> str:
    """With the heat map."""
    side = 2.5 + 0.3 * min(len(stability.names), _MAX_NODES)
    ax = Figure((side + 1, side), layout="compressed").add_subplot()
    return _html(stability, plot_stability(stability, ax=ax), [stability.to_frame()], [])


@as_html.register
def estimate_html(estimate: EffectEstimate) -> str:
    """With the forest plot."""
    ax = Figure(forest_size(estimate), layout="constrained").add_subplot()
    return _html(estimate, plot_estimate(estimate, ax=ax), [estimate.table], sentences(estimate))


@as_html.register
def check_html(check: GraphCheck) -> str:
    """The findings come first, as in `repr`, since the picture and the table only add to them."""
    lines = len(check.edges) + check.independences["violated"].sum()
    ax = draw_findings(check, Figure) if _legible(len(check.nodes), lines) else None
    return _html(check, ax, [check.edges], [], repr(check).splitlines()[1:])


@as_html.register
def comparison_html(comparison: GraphComparison) -> str:
    """With the graphs side by side, the summary and the pairs."""
    n_nodes = max(graph.num_vars for graph in comparison.graphs.values())
    small = _legible(n_nodes, len(comparison.edges))
    ax = draw_comparison(comparison.graphs, Figure)[0] if small else None
    summary = comparison.summary.dropna(axis=1, how="all").reset_index(names="candidate")
    pairs = comparison.edges.reset_index(allow_duplicates=True)
    return _html(comparison, ax, [summary, pairs], comparison._notes())


def _legible(n_nodes: int, n_edges: int) -> bool:
    return 0 < n_nodes <= _MAX_NODES and n_edges <= _MAX_EDGES


def _html(
    result: object,
    ax: Axes | None,
    tables: Sequence[pd.DataFrame],
    remarks: Sequence[str],
    findings: Sequence[str] = (),
) -> str:
    parts = [f"<p><b>{escape(repr(result).splitlines()[0])}</b></p>"]
    parts += [f"<p>{escape(finding.strip())}</p>" for finding in findings]
    if ax and isinstance(ax.figure, Figure):
        ax.figure.savefig(picture := BytesIO(), format="svg")
        source = base64.b64encode(picture.getvalue()).decode()
        parts.append(f'<img alt="A plot of the result" src="data:image/svg+xml;base64,{source}">')
    parts += [t.to_html(index=False, max_rows=40, float_format="{:.3g}".format) for t in tables]
    parts += [f"<p>{escape(remark)}</p>" for remark in remarks]
    # These classes keep a notebook from reading names with dollars as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
