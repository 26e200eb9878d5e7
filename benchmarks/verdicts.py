"""How often a pair gets each verdict, and how its stated probability compares with the truth."""

from collections.abc import Iterable, Iterator
from itertools import repeat
from pathlib import Path

import numpy as np
import pandas as pd

from causallearn_pnlflow import cafpono_pair

from . import pair_problems as problems
from .harness import Row, Run, show
from .pairs import scores
from .plotting import plot_lines
from .public_data import OUTSIDE_FAMILIES, SIMULATED_SETS, read_outside, read_pairs

N_PAIRS = 100
BANDS = [0.5, 0.6, 0.7, 0.8, 0.9, 1.0]
WITH_RELIABILITY = [
    "nine simulated sets",
    "wide family",
    "edges of outside graphs",
    "real pairs",
    "Tuebingen",
]


def verdicts(tables: Iterable[np.ndarray], weights: Iterable[float] | None = None) -> Iterator[Row]:
    """For tables whose first column is the cause."""
    for table, weight in zip(tables, repeat(1.0) if weights is None else weights, strict=False):
        try:
            graph = cafpono_pair(table, stand_ins=())
            verdict: str = graph.verdict
        except ValueError as error:
            if "cafpono_series" not in str(error):
                raise
            graph, verdict = cafpono_pair(table, alpha=None, stand_ins=()), "refused"
        yield {
            "verdict": verdict,
            "score": graph.score,
            "probability": graph.probability,
            "caution": graph.caution is not None,
            "weight": weight,
        }


def share(results: pd.DataFrame, values: pd.Series) -> float:
    """The weighted mean over the rows of `results`, in percent."""
    weights = results["weight"]
    return 100 * np.average(values[results.index], weights=weights) if len(results) else np.nan


def summarise(results: pd.DataFrame) -> pd.Series:
    verdict, right = results["verdict"], results["score"] > 0
    outcomes = "directed", "undecided", "independent", "refused"
    shares = {outcome: share(results, verdict == outcome) for outcome in outcomes}
    shares["right if directed"] = share(results[verdict == "directed"], right)
    shares["right if forced"] = share(results, right)
    shares["caution"] = share(results, results["caution"])
    return pd.Series({"pairs": len(results)} | shares)


def reliability(results: pd.DataFrame) -> pd.DataFrame:
    """The stated chance of the likelier direction against how often it is right, in bands."""
    results = results[results["verdict"].isin(["directed", "undecided"])]
    stated = 0.5 + (results["probability"] - 0.5).abs()
    bands = np.digitize(stated, BANDS[1:-1])
    rows = {
        f"{BANDS[band]} to {BANDS[band + 1]}": {
            "pairs": len(part),
            "stated": share(part, stated),
            "right": share(part, results["score"] > 0),
        }
        for band, part in results.groupby(bands)
    }
    return pd.DataFrame(rows).T


def real_pairs(folder: Path) -> Iterator[Row]:
    """Weighted so that each source table counts equally."""
    with np.load(folder / "outside" / "real_pairs.npz") as stored:
        tables = np.split(np.column_stack([stored["x"], stored["y"]]), stored["offsets"][1:-1])
        oriented = [table[:, ::label] for table, label in zip(tables, stored["label"], strict=True)]
        yield from verdicts(oriented, stored["weight"])


def public_pairs(folder: Path, names: Iterable[str]) -> Iterator[np.ndarray]:
    for name in names:
        yield from (table[:, ::label] for table, label in read_pairs(folder, name)[:N_PAIRS])


def graph_edges(folder: Path) -> Iterator[np.ndarray]:
    """Some true edges of each outside family. The other columns act as hidden causes."""
    rng = np.random.default_rng(0)
    for family in OUTSIDE_FAMILIES:
        edges = [
            data[[source, target]].to_numpy()[:1000]
            for data, truth in read_outside(folder, family)
            for source, target in truth.to_networkx().edges
        ]
        yield from (edges[j] for j in rng.permutation(len(edges))[: N_PAIRS // 2])


def measurements(folder: Path) -> dict[str, Iterator[Row]]:
    wide, linear = problems.wide_family(3 * N_PAIRS), problems.linear_gaussian(2 * N_PAIRS)
    coarsen, few = problems.coarsen, 60
    tables: dict[str, Iterable[np.ndarray]] = {
        "nine simulated sets": public_pairs(folder, SIMULATED_SETS),
        "edges of outside graphs": graph_edges(folder),
        "wide family": wide,
        "wide family, cause rounded": coarsen(wide[:N_PAIRS], 0),
        "wide family, effect rounded": coarsen(wide[:N_PAIRS], 1),
        "wide family, both rounded": coarsen(coarsen(wide[:N_PAIRS], 0), 1),
        "saturating": problems.saturating(few),
        "five-class effect": problems.class_effects(few, 5),
        "five-class cause": problems.class_causes(few, 5),
        "binary effect": problems.class_effects(few, 2),
        "binary cause": problems.class_causes(few, 2),
        "two binary columns": problems.two_binary(few),
        "linear Gaussian": linear,
        "linear Gaussian, one column rounded": coarsen(linear[:N_PAIRS], 0),
        "linear Gaussian, one column half zeros": coarsen(linear[:N_PAIRS], 0, floor=True),
        "linear Gaussian in logs": problems.log_linear(few),
        "hidden variable": problems.hidden_variable(few),
        "two populations": problems.two_populations(few),
        "unrelated": problems.unrelated(2 * N_PAIRS),
        "Tuebingen": public_pairs(folder, ["tuebingen"]),
    }
    return {"real pairs": real_pairs(folder)} | {name: verdicts(t) for name, t in tables.items()}


def accuracy_by_decision_rate(results: pd.DataFrame) -> pd.Series:
    """Accuracy among the most confident pairs. Equal confidences share their accuracy."""
    right = (np.sign(results["score"] * results["label"]) + 1) / 2
    shared = right.groupby(results["score"].abs()).transform("mean").to_numpy()
    ordered = shared[np.argsort(-results["score"].abs().to_numpy())]
    rates = pd.Index(range(5, 101, 5), name="decision rate (%)")
    return pd.Series([100 * ordered[: len(ordered) * rate // 100].mean() for rate in rates], rates)


def main() -> None:
    run = Run(__doc__)
    measured = {n: run.measure(f"verdicts {n}", rows) for n, rows in measurements(run.data).items()}
    results = {name: rows for name, rows in measured.items() if len(rows)}
    show("Verdicts (%)", pd.DataFrame({name: summarise(rows) for name, rows in results.items()}).T)
    for name in WITH_RELIABILITY:
        if name in results:
            show(f"Reliability (%): {name}", reliability(results[name]))

    panels = {}
    for title, names in (("nine simulated sets", SIMULATED_SETS), ("Tuebingen", ["tuebingen"])):
        curves = {}
        for method in ("fast recipe", "andrey.pnl", "RESIT"):
            parts = [run.measure(f"pairs {method} {n}", scores(run.data, method, n)) for n in names]
            if len(pooled := pd.concat([part[:N_PAIRS] for part in parts], ignore_index=True)):
                curves[method] = accuracy_by_decision_rate(pooled)
        if curves:
            panels[f"accuracy (%), {title}"] = pd.DataFrame(curves)
    if panels:
        plot_lines(panels, run.out / "decision_rate.png")


if __name__ == "__main__":
    main()
