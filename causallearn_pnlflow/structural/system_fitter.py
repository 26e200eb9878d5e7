"""Fit a system of equations to a table, and refit it on halves of the rows for intervals."""

from collections.abc import Mapping, Sequence
from copy import copy

import numpy as np
import torch
from scipy.linalg import hadamard
from torch import Tensor

from ..inputs.counters import measured_columns
from ..inputs.names import quoted
from ..inputs.sampling_units import sampling_units
from ..inputs.table import MIN_ROWS, Codes, Floats, Table, pull_in_wild_values
from ..mechanisms.codings import ClassCoding
from ..mechanisms.columns import Column
from ..mechanisms.parameters import Parameters
from ..mechanisms.parent_sets import ParentSet, parent_sets_of
from ..mechanisms.scales import NORMAL_SCORES
from ..numerics.shared import Shared
from ..search.labels import with_labels_as_classes
from ..search.local_score import LocalScore
from .association import Association
from .equations import fit_equations
from .experiments import Teaching
from .pooling import pooled
from .refits import Refits
from .rival_graphs import drawn_dags, rare_dags
from .system import Equation, System
from .variables import Variable

# Sampling units are dealt into this many groups. Each row of a Hadamard matrix of this order,
# except the first, picks half of the groups.
_N_GROUPS = 32
# Neighbouring blocks of autocorrelated rows are correlated, so short blocks understate the error.
_MOST_RUNS = 16
# A row's weight in a half-sample fit. At 1, the prior shrinks the half more than the whole fit, and
# the intervals miss the smoothing bias. At 2, as in a bootstrap, the half overfits.
_HALF_WEIGHT = 1.4


class SystemFitter:
    """For a table and a DAG (d, d) on its columns. `chances` (d, d) are edges' probabilities.

    `presents` maps each column that holds past values to the one that holds the present's.
    """

    def __init__(
        self,
        table: Table,
        teaching: Teaching,
        dag: np.ndarray,
        chances: Floats | None,
        seed: int,
        device: torch.device,
        presents: Mapping[int, int],
    ) -> None:
        counts = zip(table.names, table.observed.sum(0), strict=True)
        if empty := [name for name, count in counts if count < MIN_ROWS]:
            raise ValueError(f"Columns with under {MIN_ROWS} values: {quoted(empty)}. Drop them.")
        self._varying = measured_columns(table)
        if not self._varying:
            raise ValueError(
                "Every column is constant or counts the rows, so there is nothing to fit."
            )
        among = np.ix_(self._varying, self._varying)
        self._dag, self._chances = dag[among], None if chances is None else chances[among]

        def scorer(table: Table) -> LocalScore:
            return LocalScore(table, seed, device, logs=True)

        sets, scaled = parent_sets_of(self._dag), teaching.scaled
        score = scorer(scaled.select(self._varying))
        self._known, self._teaching = (
            torch.as_tensor(own.T[self._varying], device=device)
            for own in (table.observed, teaching.rows)
        )
        self._levels = [column.levels for column in score.columns]
        for own in sets:
            if not self._fittable(own):
                effect, *parents = (score.table.names[j] for j in (own.effect, *own.parents))
                raise ValueError(
                    f"Only {int(self._rows(own).sum())} rows are complete in {effect!r} and its "
                    f"parents {quoted(parents)}. It must vary over at least {MIN_ROWS} of them."
                )
        score = with_labels_as_classes(score, scorer, sets)
        self._sampling_units, self._values = _resampled_units(score.table), score.table.values
        pools = map(pooled, score.columns, score.table.values.T)
        columns = dict(zip(self._varying, pools, strict=True))
        for j in np.flatnonzero((table.observed != scaled.observed).any(0)).tolist():
            columns[j] = _with_causes(columns[j], table.values[:, j])
        presents = {j: i for j, i in presents.items() if i in columns and j in columns}
        # One step's effect is the next one's cause, so both need one coding. Two codings of nearly
        # the same rows would also give away the rows in which they differ.
        columns |= {j: _with_causes(columns[i], table.values[:, j]) for j, i in presents.items()}
        self._columns = Shared(columns.values())
        self._shares = [_effective_shares(score, own) for own in sets]
        codings = {j: own.codings for j, own in columns.items()}
        self.variables = [
            Variable.of(scaled, presents.get(j, j), codings.get(j))._replace(name=name)
            for j, name in enumerate(table.names)
        ]
        self._association = Association.of(
            self.variables, np.where(teaching.rows, table.values, np.nan).T
        )

    def with_more_parents(self, dag: np.ndarray) -> "SystemFitter":
        """For a DAG that holds this one. A column keeps its parents if gaps leave too few rows."""
        fitter, dag = copy(self), dag[np.ix_(self._varying, self._varying)]
        fittable = [self._fittable(own) for own in parent_sets_of(dag)]
        fitter._dag = np.where(fittable, dag, self._dag)
        if self._chances is not None:
            added = fitter._dag & ~self._dag
            fitter._chances = np.where(added | added.T, added, self._chances)
        return fitter

    def system(self) -> System:
        """On all the rows."""
        return self._wholes([parent_sets_of(self._dag)])[0]

    def refits(self, system: System) -> Refits:
        """The refits of the model's own `system`. No seed enters the choice of halves or graphs."""
        sides = self._sides()
        dags, rare = [self._dag] * len(sides), []
        if self._chances is not None:
            dags = drawn_dags(self._dag, self._chances, len(sides))
            rare = rare_dags(self._dag, self._chances, len(sides))
        graphs = list(map(self._fittable_sets, [*dags, *(dag for dag, _ in rare)]))
        wholes, equations = self._wholes(graphs, system), [[*system.equations] for _ in sides]
        # A column at a time, since a fit holds numbers for every row.
        for k, j in enumerate(self._varying):
            sets = [graph[k] for graph in graphs[: len(sides)]]
            weights = [_HALF_WEIGHT * own.double() for own in map(self._half, sets, sides)]
            starts = [own.equations[j].parameters for own in wholes[: len(sides)]]
            fitted = self._equations(sets, weights, starts)
            for own, equation in zip(equations, fitted, strict=True):
                own[j] = equation
        return Refits(
            [System(self.variables, own, self._association) for own in equations],
            wholes[: len(sides)],
            [(own, chance) for own, (_, chance) in zip(wholes[len(sides) :], rare, strict=True)],
            min(len(sides), int(self._sampling_units.max())),
        )

    def _sides(self) -> list[Tensor]:
        """Half-samples that are nearly orthogonal to each other: balanced repeated replication."""
        rng, count = np.random.default_rng(0), int(self._sampling_units.max()) + 1
        groups = rng.permutation(_N_GROUPS)[np.arange(count) % _N_GROUPS]
        # Groups differ in size, so a few units cross over to even the sides.
        keys = (signs[groups] + rng.random(count) for signs in hadamard(_N_GROUPS)[1:])
        return [
            self._known.new_tensor((own > np.median(own))[self._sampling_units]) for own in keys
        ]

    def _rows(self, parent_set: ParentSet) -> Tensor:
        return self._teaching[parent_set.effect] & self._known[list(parent_set.parents)].all(0)

    def _fittable(self, parent_set: ParentSet) -> bool:
        levels = self._levels[parent_set.effect][self._rows(parent_set)]
        return len(levels) >= MIN_ROWS and bool((levels != levels[0]).any())

    def _fittable_sets(self, dag: np.ndarray) -> list[ParentSet]:
        """Where gaps leave too few rows, a column takes no parents beyond the model's own."""
        sets = zip(parent_sets_of(dag), parent_sets_of(self._dag & dag), strict=True)
        return [own if own == given or self._fittable(own) else given for own, given in sets]

    def _half(self, parent_set: ParentSet, half: Tensor) -> Tensor:
        """All the set's rows, if its effect would be constant on the half."""
        rows = self._rows(parent_set)
        levels = self._columns[parent_set.effect].levels[rows & half]
        return rows & half if len(levels.unique()) > 1 else rows

    def _wholes(
        self, graphs: Sequence[Sequence[ParentSet]], fitted: System | None = None
    ) -> list[System]:
        """On all the rows. Each parent set is fitted once, unless the model has `fitted` it."""
        known = {}
        if fitted:
            known = {
                s: fitted.equations[self._varying[s.effect]] for s in parent_sets_of(self._dag)
            }
        systems = [[Equation([], None, 0, 0.0)] * len(self.variables) for _ in graphs]
        for k, j in enumerate(self._varying):
            if sets := sorted({graph[k] for graph in graphs} - known.keys()):
                equations = self._equations(sets, list(map(self._rows, sets)), [None] * len(sets))
                known.update(zip(sets, equations, strict=True))
            for own, graph in zip(systems, graphs, strict=True):
                own[j] = known[graph[k]]
        return [System(self.variables, own, self._association) for own in systems]

    def _equations(
        self, sets: Sequence[ParentSet], rows: Sequence[Tensor], wholes: Sequence[Parameters | None]
    ) -> list[Equation]:
        """For parent sets of one column."""
        k = sets[0].effect
        weights = [own * self._columns[k].observed * self._shares[k] for own in rows]
        effect = self.variables[self._varying[k]], self._values[:, k]
        return fit_equations(self._columns, self._varying, sets, weights, *effect, wholes)


