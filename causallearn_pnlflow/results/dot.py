"""Graphviz's DOT language, with users' names kept as text."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .host_graph import ARROW, CIRCLE

_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n", "\r": r"\r"})
_SHAPES = {ARROW: "normal", CIRCLE: "odot"}


class BackslashedName(str):
    """A name that survives causal-learn's ``to_pydot``.

    pydot quotes a label by `translate`, with a table that forgets the backslash. One at the end of
    a name would then escape the closing quote.
    """

    __slots__ = ()

    def translate(self, table: Any) -> str:  # noqa: ANN401
        """As for any text, but that pydot's table gains the backslash."""
        quoting = isinstance(table, dict) and table.get(ord('"')) == r"\""
        return super().translate(_ESCAPES if quoting else table)


def dot_source(names: Sequence[str], marks: NDArray[np.int64], latent: NDArray[np.bool_]) -> str:
    """For causal-learn's matrix of end marks, and a mask of the nodes that are latent."""
    ids = [f'"{str(name).translate(_ESCAPES)}"' for name in names]
    # Graphviz reads HTML entities even in a quoted label.
    styles = [", style=dashed" if own else "" for own in latent]
    lines = [f"{own} [label={own.replace('&', '&amp;')}{styles[j]}];" for j, own in enumerate(ids)]
    for i, j in np.argwhere(np.triu(marks)).tolist():
        i, j = (j, i) if marks[i, j] == ARROW else (i, j)
        tail, head = (_SHAPES.get(mark, "none") for mark in (marks[i, j], marks[j, i]))
        ends = f"dir=both, arrowtail={tail}, arrowhead={head}"
        lines.append(f"{ids[i]} -> {ids[j]} [{ends}{styles[i]}];")
    return "\n  ".join(["digraph {", *lines]) + "\n}\n"
