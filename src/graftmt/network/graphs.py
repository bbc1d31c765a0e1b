"""CUDA graphs, which replay hundreds of small kernels in one launch."""

import threading
from collections.abc import Callable

import torch


class _Recorder(threading.local):
    """Graphs cannot be recorded on the default stream. One thread's graphs share their memory."""

    def __init__(self) -> None:
        self.streams: dict[int, torch.cuda.Stream] = {}
        self.last: dict[int, torch.cuda.CUDAGraph] = {}  # Keeps the memory pool alive.


_RECORDER = _Recorder()


def run_and_record(work: Callable[[], None]) -> Callable[[], None]:
    """Do `work` once, and give a function that does it again, on the same tensors.

    `work` must leave its results in tensors that it was given. The first, plain run lets libraries
    set themselves up. Unlike `torch.cuda.graph`, this does not empty the allocator's cache.
    """
    device, caller = torch.cuda.current_device(), torch.cuda.current_stream()
    stream = _RECORDER.streams.setdefault(device, torch.cuda.Stream())
    graph, last = torch.cuda.CUDAGraph(), _RECORDER.last.get(device)
    stream.wait_stream(caller)
    try:
        with torch.cuda.stream(stream):
            work()
            graph.capture_begin(last.pool() if last else None, capture_error_mode="thread_local")
            try:
                work()
            finally:
                graph.capture_end()
    finally:  # After running out of memory too, since the caller tries again.
        caller.wait_stream(stream)
    _RECORDER.last[device] = graph
    return graph.replay
