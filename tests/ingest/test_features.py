import json
import tracemalloc
from base64 import b64encode

import numpy as np
import pytest

from kgvqa.ingest import features as importing
from kgvqa.workspace.collection import Collection
from kgvqa.workspace.regions import Label

FEATURES = np.arange(3 * 8, dtype=np.float32).reshape(3, 8)
BOXES = np.float32([[0, 0, 600, 400], [1, 2, 3, 4], [5, 6, 7, 8]])
IDS, SCORES, ATTRIBUTES = np.int64([1, 0, 1]), np.float32([0.5, 0.25, 0.125]), np.int64([0, 0, 1])
LABELS = [Label("dog", 0.5, "red", 0), Label("television,tv", 0.25, "red", 1), Label("dog", 0.125, "old", 2)]


def row(*cells):
    return "\t".join(b64encode(c.tobytes()).decode() if isinstance(c, np.ndarray) else str(c) for c in cells) + "\n"


def six(path):
    (path / "a.tsv").write_text(row(136, 640, 480, 3, BOXES, FEATURES))


def ten(path):
    (path / "a.tsv").write_text(
        row("COCO_val2014_000000000136", 480, 640, IDS, SCORES, ATTRIBUTES, SCORES, 3, BOXES, FEATURES)
    )


def mcan(path):
    np.savez(path / "COCO_val2014_000000000136.jpg.npz", x=FEATURES.T, bbox=BOXES, image_w=640, image_h=480)


def pytorch(path):
    info = {"objects_id": IDS, "objects_conf": SCORES, "attrs_id": ATTRIBUTES, "image_id": "136"}
    np.savez_compressed(path / "136.npz", x=FEATURES, bbox=BOXES, image_w=640, image_h=480, info=info)


@pytest.fixture
def ingest(kgvqa, tmp_path):
    (tmp_path / "objects.txt").write_text("television,tv\ndog\n")
    (tmp_path / "attributes.txt").write_text("red\nold\n")
    (tmp_path / "in").mkdir()
    names = ["--vocabulary", tmp_path / "objects.txt", "--attributes", tmp_path / "attributes.txt"]
    return lambda **how: kgvqa("ingest", "features", "coco", tmp_path / "in", *names, "--json", **how)


@pytest.mark.parametrize(("write", "labels"), [(six, []), (ten, LABELS), (mcan, []), (pytorch, LABELS)])
def test_every_layout_gives_the_same_regions(ingest, workspace, tmp_path, write, labels):
    write(tmp_path / "in")
    assert [json.loads(ingest())["imported"] for _ in range(2)] == [1, 0]
    collection = workspace.collection("coco")
    assert (collection.size("136"), collection.labels("136")) == ((640, 480), labels)
    for found, expected in zip(collection.features_and_boxes("136"), (FEATURES, BOXES), strict=True):
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(("shape", "expected"), [((3, 8), (3, 8)), ((577, 512), (577, 512)), ((2048, 36), (36, 2048))])
@pytest.mark.parametrize("wrap", [np.asarray, lambda features: {"features": features}])
def test_an_array_without_boxes(ingest, workspace, tmp_path, shape, expected, wrap):
    np.save(tmp_path / "in" / "7.npy", wrap(np.ones(shape, np.float32)))
    ingest()
    assert workspace.collection("coco").features_and_boxes("7")[0].shape == expected


def test_regions_are_stored_surest_first_and_may_be_none(ingest, kgvqa, workspace, tmp_path):
    empty = row(1, 640, 480, 0, BOXES[:0], FEATURES[:0])
    backwards = (part[::-1] for part in (IDS, SCORES, ATTRIBUTES, SCORES))
    (tmp_path / "in" / "a.tsv").write_text(empty + row(2, 480, 640, *backwards, 3, BOXES[::-1], FEATURES[::-1]))
    ingest()
    kgvqa("ingest", "features", "coco", tmp_path / "in")  # Without the vocabulary, which must erase no label.
    collection = workspace.collection("coco")
    assert (collection.features_and_boxes("1")[0].shape, collection.labels("2")) == ((0, 8), LABELS)
    np.testing.assert_array_equal(collection.features_and_boxes("2")[0], FEATURES)


