"""Each format version's sample opens, and gives the answers that were stored beside it."""

import json
from pathlib import Path

import numpy as np

from causallearn_pnlflow import load_graph, load_model

SAMPLES = Path(__file__).with_name("samples")


def test_a_version_2_graph_keeps_its_probabilities_kinds_and_shifts():
    graph = load_graph(SAMPLES / "ordered_graph_v2.json")
    assert graph.decided().to_networkx().edges["dose", "größe"]["probability"] > 0.9
    assert graph.kinds["ward"] == "nominal"
    assert graph.shifts.loc["south"].to_dict() == {"dose": False, "größe": True, "ward": False}
    assert load_graph(SAMPLES / "decided_graph_v2.json") == graph.decided()


def test_a_version_1_model_gives_its_stored_answers():
    model = load_model(SAMPLES / "model_v1.json")
    stored = json.loads((SAMPLES / "model_v1_answers.json").read_bytes())
    np.testing.assert_allclose(model.log_density(stored["rows"]), stored["log density"], rtol=1e-6)
    effect = model.effect("dose", "größe", [0.9], reference=0)[["mean", "low", "high"]]
    np.testing.assert_allclose(effect, stored["effect"], rtol=0.05)
