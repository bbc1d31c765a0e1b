"""A recipe's figures, from the stored results alone, as NAME.json holds them."""

from collections.abc import Iterable, Sequence
from functools import cache
from statistics import fmean, stdev

from graftmt.experiments.judging import LanguageCheck, p_values
from graftmt.experiments.plan import Plan, Trial
from graftmt.experiments.stages import Data, Measure, Stage
from graftmt.experiments.store import Json, Store, read_json


def summarise(plan: Plan, store: Store) -> Json:
    return _Summary(plan, store).whole()


class _Summary:
    def __init__(self, plan: Plan, store: Store) -> None:
        self._plan, self._store, self._read = plan, store, cache(read_json)
        self._trials = [trial for trial in plan.trials if self._finished(trial)]
        self._rows: dict[str, list[Trial]] = {}
        for trial in self._trials:
            self._rows.setdefault(trial.row.name, []).append(trial)
        role = "pivot" if plan.recipe.leg else "single"
        self._baseline = next((t.row.name for t in self._trials if t.row.role == role), None)
        self._tests = [*plan.tests, *(test for each in plan.extras.values() for test in each)]
        self._check = LanguageCheck(tag for test in self._tests for tag in test.direction)

    def whole(self) -> Json:
        plan, recipe = self._plan, self._plan.recipe
        stages = [stage for trial in self._trials for stage in trial.stages]
        results = [self._result(each) for trial in self._trials for each in trial.measures]
        signatures = {each["scores"]["bleu_signature"] for each in results if each["scores"]}
        return {
            "title": recipe.title,
            "base": recipe.base,
            "score_on": recipe.score_on,
            "beam": recipe.beam,
            "tasks": self._table(plan.tests),
            "extras": {name: self._table(tests) for name, tests in plan.extras.items()},
            "rows": {name: self._about(trials) for name, trials in self._rows.items()},
            "unfinished": [
                {"row": trial.row.name, "seed": trial.seed}
                for trial in plan.trials
                if trial not in self._trials
            ],
            "signatures": sorted(signatures),
            "data": {
                "train": _hashes(each for stage in stages for each in stage.data),
                "dev": _hashes(each for stage in stages for each in stage.dev),
                "scored": _hashes(self._tests),
            },
            "devices": sorted({self._record(stage)["device"] for stage in stages}),
        }

    def _about(self, trials: Sequence[Trial]) -> Json:
        """A row's costs, as means over its seeds, and where its results lie."""
        totals, to_best = [], []
        for trial in trials:
            totals.append(sum(self._record(stage)["cpu_seconds"] for stage in trial.stages))
            curves = [self._record(stage)["curve"] for stage in trial.finals]
            if all(curves):
                to_best.append(sum(map(seconds_to_best, curves)))
        return {
            "paper": trials[0].row.paper,
            "seeds": [trial.seed for trial in trials],
            "cpu_seconds": _mean(totals),
            "cpu_seconds_to_best": _mean(to_best),
            "fell_back": {
                trial.seed: verdict["trained"]["bleu"]
                for trial in trials
                if (verdict := self._record(trial.finals[0]).get("verdict"))
                and verdict["kept"] == "plain"
            },
            "stages": [[stage.key for stage in trial.stages] for trial in trials],
        }

    def _table(self, tests: Sequence[Data]) -> Json:
        rows = {name: self._line(trials, tests) for name, trials in self._rows.items()}
        for role in "single", "pivot", "joint":
            peers = (
                rows[each.row.name]["average"] for each in self._trials if each.row.role == role
            )
            theirs = next((average for average in peers if average is not None), None)
            for line in rows.values():
                ours = line["average"]
                line[f"from_{role}"] = None if None in (ours, theirs) else round(ours - theirs, 2)
        floors = []
        for test in tests:
            references = test.sides()[1]
            floors.append(self._check.wrong(references, test.direction.target))
            for name, value in self._p_values(test, references).items():
                rows[name]["p_values"][str(test.direction)] = round(value, 4)
        return {
            "directions": [str(test.direction) for test in tests],
            "baseline": self._baseline,
            "wrong_language_in_references": _mean(floors),
            "rows": {name: line for name, line in rows.items() if line["bleu"]},
        }

    def _line(self, trials: Sequence[Trial], tests: Sequence[Data]) -> Json:
        known = [test for test in tests if all(self._scored(each, test) for each in trials)]
        finals = {test: [trial.histories[test][-1] for trial in trials] for test in known}
        bleu = {str(test.direction): list(map(self._bleu, each)) for test, each in finals.items()}
        by_seed = zip(*bleu.values(), strict=True) if len(known) == len(tests) else ()
        averages = [fmean(each) for each in by_seed]
        losses = {
            str(test.direction): loss
            for test in known
            if (loss := _mean(self._forgetting(trial, test) for trial in trials)) is not None
        }
        unmasked = [each.unmasked[test] for each in trials for test in known if each.unmasked]
        return {
            "bleu": {direction: _mean(values) for direction, values in bleu.items()},
            "bleu_by_seed": bleu,
            "average": _mean(averages),
            "spread": round(stdev(averages), 2) if len(averages) > 1 else None,
            "p_values": {},
            "forgetting": losses,
            "worst_forgetting": max(losses.values(), default=None),
            "wrong_language": _mean(self._wrong(one) for each in finals.values() for one in each),
            "wrong_language_unmasked": _mean(map(self._wrong, unmasked)),
        }

    def _forgetting(self, trial: Trial, test: Data) -> float | None:
        """The score when the direction was taught, or else when it first had one, less the last."""
        history = self._scored(trial, test)
        learned = next((each for each in history if each.stage.teaches(test.direction)), history[0])
        return None if learned is history[-1] else self._bleu(learned) - self._bleu(history[-1])

    def _p_values(self, test: Data, references: Sequence[str]) -> dict[str, float]:
        results = {
            name: self._result(history[-1])
            for name, trials in self._rows.items()
            if (history := self._scored(trials[0], test))
        }
        baseline = results.pop(self._baseline or "", None)
        if baseline is None or not results:
            return {}
        systems = [result["hypotheses"] for result in results.values()]
        signature = baseline["scores"]["bleu_signature"]
        found = p_values(baseline["hypotheses"], systems, references, signature)
        return dict(zip(results, found, strict=True))

    def _scored(self, trial: Trial, test: Data) -> list[Measure]:
        return [each for each in trial.histories.get(test, []) if self._result(each)["scores"]]

    def _wrong(self, measure: Measure) -> float | None:
        return self._check.wrong(self._result(measure)["hypotheses"], measure.test.direction.target)

    def _bleu(self, measure: Measure) -> float:
        return float(self._result(measure)["scores"]["bleu"])

    def _result(self, measure: Measure) -> Json:
        return self._read(self._store.result(measure))

    def _record(self, stage: Stage) -> Json:
        return self._read(self._store.record(stage))

    def _finished(self, trial: Trial) -> bool:
        files = [*map(self._store.record, trial.stages), *map(self._store.result, trial.measures)]
        return all(file.exists() for file in files)


def seconds_to_best(curve: Sequence[Json]) -> float:
    return float(max(curve, key=lambda point: fmean(point["bleu"].values()))["cpu_seconds"])


def _mean(values: Iterable[float | None]) -> float | None:
    present = [value for value in values if value is not None]
    return round(fmean(present), 2) if present else None


def _hashes(corpora: Iterable[Data]) -> list[str]:
    return list(dict.fromkeys(f"{each.direction} {each.fingerprint}" for each in corpora))
