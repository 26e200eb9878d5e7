"""The result of ordering variables and pruning the order's edges."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..inputs import Floats
from ..options import check_alpha
from .graph import ResultGraph

MECHANISM_LEVEL = 0.01


class OrderedGraph(ResultGraph):
    """A DAG with its causal order and tests. Built by `cafpono_order` and `prune_order`.

    Attributes
    ----------
    order : list of str
        Names, causes first.
    p_values : ndarray of shape (d, d)
        ``[i, j]`` tests the edge from column i to column j, and is NaN where untested. With the
        fast LCIT, a borderline p-value may be lowered to a bound from the edge's Bayes factor.
    alpha : float or None
        Edges with a p-value up to this were kept. None when nothing was pruned.
    noise_p_values : dict of str to float
        For each node, the p-value of its noise being independent of its parents. It is 1 for a
        node without parents, and NaN where `with_alpha` changed the parents.
    mechanism_fits : dict of str to bool or None
        Whether that p-value exceeds 0.01, or None where it is NaN.
    """

    _evidence_fields = ("p_value",)

    def __init__(
        self,
        names: Sequence[str],
        adjacency: np.ndarray,
        order: Sequence[str],
        p_values: Floats,
        alpha: float | None,
        noise_p_values: Mapping[str, float],
    ) -> None:
        super().__init__(names, adjacency)
        self._positions = {name: j for j, name in enumerate(names)}
        self.order = list(order)
        self.p_values = p_values
        self.alpha = alpha
        self.noise_p_values = dict(noise_p_values)
        self._searched = (adjacency.astype(bool), dict(noise_p_values))

    @property
    def mechanism_fits(self) -> dict[str, bool | None]:
        """For each node, whether its noise passes as independent of its parents."""
        return {
            name: None if np.isnan(p_value) else p_value > MECHANISM_LEVEL
            for name, p_value in self.noise_p_values.items()
        }

    def with_alpha(self, alpha: float) -> "OrderedGraph":
        """Prune at another level, from the stored p-values and without refitting.

        Parameters
        ----------
        alpha : float
            Keep the edges whose p-value is at most this.

        Returns
        -------
        OrderedGraph
            A new graph. Its tests keep the conditioning sets that the search chose.
        """
        alpha = check_alpha(alpha)
        if self.alpha is None:
            raise ValueError(
                "This graph was built with indep_test=None and has no p-values. "
                "Call prune_order(data, graph.order, alpha) instead."
            )
        adjacency = self.p_values <= alpha
        searched, as_searched = self._searched
        changed = (adjacency != searched).any(axis=0)
        noise_p_values = {
            name: np.nan if changed[j] else as_searched[name] for name, j in self._positions.items()
        }
        names = list(self._positions)
        graph = OrderedGraph(
            names, adjacency, self.order, self.p_values.copy(), alpha, noise_p_values
        )
        graph._searched = self._searched
        return graph

    def _evidence(self, source: str, target: str) -> tuple[float, ...]:
        if source in self._positions and target in self._positions:
            return (float(self.p_values[self._positions[source], self._positions[target]]),)
        return (np.nan,)

    def _remarks(self) -> list[str]:
        remarks = [f"order: {', '.join(self.order)}"]
        if misfits := [name for name, fits in self.mechanism_fits.items() if fits is False]:
            remarks.append(
                f"The model does not fit {', '.join(misfits)}: the noise still depends on the "
                "parents, as it would under a hidden common cause or a reversed edge."
            )
        return remarks