def test_a_failed_import_leaves_a_collection_of_labels_as_it_was(ingest, kgvqa, workspace, tmp_path):
    (tmp_path / "labels.csv").write_text("image,label\n7,dog\n")
    kgvqa("ingest", "labels", "coco", tmp_path / "labels.csv")
    np.save(tmp_path / "in" / "7.npy", np.full((2, 4), np.nan))
    assert "NaN" in ingest(fails=True)
    assert workspace.collection("coco").extractor.kind == "labels"


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (row(2, 640, 480, 3, BOXES, FEATURES)[:-9], "line 2: no whole bottom-up row"),
        (row(2, 640, 480, 3, BOXES, FEATURES[:, :4]), "line 2: features of size 4"),
        (row(2, 640, 480, 3, BOXES, FEATURES * 1e6), "too large for half"),
        (row(2, 480, 640, IDS + 1, SCORES, IDS, SCORES, 3, BOXES, FEATURES), "--vocabulary has 2 names"),
    ],
    ids=range(4),
)
def test_a_bad_row_is_named(ingest, tmp_path, second, message):
    (tmp_path / "in" / "a.tsv").write_text(row(1, 640, 480, 3, BOXES, FEATURES) + second)
    assert message in ingest(fails=True)


def test_memory_does_not_grow_with_the_file(workspace, tmp_path, monkeypatch):
    monkeypatch.setattr(importing, "BYTES_A_PART", 1 << 20)
    line = row("{}", 640, 480, 3, BOXES, np.ones((3, 20_000), np.float32))
    (path := tmp_path / "large.tsv").write_text("".join(line.replace("{}", str(number)) for number in range(200)))
    tracemalloc.start()
    assert importing.ingest_features(Collection(workspace.collection_folder("coco")), [path]).imported == 200
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 6


@pytest.mark.parametrize(
    "content",
    [
        '{"image": 136, "labels": ["Living_Room", "dog"], "scores": [0.5, 0.9]}\n\n',
        '[{"image_id": "136.jpg", "labels": [{"label": "dog", "score": 0.9}, {"label": "living room", "score": 0.5}]}]',
        "Image;Label;Score\n000000000136.jpg;living room;0,5\n136;dog;0,9\n",
    ],
)
@pytest.mark.parametrize("labels_first", [True, False])
def test_labels_join_features_that_have_none(ingest, kgvqa, workspace, tmp_path, content, labels_first):
    six(tmp_path / "in")
    (tmp_path / "labels").write_text(content)
    steps = [ingest, lambda: kgvqa("ingest", "labels", "coco", tmp_path / "labels")]
    for step in steps[::-1] if labels_first else steps:
        step()
    collection = workspace.collection("coco")
    assert (collection.labels("136"), collection.extractor.feature_size) == (
        [Label("dog", 0.9), Label("living room", 0.5)],
        8,
    )
    assert kgvqa("query", "MATCH (:Image)-[r:DEPICTS]->() RETURN count(r) AS n", "--csv") == "n\n2\n"


@pytest.mark.real_data
def test_real_files(kgvqa, workspace, data):
    folder = data / "formats"
    kgvqa(
        "ingest",
        "features",
        "c",
        folder / "bottom-up-obj36.tsv",
        folder / "npz",
        "--vocabulary",
        folder / "objects_vocab.txt",
    )
    collection = workspace.collection("c")
    assert len(collection.images()) == 7
    for image in collection.images():
        features, boxes = collection.features_and_boxes(image)
        assert features.shape == (36, 2048)
        assert (boxes[:, 2:].max(0) <= collection.size(image)).all()
    assert {"sky", "tree"} <= {label.name for image in collection.images() for label in collection.labels(image)}
