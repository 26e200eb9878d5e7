"""Store what release 0.1.0 returns, and what it answers, for `test_pickles.py` to open later.

Run it with the release installed: ``python tests/released/write_0.1.0.py``.
"""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
from causallearn.search.ConstraintBased.PC import pc
from torch import nn

import causallearn_pnlflow as pnl


def table():
    e = np.random.default_rng(1).uniform(-1, 1, (3, 90))
    b = 2 * e[0] ** 2 + 0.6 * e[1]
    return pd.DataFrame({"dose": e[0], "größe": np.exp(b), "c": np.sin(2 * b) + 0.6 * e[2]})


def results(data):
    sites, inputs, target = np.arange(len(data)) % 2, data[["dose", "größe"]], data["c"]
    short = pnl.PaperRecipe(epochs=2, lcit_epochs=2)
    small = {"hidden_size": 4, "n_steps": 30}
    stability = pnl.edge_stability(data, n_resamples=3, show_progress=False)
    gappy = data.to_numpy(copy=True)
    gappy[:5, 0] = np.nan
    return {
        "pair": pnl.cafpono_pair(inputs),
        "ordered": pnl.cafpono_order(data, show_progress=False),
        "unpruned": pnl.cafpono_order(data, indep_test=None, show_progress=False),
        "parents": pnl.invariant_parents(data, "c", sites),
        "stability": stability,
        "consensus": stability.consensus(),
        "recipe": short,
        "simulation": pnl.simulate.graph(3, 5),
        "experiment": pnl.simulate.environments(n_rows=2),
        "comparison": pnl.metrics.compare(*[pnl.simulate.graph(3, 5).truth] * 2),
        "additive": pnl.InvariantRegressor(gates=False, **small).fit(inputs, target, sites),
        "flow": pnl.InvariantRegressor("flow", complexity_weight=0, **small).fit(
            inputs, target, sites
        ),
        "classifier": pnl.InvariantClassifier(**small).fit(inputs, target > 0, sites),
        "extractor": pnl.InvariantClassifier(nn.Linear(2, 3), **small).fit(
            inputs, target > 0, sites
        ),
        "pc": pc(data.to_numpy(), indep_test="lcit", show_progress=False),
        "paper test": pnl.LCIT(data, recipe=short),
        "gappy test": pnl.LCIT(gappy, missing="drop"),
        "cached test": pc(
            data.to_numpy(), indep_test="lcit", cache_path="/tmp/lcit.json", show_progress=False
        ).test,
    }


def answers(results, data):
    """Numbers and names that the objects must go on giving."""
    inputs = data[["dose", "größe"]][:5]
    graphs = ("pair", "ordered", "unpruned", "parents", "consensus")
    return {
        **{f"{name} edges": results[name].to_numpy().tolist() for name in graphs},
        "score": results["pair"].score,
        "noise": results["pair"].forward.noise[:5].tolist(),
        "p-values": np.nan_to_num(results["ordered"].p_values, nan=-1).tolist(),
        "stricter": results["ordered"].with_alpha(1e-300).to_numpy().tolist(),
        "frequencies": results["stability"].frequencies.to_numpy().tolist(),
        "epochs": results["recipe"].epochs,
        "truth": results["simulation"].truth.to_numpy().tolist(),
        "held out": results["experiment"].held_out.to_numpy().tolist(),
        "comparison": list(results["comparison"]),
        **{m: results[m].predict_quantiles(inputs).tolist() for m in ("additive", "flow")},
        **{m: results[m].predict_proba(inputs).tolist() for m in ("classifier", "extractor")},
        "pc edges": results["pc"].G.graph.tolist(),
    }


if __name__ == "__main__":
    folder, version = Path(__file__).with_name("samples"), "0.1.0"
    # Otherwise the frames in the sample could be opened only where pyarrow is installed.
    pd.set_option("future.infer_string", False)
    found = results(table())
    (folder / f"results_{version}.pickle").write_bytes(pickle.dumps(found))
    (folder / f"answers_{version}.json").write_text(json.dumps(answers(found, table())) + "\n")
