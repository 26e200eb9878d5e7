"""From a table and a graph to an effect, with an interval that allows for the graph's doubt."""

from collections.abc import Callable, Sequence
from functools import partial
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from ..inputs.clusters import with_clusters
from ..inputs.frames import as_frame, refuse_shuffled_index
from ..inputs.names import choose_names, read_columns
from ..inputs.options import RandomState, as_seed, check_alpha, check_n_jobs
from ..inputs.readers import read_table
from ..inputs.row_labels import RowLabels, split_labels
from ..inputs.stand_ins import StandIns, read_stand_ins
from ..numerics.threads import one_blas_thread
from ..numerics.workers import run_tasks, stopping_workers_on_interrupt
from .adjustment import Adjustments, adjustment_sets
from .effect_estimate import EffectEstimate, SetEstimate, combined
from .one_set import estimate_with, unaffected
from .selection import source_columns
from .study import EffectStudy


def estimate_effect(
    data: ArrayLike,
    graph: object,
    treatment: str | int,
    outcome: str | int,
    values: ArrayLike | None = None,
    *,
    reference: object = None,
    by: RowLabels | None = None,
    among: ArrayLike | None = None,
    level: float = 0.95,
    missing: str = "raise",
    stand_ins: StandIns = None,
    clusters: RowLabels | None = None,
    random_state: RandomState = 0,
    n_jobs: int | None = None,
) -> EffectEstimate:
    """The mean outcome if the treatment were set to a value, estimated from the rows.

    The graph says what to adjust for. The estimate is cross-fitted and doubly robust: it is
    consistent if its model of the outcome or its model of the treatment is, and it assumes nothing
    of the mechanisms' form. It assumes that the graph has every common cause of treatment and
    outcome, and that one row's treatment does not affect another row's outcome.

    Parameters
    ----------
    data : array-like or DataFrame of shape (n, d)
        A row per observation, with columns of any kind. Only those that are needed are read.
    graph : graph or list of str
        In any form that `to_graph` takes, or the names to adjust for: ``[]`` for a randomised
        trial. Where undirected edges or probabilities leave several sets, the interval spans them.
    treatment, outcome : str or int
        Columns' names, or positions. An outcome with two labels counts the later in sorted (or the
        categories') order as 1; ordered labels count as 0, 1, 2 and so on.
    values : list, optional
        Of the treatment. The default is all its values, or 11 across the middle 95% of rows.
    reference : value, optional
        Report differences from the mean outcome at this value of the treatment.
    by : array-like of shape (n,), str or int, optional
        A label per row, or the column that holds them, for an estimate in each group. The
        treatment must not affect it.
    among : array-like of bool, of shape (n,), optional
        The rows to average over. Pick them by the treatment, for the effect on the treated, or by
        what came before it. If by both, what came before must be adjusted for.
    level : float
        The intervals' coverage.
    missing : {"raise", "drop"}
        Refuse gaps, or use the rows that are complete in the treatment, the outcome and the set,
        weighted to stand for all rows. That assumes that the chance of a gap depends only on those
        of these columns that have none.
    stand_ins : list or dict, optional
        The values that mean "no value", as in `fit_model`. They become gaps.
    clusters : array-like of shape (n,), str or int, optional
        A label per row, or the column that holds them. Rows that share one may be dependent, and
        intervals count the clusters. Rows that repeat or persist are allowed for without it.
    random_state : int, numpy generator or None
        Seed of every draw.
    n_jobs : int, optional
        Workers, which share out the adjustment sets. It changes no result.

    Returns
    -------
    EffectEstimate

    Raises
    ------
    ValueError
        If the graph does not identify the effect, or if too few rows could have had the values
        that are compared. Where only some could not, the interval widens with their share.

    Examples
    --------
    >>> import numpy as np
    >>> age, luck, noise = np.random.default_rng(0).normal(size=(3, 500))
    >>> treated = age + 2 * luck > 0
    >>> data = {"age": age, "treated": treated, "cost": 2 * treated + 3 * age + noise}
    >>> found = estimate_effect(data, ["age"], "treated", "cost", [True], reference=False)
    >>> found.table["mean"].round().tolist()
    [2.0]
    """
    level, seed = check_alpha(level, "level"), as_seed(random_state)
    check_n_jobs(n_jobs)
    frame = as_frame(data)
    names = choose_names(frame.columns, None)

    def name_of(option: str, column: object) -> str:
        return names[read_columns(option, [column], names)[0]]

    cause, effect = name_of("treatment", treatment), name_of("outcome", outcome)
    if cause == effect:
        raise ValueError(f"{cause!r} cannot be both the treatment and the outcome.")
    grouping = name_of("by", by) if isinstance(by, str | Integral) else None
    if grouping in (cause, effect):
        raise ValueError(
            f"by cannot be {grouping!r}. For the effect on the treated, pass their mask as among."
        )
    refuse_shuffled_index(data=data, among=among)
    _, (group_labels, cluster_labels) = split_labels(
        data, None, stand_ins, by=by, clusters=clusters
    )
    adjustments = adjustment_sets(graph, names, cause, effect, seed, grouping)
    adjusted = {name for own in adjustments for name in own.columns or ()}
    used = [cause, effect, *(name for name in names if name in adjusted)]
    declared = read_stand_ins(stand_ins, names)
    codes = None if stand_ins is None else {name: declared[name] for name in used}
    table = read_table(frame.set_axis(names, axis=1)[used], used, missing, codes)
    table = with_clusters(table, cluster_labels)
    study = EffectStudy.of(table, frame.index, values, reference, group_labels, among, missing)
    # `by` as a name has been checked with the sets. Labels and masks must pass the same check.
    picked = {"among": study.among.astype(np.int64)} | ({} if grouping else {"by": study.groups})
    check = partial(adjustment_sets, graph, names, cause, effect, seed)
    for option, labels in picked.items():
        if labels.any() and not (labels == 1).all():
            sources = source_columns(frame.set_axis(names, axis=1), labels)
            _refuse_affected(option, sources, cause, effect, check)
    tasks = (partial(_estimate, study, own.columns, seed) for own in adjustments)
    with stopping_workers_on_interrupt():
        adjustments, estimates = _answered(adjustments, list(run_tasks(tasks, n_jobs)))
    return combined(
        *(adjustments, estimates, level),
        treatment=cause,
        outcome=effect,
        reference=reference,
        by=grouping,
        notes=study.notes(),
    )


