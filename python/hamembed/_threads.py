"""What ``n_jobs`` means."""

import functools
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from threadpoolctl import ThreadpoolController

from hamembed._checks import check_integer

# More threads than this could only exhaust the system's.
_MAX_THREADS = 1024
_allowed: ContextVar[int | None] = ContextVar("allowed_threads", default=None)


def count_threads(n_jobs: int | None) -> int:
    """Follow scikit-learn: None is 1, -1 is every core that we may use, -2 all but one."""
    if n_jobs is None:
        return 1
    n_jobs = check_integer("n_jobs", n_jobs, least=-sys.maxsize)
    if n_jobs == 0:
        raise ValueError("n_jobs must not be 0; use 1 for one thread, or -1 for every core.")
    return min(n_jobs, _MAX_THREADS) if n_jobs > 0 else max(_available_cores() + 1 + n_jobs, 1)


@contextmanager
def use_threads(n_jobs: int | None) -> Iterator[None]:
    """Make -1 mean `n_jobs` inside, and keep BLAS to one thread.

    Idle BLAS threads spin against ours, and their number can change the rounding.
    """
    token = _allowed.set(count_threads(n_jobs))
    try:
        with _blas().limit(limits=1, user_api="blas"):
            yield
    finally:
        _allowed.reset(token)


@functools.cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController()


def _available_cores() -> int:
    from joblib.parallel import get_active_backend

    if allowed := _allowed.get():
        return allowed
    is_nested = get_active_backend()[0].nesting_level
    if is_nested and threading.current_thread() is not threading.main_thread():
        return 1  # sibling threads share this process's cores, whatever their number
    cores = _cores_of(os.getpid())
    # joblib's and Dask's worker processes are told their share of the cores in this variable.
    share = os.environ.get("OMP_NUM_THREADS", "")
    if share.isdecimal() and int(share) > 0:
        return min(cores, int(share))
    return 1 if is_nested else cores


@functools.cache
def _cores_of(process_id: int) -> int:  # a forked child must count again
    from joblib import cpu_count

    return int(cpu_count())
