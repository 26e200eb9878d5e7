"""Running times beside rivals, and figure 4 of the paper. Run this on an idle machine."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import pandas as pd

from causallearn_pnlflow import PaperRecipe, cafpono_pair, simulate

from .ci_scenarios import Scenario
from .ci_tests import ask
from .graph_methods import GRAPH_METHODS, run_cafpono
from .harness import Row, Run, show, timed
from .plotting import plot_lines
from .public_data import GRAPH_SIZES, read_graphs, read_sachs
from .rivals import andrey_score, fit_resit

SHORT_PAPER = PaperRecipe(epochs=300)
# Patience this long rules out an early stop, so the time is that of all 300 epochs.
UNSTOPPED_PAPER = PaperRecipe(epochs=300, patience=300)


def times(calls: Mapping[str, tuple[Callable, int]], inputs: Sequence[object]) -> Iterator[Row]:
    """Time each call on its number of inputs. Rivals take turns, so drift affects them alike."""
    for number, data in enumerate(inputs):
        for method, (call, repeats) in calls.items():
            if number < repeats:
                yield {"method": method, "seconds": timed(call, data)[1]}


def medians(
    run: Run, name: str, calls: Mapping[str, tuple[Callable, int]], inputs: Sequence[object]
) -> pd.Series:
    results = run.measure(f"speed {name}", times(calls, inputs))
    return (
        results.reindex(columns=["method", "seconds"])
        .groupby("method", sort=False)["seconds"]
        .median()
    )


def pair_times(run: Run, n_rows: int) -> pd.Series:
    usual = n_rows == 1000
    calls = {
        "fast recipe": (cafpono_pair, 40),
        "fast recipe, model='pnl'": (partial(cafpono_pair, model="pnl"), 40),
        "paper recipe, 300 epochs": (partial(cafpono_pair, recipe=UNSTOPPED_PAPER), 3 * usual),
        "andrey.pnl": (andrey_score, {1000: 40, 5000: 9}.get(n_rows, 1)),
        "RESIT": (fit_resit, 5 * usual),
    }
    pairs = [
        simulate.pair(n_rows=n_rows, noise="mixed", random_state=s)
        for s in range(40 if usual else 9)
    ]
    return medians(run, f"pair {n_rows}", calls, [pair.data.to_numpy() for pair in pairs])


def query_times(run: Run, n_rows: int) -> pd.Series:
    usual = n_rows == 1000
    calls = {
        "LCIT": (partial(ask, "lcit"), 40),
        "RCIT": (partial(ask, "rcit"), 40),
        "KCI": (partial(ask, "kci"), 5 * usual),
        "published LCIT": (partial(ask, "lcit", recipe="paper"), 3 * usual),
    }
    scenario = Scenario("post-nonlinear", 3, n_rows=n_rows)
    return medians(
        run, f"query {n_rows}", calls, [scenario.draw(s) for s in range(40 if usual else 9)]
    )


def graph_times(run: Run, n_variables: int) -> pd.Series:
    calls = {
        "fast recipe": (partial(run_cafpono, seed=0), 5),
        "paper recipe, 300 epochs": (partial(run_cafpono, seed=0, recipe=SHORT_PAPER), 1),
        **{
            m: (partial(GRAPH_METHODS[m], seed=0), 1)
            for m in ("PC with RCIT", "GES", "DirectLiNGAM")
        },
    }
    inputs = [data for data, _ in read_graphs(run.data, n_variables)]
    return medians(run, f"graph {n_variables}", calls, inputs)


def main() -> None:
    run = Run(__doc__)
    for title, measure in (("One pair", pair_times), ("One fresh query", query_times)):
        table = pd.DataFrame({f"{n:,} rows": measure(run, n) for n in (1000, 5000, 10_000)})
        show(f"{title}, median milliseconds", 1000 * table, 0)
    graphs = pd.DataFrame({d: graph_times(run, d) for d in GRAPH_SIZES})
    plot_lines(
        {"seconds": graphs.T.rename_axis("variables")}, run.out / "running_time.png", yscale="log"
    )
    calls = {
        "fast recipe": (partial(run_cafpono, seed=0), 1),
        "paper recipe, 300 epochs": (partial(run_cafpono, seed=0, recipe=SHORT_PAPER), 1),
    }
    graphs["Sachs"] = medians(run, "Sachs", calls, [read_sachs(run.data).data])
    show("A graph by number of variables, median seconds", graphs, 2)


if __name__ == "__main__":
    main()
