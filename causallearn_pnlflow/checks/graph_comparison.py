"""What comparing several graphs on one table found."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd
from scipy.stats import t

from ..results.display import as_html
from ..results.graph import ResultGraph


@dataclass(frozen=True, eq=False, repr=False)
class GraphComparison:
    """Several graphs of one table, side by side. Built by `compare_graphs`.

    Attributes
    ----------
    summary : DataFrame
        A row for each candidate, in the order given.

        - ``edges``: the pairs that its graph joins.
        - ``violated``: its implied independences that the data reject, allowing for their number.
        - ``score``: the mean log density of held-out rows, less the empty graph's, in nats.
        - ``score_error``: its standard error. To compare two scores, use `lead_errors`.
        - ``stability``: the share of edges, marks included, that a search's graph has in common
          with that of a fold (their mean F1). NaN for a given graph.
        - ``against_knowledge``: its arrows that the knowledge forbids, or that reverse a required
          one. NaN without knowledge.
        - ``clean``: True for a search, which never saw the rows that score it. A given graph's
          score is flattered if the graph was learnt from this table.
    edges : DataFrame
        A row for each pair that any graph joins, indexed by ``source`` and ``target``, with the
        most agreed first. Each candidate's column holds a mark such as ``-->``, ``<--``, ``---``
        or ``o->``, or empty text.
    distances : DataFrame
        The structural Hamming distance between each two graphs, as in `metrics.compare`.
    lead_errors : DataFrame
        The standard error of the difference between each two scores, paired row by row.
    graphs : dict of str to ResultGraph
        Each candidate's graph. A search's is from all the rows.
    settings : dict
        ``alpha``, ``n_folds``, ``n_rows`` and ``random_state``.
    """

    summary: pd.DataFrame
    edges: pd.DataFrame
    distances: pd.DataFrame
    lead_errors: pd.DataFrame
    graphs: Mapping[str, ResultGraph]
    settings: Mapping[str, float]

    @property
    def leaders(self) -> list[str]:
        """The candidate with the highest score, and then those that are within error of it."""
        scores = self.summary["score"].sort_values(ascending=False, kind="stable")
        errors = self.lead_errors.loc[scores.index[0], scores.index]
        # Where a search varies from fold to fold, the error rests on the folds alone.
        margin = t.isf(self.settings["alpha"] / 2, self.settings["n_folds"] - 1)
        return list(scores.index[scores.iloc[0] - scores <= margin * errors])

    @property
    def best(self) -> str | None:
        """The candidate that predicts better than every other beyond error, if there is one.

        To predict best is not to be causally right: an extra edge costs little, and a hidden
        cause rewards a wrong one.
        """
        leaders = self.leaders
        return leaders[0] if len(leaders) == 1 else None

    def __repr__(self) -> str:
        header = (
            f"GraphComparison: {len(self.summary)} candidates, {self.settings['n_rows']:,} rows, "
            f"{self.settings['n_folds']} folds"
        )
        shown = self.summary.dropna(axis=1, how="all").rename_axis(None)
        formats = {"stability": "{:.2f}".format}
        body = shown.to_string(float_format="{:.3f}".format, formatters=formats, na_rep="")
        return "\n".join([header, body, *self._notes()])

    def _repr_html_(self) -> str:
        """A notebook shows the graphs side by side, and the summary."""
        return as_html(self)

    def _notes(self) -> list[str]:
        joined, same = (self.edges != "").all(axis=1), self.edges.nunique(axis=1) == 1
        arrows = int((same & (self.edges.iloc[:, 0] == "-->")).sum())
        notes = [
            f"Pairs joined by any: {len(joined)}; by all: {joined.sum()}; by all with the same "
            f"arrow: {arrows}.",
            f"No winner: the scores of {', '.join(self.leaders)} are within error of the highest."
            if self.best is None
            else f"{self.best} predicts held-out rows best, which does not prove its arrows.",
        ]
        if given := list(self.summary.index[~self.summary["clean"]]):
            notes.append(f"Flattered if learnt from these rows: {', '.join(given)}.")
        return notes
