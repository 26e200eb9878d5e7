import matplotlib
import numpy as np
import pandas as pd
import pytest
import torch

# The suite's tensors are small, and threads only slow them down.
torch.set_num_threads(1)
matplotlib.use("agg")


@pytest.fixture
def rng():
    return np.random.default_rng(20)


@pytest.fixture
def chain():
    """a --> b --> c through non-monotone mechanisms and distortions, in columns c, a, b."""
    e = np.random.default_rng(1).uniform(-1, 1, (3, 400))
    b = 2 * e[0] ** 2 + 0.6 * e[1]
    c = (np.sin(2 * b) + 0.6 * e[2]) ** 3
    return pd.DataFrame({"c": c, "a": e[0], "b": np.exp(b)})
