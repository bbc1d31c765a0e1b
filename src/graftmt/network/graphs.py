"""CUDA graphs, which replay hundreds of small kernels in one launch."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

import torch
from torch import Tensor

from graftmt.network.devices import map_tensors, send

_MOST_RECORDINGS = 128

_Job = TypeVar("_Job")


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
    with torch.cuda.stream(stream):
        work()
        graph.capture_begin(last.pool() if last else None, capture_error_mode="thread_local")
        try:
            work()
        finally:
            graph.capture_end()
    caller.wait_stream(stream)
    _RECORDER.last[device] = graph
    return graph.replay


class Recordings(Generic[_Job]):
    """Does jobs from the host on a GPU, by one graph for all that differ only in tensors' values.

    A job is a frozen dataclass. `work` must depend on nothing else that changes, but for the
    values of tensors that stay in place, and the device's random state.
    """

    def __init__(self, work: Callable[[_Job], None], device: torch.device) -> None:
        self._work, self._device = work, device
        self._known: dict[object, tuple[list[Tensor], Callable[[], None]]] = {}

    def run(self, job: _Job) -> None:
        key = map_tensors(Tensor.size, job)
        if known := self._known.pop(key, None):
            for place, tensor in zip(known[0], _tensors(job), strict=True):
                place.copy_(tensor.pin_memory(), non_blocking=True)
            known[1]()
        else:
            sent = send(job, self._device)
            known = _tensors(sent), run_and_record(lambda: self._work(sent))
        self._known[key] = known  # The least recently used comes first.
        if len(self._known) > _MOST_RECORDINGS:
            del self._known[next(iter(self._known))]


def _tensors(job: object) -> list[Tensor]:
    found: list[Tensor] = []
    map_tensors(found.append, job)
    return found
