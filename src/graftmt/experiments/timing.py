"""A stage's CPU time and its curve, kept across interruptions."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from graftmt.decoding.translator import Translator
from graftmt.evaluation.scores import score_texts
from graftmt.experiments.stages import Data
from graftmt.experiments.store import Json, read_json, write_json

CURVE_LINES = 500


class Stopwatch:
    """Counts the process's CPU seconds from now on, less those that its own watching takes."""

    def __init__(self, file: Path, dev: Sequence[Data]) -> None:
        self._file = file
        self._dev = {each.direction: replace(each, lines=CURVE_LINES).sides() for each in dev}
        earlier = read_json(file) if file.exists() else {}
        self._seconds: float = earlier.get("cpu_seconds", 0.0)
        self._curve: list[Json] = earlier.get("curve", [])
        self._since = time.process_time()

    def watch(self, step: int, translator: Translator) -> None:
        self._count()
        bleu = {}
        for direction, (sources, references) in self._dev.items():
            found = translator.translate(sources, direction, beam=1)
            bleu[str(direction)] = score_texts(found, references, direction.target).bleu
        if bleu:
            # A resumed run goes back to its checkpoint, and takes some steps again.
            self._curve = [point for point in self._curve if point["step"] < step]
            self._curve.append({"step": step, "cpu_seconds": self._seconds, "bleu": bleu})
        self._save()

    def stop(self) -> None:
        self._count()
        self._save()

    def _count(self) -> None:
        self._seconds = round(self._seconds + time.process_time() - self._since, 3)

    def _save(self) -> None:
        write_json(self._file, {"cpu_seconds": self._seconds, "curve": self._curve})
        self._since = time.process_time()
