"""Checking old directions against the teacher, with no old data."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from graftmt.decoding.engine import Engine
from graftmt.decoding.translator import Translator
from graftmt.evaluation.forced import Probe, drift_probe
from graftmt.evaluation.report import (
    PRETRAINED_LIMITS,
    SEASONED_LIMITS,
    YOUNG_LIMITS,
    Check,
    DirectionReport,
    Report,
    Scores,
    judge,
)
from graftmt.evaluation.scores import score_model, score_texts
from graftmt.languages import Direction
from graftmt.lifelong.rehearsal import GREEDY, Rehearsal
from graftmt.lifelong.texts import FEWEST_CHECKED
from graftmt.models.model import Model
from graftmt.training.tasks import Pair

References = Mapping[Direction, Sequence[Pair]]

_MOST_LISTED = 12  # Of frozen directions.


@dataclass(frozen=True)
class Baseline:
    """What the teacher made of one text in one direction."""

    text: str
    probe: Probe

    def compare(self, searcher: Engine, predictor: Engine) -> Check:
        probe, decode = self.probe, searcher.vocabulary.decode
        found = searcher.search(probe.sources, probe.direction, GREEDY)
        agreement = score_texts(
            [decode(best[0].ids.tolist()) for best in found],
            [decode(target.tolist()) for target in probe.targets],
            probe.direction.target,
        )
        drift, net_drift = (round(each, 2) for each in probe.drifts(predictor))
        return Check(
            self.text, len(probe.sources), agreement.chrf, drift, net_drift, round(probe.par, 1)
        )


def baselines(rehearsal: Rehearsal, old: Direction) -> Iterator[Baseline]:
    """Where a kind of text is not at hand in the source language, a teacher's translation is."""
    for number, text in enumerate(rehearsal.texts_for(old)):
        sources = rehearsal.translated(
            text.check.select, Direction(text.language, old.source), GREEDY
        )
        targets = rehearsal.translated(sources, old, GREEDY, loops=True)
        replay = rehearsal.replay(old, f"check {number}", text.check, sources, targets, guided=True)
        examples = replay.shard(np.arange(len(text.check)), "whole", rehearsal.run).examples
        if len(examples) >= FEWEST_CHECKED:
            assert examples.teacher is not None
            inputs, outputs = (
                side.select(range(len(examples))) for side in (examples.sources, examples.targets)
            )
            origin = "" if text.language == old.source else f", from {text.language}"
            yield Baseline(text.kind + origin, drift_probe(old, inputs, outputs, examples.teacher))


def retention_report(
    rehearsal: Rehearsal,
    student: Model,
    old: Mapping[Direction, Sequence[Baseline]],
    references: References,
) -> Report:
    """Every direction of the student, before and after. Those not in `old` cannot have drifted."""
    teacher, device, untaught = rehearsal.teacher, rehearsal.run.device, set(rehearsal.old)
    searcher, predictor = Engine.fast(student, device), Engine.as_trained(student, device)
    limits = YOUNG_LIMITS
    if rehearsal.seasoned:
        limits = PRETRAINED_LIMITS if student.pretrained else SEASONED_LIMITS
    idle = untaught.difference(old, references)
    unlisted = idle if len(idle) > _MOST_LISTED else set()

    def score(engine: Engine, direction: Direction) -> Scores:
        with rehearsal.run.laps.timing("scoring"):
            return score_model(Translator(engine), direction, references[direction])

    entries = []
    for direction in (each for each in student.directions if each not in unlisted):
        pairs = references.get(direction)
        after = score(searcher, direction) if pairs else None
        if direction not in teacher.model.vocabulary.routes:
            entries.append(DirectionReport(str(direction), "new", after=after))
            continue
        if direction in untaught and direction not in old:
            entries.append(DirectionReport(str(direction), "frozen", after=after))
            continue
        before = score(teacher.searcher, direction) if pairs else None
        checks = tuple(each.compare(searcher, predictor) for each in old.get(direction, ()))
        status = judge(checks, before, after, limits)
        if direction not in untaught and status != "damaged":
            status = "adapted"
        entries.append(DirectionReport(str(direction), status, checks, before, after))
    return Report(tuple(entries), limits, len(unlisted))
