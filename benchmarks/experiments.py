"""One graph from several environments, and the shifts that it reports."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd
from causallearn.graph.GeneralGraph import GeneralGraph

from causallearn_pnlflow import metrics, simulate
from causallearn_pnlflow.results.graph import ResultGraph, adjacency_of
from causallearn_pnlflow.simulate import Study

from .arrows import f1
from .graph_methods import run_cafpono
from .harness import Row, Run, show, timed
from .public_data import read_sachs_study, read_tunnel_study
from .rivals import cdnod_adjacency, gies_adjacency

N_DRAWS = 10
FAMILIES = {
    "linear Gaussian": {"linear": True, "noise": "gaussian"},
    "post-nonlinear": {"noise": "gaussian"},
}


def _gies(study: Study) -> GeneralGraph:
    labels, parts = zip(*study.data.groupby("environment", sort=False), strict=True)
    rows = [part.drop(columns="environment") for part in parts]
    return ResultGraph(list(rows[0]), gies_adjacency(rows, [study.targets[k] for k in labels]))


def _cdnod(study: Study) -> GeneralGraph:
    data, codes = study.data.drop(columns="environment"), study.data["environment"].factorize()[0]
    return ResultGraph(list(data), cdnod_adjacency(data, codes))


METHODS: dict[str, Callable[[Study], GeneralGraph]] = {
    "targets known": lambda s: run_cafpono(
        s.data, 0, environments="environment", targets=s.targets
    ),
    "targets unknown": lambda s: run_cafpono(s.data, 0, environments="environment"),
    "pooled": lambda s: run_cafpono(s.data.drop(columns="environment"), 0),
    "GIES": _gies,
    "CD-NOD": _cdnod,
}


def errors(method: str, studies: Sequence[Study]) -> Iterator[Row]:
    for study in studies:
        graph, seconds = timed(METHODS[method], study)
        comparison = metrics.compare(study.truth, graph)
        row = {"SHD": comparison.shd, "SID": comparison.sid, "s": seconds}
        row["F1"] = f1(adjacency_of(graph), study.truth.to_numpy())
        if (shifts := getattr(graph, "shifts", None)) is not None:
            found = shifts.to_numpy()
            true = np.array([shifts.columns.isin(study.targets[label]) for label in shifts.index])
            row |= {"targets": true.sum(), "shifts": found.sum(), "both": (true & found).sum()}
        yield row


def draws(count: int = N_DRAWS, **options: object) -> list[Study]:
    return [simulate.experiments(random_state=seed, **options) for seed in range(count)]


def main() -> None:
    run, cases = Run(__doc__), {}
    for family, options in FAMILIES.items():
        # GIES cannot take a column that is held constant, so every method gets cuts.
        cases[f"{family}, cuts"] = draws(intervention="cut", **options), list(METHODS)
        cases[f"{family}, mixed"] = draws(**options), ["targets known", "targets unknown"]
        cases[f"{family}, only observed"] = draws(intervention="none", **options), ["pooled"]
    unknown = ["targets unknown", "pooled"]
    cases["batch effects"] = draws(intervention="none", batch_effects=1), unknown
    cases["100 environments"] = draws(3, n_rows=40, n_experiments=99), unknown
    cases["tunnel"] = [read_tunnel_study(run.data)], ["targets known", "targets unknown", "GIES"]
    cases["Sachs"] = [read_sachs_study(run.data)], list(METHODS)
    means = {
        (case, method): run.measure(f"experiments {case} {method}", errors(method, studies)).mean()
        for case, (studies, methods) in cases.items()
        for method in methods
    }
    show("Graphs from experiments", pd.DataFrame(means).T.dropna(how="all"), 2)
    alike = draws(60, n_variables=6, intervention="none", noise="mixed")
    if len(null := run.measure("experiments alike", errors("targets unknown", alike))):
        print(
            f"\nEnvironments that do not differ: {(null['shifts'] > 0).sum()} of {len(null)} shift"
        )


if __name__ == "__main__":
    main()
