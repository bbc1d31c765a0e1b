"""Messages and progress bars, on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from graftmt import ranks

Update = Callable[[float | None, str], None]  # The fraction done, if known, and a note.

_SECONDS_BETWEEN_LOG_LINES = 30


def say(message: str) -> None:
    if ranks.rank() == 0:
        print(message, file=sys.stderr, flush=True)


@contextmanager
def bar(title: str, done: float = 0.0) -> Iterator[Update]:
    """A bar with the time left, counting from `done`. A log file gets a line now and then."""
    began = time.monotonic()

    def status(fraction: float | None, note: str) -> str:
        elapsed = time.monotonic() - began
        if fraction is None or fraction <= done:
            return f"{_clock(elapsed)} so far, {note}"
        left = elapsed * max(1 - fraction, 0) / (fraction - done)
        return f"{min(fraction, 1):.0%}, {_clock(left)} left, {note}"

    live = sys.stderr.isatty() and ranks.rank() == 0
    with (_live_bar if live else _log_lines)(title) as show:
        yield lambda fraction, note: show(fraction, status(fraction, note))


@contextmanager
def line_counter(title: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """A bar that is told of each lot of lines as it is finished."""
    began, done = time.perf_counter(), 0

    def advance(lines: int) -> None:
        nonlocal done
        done += lines
        rate = done / (time.perf_counter() - began)
        show(total and done / total, f"{done:,} lines, {rate:,.0f} lines/s")

    with bar(title) as show:
        yield advance


@contextmanager
def _live_bar(title: str) -> Iterator[Update]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    columns = TextColumn(title, markup=False), BarColumn(16), TextColumn("{task.fields[status]}")
    console = Console(stderr=True)
    with Progress(
        *columns, console=console, transient=True, redirect_stdout=False, refresh_per_second=2
    ) as progress:
        task = progress.add_task(title, total=None, status="")
        yield lambda fraction, status: progress.update(
            task, total=None if fraction is None else 1, completed=fraction, status=status
        )


@contextmanager
def _log_lines(title: str) -> Iterator[Update]:
    last = time.monotonic()

    def show(fraction: float | None, status: str) -> None:
        nonlocal last
        if time.monotonic() - last >= _SECONDS_BETWEEN_LOG_LINES:
            last = time.monotonic()
            say(f"{title}: {status}")

    yield show


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))
