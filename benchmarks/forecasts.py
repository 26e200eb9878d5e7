"""Whether forecast bands, and intervals on dependent rows, hold the truth as often as they say."""

from collections.abc import Iterator

import networkx as nx
import numpy as np
import pandas as pd
from scipy.signal import lfilter

import causallearn_pnlflow as pf

from .harness import Row, Run, show

SERIES = ("stationary", "trending", "seasonal", "near a random walk")
DESIGNS = ("by cluster", "by cluster, a dose", "by row", "repeated rows", "persistent rows")
N_TABLES, N_SERIES, N_STEPS, HORIZON, N_FUTURES = 60, 8, 300, 12, 200


def futures(kind: str, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Months in which x drives y a step later, and y's true continuations (futures, steps)."""
    rng, steps = np.random.default_rng(seed), np.arange(N_STEPS + HORIZON)
    noise = rng.laplace(size=(2, N_FUTURES, len(steps)))
    noise[..., :N_STEPS] = noise[:, :1, :N_STEPS]
    push = {"trending": steps / 30, "seasonal": 3 * np.sin(np.pi * steps / 6)}.get(kind, 0)
    x = lfilter([1], [1, -0.5], noise[0])
    memory = 0.98 if kind == "near a random walk" else 0.6
    y = lfilter([1], [1, -memory], lfilter([0, 1], [1], 2 * np.tanh(x / 2)) + push + noise[1])
    months = pd.date_range("2000-01-01", periods=N_STEPS, freq="MS")
    return pd.DataFrame({"x": x[0, :N_STEPS], "y": y[0, :N_STEPS]}, months), y[:, N_STEPS:]


def bands(kind: str, n_series: int = N_SERIES) -> Iterator[Row]:
    for seed in range(n_series):
        data, truth = futures(kind, seed)
        graph = pf.cafpono_series(data, 2, show_progress=False)
        _, low, high = pf.fit_model(data, graph).forecast(data, HORIZON)["y"].to_numpy().T
        covered = ((low <= truth) & (truth <= high)).mean(0)
        widths = (high - low) / np.ptp(np.quantile(truth, [0.025, 0.975], 0), axis=0)
        shares = {"step 1": covered[0], "step 12": covered[-1], "all steps": covered.mean()}
        yield {"series": kind, **shares, "width over the true band's": widths.mean()}


def dependent_rows(design: str, seed: int) -> tuple[pd.DataFrame, np.ndarray | None]:
    """Rows in which t adds 1 to y on average, and their clusters if those are declared."""
    rng, cluster = np.random.default_rng(seed), np.arange(50).repeat(10)
    (level, slope, dose), (t, noise) = (
        rng.normal(size=(3, 50))[:, cluster],
        rng.normal(size=(2, 500)),
    )
    if design == "repeated rows":
        return pd.DataFrame({"t": dose, "y": dose + level}).sample(frac=1, random_state=0), None
    if design == "persistent rows":
        t, noise = lfilter([0.6], [1, -0.8], [t, noise])
        return pd.DataFrame({"t": t, "y": t + noise}), None
    t = {"by cluster": dose > 0, "by cluster, a dose": dose, "by row": t > 0}[design] * 1.0
    return pd.DataFrame(
        {"t": t, "y": (1 + slope * (design == "by row")) * t + level + noise}
    ), cluster


def intervals(design: str, n_tables: int = N_TABLES) -> Iterator[Row]:
    for seed in range(n_tables):
        data, clusters = dependent_rows(design, seed)
        model = pf.fit_model(data, nx.DiGraph(["ty"]), clusters=clusters)
        low, high = model.effect("t", "y", [1], reference=0).loc[0, ["low", "high"]]
        yield {"design": design, "covered": low <= 1 <= high, "width": high - low}


def main() -> None:
    run = Run(__doc__)
    if len(found := pd.concat(run.measure(f"bands {own}", bands(own)) for own in SERIES)):
        show("Share of futures in a 95% band", found.groupby("series", sort=False).mean(), 2)
    if len(found := pd.concat(run.measure(f"intervals {own}", intervals(own)) for own in DESIGNS)):
        show("95% intervals of an effect of 1", found.groupby("design", sort=False).mean(), 2)


if __name__ == "__main__":
    main()
