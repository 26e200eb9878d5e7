"""Store a version 3 graph and a version 2 model, with hidden causes, for `test_files.py`.

Run it with a release that writes those versions: ``python tests/released/write_hidden_causes.py``.
"""

import gzip
import json
import pickle
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from causallearn_pnlflow import OrderedGraph, fit_model
from causallearn_pnlflow.results.hidden_causes import HiddenCause

SAMPLES = Path(__file__).with_name("samples")


def main():
    stress, *noise = np.random.default_rng(0).normal(size=(4, 300))
    size = noise[0] + stress + noise[1]
    data = pd.DataFrame({"dose": noise[0], "größe": size, "pain": size + stress + noise[2]})
    names, dag = list(data), np.eye(3, k=1)
    graph = OrderedGraph(
        names,
        names,
        p_values=np.where(dag, 1e-9, np.nan),
        alpha=0.001,
        required=0 * dag,
        diagnosed=dag,
        noise_p_values=dict.fromkeys(names, 0.5),
        probabilities=dag * [0, 0.99, 0.85],
        strengths=dag * 0.4,
        eligible=dag,
        hidden_causes=[HiddenCause(("größe", "pain"), 0.75)],
    )
    graph.save(SAMPLES / "ordered_graph_v3.json")
    graph.with_hidden().decided().save(SAMPLES / "decided_graph_v3.json")
    (SAMPLES / "ordered_graph_v3.pickle").write_bytes(pickle.dumps(graph.with_hidden()))
    model = fit_model(data, graph)
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder) / "model.json")
        (SAMPLES / "model_v2.json.gz").write_bytes(gzip.compress(path.read_bytes(), mtime=0))
    effect = model.effect("dose", "pain", [1], reference=0)[["mean", "low", "high"]]
    answers = {"effect": effect.to_numpy().tolist(), "sample": model.sample(3).to_numpy().tolist()}
    (SAMPLES / "model_v2_answers.json").write_text(json.dumps(answers) + "\n")


if __name__ == "__main__":
    main()
