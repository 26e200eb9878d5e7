"""Keep NumPy's and SciPy's linear algebra on one thread.

Each of them has its own pool of threads, and torch has a third. An idle pool spins for a while, so
code that takes turns between them has more busy threads than cores, and runs at half the speed.
Our matrices outside torch are too small to gain from threads anyway.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock

from threadpoolctl import ThreadpoolController

_lock, _limit, _n_inside = Lock(), ExitStack(), 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is the whole process's, so the last of any concurrent calls to leave lifts it."""
    global _n_inside
    with _lock:
        if not _n_inside:
            _limit.enter_context(_libraries().limit(limits=1))
        _n_inside += 1
    try:
        yield
    finally:
        with _lock:
            _n_inside -= 1
            if not _n_inside:
                _limit.close()


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