def _resampled_units(table: Table) -> Codes:
    found = sampling_units(table)
    if table.clusters is None and table.dependence.persistent.any():
        return np.arange(len(found)) * min(_MOST_RUNS, int(found.max()) + 1) // len(found)
    return found


def _effective_shares(score: LocalScore, parent_set: ParentSet) -> Tensor:
    """Each row's weight in a fit, reduced for dependence so that curves do not overfit clusters.

    The least inflation among the parents is used, so that no parent's curve is oversmoothed.
    """
    shares = score.shares[parent_set.effect]
    if not score.table.dependence or not parent_set.parents or not score.fittable(parent_set):
        return shares
    rows, (fit,) = score.rows(parent_set), score.fits([parent_set])
    causes = torch.stack([score.columns[j].causes[NORMAL_SCORES] for j in parent_set.parents])
    pair = (own.where(rows, np.nan).cpu().numpy() for own in (causes, fit.noise[None].clamp(-4, 4)))
    inflation = score.table.dependence.inflation(*pair).min()
    return shares * min(1.0, float(1 / shares.mean() / inflation))


def _with_causes(column: Column, values: Floats) -> Column:
    """The column with other values as causes, such as its past ones. As an effect, it stays."""
    coding, known = column.coding, ~np.isnan(values)
    # A gap takes a harmless value, and a class that the column never has takes the next one.
    values = np.where(known, values, coding.span[0])
    values = (
        values.clip(*coding.span)
        if isinstance(coding, ClassCoding)
        else pull_in_wild_values(values[:, None])[:, 0]
    )
    tensor = column.causes.new_tensor
    return column._replace(causes=tensor(coding.causes(values)), known=tensor(known))
