"""What each part of the fast recipe is worth, on our own simulations.

Parts are switched off by patching the package's internals, since none of them is an option.
"""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from unittest.mock import patch

import numpy as np
import pandas as pd

from causallearn_pnlflow import metrics, simulate
from causallearn_pnlflow.mechanisms import continuous, fitting
from causallearn_pnlflow.search import climbs, directions, prices, report
from causallearn_pnlflow.search.hints import Hints
from causallearn_pnlflow.search.pool import Pool
from causallearn_pnlflow.simulate import Simulation

from .graph_methods import run_cafpono
from .graphs import FAMILIES, HARDER
from .harness import Row, Run, show
from .pair_problems import coarsen, wide_family
from .verdicts import verdicts

Change = AbstractContextManager[object]
_annealed = Pool.annealed


def _greedily(pool: Pool, *arguments: np.ndarray) -> np.ndarray:
    """Every sweep is cold, in the climbs and in the replicates alike."""
    places, scores, temperatures, rng = arguments
    return _annealed(pool, places, scores, np.full_like(temperatures, 1e-6), rng)


SHARED: dict[str, Change] = {
    "everything": nullcontext(),
    "normal scores only": patch.dict(fitting.MODELS, auto=fitting.MODELS["pnl"]),
    "no varying spread": patch.object(continuous, "with_varying_spread", lambda *_: []),
}
PAIR_CHANGES = SHARED | {
    "ties not matched": patch.object(directions, "match_ties", lambda table, _: table),
}
GRAPH_CHANGES = SHARED | {
    "no interactions": patch.object(continuous, "with_interactions", lambda *_: []),
    "no annealing": patch.object(Pool, "annealed", _greedily),
    "one wave of climbs": patch.object(climbs, "_MAX_WAVES", 1),
    "no hints": patch.object(Hints, "__call__", lambda *_: []),
    "no evidence in p-values": patch.object(report, "corroborated", lambda test, *_: test),
    "no price for leaks": patch.object(prices, "leaked_evidence", lambda pairwise: 0 * pairwise),
}
GRAPHS = FAMILIES | {
    "linear": HARDER | {"linear": True},
    "mismeasured": HARDER | {"linear": True, "measurement_noise": 0.3},
}


def pair_rows(variant: str, tables: Sequence[np.ndarray]) -> Iterator[Row]:
    with PAIR_CHANGES[variant]:
        yield from verdicts(tables)


def graph_rows(variant: str, problems: Sequence[Simulation]) -> Iterator[Row]:
    with GRAPH_CHANGES[variant]:
        for data, truth in problems:
            yield metrics.compare(truth, run_cafpono(data, 0))._asdict()


def main() -> None:
    run = Run(__doc__, needs_data=False)
    wide, wrong = wide_family(200), "verdict == 'directed' and score < 0"
    # Each column is the share of its pairs that meet a condition.
    conditions = {
        "accuracy": (wide, "score > 0"),
        "cause rounded, directed wrongly": (coarsen(wide[:100], 0), wrong),
    }
    pairs = {
        (variant, name): 100 * found.eval(condition).mean()
        for variant in PAIR_CHANGES
        for name, (tables, condition) in conditions.items()
        if len(found := run.measure(f"ablation {name} {variant}", pair_rows(variant, tables)))
    }
    problems = {
        name: [simulate.graph(random_state=seed, **options) for seed in range(100, 103)]
        for name, options in GRAPHS.items()
    }
    graphs = {
        (variant, name): found["shd"].mean()
        for variant in GRAPH_CHANGES
        for name, tables in problems.items()
        if len(found := run.measure(f"ablation {name} {variant}", graph_rows(variant, tables)))
    }
    for title, cells in (("Pairs (%)", pairs), ("Graphs, mean SHD", graphs)):
        if cells:
            show(title, pd.Series(cells).unstack(sort=False))


if __name__ == "__main__":
    main()
