"""Batch effects: each environment records every measurement on a scale of its own.

They differ from shifted mechanisms in that a column's children respond to its true value, and not
to the recorded one. No mechanism is shared until the scales are brought into line.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from ..inputs.table import Codes, Floats, Table
from ..mechanisms.baseline import above_threshold
from ..mechanisms.codings import NumericCoding
from ..mechanisms.scales import MEASURED
from .environment_score import EnvironmentScore


def without_batch_effects(
    score: EnvironmentScore, scorer: Callable[[Table], EnvironmentScore]
) -> EnvironmentScore:
    """The same score, or one of the table standardised within environments if that fits better."""
    table, environments = score.table, score.environments
    free = [np.isnan(own).all() for own in environments.held]
    measured = [j for j, kind in enumerate(table.kinds) if not kind.tied and free[j]]
    widespread = score.unstable | ((score.set_aside & ~environments.targeted).mean(1) >= 0.5)
    if not measured or widespread[measured].mean() < 0.5:
        return score
    values, log_jacobian = table.without_wild_values().values.copy(), 0.0
    for j in measured:
        rows = table.observed[:, j]
        values[rows, j], own = _aligned(values[rows, j], environments.codes[rows])
        log_jacobian += own
    if (np.isnan(values) != ~table.observed).any():
        return score
    rival = scorer(replace(table, values=values))
    # A level and a spread for each column in each further environment, by the BIC.
    price = len(measured) * np.log(np.bincount(environments.codes)[1:]).sum()
    lead = _evidence(rival, measured) + log_jacobian - price - _evidence(score, measured)
    return rival if lead > 0 else score


def _aligned(values: Floats, codes: Codes) -> tuple[Floats, float]:
    """With one mean and spread everywhere, in logs if those are the more normal; and log slopes."""
    options = []
    for in_logs in (False, True):
        scaled = pd.Series(np.log(above_threshold(values)) if in_logs else values)
        means, spreads = (scaled.groupby(codes).transform(name) for name in ("mean", "std"))
        stretch = spreads.median() / spreads.where(spreads > 0)
        aligned = ((scaled - means) * stretch + scaled.mean()).to_numpy()
        log_slopes = np.log(stretch) + in_logs * (aligned - scaled)
        normality = -(np.log(spreads.where(spreads > 0)) + in_logs * scaled).sum()
        options.append((normality, np.exp(aligned) if in_logs else aligned, log_slopes.sum()))
    return max(options, key=lambda option: option[0])[1:]


def _evidence(score: EnvironmentScore, measured: list[int]) -> float:
    """Of each column given its neighbours, with the baselines of the measured ones."""
    total = sum(score(score.blankets))
    for column in (score.columns[j] for j in measured):
        assert isinstance(column.coding, NumericCoding)
        log_spread = np.log(column.coding.scales[0].spread)
        total -= float((column.offsets[MEASURED] + log_spread) @ column.observed)
    return total
