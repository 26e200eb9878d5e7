"""How often the invariant regressor's 90% bands cover new rows, after training on 300."""

from collections.abc import Iterator

import pandas as pd

from causallearn_pnlflow import InvariantRegressor, simulate

from .harness import Row, Run, show


def coverage(model: str) -> Iterator[Row]:
    for seed, mechanism in enumerate(["linear", "tanhshrink", "softplus", "relu"] * 2):
        target = "X3" if seed < 4 else "X4"
        data, labels, *_ = simulate.environments(
            target, 1100, mechanism=mechanism, random_state=seed
        )
        y, seen = data.pop(target), data.groupby(labels).cumcount() < 100
        row = {}
        for calibrate in (False, True):
            fitted = InvariantRegressor(model, calibrate=calibrate)
            fitted.fit(data[seen], y[seen], labels[seen])
            low, high = fitted.predict_quantiles(data[~seen], [0.05, 0.95]).T
            row[f"calibrate={calibrate}"] = 100 * y[~seen].between(low, high).mean()
        yield row


def main() -> None:
    run = Run(__doc__, needs_data=False)
    results = {
        model: run.measure(f"bands {model}", coverage(model)) for model in ("additive", "flow")
    }
    show("Coverage (%)", pd.concat({k: v.agg(["mean", "min", "max"]) for k, v in results.items()}))


if __name__ == "__main__":
    main()
