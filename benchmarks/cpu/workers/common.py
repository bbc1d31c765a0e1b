"""What the workers share. Each is a script that does one task, given as a JSON file."""

import json
import os
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path

Rows = list[int]
Translate = Callable[[list[str]], list[str]]

T5 = "google-t5/t5-small"
LONGEST_OUTPUT = 256
CORES = len(os.sched_getaffinity(0))


def serve(*tasks: Callable[..., dict]) -> None:
    """Do the task in the file that the command line names, and replace it by the result."""
    path = Path(sys.argv[1])
    job = json.loads(path.read_bytes())
    task = {task.__name__: task for task in tasks}[job.pop("task")]
    path.write_text(json.dumps(task(**job) | {"memory": peak_memory()}))


def peak_memory() -> float:
    """In GB. Not from `getrusage`, which on Linux starts from the parent's peak."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e9


def read_rows(path: str | Path) -> list[Rows]:
    return [list(map(int, line.split())) for line in Path(path).read_text().splitlines()]


def write_rows(path: Path, sentences: Iterable[Iterable[int | str]]) -> None:
    path.write_text("".join(" ".join(map(str, rows)) + "\n" for rows in sentences))


def time_translation(translate: Translate, lines: list[str], singly: bool) -> dict:
    """Text in, text out, after a warm-up on a few lines that are then timed like the rest."""
    translate(lines[::40])
    began = time.perf_counter()
    output = [translate([line])[0] for line in lines] if singly else translate(lines)
    return {"seconds": time.perf_counter() - began, "translations": output}


def t5_tokenizer(target: str):
    """The stock tokenizer, and the prefix that asks for the target."""
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    config = json.loads(Path(hf_hub_download(T5, "config.json")).read_bytes())
    prefix = config["task_specific_params"][f"translation_en_to_{target}"]["prefix"]
    return Tokenizer.from_file(hf_hub_download(T5, "tokenizer.json")), prefix


class Stopwatch:
    """Times training updates. The rate is that of their second half.

    A run that is there for its rate meets the same batches `twice`, so that it is not charged for
    compiling a kernel for each new shape.
    """

    def __init__(self) -> None:
        self._laps = [(time.perf_counter(), 0)]

    def lap(self, target_tokens: int) -> None:
        self._laps.append((time.perf_counter(), self._laps[-1][1] + target_tokens))

    def result(self) -> dict:
        laps = self._laps
        (began, _), (warm, before), (ended, after) = laps[0], laps[len(laps) // 2], laps[-1]
        return {"seconds": ended - began, "rate": (after - before) / (ended - warm)}
