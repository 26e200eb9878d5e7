"""Store all that release 668cb28 writes or returns, and its answers, for `test_668cb28.py`.

Run it with that release installed: ``python tests/released/write_668cb28.py``.
"""

import gzip
import json
import pickle
import tempfile
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
from causallearn.search.ConstraintBased.PC import pc
from torch import nn

import causallearn_pnlflow as pnl

FOLDER = Path(__file__).with_name("samples") / "668cb28"
GRAPHS = (
    *("pair", "paper_pair", "mixed_pair", "ordered", "unpruned", "pruned", "paper_order"),
    *("environments", "decided", "consensus", "parents", "converted"),
)
MODELS = ("model", "asked_model")
REGRESSORS, CLASSIFIERS = ("additive", "flow"), ("classifier", "extractor")
KNOWLEDGE = "/knowledge\naddtemporal\n1 dose\n2* größe c\nforbiddirect\nc d*\nrequiredirect\ndose c"


def table():
    e = np.random.default_rng(1).uniform(-1, 1, (3, 90))
    b = 2 * e[0] ** 2 + 0.6 * e[1]
    return pd.DataFrame({"dose": e[0], "größe": np.exp(b), "c": np.sin(2 * b) + 0.6 * e[2]})


def clinic():
    """A column for each kind of mechanism. One name and one label have spaces around them."""
    rng, n = np.random.default_rng(2), 300
    (x, z), e = rng.uniform(-2, 2, (2, n)), rng.normal(size=(10, n))
    columns = {
        "x": x,
        " z": z.round(1),
        "line": x + 0.5 * e[0],
        "logs": np.exp(np.sin(2 * x) + 0.3 * e[1]),
        "flow": np.tanh(x**2 / 2 - 1 + 0.3 * e[2]),
        "product": x * z + 0.2 * e[3],
        "spread": np.exp(x) * e[4],
        "count": rng.poisson(np.exp(1 + x / 2)),
        "grade": pd.cut(x + e[5], [-9, -1, 1, 9], labels=["low", "mid", "high"]),
        "ward": np.array(["a", "b ", "c"])[np.digitize(x**2 + e[6], [0.5, 2])],
        "ill": x + e[7] > 0,
        "cost": (z + e[8] > 0) * np.exp(-z + 0.3 * e[9]),
        "year": 2020,
    }
    return pd.DataFrame(columns)


def graphs(data, sites, knowledge, short):
    quiet, shifted = {"show_progress": False}, data.assign(c=data["c"] + 2 * (sites == "south"))
    gappy = data.assign(dose=data["dose"].mask(data.index < 5), ward=clinic()["ward"][:90])
    ordered = pnl.cafpono_order(gappy, missing="drop", **quiet)
    stability = pnl.edge_stability(data, n_resamples=3, **quiet)
    return {
        "pair": pnl.cafpono_pair(data[["dose", "größe"]]),
        "paper_pair": pnl.cafpono_pair(data[["dose", "größe"]], recipe=short),
        "mixed_pair": pnl.cafpono_pair(clinic()[["x", "grade"]][:90]),
        "ordered": ordered,
        "unpruned": pnl.cafpono_order(data, indep_test=None, **quiet),
        "pruned": pnl.prune_order(data, list(data), background_knowledge=knowledge, **quiet),
        "paper_order": pnl.cafpono_order(data, 0.5, recipe=short, **quiet),
        "environments": pnl.cafpono_order(
            shifted, environments=sites, targets={"south": ["c"]}, **quiet
        ),
        "decided": ordered.decided(),
        "stability": stability,
        "consensus": stability.consensus(),
        "parents": pnl.invariant_parents(shifted, "größe", sites),
        "converted": pnl.to_graph(nx.DiGraph([("a\\", "b")])),
    }


def results(data):
    sites = np.array(["north", "south"])[np.arange(len(data)) % 2]
    inputs, target = data[["dose", "größe"]], data["c"]
    short, small = pnl.PaperRecipe(epochs=2, lcit_epochs=2), {"hidden_size": 4, "n_steps": 30}
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "knowledge.txt")).write_text(KNOWLEDGE, "utf-8")
        knowledge = pnl.read_knowledge(path)
        cached = pnl.LCIT(data, cache_path=(path := Path(folder, "lcit.sqlite")))
        cached(0, 1, [2])
        (FOLDER / "lcit_cache.sqlite").write_bytes(path.read_bytes())
    found = graphs(data, sites, knowledge, short)
    edges = [("x", name) for name in clinic().columns[2:11]]
    edges += [(" z", "product"), (" z", "cost"), ("ward", "ill"), ("year", "cost")]
    asked = pnl.fit_model(data, found["unpruned"])
    found |= {
        "model": pnl.fit_model(clinic(), nx.DiGraph(edges)),
        "asked_model": asked,
        "effect": asked.effect("dose", "c", [0.5], reference=0),
        "knowledge": knowledge,
        "lags": pnl.with_lags(data[:40], 1),
        "recipe": short,
        "simulation": pnl.simulate.graph(3, 5),
        "simulated_pair": pnl.simulate.pair(n_rows=5),
        "sensors": pnl.simulate.sensors(n_rows=5),
        "experiment": pnl.simulate.environments(n_rows=2),
        "study": pnl.simulate.experiments(3, 4, 2),
        "comparison": pnl.metrics.compare(found["pruned"], found["unpruned"]),
        "networkx": found["ordered"].to_networkx(),
        "backslashed": found["converted"].to_networkx(),
        "additive": pnl.InvariantRegressor(gates=False, **small),
        "flow": pnl.InvariantRegressor("flow", complexity_weight=0, **small),
        "classifier": pnl.InvariantClassifier(**small),
        "extractor": pnl.InvariantClassifier(nn.Linear(2, 3), **small),
        "unfitted": pnl.InvariantRegressor(**small),
        "pc": pc(data.to_numpy(), indep_test="lcit", show_progress=False),
        "test": pnl.LCIT(data.assign(ward=clinic()["ward"][:90])),
        "paper_test": pnl.LCIT(data, recipe=short),
        "gappy_test": pnl.LCIT(data.mask(np.eye(90, 3) > 0), missing="drop"),
        "cached_test": cached,
    }
    for name in (*REGRESSORS, *CLASSIFIERS):
        found[name].fit(inputs, target if name in REGRESSORS else target > 0, sites)
    for name in ("test", "paper_test", "gappy_test"):
        found[name](0, 2, [1])
    found["dowhy"] = found["model"].to_dowhy()
    dowhy_answers(found["dowhy"])
    return found


