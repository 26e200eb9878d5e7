"""Graphviz's DOT language, with users' names kept as text."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .host_graph import ARROW, CIRCLE, first_marks

_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n", "\r": r"\r"})
_SHAPES = {ARROW: "normal", CIRCLE: "odot"}


def dot_source(names: Sequence[str], marks: NDArray[np.int64], latent: NDArray[np.bool_]) -> str:
    """For causal-learn's matrix of end marks, and a mask of the nodes that are latent."""
    ids = [f'"{str(name).translate(_ESCAPES)}"' for name in names]
    # Graphviz reads HTML entities even in a quoted label.
    styles = [", style=dashed" if own else "" for own in latent]
    lines = [f"{own} [label={own.replace('&', '&amp;')}{styles[j]}];" for j, own in enumerate(ids)]
    single = first_marks(marks)
    for i, j in np.argwhere(np.triu(marks)).tolist():
        i, j = (j, i) if single[i, j] == ARROW else (i, j)
        tail, head = (_SHAPES.get(mark, "none") for mark in (single[i, j], single[j, i]))
        ends = f"dir=both, arrowtail={tail}, arrowhead={head}"
        lines.append(f"{ids[i]} -> {ids[j]} [{ends}{styles[i]}];")
        if single[i, j] != marks[i, j]:
            lines.append(f"{ids[i]} -> {ids[j]} [dir=both, arrowtail=normal, arrowhead=normal];")
    return "\n  ".join(["digraph {", *lines]) + "\n}\n"
