import logging
import random
import runpy
import warnings
from pathlib import Path

import numpy as np
import torch

from causallearn_pnlflow import LCIT, cafpono_order, cafpono_pair

ROOT = Path(__file__).parents[1]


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
    LCIT(data)(0, 1, [2])
    assert global_state() == before
    assert np.array_equal(data, chain)


def test_quickstart_beats_pc_and_ges(capsys):
    runpy.run_path(str(ROOT / "examples" / "quickstart.py"))
    ours, *others = (int(line.split()[-1]) for line in capsys.readouterr().out.splitlines()[-3:])
    assert ours < min(others)
