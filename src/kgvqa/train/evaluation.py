"""A run's answers to a whole split, and their score beside the baseline's."""

from dataclasses import dataclass, replace

from kgvqa.errors import InputError
from kgvqa.graph import GraphAddress
from kgvqa.hardware import Hardware
from kgvqa.train.examples import Example, gather_examples, on_other_photos, with_photos
from kgvqa.train.loop import best_answers
from kgvqa.train.runs import Run, require_same_extractor, require_unseen
from kgvqa.train.scoring import Score, accuracies, percent, require_answers, score
from kgvqa.train.vocabulary import opening
from kgvqa.workspace import Workspace
from kgvqa.workspace.split import Split


@dataclass(frozen=True)
class Evaluation(Score):
    first_two_words: float  # The accuracy of the best training answer for each question's opening.
    answer_ceiling: float  # The most that the run's answers could score.


def prepare_split(
    workspace: Workspace,
    address: GraphAddress,
    run: Run,
    split: Split,
    *,
    knowledge: str | None = None,
    only_with_photos: bool = False,
) -> tuple[Split, list[Example]]:
    settings = run.settings
    if settings.knowledge == "none" and knowledge not in (None, "none"):
        raise InputError(f"Run {run.folder.name!r} was trained without knowledge, and cannot read facts.")
    collection = workspace.collection(split.collection)
    require_same_extractor(run.extractor, collection.extractor, f"collection {collection.name!r}")
    split = with_photos(split, collection, drop_others=only_with_photos)
    knowledge = knowledge or settings.knowledge
    return split, gather_examples(split, collection, address, settings.retrieval, knowledge, settings.seed)


def evaluate(
    workspace: Workspace,
    address: GraphAddress,
    run: Run,
    split: Split,
    hardware: Hardware,
    *,
    knowledge: str | None = None,
    only_with_photos: bool = False,
    shuffle_photos: bool = False,
) -> Evaluation:
    require_answers(split)
    require_unseen(split, run.trained_on())
    if shuffle_photos:  # Before retrieval, so that the objects and their facts go with the photo.
        split = with_photos(split, workspace.collection(split.collection), drop_others=only_with_photos)
        asked = split.questions
        pairs = zip(asked, on_other_photos(asked, run.settings.seed), strict=True)
        split = replace(split, questions=[replace(each, image=asked[other].image) for each, other in pairs])
    prepared = prepare_split(workspace, address, run, split, knowledge=knowledge, only_with_photos=only_with_photos)
    return evaluate_examples(run, *prepared, hardware)


def evaluate_examples(run: Run, split: Split, examples: list[Example], hardware: Hardware) -> Evaluation:
    questions, baseline = split.questions, run.baseline_answers
    guesses = [baseline.get(opening(question), baseline[""]) for question in questions]
    return Evaluation(
        **vars(score(split, best_answers(run.model, run.batcher, examples, hardware))),
        first_two_words=percent(accuracies(questions, guesses)),
        answer_ceiling=run.vocabulary.ceiling(questions),
    )
