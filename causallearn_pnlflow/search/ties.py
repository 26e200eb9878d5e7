"""Keep a pair's ties from deciding its direction."""

from collections.abc import Sequence

import numpy as np

from ..inputs.table import Table
from ..mechanisms.columns import Column
from ..mechanisms.scales import NORMAL_SCORES

# Rounding the finer column breaks its mechanism too. A direction that appears only after that
# rounding may be its work, so it gets at most this score, which decides nothing.
_CONTESTED_SCORE = 0.5


def match_ties(pair: Table, columns: Sequence[Column]) -> Table:
    """Round the finer column, by rank, into the same groups as the coarser one.

    Rounding a cause breaks its effect's model, and rounding an effect does not, so rounding alone
    would favour one direction. With equal ties, neither has that advantage.
    """
    coarse = int(np.argmax([kind.tie_chance for kind in pair.kinds]))
    if not pair.kinds[coarse].tied or any(column.kind.categorical for column in columns):
        return pair
    sizes, fine = np.bincount(pair.levels[coarse]), 1 - coarse
    scores = [column.effects[NORMAL_SCORES].cpu().numpy() for column in columns]
    rows = np.argsort(scores[fine])
    # A floor in one column of a falling relation is a ceiling in the other.
    if scores[0] @ scores[1] < 0:
        rows = rows[::-1]
    values = pair.values.copy()
    middles = rows[sizes.cumsum() - (sizes + 1) // 2]
    values[rows, fine] = np.repeat(values[middles, fine], sizes)
    return Table(values, pair.names, clusters=pair.clusters)


def blend_scores(pair: Table, as_given: float, on_equal_ties: float) -> float:
    """Trust the columns as they are if their ties are equal, and hardly if only one has any.

    The trust is never quite 0, since a rounded copy leaves nothing else to force a direction by.
    """
    least, most = sorted(kind.tie_chance for kind in pair.kinds)
    blend = on_equal_ties + max(1e-9, (least / most) ** 0.25) * (as_given - on_equal_ties)
    if blend * as_given < 0:
        return float(np.clip(blend, -_CONTESTED_SCORE, _CONTESTED_SCORE))
    return float(blend)
