"""Checking old directions against the teacher, with no old data."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from graftmt.decoding.engine import Engine
from graftmt.decoding.translator import Translator
from graftmt.evaluation.forced import LONGEST_EXAMPLE, Probe, drift_probe
from graftmt.evaluation.report import (
    HOME_DAMAGE_DRIFT,
    PRETRAINED_DAMAGE_DRIFT,
    Check,
    DirectionReport,
    Report,
    judge,
)
from graftmt.evaluation.scores import score_model, score_texts
from graftmt.languages import Direction
from graftmt.lifelong.teacher import Teacher
from graftmt.lifelong.texts import Material
from graftmt.models.model import Model
from graftmt.settings import Search
from graftmt.training.loop import Run
from graftmt.training.tasks import Pair

_GREEDY = Search(beam=1)
_FEWEST_SENTENCES = 10  # With fewer, one changed word would decide the status.


@dataclass(frozen=True)
class Baseline:
    """What the teacher made of one text in one direction."""

    text: str
    probe: Probe

    def compare(self, searcher: Engine, predictor: Engine) -> Check:
        probe, decode = self.probe, searcher.vocabulary.decode
        found = searcher.search(probe.sources, probe.direction, _GREEDY)
        agreement = score_texts(
            [decode(best[0].ids.tolist()) for best in found],
            [decode(target.tolist()) for target in probe.targets],
            probe.direction.target,
        )
        drift = round(max(-probe.score(predictor), 0.0), 2)
        return Check(self.text, len(probe.sources), agreement.chrf, drift)


def baselines(
    teacher: Teacher, direction: Direction, material: Sequence[Material]
) -> Iterator[Baseline]:
    for number, text in enumerate(material):
        encoded = teacher.model.vocabulary.encode_sources(text.check, direction)
        sources = [ids for ids in encoded if 0 < len(ids) <= LONGEST_EXAMPLE]
        if len(sources) >= _FEWEST_SENTENCES:
            examples = teacher.shard(
                f"check {number}", sources.copy, direction, _GREEDY, True
            ).examples
            assert examples.teacher is not None
            targets = examples.targets.select(range(len(examples)))
            yield Baseline(text.kind, drift_probe(direction, sources, targets, examples.teacher))


def retention_report(
    teacher: Teacher,
    student: Model,
    old: Mapping[Direction, Sequence[Baseline]],
    references: Mapping[Direction, Sequence[Pair]],
    run: Run,
) -> Report:
    """Every direction of the student, before and after."""
    searcher, predictor = Engine.fast(student, run.device), Engine.as_trained(student, run.device)
    drift_limit = PRETRAINED_DAMAGE_DRIFT if student.pretrained else HOME_DAMAGE_DRIFT
    entries = []
    for direction in student.directions:
        pairs = references.get(direction)
        after = score_model(Translator(searcher), direction, pairs) if pairs else None
        if direction not in old:
            entries.append(DirectionReport(str(direction), "new", after=after))
            continue
        before = score_model(Translator(teacher.searcher), direction, pairs) if pairs else None
        checks = tuple(baseline.compare(searcher, predictor) for baseline in old[direction])
        status = judge(checks, before, after, drift_limit)
        entries.append(DirectionReport(str(direction), status, checks, before, after))
    return Report(tuple(entries), drift_limit)
