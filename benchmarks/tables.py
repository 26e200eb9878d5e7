"""Graphs from tables with categories and gaps."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from causallearn_pnlflow import metrics, read_knowledge, simulate
from causallearn_pnlflow.simulate import Simulation

from .arrows import arrow_counts, summary
from .graph_methods import run_cafpono
from .graphs import HARDER
from .harness import Row, Run, show, timed
from .public_data import read_outside

PIMA_GAPS = ["Glucose", "BloodPressure", "SkinThickness", "Insulin", "BMI"]


def read_surveys(folder: Path) -> dict[str, pd.DataFrame]:
    """Only the gaps are declared."""
    adult = pd.read_csv(folder / "outside/adult/data.tsv", sep="\t", na_values="*")
    zeros = dict.fromkeys(PIMA_GAPS, "0")
    pima = pd.read_csv(folder / "outside/pima/data.tsv", sep="\t", na_values=zeros)
    return {"adult": adult.drop(columns="educ"), "pima": pima}


def surveys(folder: Path) -> Iterator[Row]:
    for name, data in read_surveys(folder).items():
        knowledge = read_knowledge(
            folder / "outside" / name / "knowledge.txt", ignore=["educ"] * (name == "adult")
        )
        graph, seconds = timed(run_cafpono, data, 0, background_knowledge=knowledge, missing="drop")
        edges = graph.decided().to_frame()
        yield {"table": name, "edges": len(edges), "decided": edges["directed"].sum(), "s": seconds}


def with_gaps(problems: Sequence[Simulation]) -> Iterator[Row]:
    for seed, (data, truth) in enumerate(problems):
        gappy = data.mask(np.random.default_rng(seed).random(data.shape) < 0.1)
        tables = {"complete": data, "missing='drop'": gappy, "dropna()": gappy.dropna()}
        yield {
            name: metrics.compare(truth, run_cafpono(table, 0, missing="drop")).shd
            for name, table in tables.items()
        }


def main() -> None:
    run = Run(__doc__)
    if len(mixed := run.measure("tables mixed", arrow_counts(read_outside(run.data, "mixed")))):
        show("Binary, nominal and continuous columns", pd.DataFrame([summary(mixed)]), 2)
    families = {
        "post-nonlinear": [simulate.graph(random_state=seed, **HARDER) for seed in range(5)],
        "gp": read_outside(run.data, "gp"),
        "linear": read_outside(run.data, "linear")[:5],
    }
    means = {name: run.measure(f"gaps {name}", with_gaps(p)).mean() for name, p in families.items()}
    show("Mean SHD with a tenth of the cells missing", pd.DataFrame(means).T)
    show("Surveys, with gaps and knowledge", run.measure("surveys", surveys(run.data)))


if __name__ == "__main__":
    main()
