"""Level and power of LCIT, beside RCIT, KCI, FastKCI and the published LCIT."""

from collections.abc import Iterator
from dataclasses import asdict

import numpy as np
import pandas as pd

from .ci_scenarios import ALTERNATIVES, KIND_ALTERNATIVES, KIND_NULLS, NULLS, Scenario
from .ci_tests import CI_TESTS, ask
from .harness import Row, Run, show
from .plotting import plot_lines

KEYS = ["mechanism", "n_given", "z_law", "n_rows"]


def n_draws(test: str, scenario: Scenario) -> int:
    """Tests that take a second or more get a few draws of the central scenarios."""
    if scenario in KIND_NULLS + KIND_ALTERNATIVES:
        return 150 if test == "LCIT" else 0
    if test == "LCIT":
        return 200 if scenario.n_rows > 1000 else 300
    if test == "RCIT":
        return 200 if scenario in ALTERNATIVES or scenario.mechanism == "no effect" else 50
    if scenario.n_rows == 200:
        return 10 if test == "FastKCI" else 50
    if (scenario.n_given in (2, 3), scenario.z_law, scenario.n_rows) != (True, "gaussian", 1000):
        return 0
    return {"published LCIT": 20, "KCI": 10, "FastKCI": 1 if scenario in NULLS else 0}[test]


def p_values(test: str, scenario: Scenario) -> Iterator[Row]:
    tables = [scenario.draw(seed) for seed in range(n_draws(test, scenario))]
    # Only LCIT can be told that a column is nominal, and only it gets such scenarios.
    declared = (ask("lcit", table, nominal=scenario.nominal) for table in tables)
    for p_value in declared if scenario.nominal else CI_TESTS[test](tables):
        yield {"test": test, **asdict(scenario), "p_value": p_value}


def measure(run: Run, scenarios: list[Scenario]) -> pd.DataFrame:
    return pd.concat(
        run.measure(
            f"calibration {test} {' '.join(map(str, asdict(s).values()))}", p_values(test, s)
        )
        for test in CI_TESTS
        for s in scenarios
        if n_draws(test, s)
    ).reindex(columns=["test", *KEYS, "p_value"])


def rejections(results: pd.DataFrame) -> pd.DataFrame:
    rejected = results.assign(rejected=results["p_value"] <= 0.05)
    table = rejected.groupby([*KEYS, "test"], sort=False)["rejected"].mean().unstack(sort=False)
    names = [f"{m}; {k:.0f} {law} z; {n:.0f} rows" for m, k, law, n in table.index]
    return table.set_axis(names)


def main() -> None:
    run = Run(__doc__, needs_data=False)
    nulls, alternatives = measure(run, NULLS), measure(run, ALTERNATIVES)
    show("False rejections at 0.05", rejections(nulls), 3)
    show("Power at 0.05", rejections(alternatives), 3)
    kind_nulls = measure(run, KIND_NULLS)
    show("False rejections at 0.05, sparse and nominal columns", rejections(kind_nulls), 3)
    show(
        "Power at 0.05, sparse and nominal columns", rejections(measure(run, KIND_ALTERNATIVES)), 3
    )

    pooled = nulls.groupby("test", sort=False)["p_value"]
    levels = {f"at {a}": pooled.apply(lambda p, a=a: (p <= a).mean()) for a in (0.05, 0.01, 0.001)}
    show("False rejections, all nulls pooled", pd.DataFrame(levels | {"draws": pooled.size()}), 4)
    uniform = pd.Index(np.linspace(0, 1, 101), name="quantile of the uniform law")
    quantiles = {test: group.quantile(uniform).to_numpy() for test, group in pooled}
    table = pd.DataFrame(quantiles | {"uniform": uniform}, uniform)
    plot_lines({"quantile of null p-values": table}, run.out / "calibration.png")


if __name__ == "__main__":
    main()
