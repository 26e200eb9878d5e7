"""A column as tensors, ready to be a cause or an effect."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import ndtri
from torch import Tensor

from ..inputs.kinds import Kind, kind_of, point_mass
from ..inputs.sampling_units import repeats
from ..inputs.table import MIN_ROWS, Floats, Table, pull_in_wild_values
from ..numerics.ranks import level_scores
from .baseline import fit_baseline
from .codings import ClassCoding, Coding, EffectCodings, NumericCoding
from .scales import LOGS, MEASURED, NORMAL_SCORES


class Column(NamedTuple):
    """Rows are last in every tensor, and hold harmless numbers at gaps."""

    kind: Kind
    coding: Coding
    n_levels: int  # distinct values, or classes after the rare ones are merged
    scales: tuple[int, ...]  # on which it can be modelled as an effect
    complexity: float  # of its baseline
    observed: Tensor  # (n,), 1 where it can be modelled as an effect, and else 0
    known: Tensor  # (n,), 1 where it can serve as a cause, and 0 at gaps
    levels: Tensor  # (n,), the value's position in increasing order, or the class's in frequency
    causes: Tensor  # (3, n), on the three scales, the same for tied rows
    effects: Tensor  # (3, n), likewise, with ties spread over their cell
    # (3, n). Added to a log density of `effects`, these give its gain over the baseline.
    offsets: Tensor
    shares: Tensor  # (2, n), of the rows below the value, and of those up to and with it
    parts: "Parts | None" = None

    @property
    def codings(self) -> EffectCodings:
        """What a fitted mechanism keeps of its effect."""
        if not (parts := self.parts):
            return EffectCodings(self.coding)
        return EffectCodings(
            self.coding, (parts.occurrence.coding, parts.amount.coding), parts.atom
        )

    @property
    def merges_classes(self) -> bool:
        """Whether some classes share an indicator, so that no mechanism tells them apart."""
        return isinstance(self.coding, ClassCoding) and len(self.coding.values) > self.n_levels

    def on(self, rows: Tensor) -> "Column":
        """The same column at some rows."""
        return Column(*(f[..., rows] if isinstance(f, Tensor) else f for f in self))  # type: ignore[arg-type]


class Parts(NamedTuple):
    """A column with a point mass, as whether it has that value and what it has otherwise."""

    atom: float
    occurrence: Column  # 1 at the atom
    amount: Column  # with gaps at the atom


def prepare_columns(
    table: Table, seed: int, device: torch.device, *, logs: bool = False
) -> list[Column]:
    """Ties are spread in a seeded random order, from a stream for each column.

    A shared stream would make tied columns dependent. Rows take their draws in the order of their
    hashes, so that sorting the table changes nothing. `logs` offers mechanisms the logs of positive
    columns. That takes the user's zero as meaningful, which no search may do.
    """
    columns, copied = [], _ties_are_copies(table)
    keys = table.cell_hashes.sum(1).tolist() if any(k.tie_chance for k in table.kinds) else []
    for j, kind in enumerate(table.kinds):
        draws = np.zeros((3, len(table.values)))
        if kind.tie_chance:
            stream = np.random.default_rng([seed, keys[j], keys[:j].count(keys[j])])
            draws[:, table.cell_hashes[j].argsort(kind="stable")] = stream.random(draws.shape)
        prepare = partial(_prepare, device=device, with_logs=logs, copied=copied[j])
        columns.append(_with_parts(table.values[:, j], kind, draws, prepare))
    return columns


def _ties_are_copies(table: Table) -> list[bool]:
    """For each column, whether its equal values are all one measurement, as after a join."""
    if not any(kind.tie_chance and kind.has_units for kind in table.kinds):
        return [False] * len(table.names)
    measurements = (table.observed.T / repeats(table).clip(min=1)).sum(1).round()
    distinct, seen = table.levels.max(1) + 1, table.observed.sum(0)
    return list((measurements == distinct) & (distinct < seen))


def _with_parts(
    values: Floats, kind: Kind, draws: Floats, prepare: Callable[..., Column]
) -> Column:
    column, gaps = prepare(values, kind, draws[0]), np.isnan(values)
    if (atom := point_mass(values[~gaps], kind)) is None:
        return column
    parts = np.where(gaps, np.nan, values == atom), np.where(values == atom, np.nan, values)
    occurrence, amount = (
        prepare(v, kind_of(v[~np.isnan(v)]), own) for v, own in zip(parts, draws[1:], strict=True)
    )
    return column._replace(parts=Parts(atom, occurrence, amount))


def _prepare(
    values: Floats, kind: Kind, draws: Floats, device: torch.device, with_logs: bool, copied: bool
) -> Column:
    observed = ~np.isnan(values)
    values = values[observed]
    n_rows, (distinct, levels) = len(values), np.unique(values, return_inverse=True)
    if kind.categorical:
        coding: Coding = (class_coding := ClassCoding.of(values, kind))
        levels = class_coding.classes[levels]
    counts = np.bincount(levels)
    ends = counts.cumsum()
    shares = np.array([ends - counts, ends]).take(levels, 1) / n_rows
    scores = spread_scores = level_scores(counts)[levels]
    if kind.tie_chance:
        spread_shares = np.empty(n_rows)
        spread_shares[np.argsort(levels + draws[observed])] = (np.arange(n_rows) + 0.5) / n_rows
        spread_scores = ndtri(spread_shares)
    effects = np.array([spread_scores] * 3)
    offsets, scales, complexity = (effects**2 + np.log(2 * np.pi)) / 2, [NORMAL_SCORES], 0.0
    if kind.categorical:
        causes = coding.causes(values)
    else:
        values = pull_in_wild_values(values[:, None])[:, 0]
        coding = numeric = NumericCoding.of(values, kind)
        measured, _, logs = numeric.scales
        causes = np.array([measured.forward(values), scores, logs.forward(values)])
    if kind.has_units:
        own = {MEASURED: measured} | ({LOGS: logs} if with_logs and logs is not measured else {})
        spread, places = values, slice(None)
        # A baseline would follow the piles that copies make, and no line could then rival ranks.
        if copied and len(distinct) >= MIN_ROWS:
            spread, places = np.unique(values, return_inverse=True)
        elif kind.tie_chance:
            moves = (spread_shares - shares.mean(0)) / (shares[1] - shares[0])
            spread = values + _cells(values, levels, kind) * moves
        baseline, complexity = fit_baseline(spread)
        for place, scale in own.items():
            effects[place] = scale.forward(spread)[places]
            offsets[place] = (scale.log_slope(spread) - baseline + complexity / len(spread))[places]
        scales += own
        # Spreading ties over their cells makes steps, which are no part of the column's shape.
        complexity *= not kind.tied
    arrays = [levels, causes, effects, offsets, shares]
    if n_rows < len(observed):
        # A gap borrows the numbers of an observed row, and weighs nothing.
        source = (observed.cumsum() - 1).clip(min=0)
        arrays = [array.take(source, -1) for array in arrays]
    present, *tensors = (torch.as_tensor(own, device=device) for own in (1.0 * observed, *arrays))
    fields = (kind, coding, len(counts), tuple(scales), complexity, present, present, *tensors)
    return Column._make((*fields, None))


def _cells(values: Floats, levels: np.ndarray, kind: Kind) -> Floats | float:
    """The width that each row's value stands for: the grid's, or else a tie's nearer gap."""
    if kind.step:
        return kind.step
    gaps = np.r_[np.inf, np.diff(np.sort(values)[np.bincount(levels).cumsum() - 1]), np.inf]
    return np.minimum(gaps[:-1], gaps[1:])[levels]
