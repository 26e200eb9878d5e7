import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode

from causallearn_pnlflow import cafpono_order, cafpono_pair, simulate
from causallearn_pnlflow.numerics.passes import gram


@pytest.mark.parametrize("n_functions", [5, 65, 200])
def test_the_split_gram_matrix_is_the_plain_one(n_functions, rng):
    functions = torch.tensor(rng.normal(size=(2, n_functions, 2500)))
    torch.testing.assert_close(gram(functions), functions @ functions.mT)


def test_the_size_of_a_pass_changes_no_result(chain, monkeypatch):
    def results():
        rounded = cafpono_pair(chain["a"], chain["b"].round())
        graph = cafpono_order(chain, show_progress=False)
        return np.r_[cafpono_pair(chain[["a", "b"]]).score, rounded.score, graph.p_values.ravel()]

    whole = results()
    monkeypatch.setattr("causallearn_pnlflow.numerics.passes._CPU_ROWS", 150)
    np.testing.assert_allclose(results(), whole, rtol=1e-4)


class LargestTensor(TorchFunctionMode):
    size = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        if isinstance(result, torch.Tensor):
            self.size = max(self.size, result.numel())
        return result


def test_no_tensor_is_quadratic_in_the_rows():
    data = simulate.graph(3, 10_000).data
    with LargestTensor() as largest:
        cafpono_order(data, show_progress=False)
    assert len(data) < largest.size < 500 * len(data)
