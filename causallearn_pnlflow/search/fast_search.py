"""The fast recipe's search, from a table to a graph and its probabilities."""

import numpy as np

from ..interop.job import Findings, Job
from .calibration import calibrated
from .climbs import climb
from .local_score import LocalScore
from .prices import edge_prices
from .replicates import Support, replicate
from .report import report
from .scored_table import ScoredTable


def search_graph(job: Job) -> Findings:
    """Score the table, find how well each arrow is supported, and report."""
    scored = ScoredTable(job)
    support = arrow_support(scored.score, job)
    job.progress.begin("Pruning")
    return report(scored, calibrated(support, job.constraints), support, job)


def arrow_support(score: LocalScore, job: Job) -> Support:
    """Price the edges, climb from several starts into one pool, and replicate within it."""
    rng = np.random.default_rng(job.seed)
    job.progress.begin("Ordering")
    prices = edge_prices(score, job.constraints)
    summits = climb(score, prices.nats, job, rng)
    job.progress.begin("Refining")
    return replicate(summits, score, prices, rng)
