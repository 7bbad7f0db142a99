"""How kernels are compiled and spread over threads."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar, cast

import numba

from divergences.progress import track

Function = TypeVar("Function", bound=Callable[..., Any])
Job = TypeVar("Job")
Result = TypeVar("Result")

# Fused multiply-add only: the rest of fast-math would lose infinities and compensated sums.
_OPTIONS: dict[str, Any] = {"fastmath": {"contract"}, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk, and release the interpreter lock."""
    return cast("Function", numba.njit(cache=True, nogil=True, **_OPTIONS)(function))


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
    """Results in order. Few jobs wait at a time, so memory is constant and Ctrl-C is prompt."""

    def results() -> Iterator[Result]:
        with ThreadPoolExecutor(threads) as pool:
            running: deque[Future[Result]] = deque()
            for job in jobs:
                running.append(pool.submit(work, job))
                if len(running) > 2 * threads:
                    yield running.popleft().result()
            yield from (future.result() for future in running)

    if len(jobs) == 1:
        return map(work, jobs)
    return track(results() if threads > 1 else map(work, jobs), len(jobs), description)
