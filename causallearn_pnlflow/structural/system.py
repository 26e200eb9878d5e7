"""Equations for all columns, run forwards from noise or backwards from rows.

Values have shape (columns, n), with the numbers of a `Table`.
"""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import networkx as nx
import numpy as np

from ..inputs.table import Floats
from ..mechanisms.fitted import FittedMechanism, fitted_mechanism
from ..mechanisms.parameters import Parameters
from .association import Association
from .variables import Variable

# A categorical mechanism holds a number for each class in each row.
_ROWS_PER_PASS = 2**16
# Enough rows to show the roots' joint distribution.
_FAIR_ROWS = 2000


class Equation(NamedTuple):
    """One column's fit, as a file holds it."""

    parents: list[int]  # in the order of the parameters' blocks
    parameters: Parameters | None  # None for a constant or a row counter
    n_rows: int
    signal_to_noise: float  # the variance that the parents explain, over the noise's


class System:
    """An equation for each variable, over a DAG. Without an `association`, roots are unrelated."""

    # Pickles from release 668cb28 lack it.
    association: Association | None = None

    def __init__(
        self,
        variables: Sequence[Variable],
        equations: Sequence[Equation],
        association: Association | None = None,
    ) -> None:
        self.variables, self.equations, self.association = variables, equations, association
        self.dag = nx.empty_graph(len(variables), nx.DiGraph)
        self.dag.add_edges_from((i, j) for j, own in enumerate(equations) for i in own.parents)
        self.order: list[int] = list(nx.topological_sort(self.dag))

    @cached_property
    def mechanisms(self) -> dict[int, FittedMechanism]:
        """Of the columns that are neither constant nor row counters."""
        codings = {j: own.codings for j, own in enumerate(self.variables) if own.codings}
        return {
            j: fitted_mechanism(own.parameters, codings[j], [codings[i].whole for i in own.parents])
            for j, own in enumerate(self.equations)
            if own.parameters
        }

    def below(self, columns: Collection[int]) -> list[int]:
        """The other columns that some columns affect, causes first."""
        reached = {i for j in columns for i in nx.descendants(self.dag, j) if i not in columns}
        return [j for j in self.order if j in reached]

    def at_every_step(self, columns: Collection[int]) -> list[int]:
        """Some columns, and their copies if the system repeats them over steps of time."""
        return list(columns)

    def repeated(self, causes: Mapping[str, Sequence[int]]) -> list[tuple[str, Sequence[int]]]:
        """Each hidden cause's name and children, once for each step of time."""
        return list(causes.items())

    def quantile(self, column: int, shares: Floats, values: Floats) -> Floats:
        """A column's values, for uniform `shares` and its parents' values."""
        variable, parents = self.variables[column], self.equations[column].parents
        if variable.counts_rows:
            return np.arange(len(shares), dtype=float)
        if column not in self.mechanisms:
            return np.full(len(shares), variable.low)
        parts = [slice(at, at + _ROWS_PER_PASS) for at in range(0, len(shares), _ROWS_PER_PASS)]
        found = [self.mechanisms[column].quantile(shares[p], values[parents, p]) for p in parts]
        return variable.recordable(np.concatenate(found))

    def started(
        self,
        values: Floats,
        rng: np.random.Generator,
        positions: Floats | None = None,
        shares: Mapping[int, Floats] | None = None,
    ) -> Floats:
        """With the gaps in the roots filled, since those must be drawn together.

        `positions` are the rows' places in time, for the systems that have one. With `shares`, only
        the roots among their columns are drawn, and from those uniform numbers.
        """
        if not self.association:
            return values
        roots = [j for j in self.mechanisms if not self.equations[j].parents]
        return self.with_roots(values, {j: j for j in roots}, rng, shares)

    def with_roots(
        self,
        values: Floats,
        roots: Mapping[int, int],
        rng: np.random.Generator,
        shares: Mapping[int, Floats] | None,
    ) -> Floats:
        """As `started`. `roots` has the row of `values` for each of this system's roots."""
        assert self.association
        draw = partial(self.association.drawn, self.variables, self.mechanisms)
        roots = {j: row for j, row in roots.items() if shares is None or row in shares}
        values, n_rows = values.copy(), values.shape[1]
        gaps = {j: np.isnan(values[row]) for j, row in roots.items()}
        fresh = all(own.all() for own in gaps.values())
        count = max(n_rows, _FAIR_ROWS * fresh)
        uniform = {j: shares[row] if shares else rng.random(count) for j, row in roots.items()}
        if fresh:
            for j, drawn in draw(uniform, {}, fair=True).items():
                values[roots[j]] = drawn[:n_rows]
            return values
        given = {j: values[row] for j, row in roots.items() if not gaps[j].any()}
        for j in sorted(roots.keys() - given.keys(), key=lambda j: gaps[j].sum()):
            values[roots[j], gaps[j]] = draw({j: uniform[j]}, given)[j][gaps[j]]
            given[j] = values[roots[j]]
        return values

    def filled(self, values: Floats, rng: np.random.Generator) -> Floats:
        """With each gap drawn from its mechanism."""
        values = values.copy()
        # Every cell gets a share, so that setting one column changes no other column's draws.
        for j in self.order:
            shares, gaps = rng.random(values[j].shape), np.isnan(values[j])
            if gaps.any():
                values[j, gaps] = self.quantile(j, shares[gaps], values[:, gaps])
        return values

    def sample(self, n_rows: int, do: Mapping[int, Floats], rng: np.random.Generator) -> Floats:
        """New rows. Roots are drawn before any column is set, which thus says nothing of them."""
        values = self.started(np.full((len(self.variables), n_rows), np.nan), rng)
        values[self.below(do)] = np.nan
        for j, own in do.items():
            values[j] = own
        return self.filled(values, rng)

    def counterfactual(
        self, factual: Floats, do: Mapping[int, Floats], rng: np.random.Generator
    ) -> Floats:
        """Each row keeps its noise. A value whose parents do not change stays as it is."""
        before = self.filled(factual, rng)
        after = before.copy()
        for j, values in do.items():
            after[j] = values
        for j in self.below(do):
            mechanism, parents = self.mechanisms[j], self.equations[j].parents
            if (moved := (before[parents] != after[parents]).any(0)).any():
                noise = mechanism.noise(before[j, moved], before[parents][:, moved], rng)
                effect = mechanism.effect(noise, after[parents][:, moved])
                after[j, moved] = self.variables[j].recordable(effect)
        return after
