"""From the arrows' probabilities to one graph that agrees with them."""

from collections.abc import Sequence

import networkx as nx
import numpy as np

from ..independence.edge_tests import complete_parent_sets, edge_p_values
from ..inputs.table import Floats
from ..interop.constraints import Constraints, Mask
from ..interop.job import Findings
from ..mechanisms.parent_sets import adjacency, parent_sets_of
from ..results.ordered_graph import NEAR_MISS_PROBABILITY
from .effective_rows import deflated_test
from .hidden.causes import Cause
from .local_score import LocalScore
from .noise_tests import noise_p_values
from .prune import corroborated, retested_p_values
from .replicates import edge_gains
from .scored_table import ScoredTable


def report(scored: ScoredTable, probabilities: Floats, strengths: Floats) -> Findings:
    """Point each edge the likelier way, test along that order, and drop the unlikely edges."""
    score, job, required = scored.score, scored.job, scored.job.constraints.required
    order = pointed_order(probabilities, job.constraints.precedes)
    complete = complete_parent_sets(order, job.constraints)
    kept, either = adjacency(complete), probabilities + probabilities.T
    likely, p_values = kept & (either > 0.5), np.full_like(probabilities, np.nan)
    # Any other test alone decides which edges stay.
    eligible = likely if job.indep_test == "lcit" else kept
    if job.own_past is not None and job.indep_test == "lcit":
        # Lags multiply the pairs, and testing those that no p-value could keep takes most of a run.
        complete = parent_sets_of(kept & (either >= NEAR_MISS_PROBABILITY))
    if test := scored.new_test():
        earlier = likely & job.constraints.precedes
        if job.indep_test == "lcit":
            test = corroborated(test, score, likely, earlier)
        else:
            test = deflated_test(test, score, earlier)
        if job.indep_test == "cam":
            p_values = edge_p_values(complete, complete, test)
        else:
            start = parent_sets_of(likely)
            p_values = retested_p_values(complete, start, test, job.alpha, required, eligible)
        kept = eligible & (p_values <= job.alpha) | required
    graph = parent_sets_of(kept)
    near = (either >= NEAR_MISS_PROBABILITY) & (probabilities >= probabilities.T) & ~kept.T
    strengths = np.where(near, strengths, np.nan)
    contexts = {(i, own.effect): own for own in graph for i in own.parents}
    strengths[kept] = edge_gains(score, contexts)[1][kept]
    return Findings(
        order,
        p_values,
        kept,
        noise_p_values(score, graph, job.n_jobs),
        probabilities,
        strengths,
        eligible,
        scored.shifts(graph),
    )


def report_given_causes(
    scored: ScoredTable,
    with_causes: LocalScore,
    causes: Sequence[Cause],
    probabilities: Floats,
    strengths: Floats,
) -> Findings:
    """Likewise, with each hidden cause's drawn values as a parent of its children."""
    # The drawn columns join as roots, whose only edges are required ones to their children.
    d, added = len(probabilities), (0, len(with_causes.columns) - len(probabilities))
    forbidden, required, precedes = (np.pad(mask, added) for mask in scored.job.constraints)
    for cause in causes:
        required[cause.position, cause.children] = True
    forbidden[d:], precedes[d:, :d] = ~required[d:], True
    larger = scored.with_roots(with_causes, Constraints(forbidden, required, precedes))
    found = report(
        larger, np.maximum(np.pad(probabilities, added), required), np.pad(strengths, added)
    )
    assert found.strengths is not None
    assert found.eligible is not None
    return Findings(
        [j for j in found.order if j < d],
        found.p_values[:d, :d],
        found.kept[:d, :d],
        # The noise's tests against hidden parents come last, and a drawn value would flatter them.
        [own[: found.kept[:d, j].sum()] for j, own in enumerate(found.noise_p_values[:d])],
        probabilities,
        found.strengths[:d, :d],
        found.eligible[:d, :d],
        None if found.shifts is None else found.shifts[:d],
    )


def pointed_order(probabilities: Floats, precedes: Mask) -> list[int]:
    """An order in which each edge points its likelier way, unless surer arrows forbid that."""
    before, either = precedes | np.eye(len(precedes), dtype=bool), probabilities + probabilities.T
    arrows = np.argwhere((either > 0) & (probabilities >= probabilities.T)).tolist()
    # An edge that is unlikely will be dropped, so it must not turn one that stays.
    for i, j in sorted(arrows, key=lambda arrow: (either[*arrow] <= 0.5, -probabilities[*arrow])):
        if not before[j, i] and not before[i, j]:
            before[before[:, i].copy()] |= before[j].copy()
    np.fill_diagonal(before, False)
    return list(nx.lexicographical_topological_sort(nx.DiGraph(before)))
