import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from causallearn_pnlflow import fit_model


@pytest.fixture(scope="session")
def clinic():
    """A column of every kind. A unit of dose adds 2 to the marker, which age confounds."""
    rng, n = np.random.default_rng(3), 900
    age, region = rng.integers(20, 80, n), rng.choice(["north", "$south$", "east"], n)
    dose = age / 20 + rng.uniform(0, 3, n)
    marker = 2 * dose - 0.1 * age + (region == "east") + rng.normal(size=n)
    grades = pd.cut(marker + rng.normal(size=n), [-99, 2, 4, 99], labels=["low", "mid", "high"])
    columns = {
        "age": age,
        "region": region,
        "dose": dose,
        "marker": marker,
        "ill": np.where(rng.random(n) < expit(marker - 3), "yes", "no"),
        "visits": rng.poisson(np.exp(0.5 + marker / 3)),
        "grade": grades,
        "cost": (rng.random(n) < expit(3 - marker)) * np.exp(marker / 4 + rng.normal(size=n) / 2),
        "ward": pd.Categorical(
            np.array(list("abc"))[
                (np.outer([0, 1, -1], dose - 4) + rng.gumbel(size=(3, n))).argmax(0)
            ]
        ),
        "flag": marker + rng.logistic(size=n) > 3,
        "year": 2020,
    }
    return pd.DataFrame(columns).set_axis([f"p{k}" for k in range(n)])


@pytest.fixture(scope="session")
def dag():
    edges = [("age", "dose"), ("dose", "ward"), *((c, "marker") for c in ("age", "dose", "region"))]
    leaves = ("ill", "visits", "grade", "cost", "flag")
    return nx.DiGraph([*edges, ("year", "cost"), *(("marker", leaf) for leaf in leaves)])


@pytest.fixture(scope="session")
def model(clinic, dag):
    return fit_model(clinic, dag)
