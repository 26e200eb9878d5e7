"""The fast recipe's search, from a table to a graph and its probabilities."""

import numpy as np

from ..interop.job import Findings, Job
from .calibration import arrow_probabilities
from .climbs import Climb
from .hidden.causes import Cause, shared_support
from .hidden.rounds import stages
from .local_score import LocalScore
from .prices import edge_prices
from .replicates import Support
from .report import report, report_given_causes
from .scored_table import ScoredTable


def search_graph(job: Job) -> Findings:
    """Score the table, find how well each arrow is supported, and report."""
    scored = ScoredTable(job)
    support, causes, with_causes = arrow_support(scored.score, job)
    job.progress.begin("Pruning (stage 3 of 3)", 0, "tests")
    probabilities = arrow_probabilities(support, job)
    causes = [cause for cause in causes if cause.is_hidden(probabilities)]
    if causes and job.indep_test == "lcit":
        found = report_given_causes(scored, with_causes, causes, probabilities, support.strengths)
    else:
        found = report(scored, probabilities, support.strengths)
    return found._replace(hidden_causes=[(own.children, own.probability) for own in causes])


def arrow_support(score: LocalScore, job: Job) -> tuple[Support, list[Cause], LocalScore]:
    """Price the edges, climb into one pool, look for hidden causes, and replicate.

    The score that is returned has a further column for each hidden cause that was fitted.
    """
    rng = np.random.default_rng(job.seed)
    job.progress.begin("Ordering (stage 1 of 3)", 0, "rounds at most")
    climb = Climb(score, edge_prices(score, job), job, rng).from_random_orders()
    job.progress.begin("Refining (stage 2 of 3)", 2, "passes")
    found = list(stages(climb, rng)) if job.hidden else []
    job.progress.update()
    return *shared_support(climb, found, rng), found[-1].climb.score if found else score