def plain(value):
    """As JSON holds it."""
    if isinstance(value, pd.DataFrame):
        return {"index": plain(list(value.index))} | {str(k): plain(v) for k, v in value.items()}
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic | pd.Series):
        value = value.tolist()
    return list(map(plain, value)) if isinstance(value, list | tuple) else value


def graph_answers(graph):
    fields = "order p_values probabilities strengths noise_p_values shifts frequencies level score"
    fields += " verdict probability parents p_value least_violated breaking_environments alpha"
    fields += " settings kinds rows_used graph"
    found = {name: getattr(graph, name) for name in fields.split() if hasattr(graph, name)}
    if isinstance(graph, pnl.PairGraph):
        found["noise"] = [graph.forward.noise[:3], graph.backward.noise[:3]]
    if isinstance(graph, pnl.OrderedGraph) and graph.settings["indep_test"]:
        found["stricter"] = graph.with_alpha(1e-20).graph
    return found | {"type": type(graph).__name__, "edges": graph.to_frame()}


def model_answers(model):
    wide = "x" in model.kinds
    rows, cause, outcome = (clinic(), "x", "logs") if wide else (table(), "dose", "c")
    return {
        "kinds": model.kinds,
        "rows used": model.rows_used,
        "edges": model.graph.to_numpy(),
        "sample": model.sample(4),
        "counterfactual": model.counterfactual(rows[:4], {cause: [-3, -0.5, 0.5, 3]}),
        "log density": model.log_density(rows[:4]),
        "root causes": model.root_causes(rows[:4]),
        "effect": model.effect(cause, outcome, [0.5], reference=0),
    }


def dowhy_answers(model):
    """Each mechanism's effect, for fixed noise."""
    rows, found = clinic()[:4], {}
    for name in model.graph:
        if parents := sorted(model.graph.predecessors(name)):
            noise = np.array([0.1, 0.4, 0.6, 0.9])
            found[name] = model.causal_mechanism(name).evaluate(rows[parents].to_numpy(), noise)
    return found


def knowledge_answers(knowledge, names):
    nodes = pnl.to_graph(nx.empty_graph(names, nx.DiGraph)).nodes
    rules = knowledge.is_forbidden, knowledge.is_required
    return [[[rule(cause, effect) for effect in nodes] for cause in nodes] for rule in rules]


def answers(name, result):
    """What an object must go on giving. None for tests, whose p-values a release may improve."""
    inputs = table()[["dose", "größe"]][:3]
    questions = {
        GRAPHS: graph_answers,
        MODELS: model_answers,
        REGRESSORS: lambda own: [own.predict(inputs), own.predict_quantiles(inputs)],
        CLASSIFIERS: lambda own: own.predict_proba(inputs),
        ("dowhy",): dowhy_answers,
        ("stability",): lambda own: [own.frequencies, own.consensus().graph],
        ("knowledge",): lambda own: knowledge_answers(own, list(table())),
        ("lags",): lambda own: [own[0][:2], knowledge_answers(own[1], list(own[0]))],
        ("recipe",): lambda own: [own.epochs, own.lcit_epochs],
        ("simulation", "simulated_pair", "sensors", "study"): lambda own: [
            own.data,
            own.truth.graph,
        ],
        ("experiment",): lambda own: own.held_out,
        ("comparison", "effect"): lambda own: own,
        ("networkx", "backslashed"): lambda own: list(own.edges(data=True)),
        ("unfitted",): lambda own: [own.hidden_size, own.n_steps],
        ("pc",): lambda own: own.G.graph,
    }
    return next((plain(ask(result)) for names, ask in questions.items() if name in names), None)


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    # Otherwise the frames in the sample could be opened only where pyarrow is installed.
    pd.set_option("future.infer_string", False)
    found = results(table())
    pickles = {name: pickle.dumps(result) for name, result in found.items()}
    (FOLDER / "pickles.gz").write_bytes(gzip.compress(pickle.dumps(pickles), mtime=0))
    given = {name: answers(name, result) for name, result in found.items()}
    (FOLDER / "answers.json").write_text(json.dumps(given) + "\n")
    for name in GRAPHS:
        found[name].save(FOLDER / f"{name}.json")
    found["asked_model"].save(path := FOLDER / "asked_model.json")
    path.with_suffix(".json.gz").write_bytes(gzip.compress(path.read_bytes(), mtime=0))
    path.unlink()
    print(found["model"])
