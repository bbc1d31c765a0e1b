"""What a training command is given to learn from: corpora, dev pairs, text and a teacher."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import chain
from pathlib import Path

from graftmt.api.inputs import Specs, by_direction, known_language, listed
from graftmt.corpus.sources import Corpus, Text, fingerprint
from graftmt.decoding.cascade import engine_for
from graftmt.decoding.translator import Translator
from graftmt.errors import GraftError
from graftmt.languages import Direction, find_direction, listed_directions
from graftmt.models.cascade import Cascade
from graftmt.models.loading import open_any, split_name
from graftmt.models.model import Model
from graftmt.settings import Budget, Tuning
from graftmt.training.labelling import labelled_corpus
from graftmt.training.loop import Run
from graftmt.training.tasks import Pair, Task, make_tasks, usable_pairs
from graftmt.training.workspace import Job

Corpora = Mapping[Direction, Sequence[Corpus]]
References = Mapping[Direction, Sequence[Pair]]


@dataclass(frozen=True)
class Tutor:
    """A model with one direction, which makes pairs out of text."""

    model: Model | Cascade
    direction: Direction  # In the student's tags.


@dataclass(frozen=True)
class Material:
    data: Corpora
    dev: Corpora
    texts: Sequence[Text] = ()
    tutor: Tutor | None = None

    @classmethod
    def of(
        cls,
        data: Specs,
        dev: Specs,
        text: Specs,
        teacher: str | Path | None,
        old: Collection[Direction] = (),
    ) -> "Material":
        """Tags go under the languages of the `old` directions where they fit them."""
        corpora = by_direction(data, old)
        tutor = None if teacher is None else _tutor(teacher, set(chain(*old, *corpora)))
        languages = set(chain(*old, *corpora, tutor.direction if tutor else ()))
        texts = [
            replace(each, language=known_language(each.language, languages))
            for each in map(Text.parse, listed(text))
        ]
        material = cls(corpora, by_direction(dev, old), texts, tutor)
        if not material.directions:
            raise GraftError("There is nothing to learn from. Give --data SOURCE:TARGET=PATH.")
        if tutor and material.spare_texts == texts:
            source = tutor.direction.source
            raise GraftError(f"The teacher has nothing to translate. Give --text {source}=PATH.")
        return material

    @property
    def directions(self) -> list[Direction]:
        return list(dict.fromkeys([*self.data, *([self.tutor.direction] if self.tutor else [])]))

    @property
    def spare_texts(self) -> list[Text]:
        """Those that the tutor does not translate."""
        taken = self.tutor and self.tutor.direction.source
        return [text for text in self.texts if text.language != taken]

    def job(self, budget: Budget, tuning: Tuning, seed: int) -> Job:
        def fingerprints(corpora: Corpora) -> dict[str, str]:
            return {
                str(direction): fingerprint(path for corpus in each for path in corpus.paths)
                for direction, each in corpora.items()
            }

        return {
            "data": fingerprints(self.data),
            "dev": fingerprints(self.dev),
            "text": [f"{each.language}={fingerprint([each.path])}" for each in self.texts],
            "teacher": self.tutor and {str(self.tutor.direction): self.tutor.model.fingerprint()},
            **asdict(budget),
            **asdict(tuning),
            "seed": seed,
        }

    def references(self, directions: Collection[Direction]) -> References:
        """The dev pairs, each under the one of these directions that they are for."""
        references: dict[Direction, list[Pair]] = {}
        for wanted, corpora in self.dev.items():
            try:
                direction = find_direction(wanted, directions)
            except GraftError as error:
                raise GraftError(
                    f"--dev names {wanted}, which the model will not translate. "
                    f"Name one of {listed_directions(directions)}."
                ) from error
            references.setdefault(direction, []).extend(usable_pairs(corpora))
        return references

    def outlines(self) -> list[Task]:
        """Tasks with no pairs, which are enough to refuse a method before the tutor's long work."""
        return [Task(direction, (), (), frozenset()) for direction in self.directions]

    def tasks(self, references: References, run: Run) -> list[Task]:
        """With a tutor, this is where it does its translating."""
        if self.tutor is None:
            return make_tasks(self.data, references)
        model, direction = self.tutor.model, self.tutor.direction
        # Real pairs make a better dev set than the tutor's, and their faults should show first.
        real = make_tasks(self.data, references) if self.data else []
        references = {task.direction: task.dev for task in real} | dict(references)
        # Its translation would stand beside a real one, or spoil a dev pair.
        pairs = chain(references.get(direction, ()), usable_pairs(self.data.get(direction, ())))
        known = {source for source, _ in pairs}

        def sentences() -> Iterator[str]:
            own = (text for text in self.texts if text.language == direction.source)
            return (line for text in own for line in text.sentences() if line not in known)

        if not sum(1 for _ in sentences()):  # To the end, so that a file's faults show now.
            raise GraftError("Every sentence of --text is in --data or --dev. Give other text.")
        teacher = Translator(engine_for(model, run.device))
        made = labelled_corpus(teacher, direction, sentences, run.workspace)
        return make_tasks(
            {**self.data, direction: [*self.data.get(direction, ()), made]}, references
        )


def out_folder(out: str | Path, *inputs: str | Path | None) -> Path:
    """Refuses one inside a model that the command reads."""
    folder = Path(out).expanduser().resolve()
    for model in filter(None, inputs):
        if folder.is_relative_to(Path(split_name(model)[0]).expanduser().resolve()):
            raise GraftError(
                f"graftmt never writes into {model}. Give --out a new folder outside it."
            )
    return folder


def _tutor(name: str | Path, languages: Collection[str]) -> Tutor:
    model = open_any(name)
    if len(model.directions) != 1:
        raise GraftError(
            f"The teacher {name} has {len(model.directions):,} directions. Give --teacher a "
            "cascade, or a model with just one, as in MODEL@fr:de."
        )
    return Tutor(model, Direction(*(known_language(tag, languages) for tag in model.directions[0])))
