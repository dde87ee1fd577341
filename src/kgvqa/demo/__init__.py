"""The built-in sample: model-written facts and questions, on photos that scikit-image ships."""

import shutil
from importlib.resources import files
from pathlib import Path

from kgvqa.tables import read_table

FACTS = Path(__file__).with_name("facts.tsv")
QUESTIONS = Path(__file__).with_name("questions.tsv")

# Neither question is among the training questions, and the second photo is not among the training photos.
ASKED = [
    ("chelsea.png", "What does this cat like to catch?"),
    ("motorcycle_right.png", "What are those boxes used for?"),
]


def shipped_photo(name: str) -> Path:
    return Path(str(files("skimage") / "data" / name))


def copy_photos(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in {row["image"] for _, row in read_table(QUESTIONS, {"image": ["image"]}, ["image"])}:
        shutil.copyfile(shipped_photo(name), folder / name)
