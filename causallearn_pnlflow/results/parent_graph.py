"""The edges into one target, and the evidence that its mechanism is the same everywhere."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from .graph import ResultGraph
from .labels import listed, plain_label


class ParentGraph(ResultGraph):
    """A graph whose only edges point into the target. Built by `invariant_parents`.

    Attributes
    ----------
    target : str
        The target's name.
    parents : list of str
        The chosen columns. They are the direct causes if the environments disturb every child of
        the target, and otherwise only stable predictors. Check `invariant` before reading an
        empty list as "no causes".
    p_value : float
        For the target being independent of the environment given `parents`. If the search found
        no invariant set, the largest p-value that it saw, which is an upper bound.
    invariant : bool
        Whether `p_value` exceeds `alpha`.
    alpha : float
        The level of that test.
    least_violated : list of str or None
        If the result is not invariant, the set that breaks in the fewest environments.
    breaking_environments : list
        The labels of the environments in which that set fails.
    """

    _evidence_fields = ("invariance_p_value",)
    # Pickles from release 0.1.0 lack these.
    least_violated: list[str] | None = None
    breaking_environments: Sequence[Hashable] = ()

    def __init__(
        self,
        names: Sequence[str],
        target: str,
        parents: Sequence[str],
        p_value: float,
        alpha: float,
        least_violated: list[str] | None = None,
        breaking_environments: Sequence[Hashable] = (),
    ) -> None:
        self.least_violated = least_violated
        self.breaking_environments = list(map(plain_label, breaking_environments))
        self.target, self.parents = target, list(parents)
        self.p_value, self.alpha, self.invariant = p_value, alpha, p_value > alpha
        edges = [[cause in parents and effect == target for effect in names] for cause in names]
        super().__init__(names, np.array(edges))

    def _arguments(self) -> dict[str, Any]:
        fields = (
            "target",
            "parents",
            "p_value",
            "alpha",
            "least_violated",
            "breaking_environments",
        )
        return {"names": self._names} | {field: getattr(self, field) for field in fields}

    def _evidence(self, source: str, target: str) -> tuple[float, ...]:
        return (self.p_value if source in self.parents and target == self.target else np.nan,)

    def _remarks(self) -> list[str]:
        if self.least_violated is None:
            return self._verdict()
        nearest, where = ", ".join(self.least_violated), listed(self.breaking_environments)
        return [
            *self._verdict(),
            f"least violated: given {nearest or 'nothing'}; broken in {where}",
        ]

    def _verdict(self) -> list[str]:
        given = ", ".join(self.parents) or "nothing"
        if self.invariant:
            return [f"{self.target} is invariant given {given} (p = {self.p_value:.3g})"]
        if self.parents or not self.settings.get("repair"):
            return [f"{self.target} is NOT invariant given {given} (p = {self.p_value:.3g})"]
        return [f"no invariant set was found for {self.target} (largest p = {self.p_value:.3g})"]
