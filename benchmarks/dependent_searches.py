"""False and true edges of the default search on rows that persist, repeat or cluster."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy.signal import lfilter

from causallearn_pnlflow import cafpono_order

from .harness import Row, Run, show

N_ROWS, N_COLUMNS, N_TABLES = 600, 4, 20

# Unrelated columns, and any labels of clusters that the search is given.
Draw = tuple[np.ndarray, np.ndarray | None]


def persistent(rng: np.random.Generator, memory: float) -> Draw:
    return lfilter([1], [1, -memory], rng.laplace(size=(N_ROWS, N_COLUMNS)), axis=0), None


def seasonal(rng: np.random.Generator) -> Draw:
    phases = np.arange(N_ROWS)[:, None] / 12 + rng.random(N_COLUMNS)
    return np.sin(2 * np.pi * phases) + 0.7 * rng.laplace(size=phases.shape), None


def joined(rng: np.random.Generator, n_repeated: int) -> Draw:
    columns = rng.laplace(size=(N_ROWS, N_COLUMNS))
    columns[:, :n_repeated] = columns[rng.integers(N_ROWS // 6, size=N_ROWS), :n_repeated]
    return columns, None


def clustered(rng: np.random.Generator, count: int, *, declared: bool = True) -> Draw:
    labels = rng.integers(count, size=N_ROWS)
    labels = labels if declared else np.sort(labels)
    columns = rng.laplace(size=(count, N_COLUMNS))[labels] + rng.laplace(size=(N_ROWS, N_COLUMNS))
    return columns, labels if declared else None


DESIGNS: dict[str, Callable[[np.random.Generator], Draw]] = {
    "independent": partial(persistent, memory=0),
    "persistence 0.5": partial(persistent, memory=0.5),
    "persistence 0.8": partial(persistent, memory=0.8),
    "persistence 0.95": partial(persistent, memory=0.95),
    "random walks": partial(persistent, memory=1),
    "a shared season": seasonal,
    "a join": partial(joined, n_repeated=N_COLUMNS - 1),
    "repeated rows": partial(joined, n_repeated=N_COLUMNS),
    "20 clusters": partial(clustered, count=20),
    "100 clusters": partial(clustered, count=100),
    "60 clusters, adjacent and not declared": partial(clustered, count=60, declared=False),
}


def outcomes(design: str) -> Iterator[Row]:
    """Each table is searched as it is, and again with its first column acting on its second."""
    for seed in range(N_TABLES):
        unrelated, clusters = DESIGNS[design](np.random.default_rng(seed))
        related = unrelated + np.outer(unrelated[:, 0], np.arange(N_COLUMNS) == 1)
        search = partial(cafpono_order, clusters=clusters, show_progress=False)
        try:
            false, true = (search(table).to_numpy() for table in (unrelated, related))
        except ValueError as error:
            if "cafpono_series" not in str(error):
                raise
            yield {"design": design, "refused": 1, "any false edge": 0, "true edge found": 0}
        else:
            found = {"any false edge": false.any(), "true edge found": (true + true.T)[0, 1] > 0}
            yield {"design": design, "refused": 0} | {key: int(n) for key, n in found.items()}


def main() -> None:
    run = Run(__doc__, needs_data=False)
    rows = (row for design in DESIGNS for row in outcomes(design))
    if len(found := run.measure("dependent searches", rows)):
        show(f"Of {N_TABLES} tables", found.groupby("design", sort=False).sum(), 0)


if __name__ == "__main__":
    main()
