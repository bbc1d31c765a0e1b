"""Running several batches at once on a CPU.

A sentence's operations are too small to split well between cores, and cores that wait for one
another stall whenever another program takes one. So each worker takes whole batches. PyTorch
releases the interpreter's lock inside its operations, which lets threads serve as workers.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import torch

_MOST_WORKERS = 4  # More would queue for the interpreter's lock.

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")


def worker_count(device: torch.device) -> int:
    threads = torch.get_num_threads() if device.type == "cpu" else 1
    return max(count for count in range(1, _MOST_WORKERS + 1) if threads % count == 0)


def side_by_side(
    work: Callable[[_Job], _Result], jobs: Iterable[_Job], workers: int
) -> Iterator[_Result]:
    """`map(work, jobs)`. A lone job gets all the cores."""
    jobs = list(jobs)
    if min(len(jobs), workers) <= 1:
        return map(work, jobs)
    return _pool(workers, torch.get_num_threads(), os.getpid()).map(work, jobs)


@cache
def _pool(workers: int, threads: int, _process: int) -> ThreadPoolExecutor:
    """It lives as long as the process, since each thread keeps its own compiled kernels."""
    started = threading.Barrier(workers)

    def start(_: int) -> None:
        torch.get_num_threads()  # PyTorch's own first-use set-up would undo the next line.
        torch.set_num_threads(threads // workers)
        started.wait()

    pool = ThreadPoolExecutor(workers, "graftmt")
    list(pool.map(start, range(workers)))
    torch.set_num_threads(threads)  # The last call also sets the default for future threads.
    return pool
