"""Results on a GPU against the CPU's."""

import numpy as np
import pytest
import torch

from causallearn_pnlflow import (
    LCIT,
    InvariantClassifier,
    InvariantRegressor,
    PaperRecipe,
    cafpono_order,
    cafpono_pair,
    fit_model,
)

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")

SHORT = PaperRecipe(epochs=3, lcit_epochs=3, pruning_epochs=3)
SITES = np.arange(400) % 2
CALLS = {
    "pair": lambda data, **on: cafpono_pair(data[["a", "b"]], **on).score,
    "rounded pair": lambda data, **on: cafpono_pair(data["a"], data["b"].round(), **on).score,
    "paper pair": lambda data, **on: cafpono_pair(data[["a", "b"]], recipe=SHORT, **on).score,
    "graph": lambda data, **on: cafpono_order(data, **on).p_values,
    "environments": lambda data, **on: cafpono_order(data, environments=SITES, **on).p_values,
    "categories and gaps": lambda data, **on: (
        cafpono_order(
            data.assign(c=data["c"] > 0, b=data["b"].shift()), missing="drop", **on
        ).p_values
    ),
    "model": lambda data, **on: fit_model(data, np.eye(3, k=1), **on).log_density(data),
    "test": lambda data, **on: LCIT(data, **on)(0, 1, [2]),
    "paper test": lambda data, **on: LCIT(data, recipe=SHORT, **on)(0, 1, [2]),
    "regressor": lambda data, **on: (
        InvariantRegressor("flow", n_steps=20, **on).fit(data, data["a"], SITES).predict(data)
    ),
    "classifier": lambda data, **on: (
        InvariantClassifier(n_steps=20, **on).fit(data, data["a"] > 0, SITES).predict(data)
    ),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_the_gpu_agrees_with_the_cpu(call, chain):
    np.testing.assert_allclose(call(chain, device="cuda"), call(chain), rtol=0.01, atol=0.001)
