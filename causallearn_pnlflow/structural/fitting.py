"""Fit a system of equations to a table, and refit it on halves of the rows for intervals."""

from collections.abc import Mapping, Sequence
from copy import copy

import networkx as nx
import numpy as np
import torch
from torch import Tensor

from ..inputs.counters import measured_columns
from ..inputs.names import quoted
from ..inputs.table import MIN_ROWS, Floats, Table, pull_in_wild_values
from ..mechanisms.codings import ClassCoding
from ..mechanisms.columns import Column
from ..mechanisms.scales import SCORES
from ..mechanisms.stack import ParentSet, parent_sets_of
from ..numerics.shared import Shared
from ..search.labels import with_labels_as_classes
from ..search.local_score import LocalScore
from .equations import fit_equations
from .pooling import pooled
from .system import Equation, System
from .variables import Variable

# Each is a graph and both halves of a split of the rows.
N_SPLITS = 12


class Fitter:
    """For a table and a DAG (d, d) on its columns. `chances` (d, d) are edges' probabilities.

    `presents` maps each column that holds past values to the one that holds the present's.
    """

    def __init__(
        self,
        table: Table,
        dag: np.ndarray,
        chances: Floats | None,
        seed: int,
        device: torch.device,
        presents: Mapping[int, int],
    ) -> None:
        counts = zip(table.names, table.observed.sum(0), strict=True)
        if empty := [name for name, count in counts if count < MIN_ROWS]:
            raise ValueError(f"Columns with under {MIN_ROWS} values: {quoted(empty)}. Drop them.")
        self._varying, self._seed = measured_columns(table), seed
        if not self._varying:
            raise ValueError(
                "Every column is constant or counts the rows, so there is nothing to fit."
            )
        among = np.ix_(self._varying, self._varying)
        self._dag, self._chances = dag[among], None if chances is None else chances[among]

        def scorer(table: Table) -> LocalScore:
            return LocalScore(table, seed, device, logs=True)

        score, sets = scorer(table.select(self._varying)), parent_sets_of(self._dag)
        for own in sets:
            if not score.fittable(own):
                effect, *parents = (score.table.names[j] for j in (own.effect, *own.parents))
                raise ValueError(
                    f"Only {int(score.rows(own).sum())} rows are complete in {effect!r} and its "
                    f"parents {quoted(parents)}. It must vary over at least {MIN_ROWS} of them."
                )
        self._score = with_labels_as_classes(score, scorer, sets)
        pools = map(pooled, self._score.columns, self._score.table.values.T)
        columns = dict(zip(self._varying, pools, strict=True))
        presents = {j: i for j, i in presents.items() if i in columns and j in columns}
        columns |= {j: _as_past(columns[i], table.values[:, j]) for j, i in presents.items()}
        self._columns = Shared(columns.values())
        self._shares = [_effective_shares(self._score, own) for own in sets]
        codings = {j: own.codings for j, own in columns.items()}
        self.variables = [
            Variable.of(table, presents.get(j, j), codings.get(j))._replace(name=name)
            for j, name in enumerate(table.names)
        ]

    def with_more_parents(self, dag: np.ndarray) -> "Fitter":
        """For a DAG that holds this one. A column keeps its parents if gaps leave too few rows."""
        fitter, dag = copy(self), dag[np.ix_(self._varying, self._varying)]
        fittable = [self._score.fittable(own) for own in parent_sets_of(dag)]
        fitter._dag = np.where(fittable, dag, self._dag)
        if self._chances is not None:
            added = fitter._dag & ~self._dag
            fitter._chances = np.where(added | added.T, added, self._chances)
        return fitter

    def system(self) -> System:
        """On all the rows."""
        sets = parent_sets_of(self._dag)
        return self._systems([sets], [[self._score.rows(own) for own in sets]], self._shares)[0]

    def replicates(self) -> list[System]:
        """Two for each split. A fit to half the rows has twice the variance of the whole fit.

        Unlike a bootstrap, halves repeat no rows, which flexible fits would chase.
        """
        # Each call starts from the seed, so one that was interrupted leaves no trace.
        rng = np.random.default_rng(self._seed)
        graphs, rows, blocks = [], [], self._score.blocks
        for dag in self._dags(rng):
            sets = [
                own if self._score.fittable(own) else given
                for own, given in zip(
                    parent_sets_of(dag), parent_sets_of(self._dag & dag), strict=True
                )
            ]
            sides = blocks.new_tensor(rng.permutation(int(blocks.max()) + 1) % 2)[blocks]
            graphs += [sets, sets]
            rows += [[self._half(own, sides == side) for own in sets] for side in (0, 1)]
        # All halves share the columns' scales, whose error matters when effective rows are few.
        # Discounting the rows only halfway lets the refits bend enough to make up for that.
        return self._systems(graphs, rows, [own.sqrt() for own in self._shares])

    def _half(self, parent_set: ParentSet, half: Tensor) -> Tensor:
        """All the set's rows, if its effect would be constant on the half."""
        rows = self._score.rows(parent_set)
        levels = self._score.columns[parent_set.effect].levels[rows & half]
        return rows & half if len(levels.unique()) > 1 else rows

    def _dags(self, rng: np.random.Generator) -> list[np.ndarray]:
        """Each edge is in its share of the graphs, unless it closes a cycle with surer ones."""
        if self._chances is None:
            return [self._dag] * N_SPLITS
        dags = [nx.empty_graph(len(self._dag), nx.DiGraph) for _ in range(N_SPLITS)]
        pairs = np.argwhere(np.triu(self._chances + self._chances.T))
        surest = np.maximum(self._chances, self._chances.T)
        for i, j in sorted(pairs.tolist(), key=lambda pair: -surest[*pair]):
            draws = (rng.permutation(N_SPLITS) + 0.5) / N_SPLITS
            for dag, draw in zip(dags, draws, strict=True):
                if draw < self._chances[i, j] + self._chances[j, i]:
                    cause, effect = (i, j) if draw < self._chances[i, j] else (j, i)
                    closing = nx.has_path(dag, effect, cause)
                    if not closing or self._chances[effect, cause]:
                        dag.add_edge(*((effect, cause) if closing else (cause, effect)))
        return [nx.to_numpy_array(dag) > 0 for dag in dags]

    def _systems(
        self,
        graphs: Sequence[Sequence[ParentSet]],
        rows: Sequence[Sequence[Tensor]],
        shares: Sequence[Tensor],
    ) -> list[System]:
        columns, d = self._columns, len(self.variables)
        systems = [[Equation([], None, 0, 0.0)] * d for _ in graphs]
        # A column at a time, since a fit holds numbers for every row.
        for k, j in enumerate(self._varying):
            sets = [graph[k] for graph in graphs]
            weights = [own[k] * columns[k].observed * shares[k] for own in rows]
            fitted = fit_equations(columns, self._varying, sets, weights)
            for equations, equation in zip(systems, fitted, strict=True):
                equations[j] = equation
        return [System(self.variables, equations) for equations in systems]


