"""Question sets into the workspace, each split with the metric that suits its answers."""

from collections.abc import Sequence
from pathlib import Path

from kgvqa.errors import InputError
from kgvqa.ingest.fvqa import read_fvqa
from kgvqa.ingest.question_files import read_questions
from kgvqa.workspace import Workspace
from kgvqa.workspace.split import MIN_ANNOTATORS, Question, Split


def ingest_questions(
    workspace: Workspace, name: str, paths: Sequence[Path], collection: str | None = None, overwrite: bool = False
) -> list[Split]:
    workspace.split_path(name)  # Both check the name; the images may come later.
    dataset, _, part = name.partition("/")
    workspace.collection_folder(collection := collection or dataset)
    if any(path.is_dir() for path in paths):
        parts = read_fvqa(paths)
        if part and part not in parts:
            raise InputError(f"FVQA's folder gives the splits {', '.join(parts)}. Name one, or the data set alone.")
        named = {f"{dataset}/{each}": questions for each, questions in parts.items() if part in ("", each)}
    else:
        named = {name: read_questions(paths, workspace.images(collection))}
    splits = [Split(each, collection, _of_one_kind(questions)) for each, questions in named.items()]
    for split in splits:
        if not overwrite and split.name in workspace.split_names() and workspace.split(split.name) != split:
            raise InputError(f"Split {split.name!r} exists, and differs. Use another name, or add --overwrite.")
    workspace.create()
    for split in splits:
        split.write(workspace.split_path(split.name))
    return splits


def _of_one_kind(questions: list[Question]) -> list[Question]:
    if not questions:
        raise InputError("No question is left to store. Check that the files belong together.")
    kinds = {_kind(question): question for question in questions}
    if len(kinds) > 1:
        (one, first), (other, second), *_ = kinds.items()
        raise InputError(
            f"Question {first.id} has {one} and question {second.id} has {other}, so no one metric fits. "
            "Put them in two splits."
        )
    return questions


def _kind(question: Question) -> str:
    count = len(question.answers)
    answers = "no answer" if not count else "few answers" if count < MIN_ANNOTATORS else "many answers"
    return f"{answers} and choices" if question.choices else answers
