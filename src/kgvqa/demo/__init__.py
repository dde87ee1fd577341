"""The built-in sample: model-written facts and questions, on photos that scikit-image ships."""

import shutil
from importlib.resources import files
from pathlib import Path

from kgvqa.files import write_json
from kgvqa.tables import read_table

FACTS = Path(__file__).with_name("facts.tsv")
QUESTIONS = Path(__file__).with_name("questions.tsv")
ANNOTATORS = 10

# Neither question is among the training questions, and the second photo is not among the training photos.
ASKED = [
    ("chelsea.png", "What does this cat like to catch?"),
    ("motorcycle_right.png", "What are those boxes used for?"),
]


def shipped_photo(name: str) -> Path:
    return Path(str(files("skimage") / "data" / name))


def write_sample(folder: Path) -> tuple[Path, Path]:
    """Lay the sample out as a user's data would be. Returns the photos' folder and the questions' file."""
    columns = ["image", "question", "answer"]
    rows = dict(read_table(QUESTIONS, {name: [name] for name in columns}, columns))
    photos, questions = folder / "photos", folder / "questions.json"
    photos.mkdir(parents=True, exist_ok=True)
    for name in {row["image"] for row in rows.values()}:
        shutil.copyfile(shipped_photo(name), photos / name)
    asked = [{"question_id": id_, "image_id": row["image"], "question": row["question"]} for id_, row in rows.items()]
    # The VQA layout wants an answer from each annotator, so the one answer stands for them all.
    answered = [{"question_id": id_, "answers": [row["answer"]] * ANNOTATORS} for id_, row in rows.items()]
    write_json(questions, {"questions": asked, "annotations": answered})
    return photos, questions
