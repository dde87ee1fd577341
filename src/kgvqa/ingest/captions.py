"""Captions made elsewhere: DenseCap's `results.json`, and Visual Genome's region descriptions."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from kgvqa.errors import InputError, found_at
from kgvqa.files import read_json_records
from kgvqa.ingest import visual_genome
from kgvqa.ingest.values import number
from kgvqa.progress import note
from kgvqa.text import image_key
from kgvqa.workspace.collection import Description
from kgvqa.workspace.regions import Caption

DENSECAP_SIZE = 720
DENSECAP_MAX_IMAGES = 100


def read_captions(paths: Sequence[Path], known_images: set[str]) -> dict[str, Description]:
    described: dict[str, Description] = {}
    from_genome: dict[str, Description] = {}
    to_coco = None
    for path in paths:
        records = read_json_records(path)
        try:
            if visual_genome.is_image_data(records):
                to_coco = visual_genome.coco_keys(records)
            elif "results" in records[0]:
                described.update(_densecap(path, records[0]))
            else:
                from_genome.update(_regions(path, records))
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            cause = f"a record has no {error}" if isinstance(error, KeyError) else error
            raise InputError(
                f"{path} is neither DenseCap's results nor Visual Genome's region descriptions ({cause})."
            ) from error
    if to_coco is not None:
        from_genome = {to_coco[image]: its for image, its in from_genome.items() if image in to_coco}
    elif from_genome:
        visual_genome.check_ids(set(from_genome), known_images)
    if not described and not from_genome:
        raise InputError("These files hold no captions.")
    return described | from_genome


def _densecap(path: Path, content: dict[str, Any]) -> Iterator[tuple[str, Description]]:
    options, results = content.get("opt") or {}, content["results"]
    if len(results) == options.get("max_images") == DENSECAP_MAX_IMAGES:
        note(f"{path} has exactly {DENSECAP_MAX_IMAGES} images: DenseCap stops there unless given -max_images.")
    for result in results:
        with found_at(f"{path}, image {result['img_name']}"):
            texts = result["captions"]
            scores, boxes = (result.get(key) or [None] * len(texts) for key in ("scores", "boxes"))
            if not isinstance(texts, list) or not len(texts) == len(scores) == len(boxes):
                raise InputError("`captions` must be a list, and `scores` and `boxes` as long as it.")
            captions = list(map(partial(_caption, first_pixel=1), texts, scores, boxes))  # Lua counts from 1.
        ranked = sorted((each for each in captions if each.text), key=lambda caption: -(caption.score or 0))
        yield image_key(result["img_name"]), Description(ranked, int(options.get("image_size", DENSECAP_SIZE)))


def _regions(path: Path, records: list[dict[str, Any]]) -> Iterator[tuple[str, Description]]:
    by_image: dict[str, list[Caption]] = {}
    for position, record in enumerate(records, 1):
        with found_at(f"{path}, record {position}"):
            for region in record["regions"]:
                caption = _caption(region["phrase"], None, [region.get(key) for key in ("x", "y", "width", "height")])
                if caption.text:
                    by_image.setdefault(image_key(region.get("image_id") or record["id"]), []).append(caption)
    return ((image, Description(captions)) for image, captions in by_image.items())


def _caption(text: str | None, score: object, box: list[object] | None, first_pixel: int = 0) -> Caption:
    corners = None
    match [number(each, "box's edge") for each in box or []]:
        case [float(left), float(top), float(width), float(height)]:
            left, top = left - first_pixel, top - first_pixel
            corners = [left, top, left + width, top + height]
        case [*edges] if len(edges) not in (0, 4):
            raise InputError("a box must have four numbers: left, top, width and height.")
    return Caption(" ".join((text or "").split()), number(score, "score"), corners)