def _effective_shares(score: LocalScore, parent_set: ParentSet) -> Tensor:
    """What each row is worth to a mechanism. At full weight, a curve learns clusters by heart.

    The parent with the most effective rows decides, so that no curve is smoothed beyond its due.
    """
    shares = score.shares[parent_set.effect]
    if not score.table.dependence or not parent_set.parents:
        return shares
    rows, (fit,) = score.rows(parent_set), score.fits([parent_set])
    causes = torch.stack([score.columns[j].causes[SCORES] for j in parent_set.parents])
    pair = (own.where(rows, np.nan).cpu().numpy() for own in (causes, fit.noise[None].clamp(-4, 4)))
    inflation = score.table.dependence.inflation(*pair).min()
    return shares * min(1.0, float(1 / shares.mean() / inflation))


def _as_past(present: Column, values: Floats) -> Column:
    """The column with its past values as causes. As an effect, it stays the present's.

    One step's effect is the next one's cause, so both need one coding. Two codings of nearly the
    same rows would also give away the rows in which they differ.
    """
    coding, known = present.coding, ~np.isnan(values)
    # A gap takes a harmless value, and a class that the present never has takes the next one.
    values = np.where(known, values, coding.span[0])
    values = (
        values.clip(*coding.span)
        if isinstance(coding, ClassCoding)
        else pull_in_wild_values(values[:, None])[:, 0]
    )
    tensor = present.causes.new_tensor
    return present._replace(causes=tensor(coding.causes(values)), known=tensor(known))
