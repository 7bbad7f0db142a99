"""How kernels are compiled and spread over threads."""

import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from itertools import chain
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from divergences.jobs import Pool, current_pool, spread
from divergences.progress import is_showing, track

Function = TypeVar("Function", bound=Callable[..., Any])
Job = TypeVar("Job")
Result = TypeVar("Result")

_LEAST_SENT, _MOST_IN_A_SLICE = 16, 128
# Fused multiply-add only: the rest of fast-math would lose infinities and compensated sums.
_OPTIONS: dict[str, Any] = {"fastmath": {"contract"}, "error_model": "numpy"}


def _can_cache() -> bool:
    """numba tries the package's folder and then the user's, and raises if it can write neither."""
    try:
        numba.njit(cache=True)(_can_cache)
    except RuntimeError:
        return False
    return True


CACHE = _can_cache()


class _Notice(event.Listener):  # type: ignore[misc]
    """Says once, wherever progress is shown, why a job waits."""

    said = False

    def on_start(self, compiling: Any) -> None:
        ours = str(compiling.data["module"]).startswith(("divergences.", "gan."))
        if ours and is_showing() and not self.said:
            self.said = True
            later = (
                "later runs skip this"
                if CACHE
                else "set NUMBA_CACHE_DIR to a writable folder to keep them"
            )
            print(f"Compiling the kernels that this job needs; {later}.", file=sys.stderr)

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:run_pass", _Notice())


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk, and release the interpreter lock."""
    return cast("Function", numba.njit(cache=CACHE, nogil=True, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """A plain function that is also compiled into the kernels that call it."""
    register = numba.extending.register_jitable(forceinline=True, **_OPTIONS)
    return cast("Function", register(function))


def thread_count() -> int:
    """The usable cores, or ``NUMBA_NUM_THREADS``."""
    return int(numba.config.NUMBA_NUM_THREADS)


def in_threads(
    work: Callable[[Job], Result], jobs: Sequence[Job], description: str, threads: int
) -> Iterator[Result]:
    """Results in order, from threads of this process."""

    def results() -> Iterator[Result]:
        caller = copy_context()  # a thread starts without it, and so without show_progress
        with ThreadPoolExecutor(threads) as executor:
            pool = Pool(executor, threads)
            yield from pool.results(lambda job: caller.copy().run(work, job), jobs)

    if len(jobs) == 1:
        return map(work, jobs)
    return track(results() if threads > 1 else map(work, jobs), len(jobs), description)


def in_slices(
    work: Callable[[Job], Result], jobs: Sequence[Job], description: str, threads: int
) -> Iterator[Result]:
    """The same results, from the caller's workers if there are any and the job is worth sending."""
    if (pool := current_pool()) is None or len(jobs) < _LEAST_SENT:
        return in_threads(work, jobs, description, threads)
    step = min(max(len(jobs) // (4 * pool.size), 1), _MOST_IN_A_SLICE)
    slices = [jobs[first : first + step] for first in range(0, len(jobs), step)]
    return chain.from_iterable(spread(lambda own: list(map(work, own)), slices, description))
