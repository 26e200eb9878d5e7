"""The result of ordering variables and pruning the order's edges."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..inputs.options import check_alpha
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
        Edges with a p-value up to this were kept, as were required ones. None if none were tested.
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
        order: Sequence[str],
        p_values: ArrayLike,
        alpha: float | None,
        required: ArrayLike,
        diagnosed: ArrayLike,
        noise_p_values: Mapping[str, float],
    ) -> None:
        self.order, self.alpha = list(order), alpha
        self.p_values = np.array(p_values, dtype=float)
        self._required = np.array(required, dtype=bool)
        # The edges that the search kept, which are those that its noise p-values describe.
        self._diagnosed, self._diagnoses = np.array(diagnosed, dtype=bool), dict(noise_p_values)
        adjacency = self._diagnosed if alpha is None else (self.p_values <= alpha) | self._required
        super().__init__(names, adjacency)
        changed = (adjacency != self._diagnosed).any(axis=0)
        self.noise_p_values = {
            name: np.nan if changed[j] else self._diagnoses[name] for j, name in enumerate(names)
        }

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
        arguments = self._arguments()
        arguments["alpha"] = alpha
        graph = OrderedGraph(**arguments)
        graph.settings = dict(self.settings)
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
        }

    def _evidence(self, source: str, target: str) -> tuple[float, ...]:
        return (self._entry(self.p_values, source, target),)

    def _remarks(self) -> list[str]:
        remarks = [f"order: {', '.join(self.order)}"]
        if misfits := [name for name, fits in self.mechanism_fits.items() if fits is False]:
            remarks.append(
                f"The model does not fit {', '.join(misfits)}: the noise still depends on the "
                "parents, as it would under a hidden common cause or a reversed edge."
            )
        return remarks
