"""A set of questions on a collection, kept as one Parquet file."""

from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from kgvqa.files import replacing
from kgvqa.text import words

SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "image": pa.string(),
        "text": pa.string(),
        "answers": pa.list_(pa.string()),
        "question_type": pa.string(),
        "answer_type": pa.string(),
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

    @property
    def identity(self) -> str:
        """Equal for the same question on the same image, whatever its id or collection."""
        return f"{self.image}\t{' '.join(words(self.text))}"


@dataclass(frozen=True)
class Split:
    name: str
    collection: str
    metric: str
    questions: list[Question]

    def write(self, path: Path) -> None:
        schema = SCHEMA.with_metadata({"collection": self.collection, "metric": self.metric})
        with replacing(path) as scratch:
            pq.write_table(pa.Table.from_pylist([vars(each) for each in self.questions], schema), scratch)

    @classmethod
    def read(cls, name: str, path: Path) -> "Split":
        with pq.ParquetFile(path) as file:
            table = file.read()
        about = table.schema.metadata
        questions = [Question(**row) for row in table.to_pylist()]
        return cls(name, about[b"collection"].decode(), about[b"metric"].decode(), questions)


def split_summary(path: Path) -> dict[str, str | int]:
    about = pq.read_metadata(path)
    return {"questions": about.num_rows, "collection": about.metadata[b"collection"].decode()}
