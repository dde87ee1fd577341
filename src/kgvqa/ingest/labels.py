"""Object labels made elsewhere: JSON Lines with a list for each image, or a table with a row for each label."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from kgvqa.errors import InputError, found_at
from kgvqa.files import holds_json, read_json_records
from kgvqa.ingest.values import concept, number
from kgvqa.tables import IMAGE_HEADINGS, read_table
from kgvqa.text import concept_name, identifier, image_key
from kgvqa.workspace.regions import Label

HEADINGS = {
    "image": IMAGE_HEADINGS,
    "label": ["label", "object", "class"],
    "score": ["score", "confidence"],
    "attribute": ["attribute"],
}


def read_labels(paths: Sequence[Path]) -> dict[str, list[Label]]:
    """The surest first. An image that a later file names again gets that file's labels."""
    labels: dict[str, list[Label]] = {}
    for path in paths:
        in_file: dict[str, list[Label]] = {}
        for place, image, found in (_from_json if holds_json(path) else _from_table)(path):
            if (name := identifier(image)) is None or not isinstance(found, list):
                raise InputError(f'{path}, {place}: expected {{"image": "1.jpg", "labels": ["cat", ...]}}.')
            with found_at(f"{path}, {place}"):
                in_file.setdefault(image_key(name), []).extend(map(_label, found))
        if not in_file:
            raise InputError(f"{path} holds no labels.")
        labels |= in_file
    return {image: sorted(found, key=lambda label: -label.score) for image, found in labels.items()}


def _from_table(path: Path) -> Iterator[tuple[str, Any, Any]]:
    for line, row in read_table(path, HEADINGS, ["image", "label"]):
        yield f"line {line}", row["image"], [row]


def _from_json(path: Path) -> Iterator[tuple[str, Any, Any]]:
    for position, record in enumerate(read_json_records(path), 1):
        image = next((record[key] for key in HEADINGS["image"] if key in record), None)
        found = record.get("labels")
        for column, field in (("scores", "score"), ("attributes", "attribute")):
            if isinstance(found, list) and (values := record.get(column)) is not None:
                if not isinstance(values, list) or len(values) != len(found):
                    raise InputError(f"{path}, record {position}: `{column}` must have one entry for each label.")
                found = [_fields(label) | {field: value} for label, value in zip(found, values, strict=True)]
        yield f"record {position}", image, found


def _fields(label: Any) -> dict[str, Any]:
    return label if isinstance(label, dict) else {"label": label}


def _label(given: Any) -> Label:
    fields = _fields(given)
    score, attribute = number(fields.get("score"), "score"), concept_name(str(fields.get("attribute") or ""))
    return Label(concept(fields.get("label")), 1.0 if score is None else score, attribute or None)
