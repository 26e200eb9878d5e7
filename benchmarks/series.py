"""Graphs of time series: lagged edges, false links, and summary graphs of real series."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from causallearn_pnlflow import cafpono_order, cafpono_series, with_lags
from causallearn_pnlflow.interop.lags import lagged_nodes
from causallearn_pnlflow.results.ordered_graph import OrderedGraph

from .harness import Row, Run, show, timed
from .series_problems import LAGS, Link, Series, distorted, faint, panel, shared_season, walks

# Each link's probability, or NaN if a method gives none.
Links = dict[Link, float]

N_SEEDS = 10
OURS = "cafpono_series"
# The level that our own search uses.
ALPHA = 0.001
SIMULATIONS: dict[str, Callable[[int], Series]] = {
    "stationary": distorted,
    "trend and season": partial(distorted, context=True),
    "slow and faint": faint,
    "panel": panel,
    "random walks": walks,
    "shared season": shared_season,
    "sharp season": partial(shared_season, sharp=True),
}
REAL = {"danube": 1, "web": 2, "antivirus": 2}
BINS = [0, 0.7, 0.9, 1]


def ours(data: pd.DataFrame, lags: int) -> Links:
    groups = "firm" if "firm" in data else None
    return _links(cafpono_series(data, lags, groups=groups, show_progress=False))


def plain_lags(data: pd.DataFrame, lags: int) -> Links:
    table, knowledge = with_lags(data, lags, groups="firm" if "firm" in data else None)
    return _links(cafpono_order(table, background_knowledge=knowledge, show_progress=False))


def pcmci_plus(data: pd.DataFrame, lags: int) -> Links:
    """With RobustParCorr. A link that it leaves unoriented counts in both directions."""
    from tigramite.data_processing import DataFrame
    from tigramite.independence_tests.robust_parcorr import RobustParCorr
    from tigramite.pcmci import PCMCI

    scaled = _standardised(data)
    firms = scaled.groupby(data.get("firm", np.zeros(len(data))))
    frame = DataFrame(np.array([own for _, own in firms]), analysis_mode="multiple")
    marks = PCMCI(frame, RobustParCorr()).run_pcmciplus(tau_max=lags, pc_alpha=ALPHA)["graph"]
    found = np.argwhere(np.isin(marks, ["-->", "o-o", "x-x"]))
    return {(scaled.columns[i], lag, scaled.columns[j]): np.nan for i, j, lag in found}


def var_lingam(data: pd.DataFrame, lags: int) -> Links:
    """With its defaults, which prune. It takes one series, so a panel's are joined end to end."""
    from lingam import VARLiNGAM

    scaled = _standardised(data)
    found = np.argwhere(VARLiNGAM(lags).fit(scaled).adjacency_matrices_)
    return {(scaled.columns[i], lag, scaled.columns[j]): np.nan for lag, j, i in found}


METHODS = {OURS: ours, "with_lags": plain_lags, "PCMCI+": pcmci_plus, "VARLiNGAM": var_lingam}


def simulated_links(method: str, problems: Iterable[Series]) -> Iterator[Row]:
    """A row for each link between columns that is true or was found, and one for each table."""
    for seed, (data, truth) in enumerate(problems):
        links = {own: p for own, p in METHODS[method](data, LAGS).items() if own[0] != own[2]}
        yield {"seed": seed, "true": False, "found": False}
        for own in sorted(links.keys() | truth):
            yield {"seed": seed, "true": own in truth, "found": own in links, "p": links.get(own)}


def summary_errors(method: str, folder: Path, lags: int) -> Iterator[Row]:
    data, truth = (pd.read_csv(folder / f"{own}.csv", index_col=0) for own in ("data", "truth"))
    links, seconds = timed(METHODS[method], data, lags)
    found = {(cause, effect) for cause, _, effect in links if cause != effect}
    true = {(a, b) for a in truth.index for b in truth if a != b and truth.loc[a, b]}
    f1 = 2 * len(found & true) / (len(found) + len(true))
    yield {"F1": f1, "arrows": len(found), "true": len(found & true), "s": seconds}


def _links(graph: OrderedGraph) -> Links:
    nodes, edges = lagged_nodes(graph.get_node_names()), graph.to_frame().itertuples()
    return {(*nodes[edge.source], edge.target): edge.probability for edge in edges}


def _standardised(data: pd.DataFrame) -> pd.DataFrame:
    measured = data.drop(columns="firm", errors="ignore")
    return (measured - measured.mean()) / measured.std()


def _f1(links: pd.DataFrame) -> float:
    if not links["true"].any():
        return np.nan
    return 2 * (links["true"] & links["found"]).sum() / links[["true", "found"]].sum().sum()


def _n_with_false_links(links: pd.DataFrame) -> int:
    return links.loc[links["found"] & ~links["true"], "seed"].nunique()


def main() -> None:
    run = Run(__doc__)
    simulated = {
        (method, name): run.measure(
            f"series simulated {name} {method}", simulated_links(method, map(draw, range(N_SEEDS)))
        )
        for method in METHODS
        for name, draw in SIMULATIONS.items()
    }
    if simulated := {key: links for key, links in simulated.items() if len(links)}:
        for title, measure in (("F1", _f1), ("Tables with a false link", _n_with_false_links)):
            cells = pd.Series({key: measure(links) for key, links in simulated.items()})
            show(title, cells.unstack(0, sort=False), 2)
    if own := [links for (method, _), links in simulated.items() if method == OURS]:
        links = pd.concat(own, ignore_index=True).query("found")
        counts = links.groupby(pd.cut(links["p"], BINS), observed=False)["true"]
        show("Our links, by probability", counts.agg(["size", "sum"]), 0)
    real = {
        f"{name}: {method}": run.measure(
            f"series real {name} {method}",
            summary_errors(method, run.data / "outside/series" / name, lags),
        )
        for name, lags in REAL.items()
        for method in METHODS
    }
    show("Summary graphs", pd.concat(real).droplevel(1), 2)


if __name__ == "__main__":
    main()
