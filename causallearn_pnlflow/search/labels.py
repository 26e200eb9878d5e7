"""Find the columns whose numbers are only labels for classes."""

from collections.abc import Callable, Sequence

import numpy as np

from ..inputs.table import Table
from ..mechanisms.parent_sets import ParentSet
from ..mechanisms.quick import quick_scores
from .local_score import LocalScore

# A logit has more freedom than an ordered model, and may fit a true rating a little better. Numbers
# whose order means nothing fit far better as classes.
_LEAD = 1.1


def with_labels_as_classes(
    score: LocalScore, scorer: Callable[[Table], LocalScore], graph: Sequence[ParentSet] = ()
) -> LocalScore:
    """The same score, or one in which the ordinal columns that fit better as classes are nominal.

    A cause with few values gets a free mean for each, whereas an ordinal effect must rise through
    its values in order. If that order means nothing, the column would always pass for the cause.
    Each is tried on its parents in a `graph`, or else on the column that it is closest to.
    """
    table, d = score.table, len(score.columns)
    doubtful = [
        j
        for j, (column, own) in enumerate(zip(score.columns, table.types, strict=True))
        if column.kind.name == "ordinal" and not own.ordered
    ]
    if not doubtful or d == 1:
        return score
    if not graph:
        alone = quick_scores(score.ridges, [ParentSet(j, ()) for j in range(d)])[1]
        closest = np.where(np.eye(d), -np.inf, np.maximum(alone, alone.T)).argmax(1).tolist()
        graph = [ParentSet(j, (i,)) for j, i in enumerate(closest)]
    trials, as_classes = [graph[j] for j in doubtful], scorer(table.with_nominal(doubtful))
    gains = np.subtract(as_classes(trials), _LEAD * np.maximum(score(trials), 0))
    labelled = [j for j, gain in zip(doubtful, gains, strict=True) if gain > 0]
    if not labelled:
        return score
    return as_classes if labelled == doubtful else scorer(table.with_nominal(labelled))
