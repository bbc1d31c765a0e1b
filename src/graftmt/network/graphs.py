"""CUDA graphs, which replay hundreds of small kernels in one launch."""

import threading
from collections import defaultdict
from collections.abc import Callable
from typing import Generic, TypeVar

import torch
from torch import Tensor

from graftmt.network.devices import map_tensors, send

_MOST_RECORDINGS = 256

_Job = TypeVar("_Job")


class _Recorder:
    """Graphs cannot be recorded on the default stream. One recorder's graphs share their memory."""

    def __init__(self) -> None:
        self._stream = torch.cuda.Stream()
        self._last: torch.cuda.CUDAGraph | None = None  # Keeps the memory pool alive.

    def run_and_record(self, work: Callable[[], None]) -> Callable[[], None]:
        caller, graph = torch.cuda.current_stream(), torch.cuda.CUDAGraph()
        pool = self._last.pool() if self._last else None
        self._stream.wait_stream(caller)
        try:
            with torch.cuda.stream(self._stream):
                work()
                graph.capture_begin(pool, capture_error_mode="thread_local")
                try:
                    work()
                finally:
                    graph.capture_end()
        finally:
            caller.wait_stream(self._stream)
        self._last = graph
        return graph.replay


class _Recorders(threading.local):
    def __init__(self) -> None:
        self.by_device: dict[int, _Recorder] = defaultdict(_Recorder)


_RECORDERS = _Recorders()


def run_and_record(work: Callable[[], None]) -> Callable[[], None]:
    """Do `work` once, and give a function that does it again on the same tensors, until next call.

    `work` must leave its results in tensors that it was given. The first, plain run lets libraries
    set themselves up. Unlike `torch.cuda.graph`, this does not empty the allocator's cache.
    """
    return _RECORDERS.by_device[torch.cuda.current_device()].run_and_record(work)


class Recordings(Generic[_Job]):
    """Does jobs from the host on a GPU, by one graph for all that differ only in tensors' values.

    A job is a frozen dataclass. `work` must depend on nothing else that changes, but for the
    values of tensors that stay in place, and the device's random state.
    """

    def __init__(self, work: Callable[[_Job], None], device: torch.device) -> None:
        self._work, self._device, self._recorder = work, device, _Recorder()
        self._known: dict[object, tuple[list[Tensor], Callable[[], None]]] = {}

    def run(self, job: _Job) -> None:
        key = map_tensors(Tensor.size, job)
        if key in self._known:
            places, replay = self._known[key]
            for place, tensor in zip(places, _tensors(job), strict=True):
                place.copy_(tensor.pin_memory(), non_blocking=True)
            replay()
            return
        if len(self._known) == _MOST_RECORDINGS:
            # All go together, since dropping one frees a workspace of cuBLAS that the others use.
            torch.cuda.synchronize()
            self._known, self._recorder = {}, _Recorder()
        sent = send(job, self._device)
        self._known[key] = _tensors(sent), self._recorder.run_and_record(lambda: self._work(sent))


def _tensors(job: object) -> list[Tensor]:
    found: list[Tensor] = []
    map_tensors(found.append, job)
    return found
