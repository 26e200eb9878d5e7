import logging
import random
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch

from causallearn_pnlflow import (
    LCIT,
    InvariantClassifier,
    cafpono_order,
    cafpono_pair,
    edge_stability,
    invariant_parents,
)


def global_state():
    return (
        random.getstate(),
        np.random.get_state()[1].tolist(),  # noqa: NPY002
        torch.get_rng_state().tolist(),
        torch.get_num_threads(),
        torch.get_default_dtype(),
        torch.is_grad_enabled(),
        list(warnings.filters),
        list(logging.root.handlers),
    )


def test_calls_leave_the_data_and_global_state_alone(chain):
    data = chain.to_numpy(copy=True)
    before = global_state()
    cafpono_pair(data[:, :2])
    cafpono_order(data, show_progress=False, n_jobs=2)
    cafpono_order(data, indep_test="rcit", show_progress=False)
    edge_stability(data, n_resamples=2, show_progress=False)
    LCIT(data)(0, 1, [2])
    labels = np.arange(len(data)) % 2
    invariant_parents(data, 0, labels)
    InvariantClassifier(n_steps=2).fit(data, data[:, 0] > 0, labels)
    assert global_state() == before
    assert np.array_equal(data, chain)


def test_threads_disturb_neither_each_other_nor_global_state(chain):
    calls = [
        lambda: cafpono_order(chain, indep_test="rcit", show_progress=False).p_values,
        lambda: (
            cafpono_order(chain, indep_test="rcit", random_state=1, show_progress=False).p_values
        ),
        lambda: edge_stability(chain, coin_tosses, show_progress=False).adjacencies,
        lambda: edge_stability(chain, n_resamples=3, show_progress=False).adjacencies,
    ] * 2
    alone, before = [call() for call in calls], global_state()
    with ThreadPoolExecutor(len(calls)) as pool:
        together = list(pool.map(lambda call: call(), calls))
    np.testing.assert_equal(together, alone)
    assert global_state() == before


def coin_tosses(rows):
    time.sleep(0.001)
    return np.triu(np.random.random((3, 3)) < 0.5, 1)  # noqa: NPY002