def _refuse_affected(
    option: str, sources: Sequence[str], cause: str, effect: str, check: Callable[[str], object]
) -> None:
    """Raise if rows were picked by columns that `check` refuses, and by none that it passes."""
    if not sources or cause in sources:
        return
    reasons = []
    for name in sources:
        if name == effect:
            reasons.append("That is the outcome, which the treatment may have changed.")
            continue
        try:
            check(name)
        except ValueError as error:
            reasons.append(str(error))
        else:
            return
    raise ValueError(f"{option} picks rows by their {sources[0]!r}. {reasons[0]}")


def _answered(
    adjustments: Adjustments, results: Sequence[SetEstimate | ValueError]
) -> tuple[Adjustments, list[SetEstimate]]:
    """The sets that the rows could answer for, and their estimates."""
    refusals = {k: own for k, own in enumerate(results) if isinstance(own, ValueError)}
    estimates = [own for own in results if isinstance(own, SetEstimate)]
    return adjustments.without(refusals), estimates


def _estimate(
    study: EffectStudy, columns: tuple[str, ...] | None, seed: int
) -> SetEstimate | ValueError:
    """A refusal is returned, since an unlikely set's need not end the call."""
    try:
        # Threads would change the order of sums, and gain little on problems of this size.
        with one_blas_thread(), threadpool_limits(1, "openmp"):
            return unaffected(study) if columns is None else estimate_with(study, columns, seed)
    except ValueError as error:
        return error
