"""Answers depend on neither torch's default device and dtype nor the order of a GPU's threads."""

import ast
from pathlib import Path

import numpy as np
import pytest
import torch

import causallearn_pnlflow as pnl
from causallearn_pnlflow.numerics.sums import add_to_groups, group_sums

SHORT = pnl.PaperRecipe(epochs=1, lcit_epochs=1, pruning_epochs=1)
SITES = np.arange(120) % 2
CHAIN = np.array([[0, 0, 0], [0, 0, 1], [1, 0, 0]])


def mixed(data):
    return data.assign(
        a=np.array([*"xyz"])[np.digitize(data["a"], [-0.3, 0.3])], c=data["c"].clip(lower=0)
    )


def model_answers(data, path):
    pnl.fit_model(data, CHAIN).save(path)
    model = pnl.load_model(path)
    changed = model.counterfactual(data[:9], {"b": 2.0})
    return [*model.log_density(data).to_numpy().flat, *model.sample(9)["c"], *changed["c"]]


CALLS = {
    "pair": lambda data, _: pnl.cafpono_pair(data["a"], data["b"].round()).score,
    "paper pair": lambda data, _: pnl.cafpono_pair(data[["a", "b"]], recipe=SHORT).score,
    "graph": lambda data, _: pnl.cafpono_order(mixed(data), environments=SITES).p_values,
    "series": lambda data, _: pnl.cafpono_series(data[["a", "b"]], 1).p_values,
    "test": lambda data, _: pnl.LCIT(data)(0, 1, [2]),
    "paper test": lambda data, _: pnl.LCIT(data, recipe=SHORT)(0, 1, [2]),
    "model": model_answers,
    "check": lambda data, _: str(pnl.check_graph(data, CHAIN)),
    "estimate": lambda data, _: str(pnl.estimate_effect(data, CHAIN, "b", "c")),
    "regressor": lambda data, _: (
        pnl.InvariantRegressor("flow", n_steps=5, calibrate=False)
        .fit(data, data["a"], SITES)
        .predict(data)
    ),
    "classifier": lambda data, _: (
        pnl.InvariantClassifier(n_steps=5, invariance_weight=0)
        .fit(data, data["a"] > 0, SITES)
        .predict_proba(data)
    ),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_the_default_device_and_dtype_change_nothing(call, chain, tmp_path):
    torch.set_default_dtype(torch.float64)
    try:
        # A tensor on this device has no values, so none can be used unnoticed.
        with torch.device("meta"):
            found = call(chain[:120], tmp_path / "model.json")
    finally:
        torch.set_default_dtype(torch.float32)
    np.testing.assert_equal(found, call(chain[:120], tmp_path / "model.json"))


def calls_in_the_source():
    for path in Path(pnl.__file__).parent.rglob("*.py"):
        if "torch" in (source := path.read_text(encoding="utf-8")):
            for node in ast.walk(ast.parse(source)):
                if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
                    yield f"{path.name}:{node.lineno}", node


def test_no_branch_makes_a_tensor_on_the_default_device_or_adds_in_any_order():
    factories = {"tensor", "as_tensor", "zeros", "ones", "empty", "full", "eye", "arange"}
    factories |= {"linspace", "rand", "randn", "randint", "randperm", "triu_indices"}
    for place, call in calls_in_the_source():
        name, owner = call.func.attr.rstrip("_"), getattr(call.func.value, "id", None)
        if owner == "torch" and name in factories:
            assert "device" in {keyword.arg for keyword in call.keywords}, place
        if owner != "np" and not place.startswith("sums.py"):
            assert name not in {"scatter_add", "scatter_reduce", "index_add"}, place
            assert name != "bincount" or not call.args or ast.unparse(call.args[0]) == "None", place


def test_group_sums_take_shared_groups_or_each_rows_own():
    values, groups = torch.tensor([[1.0, 2, 4], [8, 16, 32]]), torch.tensor([[0, 2, 0], [1, 1, 0]])
    assert group_sums(values, groups[0], 3).tolist() == [[5, 0, 2], [40, 0, 16]]
    totals = group_sums(values, groups, 3)
    assert add_to_groups(totals, values, groups).tolist() == [[10, 0, 4], [64, 48, 0]]
