import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from causallearn_pnlflow import LCIT, cafpono_order, cafpono_pair, fit_model
from causallearn_pnlflow.numerics import ragged
from causallearn_pnlflow.numerics.threads import one_blas_thread


def blas_threads():
    return {own["num_threads"] for own in threadpool_info() if own["user_api"] == "blas"}


@pytest.fixture
def two_threads():
    with threadpool_limits(2, "blas"):
        if blas_threads() != {2}:
            pytest.skip("This NumPy has no pool of threads to limit.")
        yield


def test_calls_that_overlap_leave_the_threads_as_they_were(two_threads):
    first, second = one_blas_thread(), one_blas_thread()
    first.__enter__(), second.__enter__()
    first.__exit__(None, None, None)
    assert blas_threads() == {1}
    second.__exit__(None, None, None)
    assert blas_threads() == {2}


@pytest.mark.parametrize(
    "call",
    [
        lambda data: cafpono_order(data, show_progress=False),
        lambda data: cafpono_pair(data.iloc[:, :2]),
        lambda data: LCIT(data)(0, 1, [2]),
        lambda data: fit_model(data.iloc[:, :2], [[0, 1], [0, 0]]),
    ],
)
def test_fits_run_on_one_thread_and_give_the_others_back(call, chain, two_threads, monkeypatch):
    seen, factorise = [], ragged.dpotrf

    def watched(*arguments):
        if not seen:
            seen.append(blas_threads())
        return factorise(*arguments)

    monkeypatch.setattr(ragged, "dpotrf", watched)
    call(chain)
    assert seen == [{1}]
    assert blas_threads() == {2}
