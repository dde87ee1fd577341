"""Question sets in the VQA layout: a file of questions and, unless it is a test set, one of annotations."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kgvqa.errors import InputError
from kgvqa.files import read_json
from kgvqa.text import identifier, image_key, words
from kgvqa.workspace import Workspace
from kgvqa.workspace.split import Question, Split

MIN_ANNOTATORS = 4  # With fewer, VQA accuracy could not reach 100 for any answer.

Records = dict[str, tuple[Path, dict[str, Any]]]


def ingest_questions(
    workspace: Workspace,
    name: str,
    paths: Sequence[Path],
    collection: str | None = None,
    overwrite: bool = False,
) -> Split:
    target = workspace.split_path(name)
    collection = collection or name.partition("/")[0]
    workspace.collection_folder(collection)  # Checks the name; the images may come later.
    split = Split(name, collection, "vqa", read_vqa(paths))
    if not overwrite and name in workspace.split_names() and workspace.split(name) != split:
        raise InputError(f"Split {name!r} exists, and differs. Use another name, or add --overwrite.")
    workspace.create()
    split.write(target)
    return split


def read_vqa(paths: Sequence[Path]) -> list[Question]:
    """The files may come in any order: their content says which is which."""
    found: dict[str, Records] = {"questions": {}, "annotations": {}}
    for path in paths:
        content = read_json(path)
        kinds = [kind for kind in found if isinstance(content, dict) and isinstance(content.get(kind), list)]
        if not kinds:
            raise InputError(f"{path} is not in the VQA layout: it has no list of `questions` or `annotations`.")
        for kind in kinds:
            _index(path, content[kind], found[kind])
    questions, annotations = found["questions"], found["annotations"]
    if not questions:
        raise InputError("These files hold no questions. Give the questions file too, beside the annotations.")
    if annotations and (unpaired := questions.keys() ^ annotations.keys()):
        raise InputError(
            f"{len(unpaired):,} ids, such as {min(unpaired)}, have a question or an annotation but not both. "
            "Give the two files of one split."
        )
    return [_question(id_, *questions[id_], annotations.get(id_)) for id_ in questions]


def _index(path: Path, records: list[Any], index: Records) -> None:
    for position, record in enumerate(records, 1):
        if not isinstance(record, dict) or (id_ := identifier(record.get("question_id"))) is None:
            raise InputError(f"{path}: record {position} has no `question_id`.")
        if id_ in index:
            raise InputError(f"{path}: question {id_} comes twice. Give each question one id, and each file once.")
        index[id_] = path, record


def _question(id_: str, path: Path, record: dict[str, Any], annotated: tuple[Path, dict[str, Any]] | None) -> Question:
    text, image = record.get("question"), identifier(record.get("image_id"))
    if not isinstance(text, str) or not words(text) or image is None:
        raise InputError(f"{path}: question {id_} needs an `image_id`, and words under `question`.")
    if annotated is None:
        return Question(id_, image_key(image), text.strip(), [])
    path, annotation = annotated
    if image_key(identifier(annotation.get("image_id")) or image) != image_key(image):
        raise InputError(f"{path}: question {id_} is on another image than in the questions file.")
    listed = annotation.get("answers")
    records = listed if isinstance(listed, list) else [None]
    answers = [each.get("answer") if isinstance(each, dict) else each for each in records]
    if any(type(answer) not in (str, int) for answer in answers):
        raise InputError(f"{path}: question {id_} needs a list of `answers`, each with its `answer` as text.")
    if len(answers) < MIN_ANNOTATORS:
        raise InputError(
            f"{path}: question {id_} has {len(answers)} answers. VQA accuracy is made for ten, and needs "
            f"at least {MIN_ANNOTATORS}."
        )
    types = [str(kind) if (kind := annotation.get(key)) else None for key in ("question_type", "answer_type")]
    return Question(id_, image_key(image), text.strip(), list(map(str, answers)), *types)
