"""The published recipe on the Tuebingen pairs, under five seeds."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from .harness import Row, Run, show
from .pair_methods import paper_scores
from .pairs import summarise
from .public_data import read_pairs


def scores(folder: Path, seed: int) -> Iterator[Row]:
    # Pairs of one length are trained in one stack.
    pairs = sorted(read_pairs(folder, "tuebingen"), key=lambda pair: len(pair[0]))
    tables, labels = zip(*pairs, strict=True)
    for label, score in zip(labels, paper_scores(tables, seed), strict=True):
        yield {"label": label, "score": score}


def main() -> None:
    run = Run(__doc__)
    found = {seed: run.measure(f"paper seed {seed}", scores(run.data, seed)) for seed in range(5)}
    show("By seed (%)", pd.DataFrame({seed: summarise(r) for seed, r in found.items() if len(r)}))


if __name__ == "__main__":
    main()
