"""Running each system in a process of its own, in turn, and printing tables."""

import hashlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
import venv
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from graftmt.corpus.sources import Corpus

HERE = Path(__file__).parent
# graftmt tunes the allocator by itself. The peers get the same from outside.
PEER_ENVIRONMENT = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(1 << 30),
    "THP_MEM_ALLOC_ENABLE": "1",
    "GOMP_SPINCOUNT": "300000",  # libgomp's default, which importing graftmt has lowered.
    "ONEDNN_PRIMITIVE_CACHE_CAPACITY": "16384",
}

Result = dict


@dataclass(frozen=True)
class Bench:
    data: Path
    work: Path  # Results are kept here, so that a broken run resumes.
    peers: Path  # Their virtual environment.
    rounds: int

    def spec(self, direction: str, prefix: str) -> str:
        return f"{direction}={self.data / prefix}"

    def pairs(self, direction: str, prefix: str, count: int | None = None) -> list[tuple[str, str]]:
        return list(Corpus.parse(self.spec(direction, prefix)).pairs())[:count]

    def made(self, name: str, make: Callable[[Path], object]) -> Path:
        """A folder of inputs, which `make` fills the first time."""
        folder = self.work / name
        if not folder.exists():
            draft = self.work / f"{name}.draft"
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            make(draft)
            draft.rename(folder)
        return folder

    def run(self, system: str, task: str, turn: int = 0, **job: object) -> Result:
        """A worker's result, with its peak memory in GB."""
        text = json.dumps({"task": task, **job}, default=str)
        name = f"{system}-{task}-{hashlib.sha1(text.encode()).hexdigest()[:8]}-{turn}"
        stored, file = self.work / f"{name}.json", self.work / f"{name}.job"
        if not stored.exists():
            file.write_text(text)
            ours = system == "graftmt"
            command = [sys.executable if ours else self._peers_python]
            command += [HERE / f"workers/with_{system}.py", file]
            self.spawn(command, {} if ours else PEER_ENVIRONMENT)
            file.rename(stored)
        return json.loads(stored.read_bytes())

    def in_turn(self, systems: Mapping[str, Callable[[int], Result]]) -> dict[str, Result]:
        """Each system's median figures. They take turns, so that a slow spell hits all alike."""
        rounds = [{name: run(turn) for name, run in systems.items()} for turn in range(self.rounds)]
        return {
            name: {
                key: statistics.median(each[name][key] for each in rounds)
                if isinstance(value, float)
                else value
                for key, value in rounds[0][name].items()
            }
            for name in systems
        }

    def spawn(self, command: Sequence[object], environment: Mapping[str, str] = {}) -> Result:
        log, began = self.work / "last.log", time.perf_counter()
        with log.open("wb") as file:
            status = subprocess.call(
                list(map(str, command)), stdout=file, stderr=file, env={**os.environ, **environment}
            )
        if status:
            sys.exit(f"{command} failed:\n{log.read_text()[-4000:]}")
        return {"seconds": time.perf_counter() - began}

    @cached_property
    def _peers_python(self) -> Path:
        python, done = self.peers / "bin/python", self.peers / "peers.txt"
        wanted = (HERE / "peers.txt").read_text()
        if not done.exists() or done.read_text() != wanted:
            venv.create(self.peers, with_pip=True)
            subprocess.run([python, "-m", "pip", "install", "-qr", HERE / "peers.txt"], check=True)
            done.write_text(wanted)
        return python


def table(heading: str, rows: Iterable[str]) -> None:
    """Print Markdown, a row as soon as it is measured. Cells are separated by " | "."""
    print(f"\n| {heading} |\n{'|---' * (heading.count('|') + 1)}|", flush=True)
    for row in rows:
        print(f"| {row} |", flush=True)
