"""Counterfactuals, effects and root causes, beside DoWhy's automatic mechanisms."""

import json
from collections.abc import Iterator
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

from causallearn_pnlflow import StructuralModel, fit_model

from .effect_problems import FAMILIES, KnownSystem
from .graph_methods import run_cafpono
from .harness import Row, Run, show, timed
from .public_data import read_with_truth
from .rivals import DoWhy

METHODS = {"ours": fit_model, "DoWhy": DoWhy}
N_SYSTEMS, N_ROWS, N_SHOCKS = 4, 1000, 10


def known_systems(method: str, family: str) -> Iterator[Row]:
    """Errors are in standard deviations, over the descendants of each node that has any."""
    for seed in range(N_SYSTEMS):
        system = KnownSystem(family, seed)
        data = system.rows(system.noise(N_ROWS))
        model, seconds = timed(METHODS[method], data, system.graph)
        noise, errors = system.noise(300), []
        for name in system.names:
            for share in (0.2, 0.8) if (below := list(nx.descendants(system.graph, name))) else ():
                do = {name: data[name].quantile(share)}
                error = model.counterfactual(system.rows(noise), do) - system.rows(noise, do)
                errors += error[below].pow(2).mean().pow(0.5).tolist()
        origins = np.arange(len(system.names)).repeat(N_SHOCKS)
        noise = system.noise(len(origins))
        noise[origins, range(len(origins))] += 5 * np.resize([-1, 1], len(origins))
        first = model.root_causes(system.rows(noise))[system.names].to_numpy().argmax(1)
        yield {
            "error": np.mean(errors),
            "first (%)": 100 * np.mean(first == origins),
            "fit s": seconds,
        }


def intervals(family: str, learnt: bool) -> Iterator[Row]:
    """For moving a node from its lower quartile to its upper one, on each of its descendants."""
    for seed in range(8):
        system = KnownSystem(family, 100 + seed, 5)
        data, noise = system.rows(system.noise(N_ROWS)), system.noise(100_000)
        model = fit_model(data, run_cafpono(data, 0) if learnt else system.graph)
        for name in system.names:
            low, high = data[name].quantile([0.25, 0.75])
            true = (system.rows(noise, {name: high}) - system.rows(noise, {name: low})).mean()
            for outcome in sorted(nx.descendants(system.graph, name)):
                try:
                    found = model.effect(name, outcome, [high], reference=low).iloc[0]
                except ValueError as error:
                    if "overlap" not in str(error):
                        raise
                    yield {"refused (%)": 100}
                    continue
                covered = found["low"] <= true[outcome] <= found["high"]
                width = found["high"] - found["low"]
                yield {"covered (%)": 100 * covered, "width": width, "refused (%)": 0}


def sampling() -> Iterator[Row]:
    system = KnownSystem("post-nonlinear", 0)
    model = fit_model(system.rows(system.noise(N_ROWS)), system.graph)
    first, later = (timed(model.effect, "X1", "X7")[1] for _ in range(2))
    yield {"a million samples": timed(model.sample, 10**6)[1], "first effect": first, "next": later}


def tunnel(folder: Path) -> Iterator[Row]:
    """The error in each sensor's mean, as a share of its true shift."""
    data, truth = read_with_truth(folder / "outside/tunnel")
    parts = dict(list(data.groupby(data.pop("environment"))))
    model = fit_model(parts["reference"], truth)
    for colour in ("red", "green", "blue"):
        rows, sensors = parts[f"{colour}_strong"], list(truth.to_networkx()[colour])
        found = model.sample(20 * len(rows), {colour: np.tile(rows[colour], 20)})
        shift = rows.mean() - parts["reference"].mean()
        yield {"colour": colour, **(100 * (found.mean() - rows.mean()) / shift).abs()[sensors]}


def lalonde(method: str, folder: Path) -> Iterator[Row]:
    trial, survey = (
        pd.read_csv(folder / f"outside/lalonde/{n}.csv") for n in ("nsw_dw", "psid_controls")
    )
    covariates = trial.columns.drop(["treat", "re78"])
    graph = nx.DiGraph(
        [("treat", "re78"), *((c, e) for c in covariates for e in ("treat", "re78"))]
    )
    observed = pd.concat([trial[trial["treat"] == 1], survey], ignore_index=True)
    for name, data in {"experiment": trial, "survey controls": observed}.items():
        model, treated = METHODS[method](data, graph), data[data["treat"] == 1]
        untreated = model.counterfactual(pd.concat([treated] * 20, ignore_index=True), {"treat": 0})
        row = {"data": name, "on the treated": treated["re78"].mean() - untreated["re78"].mean()}
        if isinstance(model, StructuralModel):
            row |= (
                model.effect("treat", "re78", [1], reference=0)
                .iloc[0][["mean", "low", "high"]]
                .to_dict()
            )
        yield row


def petshop(method: str, folder: Path) -> Iterator[Row]:
    """DoWhy takes no gaps, so both get a column's normal median in their place."""
    for scenario in sorted((folder / "outside/petshop").iterdir()):
        data, truth = read_with_truth(scenario)
        parts = dict(list(data.groupby(data.pop("environment"))))
        normal = parts.pop("normal").dropna(axis=1, thresh=30)
        targets, medians = json.loads((scenario / "targets.json").read_bytes()), normal.median()
        graph = nx.DiGraph(truth.to_networkx().subgraph(normal).edges)
        graph.add_nodes_from(normal)
        model = METHODS[method](normal.fillna(medians), graph)
        for label, rows in parts.items():
            scores = model.root_causes(rows[normal.columns].fillna(medians)).mean()
            rank = scores.rank(ascending=False).reindex(targets[label]).min()
            yield {"first (%)": 100 * (rank == 1), "top three (%)": 100 * (rank <= 3)}


def main() -> None:
    run = Run(__doc__)
    known = {
        (family, method): run.measure(
            f"known {method} {family}", known_systems(method, family)
        ).mean()
        for family in FAMILIES
        for method in METHODS
    }
    show("Counterfactual error, root causes and time", pd.DataFrame(known).T, 3)
    covered = {
        (graph, family): run.measure(
            f"intervals ours {graph} {family}", intervals(family, graph == "learnt")
        ).mean()
        for graph in ("true", "learnt")
        for family in FAMILIES
    }
    show("95% intervals", pd.DataFrame(covered).T, 2)
    show("Seconds", run.measure("sampling ours", sampling()), 2)
    show("Tunnel: error (% of the shift)", run.measure("tunnel ours", tunnel(run.data)))
    for method in METHODS:
        show(f"LaLonde, {method}", run.measure(f"lalonde {method}", lalonde(method, run.data)), 0)
        found = run.measure(f"petshop {method}", petshop(method, run.data))
        show(f"Petshop, {method}, {len(found)} incidents", found.mean().to_frame().T)


if __name__ == "__main__":
    main()
