"""The result of ordering variables and pruning the order's edges."""

from collections.abc import Hashable, Mapping, Sequence
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..inputs.options import check_alpha
from ..inputs.table import Floats
from .decided_graph import DecidedGraph, directions_of
from .graph import ResultGraph
from .hidden_causes import HiddenCause, latent_names
from .labels import listed, plain_label

MECHANISM_LEVEL = 0.01
DECIDED_LEVEL = 0.9
# An absent edge is a near miss if its two directions together are at least this probable.
NEAR_MISS_PROBABILITY = 0.1


class OrderedGraph(ResultGraph):
    """A DAG with its causal order and tests. Built by `cafpono_order` and `prune_order`.

    Attributes
    ----------
    order : list of str
        Names, causes first.
    probabilities : ndarray of shape (d, d) or None
        ``[i, j]`` is the chance that column i --> column j is a true arrow: that the edge exists,
        and points that way. It is calibrated as a frequency on simulations, most of which break
        the assumptions. From `prune_order` it is conditional on the order. None with the published
        recipe, or from an old file.
    strengths : ndarray of shape (d, d) or None
        For edges and near misses, the share that i explains of what j's other parents leave: a
        partial R squared that holds for curves and classes too. NaN elsewhere.
    shifts : DataFrame of bool or None
        For a search of several environments, a row for each and a column for each node. True says
        that the node's mechanism there differs from the one that most rows share.
    hidden_causes : DataFrame
        A row for each hidden common cause that is likelier than not: its ``children``, a tuple of
        names, and its ``probability``. `with_hidden` makes them nodes.
    p_values : ndarray of shape (d, d)
        ``[i, j]`` tests the edge from column i to column j, and is NaN where untested. It is
        evidence of a dependence, and none for its direction. With the fast LCIT it may be a bound
        from the edge's Bayes factor.
    alpha : float or None
        Edges with a p-value up to this were kept, as were required ones. With the default test, an
        edge must also be likelier than not. None if no edge was tested.
    noise_p_values : dict of str to float
        For each node, the p-value of its noise being independent of its parents. It is 1 for a
        node without parents, and NaN where `with_alpha` changed the parents.
    mechanism_fits : dict of str to bool or None
        Whether that p-value exceeds 0.01, or None where it is NaN.
    """

    _evidence_fields = ("p_value", "probability", "direction", "strength")
    # Pickles from earlier releases lack these.
    probabilities: Floats | None = None
    strengths: Floats | None = None
    _directions: Floats | None = None
    _eligible: np.ndarray | None = None
    _shifts: tuple[Sequence[Hashable], ArrayLike] | None = None

    def __init__(
        self,
        names: Sequence[str],
        order: Sequence[str],
        p_values: ArrayLike,
        alpha: float | None,
        required: ArrayLike,
        diagnosed: ArrayLike,
        noise_p_values: Mapping[str, float],
        probabilities: ArrayLike | None = None,
        strengths: ArrayLike | None = None,
        shifts: tuple[Sequence[Hashable], ArrayLike] | None = None,
        eligible: ArrayLike | None = None,
        hidden_causes: Sequence[HiddenCause] = (),
    ) -> None:
        if shifts is not None:
            self._shifts = list(map(plain_label, shifts[0])), np.array(shifts[1], dtype=int)
        if probabilities is not None:
            self.probabilities = np.array(probabilities, dtype=float)
            self.strengths = np.array(strengths, dtype=float)
            self._directions = directions_of(self.probabilities)
        self.order, self.alpha = list(order), alpha
        self.p_values = np.array(p_values, dtype=float)
        self._required = np.array(required, dtype=bool)
        # The edges that the search kept, which are those that its noise p-values describe.
        self._diagnosed, self._diagnoses = np.array(diagnosed, dtype=bool), dict(noise_p_values)
        adjacency = self._diagnosed
        if eligible is not None:
            self._eligible = np.array(eligible, dtype=int)
        if alpha is not None:
            allowed = True if self._eligible is None else self._eligible > 0
            adjacency = (self.p_values <= alpha) & allowed | self._required
        super().__init__(names, adjacency, hidden_causes)
        changed = (adjacency != self._diagnosed).any(axis=0)
        self.noise_p_values = {
            name: np.nan if changed[j] else self._diagnoses[name] for j, name in enumerate(names)
        }

    @property
    def shifts(self) -> pd.DataFrame | None:
        """For each environment and node, whether the node's mechanism differs there."""
        if self._shifts is None:
            return None
        labels, shifted = self._shifts
        return pd.DataFrame(np.array(shifted, dtype=bool), pd.Index(labels), list(self._names))

    @property
    def mechanism_fits(self) -> dict[str, bool | None]:
        """For each node, whether its noise passes as independent of its parents."""
        return {
            name: None if np.isnan(p_value) else p_value > MECHANISM_LEVEL
            for name, p_value in self.noise_p_values.items()
        }

    def decided(self, level: float = DECIDED_LEVEL) -> DecidedGraph:
        """The same edges, undirected where the data do not decide the arrow.

        Parameters
        ----------
        level : float
            Keep an arrow if its probability, of existing and pointing that way, is at least this.

        Returns
        -------
        DecidedGraph
            A new graph.
        """
        if isinstance(level, bool) or not isinstance(level, Real) or not 0 <= float(level) <= 1:
            raise ValueError(f"level must be a probability from 0 to 1, not {level!r}.")
        names = self.get_node_names()
        probabilities = pd.DataFrame(self._known_probabilities(), self._names, self._names)
        current = probabilities.reindex(index=names, columns=names, fill_value=0)
        graph = DecidedGraph(names, self.to_numpy(), current, float(level))
        graph.__dict__.update(self._context(), _hidden=self._hidden)
        tiers = self._tiers()
        marks = np.where(tiers != tiers[:, None], self.graph, graph.graph)
        graph._set_edges(names, marks, latent_names(self))
        return graph

    def to_frame(self, near_misses: bool = False) -> pd.DataFrame:
        """The edges as a table.

        Parameters
        ----------
        near_misses : bool
            Append the absent edges whose probability, in either direction, is at least 0.1. Each
            points its likelier way, and a column ``in_graph`` tells them from the edges.

        Returns
        -------
        DataFrame
            A row per edge: ``source``, ``target``, ``directed``, ``p_value``, ``probability``,
            ``direction`` (the probability over that of either direction) and ``strength``. In a
            graph with hidden causes, ``confounded`` says whether one has both ends as children.
        """
        edges = super().to_frame()
        if not near_misses:
            return edges
        chances, present = self._known_probabilities(), set(self.get_node_names())
        linked = set(map(frozenset, zip(edges["source"], edges["target"], strict=True)))
        likelier = (chances > chances.T) | np.triu(chances == chances.T)
        likely = np.argwhere(likelier & (chances + chances.T >= NEAR_MISS_PROBABILITY))
        pairs = [
            (self._names[i], self._names[j]) for i, j in sorted(likely, key=lambda e: -chances[*e])
        ]
        causes = self._named_causes()
        rows = [(*row, True) for row in edges.itertuples(index=False)] + [
            (*pair, True, *self._facts(*pair, causes).values(), False)
            for pair in pairs
            if set(pair) <= present and frozenset(pair) not in linked
        ]
        return pd.DataFrame(rows, columns=[*edges, "in_graph"])

    def with_alpha(self, alpha: float) -> Self:
        """Prune at another level, from the stored p-values and without refitting.

        Parameters
        ----------
        alpha : float
            Keep the edges whose p-value is at most this. With the default test, an edge that is
            not likelier than not stays out at any level.

        Returns
        -------
        OrderedGraph
            A new graph. It can differ from a search at this level, which would test each edge
            again given the parents that it keeps. Here the tests keep their conditioning sets, so
            two edges that stand in for each other enter or leave together. The order, the
            probabilities, the strengths and the hidden causes stay as they are.
        """
        alpha = check_alpha(alpha)
        if self.alpha is None:
            raise ValueError(
                "This graph was built with indep_test=None and has no p-values. "
                "Call prune_order(data, graph.order, alpha) instead."
            )
        arguments = self._arguments()
        arguments["alpha"] = alpha
        graph = type(self)(**arguments)
        graph.__dict__.update(self._context(), _hidden=self._named_causes())
        return graph

    def _arguments(self) -> dict[str, Any]:
        return {
            "names": self._names,
            "order": self.order,
            "p_values": self.p_values,
            "alpha": self.alpha,
            "required": self._required.astype(int),
            "diagnosed": self._diagnosed.astype(int),
            "noise_p_values": self._diagnoses,
            "probabilities": self.probabilities,
            "strengths": self.strengths,
            "shifts": self._shifts,
            "eligible": self._eligible,
        }

    def _tiers(self) -> np.ndarray:
        """A label for each node. An arrow between two tiers has its direction by definition."""
        # Each hidden cause is a tier of its own.
        return np.where(self._latent(), -1 - np.arange(self.num_vars), 0)

    def _known_probabilities(self) -> Floats:
        if self.probabilities is None:
            raise ValueError(
                "This graph has no probabilities: it comes from the published recipe, or was saved "
                "by release 0.1.0. Run cafpono_order with recipe='fast', or use edge_stability."
            )
        return self.probabilities

    def _evidence(self, source: str, target: str) -> tuple[float, ...]:
        matrices = self.p_values, self.probabilities, self._directions, self.strengths
        return tuple(self._entry(matrix, source, target) for matrix in matrices)

    def _doubt(self, source: str, target: str) -> str:
        chance = self._entry(self.probabilities, source, target)
        # Rounding up would print 0.90 for an arrow that is in doubt.
        return f"  (in doubt: {min(chance, 0.89):.2f})" if chance < DECIDED_LEVEL else ""

    def _remarks(self) -> list[str]:
        return [f"order: {', '.join(self.order)}", *self._about_mechanisms()]

    def _about_mechanisms(self) -> list[str]:
        remarks = []
        if (shifts := self.shifts) is not None:
            remarks += [
                f"{name} shifts in: {listed(shifts.index[shifted].tolist())}"
                for name, shifted in shifts.items()
                if shifted.any()
            ] or [f"no mechanism shifts among the {len(shifts)} environments"]
        if misfits := [name for name, fits in self.mechanism_fits.items() if fits is False]:
            remarks.append(
                f"The model does not fit {', '.join(misfits)}: the noise still depends on the "
                "parents, as it would under a hidden common cause or a reversed edge. Doubt the "
                "edges at these nodes."
            )
        return remarks
