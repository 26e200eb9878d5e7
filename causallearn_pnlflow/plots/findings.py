"""A checked graph, with what the data say against it."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ..checks.graph_check import GraphCheck
from ..results.graph import ResultGraph
from ..results.host_graph import ARROW, CIRCLE, TAIL
from .canvas import Canvas
from .diagrams import MISFITTING, Boxes, Node
from .edges import PLAIN_WIDTH, Stroke, legend_entries
from .graph import drawing_order

_MARKS = {"-": TAIL, "<": ARROW, ">": ARROW, "o": CIRCLE}


def draw_findings(check: GraphCheck, new_figure: Callable[..., Figure]) -> Axes:
    """The edges between columns, and a line for each violated independence."""
    names, lines = list(check.nodes.index), []
    for edge in check.edges.itertuples():
        look = "fits better reversed" if edge.backwards else "edge"
        marks = [_MARKS[end] for end in str(edge.mark)[::2]]
        lines.append((edge.source, edge.target, marks, "no support" if edge.unsupported else look))
    violated = check.independences[check.independences["violated"]]
    lines += [(x, y, [0, 0], "dependent, but not joined") for x, y in violated[["x", "y"]].values]
    ends = np.zeros((len(names), len(names)), dtype=int)
    for first, second, marks, _ in lines:
        i, j = names.index(first), names.index(second)
        ends[i, j], ends[j, i] = marks
    places = np.argsort(drawing_order(ResultGraph._with_marks(names, ends)))
    strokes = []
    for *pair, _, look in lines:
        i, j = sorted(map(names.index, pair), key=places.__getitem__)
        strokes.append(Stroke((i, j), (int(ends[i, j]), int(ends[j, i])), look, PLAIN_WIDTH, False))
    nodes = [Node(str(name), "", misfit, False) for name, misfit in check.nodes["misfit"].items()]
    entries = legend_entries(strokes)
    if check.nodes["misfit"].any():
        entries.append(Patch(label="model does not fit", **MISFITTING))
    boxes = Boxes.arranged(nodes, [stroke.ends for stroke in strokes], None)
    return boxes.draw(nodes, strokes, Canvas(new_figure, entries))
