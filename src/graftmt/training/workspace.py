"""Work in progress lives in `OUT.partial`, so that `OUT` appears whole or not at all."""

import json
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from graftmt import ranks
from graftmt.errors import GraftError
from graftmt.models.folder import MANIFEST, read_manifest

Job = Mapping[str, Any]  # Everything that decides a run's result, as JSON holds it.

CHECKPOINT = "checkpoint.pt"
_JOB, _LOCK = "job.json", "graftmt.lock"


@dataclass(frozen=True)
class Workspace:
    folder: Path
    out: Path

    def once(self, name: str, write: Callable[[Path], object]) -> Path:
        """The folder `name`, which `write` fills unless an earlier run has finished it."""
        folder = self.folder / name
        if not self.has(name):
            ranks.by_first(lambda: self._draft(write).rename(folder))
        return folder

    def within(self, name: str) -> "Workspace":
        """A workspace for a second model that the job trains."""
        return Workspace(self.once(name, lambda _: None), self.out)

    def has(self, name: str) -> bool:
        return ranks.by_first((self.folder / name).exists)

    def replace(self, name: str, write: Callable[[Path], object]) -> None:
        """Write the file `name`, which keeps its old content until the new is safe on disk."""
        if ranks.rank() == 0:
            draft = self._draft(lambda folder: write(folder / name))
            (draft / name).replace(self.folder / name)

    def publish(self, *writers: Callable[[Path], object]) -> None:
        """Let the writers fill a folder, and make that `out`."""

        def finish() -> None:
            draft = self._draft(*writers)
            if self.out.exists():
                self.out.rmdir()  # Fails unless it is still empty.
            draft.rename(self.out)

        ranks.by_first(finish)

    def _draft(self, *writers: Callable[[Path], object]) -> Path:
        draft = self.folder / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        for write in writers:
            write(draft)
        for path in filter(Path.is_file, draft.rglob("*")):
            with path.open("rb+") as file:
                os.fsync(file.fileno())
        return draft


def is_free(out: Path) -> bool:
    """Whether a finished folder can take its place."""
    free = not out.exists() or (out.is_dir() and not any(out.iterdir()))
    if free and (out.is_mount() or out == Path.cwd()):
        raise GraftError(f"The folder {out} cannot be replaced. Give --out a folder inside it.")
    return free


def is_finished(out: Path, job: Job) -> bool:
    """Whether `out` already holds this job's model. Refuses an `out` that holds anything else."""
    if is_free(out):
        return False
    if not (out / MANIFEST).is_file():
        raise GraftError(f"{out} already holds something else. Give --out a new or empty folder.")
    if changed := _differences(read_manifest(out)["history"][-1], job):
        raise GraftError(
            f"{out} already holds another model (it differs in {changed}), and models are never "
            "overwritten. Give --out a new folder."
        )
    leftover = _partial(out)  # Of a run that was killed while it cleared up.
    if (leftover / _JOB).exists() and _stored_job(leftover) == job:
        shutil.rmtree(leftover, ignore_errors=True)
    return True


@contextmanager
def open_workspace(out: Path, job: Job) -> Iterator[Workspace]:
    """A locked workspace for the job, new or resumed. It goes once `out` is published."""
    workspace = Workspace(_partial(out), out)
    with _owning(workspace, job) if ranks.rank() == 0 else nullcontext():
        yield workspace


@contextmanager
def _owning(workspace: Workspace, job: Job) -> Iterator[None]:
    folder, out = workspace.folder, workspace.out
    if folder.exists() and not (folder / _LOCK).exists() and not (folder / _JOB).exists():
        raise GraftError(f"{folder} holds something else. Move it, or choose another --out.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / _LOCK).acquire(blocking=False)
    except Timeout as error:
        raise GraftError(
            f"Another run is making {out}. Wait for it, or choose another --out."
        ) from error
    except OSError as error:
        raise GraftError(
            f"Cannot write to {folder}: {error.strerror}. Give --out a place that you may write to."
        ) from error
    with lock:
        _claim(workspace, job)
        try:
            yield
        except GraftError:
            # Before any training there is little to keep, and it would bar the corrected command.
            if not any(folder.rglob(CHECKPOINT)):
                shutil.rmtree(folder, ignore_errors=True)
            raise
    shutil.rmtree(folder)


def _claim(workspace: Workspace, job: Job) -> None:
    if not (workspace.folder / _JOB).exists():
        workspace.replace(_JOB, lambda path: path.write_text(json.dumps(job), "utf-8"))
    elif changed := _differences(_stored_job(workspace.folder), job):
        raise GraftError(
            f"{workspace.folder} holds an unfinished run that differs in {changed}. Repeat that "
            "run's command to resume it, delete the folder to start again, or choose another --out."
        )


def _stored_job(folder: Path) -> Job:
    job: Job = json.loads((folder / _JOB).read_bytes())
    return job


def _partial(out: Path) -> Path:
    return out.with_name(f"{out.name}.partial")


def _differences(stored: Mapping[str, Any], job: Job) -> str:
    return ", ".join(key for key, value in job.items() if stored.get(key) != value)
