"""What a run notes about its own costs, for a forecast to scale up."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager


class Laps(defaultdict[str, list[float]]):
    def __init__(self) -> None:
        super().__init__(list)

    @contextmanager
    def timing(self, name: str) -> Iterator[None]:
        began = time.monotonic()
        yield
        self[name].append(time.monotonic() - began)
