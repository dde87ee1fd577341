"""Made-up inputs with the size and shape of ConceptNet and VQA v2. They mean nothing, so they measure only speed."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from isal import igzip
from numpy.typing import NDArray

from kgvqa.batching import in_batches
from kgvqa.files import replacing, write_json
from kgvqa.graph.relations import TEMPLATES
from kgvqa.text import plain_name, words
from kgvqa.vision.vocabulary import read_vocabulary
from kgvqa.workspace import Workspace
from kgvqa.workspace.collection import Collection, Description, PhotoFile
from kgvqa.workspace.regions import Caption, Extractor, Regions

DUMP_ROWS, ENGLISH_EVERY, CONCEPTS = 34_074_917, 10, 1_200_000
QUESTIONS, IMAGES, ANSWERS, FEATURE_SIZE = 444_000, 83_000, 20_000, 2048
# Half of the English edges are under one relation, and most relations are rare, as in the official dump.
_COMMON = {"RelatedTo": 500, "FormOf": 110, "DerivedFrom": 95, "HasContext": 68, "IsA": 67, "Synonym": 65}
_SHARES = dict.fromkeys(TEMPLATES, 2) | _COMMON
_DETAILS = (
    '{"dataset": "/d/wiktionary/en", "license": "cc:by-sa/4.0", "sources": [{"contributor": '
    '"/s/resource/wiktionary/en", "process": "/s/process/wikiparsec/2"}], '
)
_OPENINGS = ["what is the", "how many", "is this a", "what color is the", "where is the", "are there any"]


@cache
def labels() -> list[str]:
    """The most frequent first."""
    return list(np.random.default_rng(0).permutation(sorted(set(map(plain_name, read_vocabulary())))).tolist())


@cache
def terms() -> list[str]:
    """The labels, which are the hubs, and then pairs and triples of their words."""
    parts = sorted({word for label in labels() for word in words(label)})
    drawn = np.random.default_rng(0).integers(len(parts), size=(2 * CONCEPTS, 3)).tolist()
    phrases = (" ".join(parts[at] for at in row[: 2 + row[0] % 2]) for row in drawn)
    return list(dict.fromkeys([*labels(), *phrases]))[:CONCEPTS]


def _skewed(rng: np.random.Generator, count: int, size: int | tuple[int, int], power: int = 3) -> NDArray[np.int64]:
    return (count * rng.random(size) ** power).astype(np.int64)


def write_dump(path: Path, scale: float) -> None:
    """At full size its greatest hub has 32,000 edges, and the thousandth a hundred."""
    rng, concepts = np.random.default_rng(0), max(int(CONCEPTS * scale), 2 * len(labels()))
    names = pa.array(terms()[:concepts])
    slugs, weights = pc.replace_substring(names, " ", "_"), pa.array(["0.5", "1.0", "1.0", "1.0", "2.0", "3.464"])
    with replacing(path) as scratch, igzip.open(scratch, "wb", compresslevel=1) as dump:
        for relation, share in sorted(_SHARES.items()):
            for rows in in_batches(range(int(DUMP_ROWS * scale * share / sum(_SHARES.values()))), 200_000):
                numbers = np.arange(rows.start, rows.stop)
                # Foreign rows repeat themselves, so that the file packs as well as the official one.
                english = numbers % ENGLISH_EVERY == 0
                heads = np.where(english, rng.integers(concepts, size=len(rows)), numbers // 8 % concepts)
                tails = np.where(english, _skewed(rng, concepts, len(rows)), numbers // 3 % concepts)
                start = _joined(pc.if_else(english, "/c/en/", "/c/fr/"), slugs.take(heads), "/n")
                end = _joined("/c/en/", slugs.take(tails))
                text = _joined('"surfaceText": "[[', names.take(heads), "]] goes with [[", names.take(tails), ']]", ')
                edge = _joined(f"/a/[/r/{relation}/,", start, "/,", end, f"/]\t/r/{relation}\t", start, "\t", end)
                details = pc.if_else(heads % 6 == 0, text, ""), '"weight": ', weights.take((heads + tails) % 6)
                lines = _joined(edge, "\t", _DETAILS, *details, "}\n")
                dump.write(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()])


def _joined(*parts: "pa.Array | str") -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")


def question_texts(count: int, seed: int = 0) -> list[str]:
    """Of 4 to 14 words, and 6 or 7 on average, as in VQA v2."""
    rng, names = np.random.default_rng(seed), labels()
    lengths = np.minimum(rng.geometric(0.35, count), 8).tolist()
    return [
        f"{_OPENINGS[number % len(_OPENINGS)]} {' '.join(names[at] for at in row[: lengths[number]])}?"
        for number, row in enumerate(_skewed(rng, len(names), (count, 8), 2).tolist())
    ]


def write_questions(folder: Path, count: int, first_image: int = 0) -> list[Path]:
    """VQA v2's two files, with 5.3 questions an image and ten answers each."""
    rng, answers = np.random.default_rng(first_image), terms()[:ANSWERS]
    likeliest, others = _skewed(rng, ANSWERS, (count, 1), 6), _skewed(rng, ANSWERS, (count, 10), 6)
    given = np.where(rng.random((count, 10)) < 0.7, likeliest, others).tolist()
    ids = [{"question_id": at, "image_id": first_image + at * IMAGES // QUESTIONS} for at in range(count)]
    paths = [folder / f"{kind}-{first_image}-{count}.json" for kind in ("questions", "annotations")]
    if not paths[1].exists():
        texts = question_texts(count, first_image)
        write_json(paths[0], {"questions": [its | {"question": text} for its, text in zip(ids, texts, strict=True)]})
        annotations = [
            its | {"answers": [{"answer": answers[at], "answer_id": by} for by, at in enumerate(row, 1)]}
            for its, row in zip(ids, given, strict=True)
        ]
        write_json(paths[1], {"annotations": annotations})
    return paths


@dataclass(frozen=True)
class Photos:
    count: int
    adaptive: bool = False  # 10 to 100 regions and 32 on average, as bottom-up attention gives; else 100 each.

    def regions(self) -> Iterator[Regions]:
        rng, names = np.random.default_rng(0), labels()
        stock = np.maximum(rng.normal(size=(4096, FEATURE_SIZE)), 0).astype(np.float16)
        for _ in range(self.count):
            size = min(10 + int(rng.gamma(2, 11)), 100) if self.adaptive else 100
            corners, first = rng.random((size, 2), np.float32) * 300, rng.integers(len(stock) - size)
            things = _skewed(rng, len(names), 30, 2)[_skewed(rng, 30, size, 2)]
            scores = np.sort(rng.random(size, np.float32))[::-1]
            boxes = np.hstack([corners, corners + 100])
            yield Regions(640, 480, boxes, [names[at] for at in things], scores, stock[first : first + size])

    def store(self, workspace: Workspace, name: str, captions: int = 0) -> None:
        """Into the workspace alone. `kgvqa sync` does the rest."""
        workspace.create()
        collection, found = Collection(workspace.collection_folder(name)), self.regions()
        collection.adopt(Extractor(kind="imported", model="made-up", feature_size=FEATURE_SIZE))
        for images in in_batches(range(self.count), 160):
            collection.append([(PhotoFile(str(image), "", ""), next(found)) for image in images])
        if captions:
            texts = in_batches(question_texts(captions * self.count), captions)
            collection.set_captions({str(at): Description(list(map(Caption, its))) for at, its in enumerate(texts)})
