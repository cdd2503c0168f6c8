"""A thread pool for kernels. Numba's own parallel mode is not used because it hangs after a fork."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from punn.errors import InputError

Task = TypeVar("Task")

WORTH_A_THREAD = 3e6  # multiplications; handing over less costs more than it saves


def thread_count(n_jobs: int | None) -> int:
    """Threads for `n_jobs` as scikit-learn reads it: None is one, -1 every core, -2 all but one."""
    if n_jobs == 0:
        raise InputError("The number of jobs cannot be 0. Use 1 for one core or -1 for all.")
    if n_jobs is None or n_jobs > 0:
        return n_jobs or 1
    from joblib import cpu_count  # it honours a container's quota

    return max(1, int(cpu_count()) + 1 + n_jobs)


@cache
def _pool(process: int, helpers: int) -> ThreadPoolExecutor:
    """One pool per process, since threads do not survive a fork."""
    return ThreadPoolExecutor(helpers, thread_name_prefix="punn")


def spread(work: Callable[[Task], object], tasks: Sequence[Task], threads: int) -> None:
    """Do every task, on this thread and up to `threads - 1` others."""
    waiting = list(reversed(tasks))

    def drain() -> None:
        while True:
            try:
                task = waiting.pop()
            except IndexError:
                return
            work(task)

    helpers = [_pool(os.getpid(), threads - 1).submit(drain) for _ in range(min(threads, len(tasks)) - 1)]
    try:
        drain()
    finally:
        waiting.clear()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
