"""Doing one job: training a stage, and translating its test sets."""

from dataclasses import asdict
from functools import cache
from itertools import pairwise

import torch
from filelock import FileLock

from graftmt.decoding.cascade import engine_for
from graftmt.decoding.translator import Translator
from graftmt.errors import GraftError
from graftmt.evaluation.report import Report
from graftmt.evaluation.scores import score_texts
from graftmt.experiments.jobs import Job
from graftmt.experiments.recipe import function_of
from graftmt.experiments.stages import Data, Measure, Stage
from graftmt.experiments.store import Json, Store, read_json, write_json
from graftmt.experiments.timing import Stopwatch
from graftmt.languages import Direction
from graftmt.models.folder import read_manifest
from graftmt.models.loading import open_any
from graftmt.network.devices import pick_device
from graftmt.settings import Pivoting


def do_job(job: Job, store: Store, device: str | None) -> None:
    stage, where = job.stage, pick_device(device)
    with FileLock(store.scratch(stage, ".lock")):  # Another run may share this stage.
        if not store.has_model(stage):
            _train(job, store, device)
        if not store.record(stage).exists():
            write_json(store.record(stage), _record(stage, store, where))
        missing = [each for each in job.measures.values() if not store.result(each).exists()]
        if not missing:
            return
        model = open_any(store.model(stage))

        @cache
        def translator(masked: bool, pivoting: Pivoting | None) -> Translator:
            chosen = model if masked else model.unmasked()
            return Translator(engine_for(chosen, where, pivoting=pivoting))

        for measure in missing:
            result = _result(measure, translator(measure.masked, measure.pivoting))
            write_json(store.result(measure), result)


def _train(job: Job, store: Store, device: str | None) -> None:
    stage, clock = job.stage, store.scratch(job.stage, ".clock.json")
    if not store.scratch(stage, ".partial").exists():
        clock.unlink(missing_ok=True)
    stopwatch = Stopwatch(clock, _watched(stage) if job.curves else [])
    try:
        function_of(stage.command)(
            *([store.model(stage.parent)] if stage.parent else []),
            **{option: store.model(each) for option, each in stage.models.items()},
            data=[each.spec for each in stage.data],
            out=store.model(stage),
            dev=[each.spec for each in stage.dev],
            device=device,
            watch=stopwatch.watch,
            **stage.arguments,
        )
    finally:
        stopwatch.stop()


def _watched(stage: Stage) -> list[Data]:
    """An adapter in training serves only its own directions, and `auto` may choose one."""
    alone = stage.command == "cascade" or stage.arguments.get("method") in ("adapter", "auto", None)
    return [dev for each in ([stage] if alone else stage.lineage) for dev in each.dev]


def _record(stage: Stage, store: Store, device: torch.device) -> Json:
    clock = store.scratch(stage, ".clock.json")
    report = Report.load(store.scratch(stage))
    joined = (
        read_manifest(store.scratch(stage))["history"][-1] if stage.command == "cascade" else {}
    )
    gpu = device.type == "cuda"
    return {
        "command": stage.command,
        "identity": stage.identity,
        "device": torch.cuda.get_device_name(device) if gpu else "CPU",
        "threads": torch.get_num_threads(),
        **(read_json(clock) if clock.exists() else {"cpu_seconds": 0.0, "curve": []}),
        "report": report and asdict(report),
        "verdict": joined.get("verdict"),
    }


def _result(measure: Measure, translator: Translator) -> Json:
    """With no scores if the model lacks the direction: that too need not be found out again."""
    source, target = direction = measure.test.direction
    result = {
        "direction": str(direction),
        "test": measure.test.fingerprint,
        "beam": measure.beam,
        "via": measure.via,
        "masked": measure.masked,
        "pivoting": measure.pivoting and asdict(measure.pivoting),
    }
    stops = [source, measure.via, target] if measure.via else [source, target]
    try:
        legs = [translator.direction(Direction(*leg)) for leg in pairwise(stops)]
    except GraftError:
        return result | {"scores": None, "hypotheses": None}
    lines, references = measure.test.sides()
    for leg in legs:
        lines = translator.translate(lines, leg, beam=measure.beam)
    return result | {"scores": asdict(score_texts(lines, references, target)), "hypotheses": lines}
