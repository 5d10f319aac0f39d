"""What ``n_jobs`` means."""

import functools
import os
import sys

from hamembed._checks import check_integer

# More threads than this could only exhaust the system's.
_MAX_THREADS = 1024


def count_threads(n_jobs: int | None) -> int:
    """Follow scikit-learn: None is 1, -1 is every core that we may use, -2 all but one."""
    if n_jobs is None:
        return 1
    n_jobs = check_integer("n_jobs", n_jobs, least=-sys.maxsize)
    if n_jobs == 0:
        raise ValueError("n_jobs must not be 0; use 1 for one thread, or -1 for every core.")
    return min(n_jobs, _MAX_THREADS) if n_jobs > 0 else max(_available_cores() + 1 + n_jobs, 1)


def _available_cores() -> int:
    from joblib.parallel import get_active_backend

    cores = _cores_of(os.getpid())
    # joblib's and Dask's worker processes are told their share of the cores in this variable.
    share = os.environ.get("OMP_NUM_THREADS", "")
    if share.isdecimal() and int(share) > 0:
        return min(cores, int(share))
    return 1 if get_active_backend()[0].nesting_level else cores


@functools.cache
def _cores_of(process_id: int) -> int:  # noqa: ARG001  (a forked child must count again)
    from joblib import cpu_count

    return int(cpu_count())
