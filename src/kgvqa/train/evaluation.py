"""A run's answers to a whole split, and their score beside the baseline's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from kgvqa.batching import many_objects
from kgvqa.errors import InputError
from kgvqa.graph import GraphAddress
from kgvqa.hardware import Hardware
from kgvqa.train import inference
from kgvqa.train.examples import Example, examples_of, with_photos
from kgvqa.train.inference import Evidence, Predictions
from kgvqa.train.knowledge import informed
from kgvqa.train.runs import Run
from kgvqa.train.scoring import Prediction, Score, require_answers, score
from kgvqa.train.settings import RunSettings
from kgvqa.train.vocabulary import opening
from kgvqa.workspace.regions import Extractor
from kgvqa.workspace.split import Split, require_unseen


@dataclass(frozen=True)
class Evaluation(Score):
    split: str
    first_two_words: float | None  # The accuracy of the best training answer for each question's opening.
    answer_ceiling: float | None  # The most that the run's candidate answers could score.
    evidence: Evidence | None


def varied(run: Run, *, knowledge: str | None = None, shuffle_photos: bool = False) -> Run:
    """The run, to be given other knowledge or other photos than in training."""
    settings = run.settings
    if settings.knowledge in ("none", "labels") and knowledge not in (None, "none", settings.knowledge):
        raise InputError(
            f"Run {run.folder.name!r} was trained with --knowledge {settings.knowledge}, and takes no other."
        )
    shuffle_photos = shuffle_photos or settings.shuffle_photos
    return replace(
        run, settings=replace(settings, knowledge=knowledge or settings.knowledge, shuffle_photos=shuffle_photos)
    )


@many_objects()
def prepare_split(
    address: GraphAddress, split: Split, settings: RunSettings, extractor: Extractor, *, only_with_photos: bool
) -> tuple[Split, list[Example]]:
    collection = address.workspace.collection(split.collection)
    split = with_photos(split, collection, extractor, drop_others=only_with_photos)
    captions_from = address if settings.uses_captions else None
    return split, examples_of(split, collection, captions_from, settings.seed if settings.shuffle_photos else None)


def predict(
    run: Run, split: Split, examples: Sequence[Example], address: GraphAddress, hardware: Hardware
) -> Predictions:
    if run.settings.model == "reasoner":
        from kgvqa.train.reasoner import testing

        return testing.predict(run, examples, address, hardware)
    examples = informed(examples, run.settings, run.retriever(address, hardware).shared, split.name)
    answers = inference.predict(run.model, run.batcher, examples, hardware)
    return Predictions(answers, run.vocabulary.ceiling(split.questions))


def evaluate(
    run: Run, split: Split, address: GraphAddress, hardware: Hardware, *, only_with_photos: bool = False
) -> Evaluation:
    require_answers(split)
    require_unseen(split, run.trained_on())
    split, examples = prepare_split(address, split, run.settings, run.extractor, only_with_photos=only_with_photos)
    predictions, baseline = predict(run, split, examples, address, hardware), run.baseline_answers
    guesses = [Prediction([baseline.get(opening(question), baseline[""])]) for question in split.questions]
    return Evaluation(
        **vars(score(split, predictions.answers)),
        split=split.name,
        first_two_words=score(split, guesses).accuracy,
        answer_ceiling=predictions.ceiling,
        evidence=predictions.evidence,
    )
