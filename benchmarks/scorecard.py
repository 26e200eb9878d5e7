"""The figures that every change to the search must keep: accuracy, trust, stability and time."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from .arrows import arrow_counts, plot_reliability, reliability, summary
from .graph_methods import run_cafpono
from .harness import Row, Run, show, timed
from .public_data import CLEAN_FAMILIES, SIMULATED_SETS, read_outside, read_sachs, read_wine
from .verdicts import public_pairs, real_pairs, summarise, verdicts

FAMILIES = [*CLEAN_FAMILIES, "mixed", "hidden", "mismeasured", "bnlearn", "syntren", "danube"]
GROUPS = {
    "clean simulations": [*CLEAN_FAMILIES, "mixed", "bnlearn"],
    "hidden causes, measurement error": ["hidden", "mismeasured"],
    "light tunnel": ["tunnel 1000"],
    "syntren and Danube": ["syntren", "danube"],
}
# Nothing measured in the survey can cause these.
BORN_WITH = ["sex", "race", "age"]


def between_runs(data: pd.DataFrame) -> Iterator[Row]:
    """How probabilities move when the seed and the order of rows and columns all change."""
    chances, names = [], list(data)
    for seed in (1, 2, 3):
        shuffled = data.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)
        graph, seconds = timed(run_cafpono, shuffled, seed)
        found = pd.DataFrame(graph.probabilities, list(shuffled), list(shuffled))
        chances.append(found.loc[names, names].to_numpy())
        for earlier in chances[:-1]:
            low, high = np.sort([earlier, chances[-1]], 0)
            yield {
                "mean change of those over 0.25": (high - low)[high > 0.25].mean(),
                "over 0.9, then under 0.5": ((high > 0.9) & (low < 0.5)).sum(),
                "s": seconds,
            }


def into_traits(folder: Path) -> Iterator[Row]:
    graph = run_cafpono(pd.read_csv(folder / "outside/effects/nhefs/data.csv"), 0)
    arrows = graph.decided().to_frame().query("directed")
    yield {"decided": len(arrows), "into sex, race or age": arrows["target"].isin(BORN_WITH).sum()}


def pair_summary(results: pd.DataFrame) -> pd.Series:
    sure = results[(results["probability"] - 0.5).abs() > 0.4]
    right = summarise(sure)["right if forced"]
    return pd.concat([summarise(results), pd.Series({"over 0.9": len(sure), "right there": right})])


def main() -> None:
    run = Run(__doc__)
    problems = {n: read_outside(run.data, n) for n in [*FAMILIES, "tunnel 1000", "tunnel 10000"]}
    problems["Sachs"] = [read_sachs(run.data)]
    counts = {n: run.measure(f"scorecard graphs {n}", arrow_counts(p)) for n, p in problems.items()}
    if summaries := {name: summary(rows) for name, rows in counts.items() if len(rows)}:
        table = pd.DataFrame(summaries).T
        if len(clean := table.reindex(CLEAN_FAMILIES).dropna()):
            totals = ["arrows", "true", "decided", "decided and true"]
            table.loc["the four clean families"] = clean.mean().to_dict() | dict(
                clean[totals].sum()
            )
        show("Graphs", table, 2)
    if summaries.keys() == problems.keys():
        groups = {k: pd.concat([counts[name] for name in own]) for k, own in GROUPS.items()}
        show("Reliability", pd.concat({k: reliability(own) for k, own in groups.items()}), 2)
        plot_reliability(groups, run.out / "reliability.png")
    if len(moves := run.measure("scorecard wine", between_runs(read_wine(run.data)))):
        show("Red wine, between runs", moves.mean().to_frame().T, 2)
    if len(traits := run.measure("scorecard nhefs", into_traits(run.data))):
        show("NHEFS, with no knowledge", traits, 0)
    pairs = {
        "real pairs": real_pairs(run.data),
        "nine simulated sets": verdicts(public_pairs(run.data, SIMULATED_SETS)),
        "Tuebingen": verdicts(public_pairs(run.data, ["tuebingen"])),
    }
    found = {name: run.measure(f"scorecard pairs {name}", rows) for name, rows in pairs.items()}
    if shares := {name: pair_summary(rows) for name, rows in found.items() if len(rows)}:
        show("Pairs (%)", pd.DataFrame(shares).T)


if __name__ == "__main__":
    main()
