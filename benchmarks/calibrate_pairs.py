"""Fit the weights in search/pair_probability.py, on simulated pairs alone.

Measuring takes about three minutes. With --resume, the stored features are fitted again at once.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
import torch
from scipy.optimize import minimize

from causallearn_pnlflow.inputs.pairs import read_pair
from causallearn_pnlflow.search.directions import compare_directions
from causallearn_pnlflow.search.pair_probability import WEIGHTS, direction_probability

from .flawed_pairs import flawed_pair
from .harness import Row, Run, show
from .verdicts import BANDS

N_PAIRS = 5000
HELD_OUT_EVERY = 4


def measure(numbers: Sequence[int]) -> Iterator[Row]:
    """Each pair that `cafpono_pair` would call dependent, seen from its favoured direction."""
    for number in numbers:
        origin, data = flawed_pair(number)
        if data.dropna().nunique().min() < 2:
            continue
        table = read_pair(data, None, None, "drop", ())
        columns = table.varying_columns()
        found = compare_directions(table.select(columns), "auto", 0, torch.device("cpu"))
        if found.independence_p_value <= 0.05:
            # Without an edge, neither direction deserves more than one half.
            right = 0.5 if origin == "no edge" else float((found.score > 0) == (columns[0] == 0))
            evidence = {"score": abs(found.score), "rival lead": found.rival_lead}
            yield {"number": number, "origin": origin, "right": right, **evidence, **found.features}


def stated(pairs: pd.DataFrame, weights: Mapping[str, float]) -> np.ndarray:
    return direction_probability(pairs["score"], pairs, pairs["rival lead"], weights)


def log_loss(pairs: pd.DataFrame, weights: Mapping[str, float]) -> float:
    chances, right = stated(pairs, weights), pairs["right"].to_numpy()
    return float(-np.mean(right * np.log(chances) + (1 - right) * np.log1p(-chances)))


def fit(pairs: pd.DataFrame, names: Sequence[str]) -> dict[str, float]:
    """By maximum likelihood."""
    best = minimize(
        lambda w: log_loss(pairs, dict(zip(names, w, strict=True))), np.zeros(len(names))
    )
    return dict(zip(names, best.x.round(2).tolist(), strict=True))


def reliability(pairs: pd.DataFrame, weights: Mapping[str, float]) -> pd.DataFrame:
    chances = pairs.assign(stated=stated(pairs, weights))
    bands = chances.groupby(pd.cut(chances["stated"], BANDS, include_lowest=True), observed=True)
    table = (100 * bands[["stated", "right"]].mean()).assign(pairs=bands.size())
    return table.rename(index=lambda band: f"{band.left:.1f} to {band.right:.1f}")


def main() -> None:
    run = Run(__doc__, needs_data=False)
    pairs = run.measure("calibrate pairs", measure(range(N_PAIRS)))
    held = pairs["number"] % HELD_OUT_EVERY == 0
    training, held_out = pairs[~held], pairs[held]
    weights = fit(training, list(WEIGHTS))
    show("Weights", pd.DataFrame({"fitted": weights, "in the source": WEIGHTS}), 2)
    show("Reliability on held-out pairs (%)", reliability(held_out, weights))

    signs = [name for name in WEIGHTS if name != "constant"]
    designs = {"every feature": list(WEIGHTS), "the constant alone": ["constant"]}
    designs |= {f"without {sign}": [name for name in WEIGHTS if name != sign] for sign in signs}
    fits = {design: fit(training, names) for design, names in designs.items()}
    losses = {
        part: {design: log_loss(rows, fitted) for design, fitted in fits.items()}
        for part, rows in (("training", training), ("held out", held_out))
    }
    show("Log loss (nats a pair)", pd.DataFrame(losses), 4)


if __name__ == "__main__":
    main()
