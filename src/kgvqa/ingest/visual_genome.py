"""Visual Genome numbers its images in its own way. Its `image_data.json` gives COCO's numbers for half of them."""

from collections.abc import Iterable
from typing import Any

from kgvqa.text import image_key


def is_image_data(records: list[dict[str, Any]]) -> bool:
    return "coco_id" in records[0]


def coco_keys(image_data: Iterable[dict[str, Any]]) -> dict[str, str]:
    return {
        image_key(record.get("image_id", record.get("id", ""))): image_key(record["coco_id"])
        for record in image_data
        if record.get("coco_id")
    }
