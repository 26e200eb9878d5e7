"""Whether stable edges are true, and what resampling costs. Run this on an idle machine."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd

from causallearn_pnlflow import cafpono_order, edge_stability, read_knowledge, simulate

from .graphs import FAMILIES
from .harness import Row, Run, show, timed
from .public_data import read_auto_mpg


def edges() -> Iterator[Row]:
    for seed, options in enumerate([{}, *FAMILIES.values()] * 2):
        data, truth = simulate.graph(10, random_state=200 + seed, **options)
        true = truth.to_networkx()
        stability = edge_stability(data, n_resamples=30, n_jobs=2, show_progress=False)
        for (cause, effect), frequency in stability.frequencies.stack().items():
            if cause != effect:
                yield {"frequency": frequency, "true": true.has_edge(cause, effect)}


def times(folder: Path) -> Iterator[Row]:
    knowledge = read_knowledge(folder / "auto_mpg" / "knowledge.txt")
    search = partial(cafpono_order, background_knowledge=knowledge)
    problems = {
        "auto-mpg with knowledge": (read_auto_mpg(folder), search),
        "11 variables, 1,000 rows": (simulate.graph(11).data, cafpono_order),
    }
    for name, problem in problems.items():
        seconds = {
            n: timed(edge_stability, *problem, n_jobs=n, show_progress=False)[1] for n in (1, 2)
        }
        yield {
            "data": name,
            "one worker": seconds[1],
            "two": seconds[2],
            "speed-up": seconds[1] / seconds[2],
        }


def main() -> None:
    run = Run(__doc__)
    if len(found := run.measure("stability edges", edges())):
        bands = pd.cut(found["frequency"], [0, 0.1, 0.5, 0.9, 1.001], right=False)
        table = found.groupby(bands)["true"].agg(edges="size", true="sum", share="mean")
        show("Directed edges by frequency, over 8 graphs", table, 3)
    if len(seconds := run.measure("stability times", times(run.data))):
        show("100 resamples, seconds", seconds.set_index("data"), 2)


if __name__ == "__main__":
    main()
