"""Each format version's sample opens, and gives the answers that were stored beside it."""

import gzip
import json
import pickle
from pathlib import Path

import numpy as np
import pytest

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


def test_a_version_3_graph_keeps_its_hidden_causes():
    graph = load_graph(SAMPLES / "ordered_graph_v3.json")
    nodes = pickle.loads((SAMPLES / "ordered_graph_v3.pickle").read_bytes())
    decided = load_graph(SAMPLES / "decided_graph_v3.json")
    for own in (graph, nodes, decided):
        assert own.hidden_causes.loc["H1"].tolist() == [("größe", "pain"), 0.75]
    assert nodes == graph.with_hidden()
    assert decided == nodes.decided()
    assert decided.get_node("H1").get_node_type().name == "LATENT"
    assert graph.with_alpha(0.5).to_frame()["confounded"].tolist() == [False, True]


def test_a_version_2_model_gives_its_stored_answers_and_refusals(tmp_path):
    path = tmp_path / "model.json"
    path.write_bytes(gzip.decompress((SAMPLES / "model_v2.json.gz").read_bytes()))
    model, stored = load_model(path), json.loads((SAMPLES / "model_v2_answers.json").read_bytes())
    effect = model.effect("dose", "pain", [1], reference=0)[["mean", "low", "high"]]
    np.testing.assert_allclose(effect, stored["effect"], rtol=1e-5)
    np.testing.assert_allclose(model.sample(3), stored["sample"], rtol=1e-5)
    with pytest.raises(ValueError, match="is confounded"):
        model.effect("größe", "pain")
