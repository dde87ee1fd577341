"""Which questions on which photos, from a file, a folder or a table."""

from collections.abc import Sequence
from pathlib import Path

from kgvqa.errors import InputError, found_at
from kgvqa.tables import IMAGE_HEADINGS, read_table
from kgvqa.text import image_key
from kgvqa.vision.photos import photo_paths
from kgvqa.workspace.split import check_question

HEADINGS = {"image": IMAGE_HEADINGS, "question": ["question"]}


def photos_and_questions(photo: str, questions: Sequence[str], table: Path | None) -> list[tuple[str, str]]:
    """A question that names no image is asked of every photo."""
    rows = [(question, "") for question in questions]
    for question in questions:
        check_question(question)
    for line, row in read_table(table, HEADINGS, ["question"]) if table else []:
        with found_at(f"{table}, line {line}"):
            check_question(row["question"])
        rows.append((row["question"], row.get("image", "")))
    if not rows:
        raise InputError("There is no question. Put one in quotes after the photo, or give a table with --questions.")
    folder = Path(photo)
    if not folder.is_dir():
        if any(image for _, image in rows):
            raise InputError(f"{table} names images, so give the folder that holds them in place of {photo}.")
        return [(photo, question) for question, _ in rows]

    def is_explicit(image: str) -> bool:
        return ":" in image or (folder / image).is_file()

    # A table's folder may be a whole home folder, so it is searched only if need be.
    paths = [] if all(is_explicit(image) for _, image in rows) else photo_paths(folder)
    by_key = {image_key(path.relative_to(folder).as_posix()): path for path in paths}

    def photos(image: str) -> list[str]:
        if not image:
            return list(map(str, paths))
        if (folder / image).is_file():
            return [str(folder / image)]
        return [image if ":" in image else str(by_key.get(image_key(image), folder / image))]

    return [(each, question) for question, image in rows for each in photos(image)]
