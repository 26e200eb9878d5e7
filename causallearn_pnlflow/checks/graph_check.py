"""What `check_graph` returns."""

from dataclasses import dataclass

import pandas as pd

from ..results.display import as_html

_MAX_SHOWN = 5


@dataclass(eq=False, repr=False)
class GraphCheck:
    """Where a graph and the data disagree. Each table has its worst rows first.

    A figure is NaN where the graph claims nothing that could be tested, or gaps leave too few rows.

    Attributes
    ----------
    independences : DataFrame
        A row for each pair of columns that the graph separates: ``x``, ``y``, the names that are
        ``given``, LCIT's ``p_value``, and whether it is ``violated`` after Holm's correction.
    edges : DataFrame
        A row for each edge between columns: ``source``, ``target`` and its ``mark``, such as
        ``-->``. ``p_value`` tests the independence that would hold without it, and the edge is
        ``unsupported`` if that is above `alpha`. ``strength`` is as in `OrderedGraph`. ``against``
        is the nats gained by reversing it alone, with the standard error ``against_error``. It is
        NaN if the edge has no direction, if an end has a hidden cause, or if reversing would close
        a cycle. ``backwards`` says that the gain is beyond chance, after Holm's correction.
    nodes : DataFrame
        By column: the ``p_value`` for its noise being independent of its parents, whether it is a
        ``misfit`` after Holm's correction, and the number of ``violations`` that it is an end of. A
        misfit has wrong parents, or a mechanism that no family here describes. True graphs with
        weak effects often have one, so a misfit alone does not refute a graph.
    alpha : float
        The level of each of these verdicts.
    notes : list of str
        What had to be assumed or left out.
    """

    independences: pd.DataFrame
    edges: pd.DataFrame
    nodes: pd.DataFrame
    alpha: float
    notes: list[str]

    def __repr__(self) -> str:
        return "\n  ".join([f"GraphCheck: {self._headline()}", *self._findings(), *self.notes])

    def _repr_html_(self) -> str:
        """A notebook shows the findings, their picture and the edges."""
        return as_html(self)

    def _headline(self) -> str:
        tested = self.independences["p_value"].count()
        if not tested:
            return "no independence to test"
        count = self.independences["violated"].sum()
        return f"{count} of {tested} independences violated at {self.alpha:g}"

    def _findings(self) -> list[str]:
        """Violations refute the graph whatever the mechanisms are, so they come first."""
        tests, edges, nodes = self.independences, self.edges, self.nodes
        violated = [
            f"{x} and {y} are dependent{' given ' * bool(given)}{', '.join(given)}  (p = {p:.1g})"
            for x, y, given, p, _ in tests[tests["violated"]].itertuples(index=False)
        ]
        backwards = [
            f"{e.source} {e.mark} {e.target} fits better reversed  "
            f"(by {e.against:.0f} +/- {e.against_error:.0f} nats)"
            for e in edges[edges["backwards"]].itertuples()
        ]
        misfits = [
            f"{name} does not fit: its noise depends on its parents  (p = {p:.1g})"
            for name, p in nodes.loc[nodes["misfit"], "p_value"].items()
        ]
        unsupported = [
            f"{e.source} {e.mark} {e.target} has no support  (p = {e.p_value:.2g})"
            for e in edges[edges["unsupported"]].sort_values("p_value")[::-1].itertuples()
        ]
        lines = [
            *_first(violated, "independences"),
            *_first(backwards, "edges"),
            *_first(misfits, "nodes"),
            *_first(unsupported, "edges"),
        ]
        return lines or ["Nothing speaks against the graph. Other graphs may fit as well."]


def _first(lines: list[str], table: str) -> list[str]:
    more = len(lines) - _MAX_SHOWN
    return lines[:_MAX_SHOWN] + [f"... and {more} more; see .{table}"] * (more > 0)
