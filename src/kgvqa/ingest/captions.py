"""Captions made elsewhere: DenseCap's `results.json`, and Visual Genome's region descriptions."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from kgvqa.errors import InputError
from kgvqa.files import read_json_records
from kgvqa.ingest import visual_genome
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
                from_genome.update(_regions(records))
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise InputError(
                f"{path} is neither DenseCap's results nor Visual Genome's region descriptions ({error!r})."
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
        texts = result["captions"]
        scores, boxes = (result.get(key) or [None] * len(texts) for key in ("scores", "boxes"))
        captions = [
            # Lua counts pixels from 1.
            _caption(text, score, box and [box[0] - 1, box[1] - 1, *box[2:]])
            for text, score, box in zip(texts, scores, boxes, strict=True)
        ]
        ranked = sorted((each for each in captions if each.text), key=lambda caption: -(caption.score or 0))
        yield image_key(result["img_name"]), Description(ranked, int(options.get("image_size", DENSECAP_SIZE)))


def _regions(records: list[dict[str, Any]]) -> Iterator[tuple[str, Description]]:
    by_image: dict[str, list[Caption]] = {}
    for record in records:
        for region in record["regions"]:
            caption = _caption(region["phrase"], None, [region[key] for key in ("x", "y", "width", "height")])
            if caption.text:
                by_image.setdefault(image_key(region.get("image_id") or record["id"]), []).append(caption)
    return ((image, Description(captions)) for image, captions in by_image.items())


def _caption(text: str, score: float | None, box: list[float] | None) -> Caption:
    corners = None
    if box:
        left, top, width, height = map(float, box)
        corners = [left, top, left + width, top + height]
    return Caption(" ".join(text.split()), None if score is None else float(score), corners)
