"""Accuracy on the ten pair sets: tables 1 and 2 of the paper, and three harder sets."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from causallearn_pnlflow.metrics import two_way_auc

from .harness import Row, Run, show
from .pair_methods import PAIR_METHODS
from .public_data import PAIR_SETS, PAPER_SETS, read_pairs, read_stored


def scores(folder: Path, method: str, name: str) -> Iterator[Row]:
    orient = PAIR_METHODS[method]
    limit = None if name == "tuebingen" else orient.max_pairs
    tables, labels = zip(*read_pairs(folder, name)[:limit], strict=True)
    for label, score in zip(labels, orient(tables), strict=True):
        yield {"method": method, "set": name, "label": label, "score": score}


def summarise(results: pd.DataFrame) -> pd.Series:
    # A score of exactly 0 is a coin toss.
    right = (np.sign(results["score"] * results["label"]) + 1) / 2
    auc = two_way_auc(results["label"], results["score"])
    return pd.Series({"auc": 100 * auc, "accuracy": 100 * right.mean()})


def main() -> None:
    run = Run(__doc__)
    results = pd.concat(
        run.measure(f"pairs {method} {name}", scores(run.data, method, name))
        for method in PAIR_METHODS
        for name in PAIR_SETS
    )
    live = results.groupby(["method", "set"], sort=False).apply(summarise).reset_index()
    summary = pd.concat([live, read_stored(run.data, "pairs")])
    for measure in ("auc", "accuracy"):
        table = summary.pivot_table(measure, "method", "set", sort=False).reindex(columns=PAIR_SETS)
        table["first six"] = table[PAPER_SETS].mean(axis=1, skipna=False)
        table["all ten"] = table[PAIR_SETS].mean(axis=1, skipna=False)
        show(f"Pairs: {measure} (%)", table)


if __name__ == "__main__":
    main()
