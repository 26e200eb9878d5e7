"""Readers for the public data sets. docs/benchmarks.md describes the folder and credits them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from causallearn_pnlflow.results.graph import ResultGraph
from causallearn_pnlflow.simulate import Simulation, Study

PAPER_SETS = ["pnl_gaussian", "pnl_laplace", "pnl_uniform", "pnl_gp", "ls", "an"]
SIMULATED_SETS = [*PAPER_SETS, "an_s", "mn_u", "sim"]
PAIR_SETS = [*SIMULATED_SETS, "tuebingen"]
GRAPH_SIZES = [4, 7, 9, 11]
CLEAN_FAMILIES = ["linear", "linear_gaussian", "network", "gp"]
OUTSIDE_SIMULATIONS = [*CLEAN_FAMILIES, "hidden", "mismeasured"]
OUTSIDE_FAMILIES = [*OUTSIDE_SIMULATIONS, "syntren", "bnlearn"]


def read_pairs(folder: Path, name: str) -> list[tuple[np.ndarray, int]]:
    """Two-column tables, each labelled 1 if its first column is the cause and else -1."""
    with np.load(folder / "pairs" / f"{name}.npz") as stored:
        tables = np.split(np.column_stack([stored["x"], stored["y"]]), stored["offsets"][1:-1])
        return list(zip(tables, stored["label"].tolist(), strict=True))


def read_graphs(folder: Path, n_variables: int, n_rows: int = 1000) -> list[Simulation]:
    names = [f"X{j + 1}" for j in range(n_variables)]
    with np.load(folder / "graphs" / f"pnl_d{n_variables}.npz") as stored:
        return [
            Simulation(pd.DataFrame(data[:n_rows], columns=names), ResultGraph(names, adjacency))
            for data, adjacency in zip(stored["data"], stored["adjacency"], strict=True)
        ]


def read_sachs(folder: Path) -> Simulation:
    data = pd.read_csv(folder / "sachs" / "observational.csv")
    truth = pd.read_csv(folder / "sachs" / "truth.csv", index_col=0)
    return Simulation(data, ResultGraph(list(truth.columns), truth.to_numpy()))


def read_outside(folder: Path, family: str) -> list[Simulation]:
    """One of OUTSIDE_FAMILIES, or the reference rows as "tunnel 1000" or "tunnel 10000"."""
    if family.startswith("tunnel"):
        data, truth = read_with_truth(folder / "outside" / "tunnel")
        rows, size = data[data.pop("environment") == "reference"], int(family.split()[1])
        return [Simulation(rows[start : start + size], truth) for start in range(0, 10_000, size)]
    return [
        read_with_truth(path) for path in sorted((folder / "outside/graphs" / family).iterdir())
    ]


def read_with_truth(folder: Path) -> Simulation:
    truth = pd.read_csv(folder / "truth.csv", index_col=0)
    return Simulation(pd.read_csv(folder / "data.csv"), ResultGraph(list(truth), truth.to_numpy()))


def read_wine(folder: Path) -> pd.DataFrame:
    """The source lists some wines twice."""
    return pd.read_csv(folder / "outside/wine/data.tsv", sep="\t").drop_duplicates()


def read_auto_mpg(folder: Path) -> pd.DataFrame:
    return pd.read_csv(folder / "auto_mpg" / "auto_mpg.tsv", sep="\t")


def read_sachs_conditions(folder: Path) -> pd.DataFrame:
    return pd.read_csv(folder / "sachs" / "conditions.csv")


def read_sachs_study(folder: Path) -> Study:
    data = read_sachs_conditions(folder).rename(columns={"condition": "environment"})
    truth = ResultGraph(list(data)[:-1], read_sachs(folder).truth.to_numpy())
    return Study(data, json.loads((folder / "sachs/targets.json").read_bytes()), truth)


def read_tunnel_study(folder: Path, n_rows: int = 1000) -> Study:
    """The first rows of each environment."""
    data, truth = read_with_truth(folder / "outside/tunnel")
    targets = json.loads((folder / "outside/tunnel/targets.json").read_bytes())
    return Study(data.groupby("environment").head(n_rows), targets, truth)


def read_seoul_bike(folder: Path) -> pd.DataFrame:
    """The hours in which the service was open."""
    hours = pd.read_csv(folder / "seoul_bike" / "seoul_bike.tsv", sep="\t")
    hours = hours[hours.pop("FunctioningDay") == "Yes"]
    return hours.assign(Holiday=hours["Holiday"] == "Holiday")


def read_mnist(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    with np.load(folder / "mnist" / "train_14x14.npz") as stored:
        return stored["images"] / 255, stored["labels"]


def read_stored(folder: Path, name: str) -> pd.DataFrame:
    """The CAF-PoNo authors' stored results, with each method marked as such."""
    stored = pd.read_csv(folder / "published" / f"{name}.csv")
    return stored.assign(method=stored["method"] + " (stored)")
