"""What lies where in `--out`. The tables need only `results`, which is small."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from graftmt.errors import GraftError
from graftmt.experiments.stages import Measure, Stage
from graftmt.models.folder import MANIFEST

Json = dict[str, Any]


@dataclass(frozen=True)
class Store:
    out: Path

    def model(self, stage: Stage) -> str | Path:
        return str(stage.arguments["model"]) if stage.command == "base" else self.scratch(stage)

    def has_model(self, stage: Stage) -> bool:
        return stage.command == "base" or (self.scratch(stage) / MANIFEST).is_file()

    def scratch(self, stage: Stage, suffix: str = "") -> Path:
        """A stage's model folder, or a file beside it."""
        return self.out / "models" / f"{stage.key}{suffix}"

    def record(self, stage: Stage) -> Path:
        return self.out / "results" / stage.key / "stage.json"

    def result(self, measure: Measure) -> Path:
        return self.out / "results" / measure.stage.key / f"{measure.key}.json"


def read_json(path: Path) -> Json:
    try:
        value: Json = json.loads(path.read_bytes())
    except ValueError as error:
        raise GraftError(f"{path} is damaged. Copy it again, or delete it to redo it.") from error
    return value


def write_json(path: Path, value: Json) -> None:
    write_file(path, (json.dumps(value, indent=1, ensure_ascii=False) + "\n").encode())


def write_file(path: Path, content: bytes) -> None:
    """The file appears whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    with draft.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
