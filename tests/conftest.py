import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest
import torch

# The suite's tensors are small, and threads only slow them down.
torch.set_num_threads(1)
matplotlib.use("agg")

# The first Python on which the test extra leaves each library out.
UNSUPPORTED_FROM = {"dowhy": (3, 14), "lingam": (3, 13)}


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """A test or a page of the manual runs until it needs such a library, and is then skipped."""
    try:
        return (yield)
    except ImportError as error:
        for library, version in UNSUPPORTED_FROM.items():
            if library in str(error) and sys.version_info >= version:
                pytest.skip(f"{library} does not install on this version of Python")
        raise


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
