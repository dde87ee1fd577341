"""Region features made elsewhere, streamed into a collection."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from kgvqa.batching import ahead
from kgvqa.errors import InputError
from kgvqa.ingest.feature_files import ImportedImage, read_feature_files
from kgvqa.progress import note, progress
from kgvqa.text import image_key
from kgvqa.workspace.collection import Collection, PhotoFile
from kgvqa.workspace.regions import Extractor, Regions

BYTES_A_PART = 64 << 20


@dataclass
class ImportReport:
    imported: int = 0
    already_known: int = 0


def ingest_features(
    collection: Collection,
    paths: Sequence[Path],
    *,
    objects: list[str] | None = None,
    attributes: list[str] | None = None,
    made_by: str | None = None,
) -> ImportReport:
    """`objects` and `attributes` name the files' ids. Collections with one `made_by` can share runs."""
    images = read_feature_files(paths)
    opening: list[ImportedImage] = []  # Up to the first image with a region, which tells the features' size.
    for first in images:
        opening.append(first)
        if len(first.boxes):
            break
    else:
        raise InputError("These paths hold no features. Give bottom-up TSV files, or folders of .npz or .npy files.")
    if first.object_ids is not None and not objects:
        note("The files' label ids are left out, since no --vocabulary names them.")
    made_by = made_by or collection.extractor.weights_digest or collection.name
    extractor = Extractor(kind="imported", model=made_by, weights_digest=made_by, feature_size=first.features.shape[1])
    report = ImportReport()
    collection.adopt(extractor)
    digests = {file.image: file.digest for file in map(collection.file, collection.images()) if file}
    for part in ahead(_parts(chain(opening, images), extractor, objects, attributes, digests, report)):
        collection.append(part)
    return report


def _parts(
    images: Iterator[ImportedImage],
    extractor: Extractor,
    objects: list[str] | None,
    attributes: list[str] | None,
    digests: dict[str, str],
    report: ImportReport,
) -> Iterator[list[tuple[PhotoFile, Regions]]]:
    part, size = [], 0
    with progress("Importing features", None, "images") as bar:
        for image in images:
            bar.update()
            regions = _regions(image.surest_first(), extractor.feature_size, objects, attributes)
            numbers = (
                regions.features.tobytes() + regions.boxes.tobytes() + repr((regions.width, regions.height)).encode()
            )
            names = repr((regions.labels, regions.attributes)).encode() if regions.labels else b""
            # Regions without labels have a digest that the labelled ones start with, and so do not replace them.
            digest = "".join(hashlib.sha256(each).hexdigest()[:16] for each in (numbers, names) if each)
            file = PhotoFile(image_key(image.name), image.place, digest)
            if digests.get(file.image, "").startswith(digest):
                report.already_known += 1
                continue
            digests[file.image] = file.digest
            report.imported += 1
            part.append((file, regions))
            if (size := size + regions.features.nbytes) >= BYTES_A_PART:
                yield part
                part, size = [], 0
    if part:
        yield part


def _regions(image: ImportedImage, size: int, objects: list[str] | None, attributes: list[str] | None) -> Regions:
    if len(image.boxes) and image.features.shape[1] != size:
        raise InputError(f"{image.place}: features of size {image.features.shape[1]}, where the first have {size}.")
    with np.errstate(over="ignore"):
        features = image.features.astype(np.float16).reshape(-1, size)
    if not np.isfinite(features).all():
        raise InputError(f"{image.place}: a feature is NaN, or too large for half precision.")
    labels = _named(image, image.object_ids, objects, "--vocabulary") or []
    scores = np.ones(len(labels)) if image.scores is None or not labels else image.scores
    described = _named(image, image.attribute_ids, attributes, "--attributes") if labels else None
    return Regions(image.width, image.height, image.boxes, labels, scores.astype(np.float32), features, described)


def _named(image: ImportedImage, ids: Any, names: list[str] | None, option: str) -> list[str] | None:
    if ids is None or not names:
        return None
    if len(ids) and not 0 <= ids.min() <= ids.max() < len(names):
        raise InputError(
            f"{image.place}: ids up to {ids.max()}, but {option} has {len(names)} names. Is it the right one?"
        )
    return [names[id_] for id_ in ids]
