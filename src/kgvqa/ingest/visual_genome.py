"""Visual Genome numbers its images in its own way. Its `image_data.json` gives COCO's numbers for half of them."""

from collections.abc import Iterable
from typing import Any

from kgvqa.errors import InputError
from kgvqa.progress import note
from kgvqa.text import image_key


def is_image_data(records: list[dict[str, Any]]) -> bool:
    return "coco_id" in records[0]


def check_ids(ids: set[str], known_images: set[str]) -> None:
    """For ids that come without `image_data.json`: some would match COCO's by accident."""
    advice = "If it holds COCO's images, give Visual Genome's image_data.json too."
    if not known_images:
        note(f"These are Visual Genome's own image ids, and the collection is still empty. {advice}")
    elif len(ids - known_images) > len(ids) / 2:
        raise InputError(
            f"Most of these Visual Genome ids are not in the collection; the rest may be other photos. {advice}"
        )


def coco_keys(image_data: Iterable[dict[str, Any]]) -> dict[str, str]:
    return {
        image_key(record.get("image_id", record.get("id", ""))): image_key(record["coco_id"])
        for record in image_data
        if record.get("coco_id")
    }
