"""A set of questions on a collection, kept as one Parquet file."""

import sys
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from kgvqa.batching import many_objects
from kgvqa.errors import InputError
from kgvqa.files import intact, replacing
from kgvqa.text import words

MAX_QUESTION_LENGTH = 2000
MIN_ANNOTATORS = 4  # With fewer, VQA accuracy could not reach 100 for any answer.

SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "image": pa.string(),
        "text": pa.string(),
        "answers": pa.list_(pa.string()),
        "question_type": pa.string(),
        "answer_type": pa.string(),
        "choices": pa.list_(pa.string()),
        "correct_choice": pa.int32(),
        "difficult": pa.bool_(),
        "supporting": pa.list_(pa.list_(pa.string())),
    }
)


@dataclass(frozen=True)
class Question:
    id: str
    image: str
    text: str
    answers: list[str]  # One an annotator; none in a test split.
    question_type: str | None = None
    answer_type: str | None = None
    choices: list[str] | None = None
    correct_choice: int | None = None
    difficult: bool | None = None  # A-OKVQA leaves these out of its direct-answer score.
    supporting: list[list[str]] | None = None  # FVQA's facts, as head, relation and tail.

    @property
    def metric(self) -> str:
        return "match" if 0 < len(self.answers) < MIN_ANNOTATORS else "aokvqa" if self.choices else "vqa"

    @property
    def identity(self) -> str:
        """Equal for the same question on the same image, whatever its id or collection."""
        return f"{self.image}\t{' '.join(words(self.text))}"


@dataclass(frozen=True)
class Split:
    name: str
    collection: str
    questions: list[Question]

    @property
    def metric(self) -> str:
        return self.questions[0].metric

    def write(self, path: Path) -> None:
        schema = SCHEMA.with_metadata({"collection": self.collection})
        with replacing(path) as scratch:
            pq.write_table(pa.Table.from_pylist([vars(each) for each in self.questions], schema), scratch)

    @classmethod
    def read(cls, name: str, path: Path) -> "Split":
        with intact(path), pq.ParquetFile(path) as file:
            table = file.read()
        about = table.schema.metadata
        with many_objects():
            columns = {name: table[name].to_pylist() for name in SCHEMA.names}
            columns["answers"] = [list(map(sys.intern, answers)) for answers in columns["answers"]]  # Most recur.
            questions = list(map(Question, *columns.values()))
        return cls(name, about[b"collection"].decode(), questions)


def check_question(text: str) -> None:
    if len(text) > MAX_QUESTION_LENGTH:
        raise InputError(f"The question has {len(text):,} characters. Keep it to {MAX_QUESTION_LENGTH:,}.")
    if text.encode(errors="replace").decode() != text:
        raise InputError("The question is not UTF-8 text. Check the encoding of your terminal or file.")
    if not words(text):
        raise InputError("The question has no words. Write one, such as: What is this used for?")


def split_summary(path: Path) -> dict[str, str | int]:
    with intact(path):
        about = pq.read_metadata(path)
    return {"questions": about.num_rows, "collection": about.metadata[b"collection"].decode()}


def require_unseen(split: Split, trained_on: set[str]) -> None:
    if seen := [question for question in split.questions if question.identity in trained_on]:
        raise InputError(
            f"{len(seen):,} of the {len(split.questions):,} questions of {split.name} are training questions, "
            f"such as {seen[0].text!r} on image {seen[0].image}. "
            "Score on a split that has none, or train with it as --val and --without-val."
        )
