"""A run's answers to a whole split, and their score beside the baseline's."""

from dataclasses import dataclass, replace
from typing import Any

from kgvqa.errors import InputError
from kgvqa.graph import GraphAddress
from kgvqa.hardware import Hardware
from kgvqa.train.examples import Example, gather_examples, with_photos
from kgvqa.train.inference import predict
from kgvqa.train.runs import Run, require_unseen
from kgvqa.train.scoring import Prediction, Score, require_answers, score
from kgvqa.train.vocabulary import opening
from kgvqa.workspace import Workspace
from kgvqa.workspace.split import Split


@dataclass(frozen=True)
class Evaluation(Score):
    split: str
    first_two_words: float | None  # The accuracy of the best training answer for each question's opening.
    answer_ceiling: float  # The most that the run's answers could score.


def prepare_split(
    workspace: Workspace,
    address: GraphAddress,
    run: Run,
    split: Split,
    *,
    knowledge: str | None = None,
    only_with_photos: bool = False,
    shuffle_photos: bool = False,
) -> tuple[Split, list[Example]]:
    settings = run.settings
    if settings.knowledge in ("none", "labels") and knowledge not in (None, "none", settings.knowledge):
        raise InputError(
            f"Run {run.folder.name!r} was trained with --knowledge {settings.knowledge}, and takes no other."
        )
    collection = workspace.collection(split.collection)
    split = with_photos(split, collection, run.extractor, drop_others=only_with_photos)
    settings = replace(
        settings, knowledge=knowledge or settings.knowledge, shuffle_photos=shuffle_photos or settings.shuffle_photos
    )
    return split, gather_examples(split, collection, address, settings)


def evaluate(
    workspace: Workspace, address: GraphAddress, run: Run, split: Split, hardware: Hardware, **options: Any
) -> Evaluation:
    """`options` are those of `prepare_split`."""
    require_answers(split)
    require_unseen(split, run.trained_on())
    return evaluate_examples(run, *prepare_split(workspace, address, run, split, **options), hardware)


def evaluate_examples(run: Run, split: Split, examples: list[Example], hardware: Hardware) -> Evaluation:
    questions, baseline = split.questions, run.baseline_answers
    guesses = [Prediction([baseline.get(opening(question), baseline[""])]) for question in questions]
    return Evaluation(
        **vars(score(split, predict(run.model, run.batcher, examples, hardware))),
        split=split.name,
        first_two_words=score(split, guesses).accuracy,
        answer_ceiling=run.vocabulary.ceiling(questions),
    )
