"""The equations of one time step, repeated for the steps before it."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, partial
from itertools import product
from typing import NamedTuple

import numpy as np

from ..inputs.table import Floats
from .context import Context
from .system import System

# The variable that holds a column's present value, and a number of steps back.
Node = tuple[int, int]


class Dynamics(NamedTuple):
    """What makes a system one step of a time series.

    The graph's nodes come first, then the context's variables of the group, then those of the time.
    """

    nodes: list[Node]  # one for each variable
    static: list[int]  # the variables that are the same at every step
    context: Context

    @property
    def depth(self) -> int:
        """The longest lag."""
        return max(lag for _, lag in self.nodes)

    @property
    def n_shown(self) -> int:
        """How many variables are nodes of the graph."""
        return self.n_untimed - len(self.context.levels) - bool(self.context.labels)

    @property
    def n_untimed(self) -> int:
        """How many variables come before the trend and the seasons."""
        return len(self.nodes) - len(self.context.of_time(np.empty(0)))

    @property
    def present(self) -> list[int]:
        """The variables of the graph that have no lag."""
        return [j for j, (_, lag) in enumerate(self.nodes[: self.n_shown]) if not lag]

    def roots(self, step: System) -> list[int]:
        """The variables that have no parents, and are drawn afresh at each step."""
        fresh = (j for j in self.present if j in step.mechanisms and j not in self.static)
        return [j for j in fresh if not step.equations[j].parents]

    def earlier(self, variable: int, steps: int) -> Node:
        """What lies some steps before a variable."""
        column, lag = self.nodes[variable]
        return column, 0 if column in self.static else lag + steps


class Unrolled(System):
    """Every step back to the longest lag follows the present's mechanisms.

    The first variables are the step's own. Then come the steps that its lags skip, and the older
    ones that hold their parents. Those are roots, which are drawn together.
    """

    def __init__(self, step: System, dynamics: Dynamics) -> None:
        self._step, self._dynamics = step, dynamics
        # The same for every graph, so that a question's columns mean the same in each refit.
        pairs = product(range(dynamics.depth + 1), range(len(dynamics.nodes)))
        self._nodes = list(dict.fromkeys(dynamics.earlier(j, steps) for steps, j in pairs))
        self._places = {node: j for j, node in enumerate(self._nodes)}
        roots = {column: j for j, (column, lag) in enumerate(dynamics.nodes) if lag}
        sources = [own if lag <= dynamics.depth else roots[own] for own, lag in self._nodes]
        equations = [
            step.equations[j]._replace(parents=self._shifted(step.equations[j].parents, lag))
            for j, (_, lag) in zip(sources, self._nodes, strict=True)
        ]
        super().__init__([step.variables[j] for j in sources], equations, step.association)
        self.mechanisms = {
            j: step.mechanisms[i] for j, i in enumerate(sources) if i in step.mechanisms
        }

    def at_every_step(self, columns: Collection[int]) -> list[int]:
        """Some of the step's variables, and the same at each earlier step that is run."""
        steps = range(self._dynamics.depth + 1)
        return sorted({j for lag in steps for j in self._shifted(columns, lag)})

    def repeated(self, causes: Mapping[str, Sequence[int]]) -> list[tuple[str, Sequence[int]]]:
        """Hidden causes' children at each step."""
        steps = range(self._dynamics.depth + 1)
        return [(name, self._shifted(causes[name], lag)) for name in causes for lag in steps]

    def started(
        self,
        values: Floats,
        rng: np.random.Generator,
        positions: Floats | None = None,
        shares: Mapping[int, Floats] | None = None,
    ) -> Floats:
        """With the context, the static columns, the oldest parents and each step's roots filled in.

        Rows are at random `positions` in the data's time, unless those are given.
        """
        dynamics, values = self._dynamics, values.copy()
        if positions is None:
            positions = dynamics.context.drawn(values.shape[1], rng)
        context, first = cache(partial(dynamics.context.of_time, positions)), dynamics.n_untimed
        for j, (column, lag) in enumerate(self._nodes):
            if column >= first:
                values[j] = context(lag)[column - first]
        static = [j for j in self.order if j in dynamics.static]
        oldest = [j for j, (_, lag) in enumerate(self._nodes) if lag > dynamics.depth]
        # Backwards in time, so that each is drawn next to what is known already.
        oldest = sorted(filter(self.dag.out_degree, oldest), key=lambda j: self._nodes[j][1])
        known = set(np.flatnonzero(~np.isnan(values).any(1)).tolist())
        for j in (j for j in (*static, *oldest) if j not in known):
            if self.equations[j].parents:
                drawn = self.quantile(j, rng.random(values.shape[1]), values)
            else:
                nodes = {self._nodes[i]: values[i] for i in known}
                drawn = self._root(j, nodes, context, rng.random(values.shape[1]))
            values[j] = np.where(np.isnan(values[j]), drawn, values[j])
            known.add(j)
        roots = dynamics.roots(self._step)
        for lag in range(dynamics.depth + 1 if roots else 0):
            rows = dict(zip(roots, self._shifted(roots, lag), strict=True))
            values = self._step.with_roots(values, rows, rng, shares)
        return values

    def _shifted(self, variables: Collection[int], steps: int) -> list[int]:
        return [self._places[self._dynamics.earlier(j, steps)] for j in variables]

    def _root(
        self, j: int, known: Mapping[Node, Floats], context: Callable[[int], Floats], shares: Floats
    ) -> Floats:
        """The association spans one row of the lagged table, which slides to cover most."""
        dynamics, (column, lag) = self._dynamics, self._nodes[j]
        first, choices = dynamics.n_untimed, []
        for variable, (own, back) in enumerate(dynamics.nodes):
            if own == column and bool(back) == bool(lag):
                nodes = {i: dynamics.earlier(i, lag - back) for i in range(first)}
                given = {i: known[node] for i, node in nodes.items() if node in known}
                choices.append((variable, lag - back, given))
        variable, shift, given = max(choices, key=lambda choice: len(choice[2]))
        given |= dict(enumerate(context(shift), first))
        step = self._step
        assert step.association
        drawn = step.association.drawn(step.variables, step.mechanisms, {variable: shares}, given)
        return drawn[variable]
