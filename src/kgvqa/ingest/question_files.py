"""Each question format, recognised by its content. docs/formats.md names their makers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from kgvqa.batching import many_objects
from kgvqa.errors import InputError, found_at
from kgvqa.files import holds_json, read_json_records
from kgvqa.ingest import visual_genome
from kgvqa.progress import note
from kgvqa.tables import IMAGE_HEADINGS, read_table
from kgvqa.text import identifier, image_key
from kgvqa.workspace.split import Question, check_question

HEADINGS = {
    "image": IMAGE_HEADINGS,
    "question": ["question"],
    "answer": ["answer"],
    "question_id": ["question_id", "qa_id", "id"],
    "question_type": ["question_type"],
    "answer_type": ["answer_type"],
}

Record = dict[str, Any]


@many_objects()
def read_questions(paths: Sequence[Path], known_images: set[str]) -> list[Question]:
    """The files may come in any order. A record without a question annotates the one that has its id."""
    asked: dict[str, tuple[str, Record]] = {}
    annotations: dict[str, tuple[str, Record]] = {}
    to_coco = None
    for path in paths:
        records = list(_records(path))
        if records and visual_genome.is_image_data([records[0][1]]):
            to_coco = visual_genome.coco_keys(record for _, record in records)
            continue
        for place, record in records:
            index = asked if "question" in record else annotations
            id_ = identifier(_field(record, "question_id"))
            if id_ is None and index is annotations:
                raise InputError(f"{place} has no `question`. See docs/formats.md for the formats that kgvqa reads.")
            if (id_ := id_ or str(len(asked) + 1)) in index:
                raise InputError(f"{place}: question {id_} comes twice. Give each question one id, and each file once.")
            index[id_] = place, record
    if not asked:
        raise InputError("These files hold no questions. Give the questions file too, beside the annotations.")
    if lone := [place for id_, (place, _) in annotations.items() if id_ not in asked]:
        raise InputError(
            f"{lone[0]} has no `question`, and no other file has one with its id. Give the files of one split."
        )
    if annotations and (unpaired := asked.keys() - annotations.keys()):
        raise InputError(
            f"{len(unpaired):,} questions, such as {min(unpaired)}, have no annotation. "
            "Give the two files of one split."
        )
    questions = [question_from(id_, *_joined(asked[id_], annotations.get(id_))) for id_ in asked]
    if to_coco is None:
        if any("qa_id" in record for _, record in asked.values()):
            visual_genome.check_ids({question.image for question in questions}, known_images)
        return questions
    on_coco = [replace(each, image=to_coco[each.image]) for each in questions if each.image in to_coco]
    note(f"{len(on_coco):,} of Visual Genome's {len(questions):,} questions are on COCO's images, and are kept.")
    return on_coco


def _records(path: Path) -> Iterator[tuple[str, Record]]:
    if not holds_json(path):
        for line, row in read_table(path, HEADINGS, ["image", "question"]):
            yield f"{path}, line {line}", row
        return
    number = 0
    for outer in read_json_records(path):
        # VQA wraps its lists in an object, and Visual Genome has a list for each image.
        lists = [outer[key] for key in ("questions", "annotations", "qas") if isinstance(outer.get(key), list)]
        for record in (record for each in lists for record in each) if lists else [outer]:
            number += 1
            yield f"{path}, record {number}", record if isinstance(record, dict) else {}


def _field(record: Record, name: str) -> Any:
    return next((record[key] for key in HEADINGS[name] if key in record), None)


def _joined(asked: tuple[str, Record], annotation: tuple[str, Record] | None) -> tuple[str, Record]:
    if annotation is None:
        return asked
    images = {image_key(name) for _, record in (asked, annotation) if (name := identifier(_field(record, "image")))}
    if len(images) > 1:
        raise InputError(f"{annotation[0]} is on another image than its question, {asked[0]}.")
    return f"{asked[0]} or its annotation", annotation[1] | asked[1]


def question_from(id_: str, place: str, record: Record) -> Question:
    text, image = record.get("question"), identifier(_field(record, "image"))
    if not isinstance(text, str) or not text.strip() or image is None:
        raise InputError(f"{place} needs an `image_id` or `image`, and words under `question`.")
    with found_at(place):
        check_question(text)
    listed = record.get("answers", record.get("direct_answers"))
    if listed is None:
        listed = [] if record.get("answer") in (None, "") else [record["answer"]]
    listed = listed if isinstance(listed, list) else [None]
    answers = [each.get("answer") if isinstance(each, dict) else each for each in listed]
    if any(type(answer) not in (str, int, float) for answer in answers):
        raise InputError(f"{place} needs an `answer`, or a list of `answers`, as text.")
    choices, correct = record.get("choices"), identifier(record.get("correct_choice_idx"))
    if choices is not None and not (
        isinstance(choices, list) and choices and correct in (None, *map(str, range(len(choices))))
    ):
        raise InputError(f"{place} needs a list of `choices`, and a `correct_choice_idx` within it.")
    if choices and correct is None and len(answers) == 1 and answers[0] in choices:
        correct = str(choices.index(answers[0]))
    question_type, answer_type = (
        str(kind) if (kind := record.get(key)) else None for key in ("question_type", "answer_type")
    )
    return Question(
        id=id_,
        image=image_key(image),
        text=" ".join(text.split()),
        answers=[each if isinstance(each, str) else identifier(each) or str(each) for each in answers],
        question_type=question_type,
        answer_type=answer_type,
        choices=choices and list(map(str, choices)),
        correct_choice=None if correct is None else int(correct),
        difficult=record.get("difficult_direct_answer"),
    )
