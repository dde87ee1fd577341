"""The reader on a whole split, beside the bare model."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from kgvqa.answering.reader import NEEDS, Reader, Reading
from kgvqa.answering.settings import AskSettings
from kgvqa.answering.sight import Eyes
from kgvqa.errors import InputError
from kgvqa.graph import GraphAddress
from kgvqa.hardware import Hardware
from kgvqa.progress import note, tracked
from kgvqa.retrieval.linking import Asked
from kgvqa.team import Result
from kgvqa.train.examples import keep_with_photos, on_other_photos
from kgvqa.train.scoring import TOP, Prediction, Score, percent, require_answers, score
from kgvqa.workspace.split import Split


@dataclass(frozen=True)
class ReaderEvaluation(Score):
    split: str
    bare_accuracy: float | None  # Of the model's own answers to the same questions.
    answers_with_facts: float
    answers_changed: float


class SplitReader:
    def __init__(
        self,
        address: GraphAddress,
        split: Split,
        model: str,
        hardware: Hardware,
        *,
        knowledge: str | None = None,
        shuffle_photos: bool = False,
        only_with_photos: bool = False,
    ) -> None:
        if knowledge == "labels":
            raise InputError("The reader sees the photo itself. Use --knowledge graph, none or shuffled.")
        collection = address.workspace.collection(split.collection)
        collection.require_finished()
        self.split = keep_with_photos(split, lambda image: bool(collection.photo(image)), drop_others=only_with_photos)
        if split.name.startswith("fvqa/") and split.name != "fvqa/test0":
            note("The reader's constants were fitted on FVQA's train0, which every split but test0 overlaps.")
        images = [question.image for question in self.split.questions]
        others = on_other_photos(self.split.questions, seed=0)
        self._images = [images[other] for other in others] if shuffle_photos else images
        eyes = Eyes(address, replace(NEEDS, own_concepts=knowledge != "none"), hardware, AskSettings())
        self._sights = eyes.see([f"{collection.name}:{image}" for image in self._images])
        self._leads = others if knowledge == "shuffled" else range(len(images))
        self._team = hardware.team
        self._reader = Reader(address, model, hardware, knowledge=knowledge != "none")

    def readings(self) -> list[Reading]:
        asked = [
            Asked(question.text, sight.scene)
            for question, sight in zip(self.split.questions, self._sights, strict=True)
        ]
        proposer = self._reader.proposer(asked)
        return self._by_photo(
            lambda at: self._reader.read(
                self._sights[at], asked[at].question, proposer.proposals(asked[self._leads[at]])
            )
        )

    def _by_photo(self, work: Callable[[int], Result]) -> list[Result]:
        """A result for each question, in an order of work that looks at each photo once."""
        order = sorted(range(len(self._images)), key=self._images.__getitem__)
        found = dict(self._team.map(lambda share: [(at, work(at)) for at in tracked(share, "Reading")], order))
        return [found[at] for at in range(len(order))]

    def predictions(self, readings: list[Reading]) -> list[Prediction]:
        def choice(at: int) -> str | None:
            question, best = self.split.questions[at], readings[at].ranked[0][0]
            if not question.choices or best in question.choices:
                return best if question.choices else None
            scores = self._reader.opinions(self._sights[at], question.text, question.choices)[1][1:]
            return question.choices[scores.index(max(scores))]

        return [
            Prediction([answer for answer, _ in reading.ranked[:TOP]], chosen)
            for reading, chosen in zip(readings, self._by_photo(choice), strict=True)
        ]

    def evaluate(self) -> ReaderEvaluation:
        require_answers(self.split)
        readings = self.readings()
        predictions = self.predictions(readings)
        bare = [Prediction([reading.candidates[0].answer]) for reading in readings]
        return ReaderEvaluation(
            **vars(score(self.split, predictions)),
            split=self.split.name,
            bare_accuracy=score(self.split, bare).accuracy,
            answers_with_facts=percent(bool(reading.cited()) for reading in readings),
            answers_changed=percent(each.ranked[0][0] != each.candidates[0].answer for each in readings),
        )
