"""An effect's estimates under each adjustment set, and the one answer that spans them."""

import textwrap
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import t as student

from ..inputs.table import Floats
from ..results.display import as_html
from .adjustment import Adjustments
from .possible_graphs import Basis
from .summary import findings, heading, sentences

_FIGURES = ["mean", "error", "freedom", "overlap", "robustness"]


class SetEstimate(NamedTuple):
    """What adjusting for one set gives."""

    table: pd.DataFrame  # value, [group], mean, error, freedom, overlap, robustness
    individual: pd.DataFrame  # rows x values
    balance: pd.DataFrame  # a row for each covariate: before, after
    n_rows: int


def no_effect(rows: pd.DataFrame, individual: pd.DataFrame, n_rows: int) -> SetEstimate:
    """For ``columns=None``. `rows` has the value and group; of `individual` only labels count."""
    figures = dict(zip(_FIGURES, (0.0, 0.0, np.inf, np.nan, np.nan), strict=True))
    zeros = pd.DataFrame(0.0, individual.index, individual.columns)
    balance = pd.DataFrame(columns=["before", "after"], dtype=float)
    return SetEstimate(rows.assign(**figures), zeros, balance, n_rows)


@dataclass(frozen=True, eq=False, repr=False)
class EffectEstimate:
    """What setting a treatment does to an outcome's mean. Built by `estimate_effect`.

    Attributes
    ----------
    table : DataFrame
        A row for each value, and each ``group`` of ``by`` in sorted order. ``mean`` is the effect
        under the first of `adjustments`, and ``low`` and ``high`` span them all. ``overlap`` is the
        share of rows that could have had either value. ``robustness`` is the share of the remaining
        variance, in treatment and outcome, that a hidden cause must explain to bring the effect to
        0 (Cinelli and Hazlett 2020).
    individual : DataFrame
        Each row's expected effect, with a column for each value.
    adjustments : DataFrame
        A row for each set, heaviest first: its ``columns``, its ``weight``, and its own ``mean``,
        ``low`` and ``high``. Those are tuples, in the order of `table`, if that has several rows.
        ``columns`` is None for the graphs in which the treatment has no effect.
    balance : DataFrame
        Each covariate's standardised difference, ``before`` and ``after`` weighting.
    treatment, outcome : str
        Their names.
    reference : object
        The treatment's value with which the others are compared. If it is None, the figures are
        mean outcomes, and not differences.
    level : float
        The intervals' coverage.
    n_rows : int
        The rows that the estimate used.
    """

    table: pd.DataFrame
    individual: pd.DataFrame
    adjustments: pd.DataFrame
    balance: pd.DataFrame
    treatment: str
    outcome: str
    reference: Hashable
    level: float
    n_rows: int
    _by: str | None
    _basis: Basis
    _notes: tuple[str, ...]

    def __repr__(self) -> str:
        lines = [
            line
            for text in (*findings(self), *sentences(self))
            for line in textwrap.wrap(text, 94, break_long_words=False, break_on_hyphens=False)
        ]
        return "\n  ".join([heading(self), *lines])

    def _repr_html_(self) -> str:
        """A notebook shows the forest plot and the table."""
        return as_html(self)


def combined(
    adjustments: Adjustments,
    estimates: Sequence[SetEstimate],
    level: float,
    *,
    treatment: str,
    outcome: str,
    reference: Hashable,
    by: str | None = None,
    notes: Sequence[str] = (),
) -> EffectEstimate:
    """From an estimate for each adjustment. `notes` are further sentences for the summary.

    Where undirected edges leave several sets, any may be the right one, so the interval is the
    union of theirs. Where sets have probabilities, it is the central interval of their mixture,
    widened to hold the first set's own.
    """
    weights = np.array([own.weight for own in adjustments])
    means, errors, freedoms = (
        np.array([own.table[name] for own in estimates], dtype=float) for name in _FIGURES[:3]
    )
    margins = errors * student.ppf((1 + level) / 2, freedoms)
    lows, highs = means - margins, means + margins
    low, high = lows.min(0), highs.max(0)
    if adjustments.basis == "probabilities":
        tail = (1 - level) / 2
        low = _mixture_quantile(tail, weights, means, errors, freedoms, low, lows[0])
        high = -_mixture_quantile(tail, weights, -means, errors, freedoms, -high, -highs[0])
    first = estimates[0]
    table = first.table.drop(columns=["error", "freedom"]).reset_index(drop=True)
    after_mean = list(table).index("mean") + 1
    table.insert(after_mean, "high", high)
    table.insert(after_mean, "low", low)
    sets = pd.DataFrame(list(adjustments))
    for name, figures in {"mean": means, "low": lows, "high": highs}.items():
        sets[name] = figures[:, 0] if len(table) == 1 else list(map(tuple, figures.tolist()))
    balance = next((own.balance for own in estimates if len(own.balance)), first.balance)
    return EffectEstimate(
        *(table, first.individual, sets, balance, treatment, outcome, reference, level),
        *(first.n_rows, by, adjustments.basis, (*adjustments.notes, *notes)),
    )


def _mixture_quantile(
    share: float,
    weights: Floats,
    means: Floats,
    errors: Floats,
    freedoms: Floats,
    least: Floats,
    most: Floats,
) -> Floats:
    """A quantile of each column's mixture of t laws, by bisection between two limits."""
    for _ in range(60):
        middle = (least + most) / 2
        scores = (middle - means) / np.where(errors > 0, errors, 1)
        below = weights @ np.where(errors > 0, student.cdf(scores, freedoms), scores >= 0) < share
        least, most = np.where(below, middle, least), np.where(below, most, middle)
    return least
