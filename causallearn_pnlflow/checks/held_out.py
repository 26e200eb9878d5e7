"""How well the mechanisms of a DAG predict rows that they were not fitted to."""

from collections.abc import Sequence

import numpy as np
import torch

from ..inputs.sampling_units import sampling_units, variance_of_sum
from ..inputs.table import MIN_ROWS, Codes, Floats, Table
from ..mechanisms.fitting import fit_all
from ..mechanisms.parent_sets import ParentSet
from ..search.local_score import LocalScore


def folds_of(table: Table, n_folds: int) -> Codes:
    """Each row's fold. Dependent rows share one, and a series is cut in stretches."""
    own = sampling_units(table)
    if n_folds > (count := int(own.max()) + 1):
        raise ValueError(
            f"The rows form only {count} independent groups, too few for n_folds={n_folds}."
        )
    folds = own * n_folds // count
    if (fewest := len(folds) - np.bincount(folds).max()) < MIN_ROWS:
        raise ValueError(
            f"Holding out a fold would leave {fewest} of the {len(folds)} rows, and a fit needs at "
            f"least {MIN_ROWS}."
        )
    return folds


def held_out_gains(
    score: LocalScore, folds: Codes, dags: Sequence[Sequence[list[ParentSet]]], n_jobs: int | None
) -> Floats:
    """Each row's held-out log density less the empty graph's, shape (candidates, rows).

    `dags` has each candidate's DAG for each fold. A column's gain is computed on the rows that are
    complete in it and its parents, and scaled up to all rows.
    """
    totals = np.zeros((len(dags), len(folds)))
    for fold in range(folds.max() + 1):
        graphs, held_out = [own[fold] for own in dags], folds == fold
        sets = sorted({own for graph in graphs for own in graph if own.parents})
        gains = _gains(score, sets, held_out, n_jobs)
        for total, graph in zip(totals, graphs, strict=True):
            total[held_out] = sum(gains.get(own, 0.0) for own in graph)
    return totals


def error_of_mean(values: Floats, table: Table, folds: Codes) -> float:
    """The standard error of a mean, clustered by sampling unit or by fold, whichever is larger.

    Only the folds show what changes when graphs and mechanisms are learnt from other rows.
    """
    totals = np.bincount(folds, values - values.mean())
    variance = max(variance_of_sum(values, table), len(totals) * float(totals.var(ddof=1)))
    return float(np.sqrt(variance)) / len(values)


def _gains(
    score: LocalScore, sets: Sequence[ParentSet], held_out: np.ndarray, n_jobs: int | None
) -> dict[ParentSet, Floats]:
    """Each parent set's held-out gain in log density, if the training rows suffice to fit it."""
    table, training = score.table, torch.as_tensor(~held_out, device=score.device)
    rows = {own: score.rows(own) for own in sets}
    sets = [own for own in sets if _varies(score.columns[own.effect].levels[rows[own] & training])]
    # The rows where a parent is observed may differ from the rest. What a fit without parents gains
    # on those rows is due to that selection, and is subtracted.
    gappy = [own for own in sets if any(table.has_gaps[j] for j in own.parents)]
    weights = [rows[own] * training * score.shares[own.effect] for own in (*sets, *gappy)]
    alone = [ParentSet(own.effect, ()) for own in gappy]
    fits = fit_all(score.shared_columns, [*sets, *alone], weights, n_jobs=n_jobs)
    found = [_bounded(fit.gains.cpu().numpy())[held_out] for fit in fits]
    gains = dict(zip(sets, found, strict=False))
    for own, fit, without in zip(gappy, fits[len(sets) :], found[len(sets) :], strict=True):
        if fit.evidence > 0:
            gains[own] = gains[own] - without
    complete = {own: rows[own].cpu().numpy() for own in sets}
    return {
        own: np.where(complete[own][held_out], gains[own], 0) / complete[own].mean() for own in sets
    }


def _varies(levels: torch.Tensor) -> bool:
    return len(levels) >= MIN_ROWS and bool((levels != levels[0]).any())


def _bounded(gains: Floats) -> Floats:
    """Mix in the parentless density with weight 1/n, so that an outlier costs at most log n."""
    chance = 1 / len(gains)
    bounded: Floats = np.logaddexp(np.log1p(-chance) + np.fmax(gains, -np.inf), np.log(chance))
    return bounded
