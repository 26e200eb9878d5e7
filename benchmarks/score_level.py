"""How much evidence a parent gets when it has no effect, for every kind of cause and effect."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch

from causallearn_pnlflow import cafpono_order, cafpono_pair
from causallearn_pnlflow.inputs.readers import read_table
from causallearn_pnlflow.mechanisms.parent_sets import ParentSet
from causallearn_pnlflow.search.local_score import LocalScore

from .column_kinds import KINDS
from .harness import Row, Run, show

ROWS = (100, 500, 2000)
N_DRAWS = 4
N_TABLES = 12


def unrelated_table(n_rows: int, rng: np.random.Generator) -> pd.DataFrame:
    return pd.DataFrame({k: record(rng.normal(size=n_rows), rng) for k, record in KINDS.items()})


def null_evidence(effect: str, n_rows: int, seed: int) -> Iterator[Row]:
    """What a parent of each kind adds, alone and beside the effect's true cause."""
    rng = np.random.default_rng([seed, n_rows, list(KINDS).index(effect)])
    cause, noise = rng.normal(size=(2, n_rows))
    others = unrelated_table(n_rows, rng)
    data = others.assign(cause=cause, effect=KINDS[effect](0.8 * cause + 0.6 * noise, rng))
    score, d = LocalScore(read_table(data, missing="drop"), seed, torch.device("cpu")), len(KINDS)
    for role, own in (("unrelated", ParentSet(d + 1, ())), ("needless", ParentSet(d + 1, (d,)))):
        gains = score.gains([(own.toggled(j), own) for j in range(d)])
        for kind, gain in zip(KINDS, gains, strict=True):
            yield {"role": role, "effect": effect, "cause": kind, "evidence": gain.evidence}


def pair_verdicts(n_rows: int, seed: int) -> Iterator[Row]:
    rng = np.random.default_rng([seed, n_rows])
    for first, record in KINDS.items():
        others = unrelated_table(n_rows, rng)
        for second, column in others.items():
            graph = cafpono_pair(record(rng.normal(size=n_rows), rng), column, missing="drop")
            yield {"first": first, "second": second, "independent": graph.verdict == "independent"}


def table_edges(n_rows: int, seed: int) -> Row:
    data = unrelated_table(n_rows, np.random.default_rng([seed, n_rows]))
    graph = cafpono_order(data, missing="drop", show_progress=False)
    return {"edges": graph.get_num_edges(), "pairs": len(KINDS) * (len(KINDS) - 1) // 2}


def main() -> None:
    run = Run(__doc__, needs_data=False)
    draws = [(n_rows, seed) for n_rows in ROWS for seed in range(N_DRAWS)]
    nulls = (row for kind in KINDS for draw in draws for row in null_evidence(kind, *draw))
    if len(found := run.measure("score level evidence", nulls)):
        levels = {"most (nats)": "max", "over 3 nats (%)": lambda e: 100 * (e > 3).mean()}
        for side in ("effect", "cause"):
            table = found.groupby([side, "role"], sort=False)["evidence"].agg(list(levels.items()))
            show(f"Evidence for a parent with no effect, by kind of {side}", table.unstack())
    verdicts = (row for draw in draws for row in pair_verdicts(*draw))
    if len(found := run.measure("score level pairs", verdicts)):
        by_kind = found.melt("independent", value_name="kind").groupby("kind", sort=False)
        show("Unrelated pairs called independent (%)", 100 * by_kind[["independent"]].mean())
    tables = (table_edges(n_rows, seed) for n_rows in ROWS for seed in range(N_TABLES))
    if len(found := run.measure("score level tables", tables)):
        show("Edges among unrelated columns, at alpha = 0.001", found.sum().to_frame().T, 0)


if __name__ == "__main__":
    main()
