"""One thread translates. Whatever arrives while it is busy goes into its next batch."""

import threading
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from itertools import islice

from graftmt.decoding.translation import Translation
from graftmt.decoding.translator import Translator
from graftmt.languages import Direction
from graftmt.settings import Search

MOST_WAITING = 5_000_000  # Characters.

_LINES_AT_A_TIME = 512  # So that a long request takes turns with short ones.
_PAUSE_SHARE, _LONGEST_PAUSE = 0.1, 0.05  # Of the last batch's time; in seconds.

Work = tuple[Translator, Direction, Search]


class Busy(Exception):
    """The queue is full."""


@dataclass
class _Job:
    work: Work
    lines: Sequence[str]
    size: int
    future: Future[list[list[Translation]]] = field(default_factory=Future)
    done: list[list[Translation]] = field(default_factory=list)


class Batcher:
    def __init__(self) -> None:
        self._jobs: deque[_Job] = deque()
        self._waiting, self._changed = 0, threading.Condition()
        threading.Thread(target=self._run, daemon=True).start()

    def submit(self, work: Work, lines: Sequence[str]) -> Future[list[list[Translation]]]:
        job = _Job(work, lines, sum(len(line) + 1 for line in lines))
        job.future.set_running_or_notify_cancel()  # A client that leaves cannot cancel it halfway.
        with self._changed:
            if self._waiting + job.size > MOST_WAITING:
                raise Busy
            self._waiting += job.size
            self._jobs.append(job)
            self._changed.notify()
        return job.future

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._jobs)
                work = self._jobs[0].work
                batch = [job for job in self._jobs if job.work == work][:_LINES_AT_A_TIME]
                self._jobs = deque(
                    job for job in self._jobs if not any(job is each for each in batch)
                )
            began = time.monotonic()
            self._advance(batch)
            unfinished = [job for job in batch if not job.future.done()]
            with self._changed:
                self._waiting -= sum(job.size for job in batch) - sum(
                    job.size for job in unfinished
                )
                self._linger(len(self._jobs) + len(batch) - len(unfinished), began)
                self._jobs.extend(unfinished)

    def _linger(self, clients: int, began: float) -> None:
        """Clients that were just answered tend to ask again at once. Without a pause for them, they
        would split into two small batches that take turns.
        """
        pause = min(_PAUSE_SHARE * (time.monotonic() - began), _LONGEST_PAUSE)
        self._changed.wait_for(lambda: len(self._jobs) >= clients, pause)

    def _advance(self, batch: Sequence[_Job]) -> None:
        share = _LINES_AT_A_TIME // len(batch)
        parts = [job.lines[len(job.done) : len(job.done) + share] for job in batch]
        translator, direction, search = batch[0].work
        try:
            lines = [line for part in parts for line in part]
            found = iter(list(translator.stream(lines, direction, search)))
        except Exception as error:
            if len(batch) == 1:
                batch[0].future.set_exception(error)
            for job in batch if len(batch) > 1 else ():  # One request's fault is not the others'.
                self._advance([job])
            return
        for job, part in zip(batch, parts, strict=True):
            job.done += islice(found, len(part))
            if len(job.done) == len(job.lines):
                job.future.set_result(job.done)
