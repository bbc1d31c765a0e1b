"""Running jobs, in this process or in several. A failure stops only the jobs that wait for it."""

import multiprocessing
import os
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

import torch

from graftmt.errors import GraftError
from graftmt.experiments.jobs import Job
from graftmt.experiments.store import Store
from graftmt.experiments.work import do_job
from graftmt.progress import say

_THREAD_LIMITS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS")


def run_jobs(jobs: Sequence[Job], store: Store, device: str | None, most: int) -> dict[str, str]:
    """Run `most` at a time, the earliest that is ready first. Gives each failure's cause."""
    waiting, workers = list(jobs), _Workers(store, device, most)
    ended: dict[str, str | None] = {}

    def end(key: str, failure: str | None) -> None:
        ended[key] = failure
        outcome = f"failed. {failure}" if failure else "is done."
        say(f"[{len(ended)}/{len(jobs)}] Stage {key} {outcome}")

    with workers.open():
        while waiting or workers.running:
            job = next((job for job in waiting if ended.keys() >= set(job.after)), None)
            if job is None or len(workers.running) == most:
                end(*workers.next_to_end())
                continue
            waiting.remove(job)
            if failed := [key for key in job.after if ended[key]]:
                end(job.stage.key, f"It starts from {failed[0]}.")
                continue
            say(f"Starting stage {job.stage.key}.")
            if most == 1:
                end(job.stage.key, _attempt(job, store, device))
            else:
                workers.start(job)
    return {key: failure for key, failure in ended.items() if failure}


class _Workers:
    """A process for each job, so that one that is killed takes no other with it."""

    def __init__(self, store: Store, device: str | None, most: int) -> None:
        self._store, self._device = store, device
        self._threads = max(torch.get_num_threads() // most, 1)
        self.running: dict[Connection, tuple[Job, BaseProcess]] = {}

    @contextmanager
    def open(self) -> Iterator[None]:
        try:
            yield
        finally:
            for _, process in self.running.values():
                process.terminate()
                process.join()

    def start(self, job: Job) -> None:
        context = multiprocessing.get_context("spawn")  # Neither CUDA nor OpenMP survives a fork.
        ours, theirs = context.Pipe(duplex=False)
        process = context.Process(target=_work, args=(job, self._store, self._device, theirs))
        with theirs, _limited_to(self._threads):
            process.start()
        self.running[ours] = job, process

    def next_to_end(self) -> tuple[str, str | None]:
        ready = wait(list(self.running))
        connection = next(each for each in self.running if each in ready)
        job, process = self.running.pop(connection)
        try:
            failure = connection.recv()
        except EOFError:
            failure = "Its process died, perhaps for lack of memory. Try fewer --jobs."
        process.join()
        connection.close()
        log = self._store.scratch(job.stage, ".log")
        return job.stage.key, failure and f"{failure} Its log is {log}."


@contextmanager
def _limited_to(threads: int) -> Iterator[None]:
    """The libraries read these as they load, which is before a new process runs our code."""
    before = {name: os.environ[name] for name in _THREAD_LIMITS if name in os.environ}
    os.environ.update(dict.fromkeys(_THREAD_LIMITS, str(threads)))
    try:
        yield
    finally:
        for name in _THREAD_LIMITS:
            del os.environ[name]
        os.environ.update(before)


def _work(job: Job, store: Store, device: str | None, parent: Connection) -> None:
    with store.scratch(job.stage, ".log").open("ab") as log:
        os.dup2(log.fileno(), sys.stderr.fileno())
    parent.send(_attempt(job, store, device))


def _attempt(job: Job, store: Store, device: str | None) -> str | None:
    try:
        do_job(job, store, device)
    except GraftError as error:
        return str(error)
    except Exception as error:
        traceback.print_exc()
        return f"{type(error).__name__}: {error}."
    return None
