"""Independent tasks on joblib's workers, whose backend may be a cluster."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import TypeVar

import torch
from joblib import Parallel, delayed, parallel_config
from joblib.externals.loky import get_reusable_executor
from joblib.parallel import get_active_backend

from .memory import release_freed_memory

Result = TypeVar("Result")

# A forked process inherits this number. Any other imports the module anew, and has its own.
_IMPORTING_PROCESS = os.getpid()


def run_tasks(tasks: Iterable[Callable[[], Result]], n_jobs: int | None) -> Iterator[Result]:
    """Yield the results in order. Tasks are drawn lazily, and a lone one runs here.

    Callers must split their work without regard to `n_jobs`, so that it changes no result.
    """
    tasks = iter(tasks)
    first = list(islice(tasks, 2))
    if len(first) < 2:
        return (task() for task in first)
    jobs = (delayed(_run_alone)(task) for task in chain(first, tasks))
    # The multiprocessing backend can only return all results at once.
    lazy = get_active_backend()[0].supports_return_generator
    # A call has few tasks, so bundles of them would leave workers idle. Nor would mapping their
    # arrays into memory repay the writing of a file for each.
    options = {"batch_size": 1, "max_nbytes": None, "return_as": "generator" if lazy else "list"}
    return iter(Parallel(n_jobs, **options)(jobs))


@contextmanager
def stopping_workers_on_interrupt() -> Iterator[None]:
    """On Ctrl-C, stop the processes that joblib would keep waiting for a next call."""
    try:
        yield
    except KeyboardInterrupt:
        get_reusable_executor(reuse=True).shutdown(kill_workers=True)
        raise


def _run_alone(task: Callable[[], Result]) -> Result:
    if os.getpid() != _IMPORTING_PROCESS:
        # A forked process lacks its parent's threads, and torch would wait for them for ever.
        torch.set_num_threads(1)
    release_freed_memory()
    # The cores are already shared out, so a task gets no workers of its own.
    with parallel_config("sequential"):
        return task()
