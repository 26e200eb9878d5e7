"""How often a pair gets each verdict, and how accuracy trades against the decision rate."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from causallearn_pnlflow import cafpono_pair

from .harness import Row, Run, show
from .pair_problems import coarsen, linear_gaussian, unrelated, wide_family
from .pairs import scores
from .plotting import plot_lines
from .public_data import SIMULATED_SETS, read_pairs

N_PAIRS = 100


def verdicts(tables: Iterable[np.ndarray], **options: object) -> Iterator[Row]:
    """For tables whose first column is the cause."""
    for table in tables:
        graph = cafpono_pair(table, **options)
        yield {"verdict": graph.verdict, "score": graph.score, "caution": graph.caution is not None}


def summarise(results: pd.DataFrame) -> pd.Series:
    shares = {v: (results["verdict"] == v).mean() for v in ("directed", "undecided", "independent")}
    right = results["score"] > 0
    shares["right if directed"] = right[results["verdict"] == "directed"].mean()
    return 100 * pd.Series(
        shares | {"right if forced": right.mean(), "caution": results["caution"].mean()}
    )


def accuracy_by_decision_rate(results: pd.DataFrame) -> pd.Series:
    """Accuracy among the most confident pairs. Equal confidences share their accuracy."""
    right = (np.sign(results["score"] * results["label"]) + 1) / 2
    shared = right.groupby(results["score"].abs()).transform("mean").to_numpy()
    ordered = shared[np.argsort(-results["score"].abs().to_numpy())]
    rates = pd.Index(range(5, 101, 5), name="decision rate (%)")
    return pd.Series([100 * ordered[: len(ordered) * rate // 100].mean() for rate in rates], rates)


def main() -> None:
    run = Run(__doc__)
    wide, linear = wide_family(3 * N_PAIRS), linear_gaussian(2 * N_PAIRS)
    problems = {
        "nine simulated sets": [
            table[:, ::label]
            for name in SIMULATED_SETS
            for table, label in read_pairs(run.data, name)[:N_PAIRS]
        ],
        "wide family": wide,
        "wide family, cause rounded": coarsen(wide[:N_PAIRS], 0),
        "wide family, effect rounded": coarsen(wide[:N_PAIRS], 1),
        "wide family, both rounded": coarsen(coarsen(wide[:N_PAIRS], 0), 1),
        "linear Gaussian": linear,
        "linear Gaussian, one column rounded": coarsen(linear[:N_PAIRS], 0),
        "linear Gaussian, one column half zeros": coarsen(linear[:N_PAIRS], 0, floor=True),
        "unrelated": unrelated(2 * N_PAIRS),
    }
    results = {name: run.measure(f"verdicts {name}", verdicts(t)) for name, t in problems.items()}
    summary = {name: summarise(rows) for name, rows in results.items() if len(rows)}
    show("Verdicts (%)", pd.DataFrame(summary).T)

    panels = {}
    for title, names in (("nine simulated sets", SIMULATED_SETS), ("Tuebingen", ["tuebingen"])):
        curves = {}
        for method in ("fast recipe", "andrey.pnl", "RESIT"):
            parts = [run.measure(f"pairs {method} {n}", scores(run.data, method, n)) for n in names]
            if len(pooled := pd.concat([part[:N_PAIRS] for part in parts], ignore_index=True)):
                curves[method] = accuracy_by_decision_rate(pooled)
        panels[f"accuracy (%), {title}"] = pd.DataFrame(curves)
    plot_lines(panels, run.out / "decision_rate.png")


if __name__ == "__main__":
    main()
