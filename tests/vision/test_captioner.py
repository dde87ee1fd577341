import json
import shutil

import numpy as np

from kgvqa.demo import shipped_photo
from kgvqa.vision.captioner import gist


def test_a_caption_is_one_sentence_without_preamble():
    written = [" In this image, there is a dog. It runs", "The image shows a dog.", "The dog shows its teeth."]
    assert list(map(gist, written)) == ["a dog", "a dog", "The dog shows its teeth"]


def test_photos_are_described_into_the_graph_once(kgvqa, tmp_path):
    (tmp_path / "photos").mkdir()
    shutil.copy(shipped_photo("chelsea.png"), tmp_path / "photos")
    (tmp_path / "names.txt").write_text("eye\n")
    line = ["ingest", "images", "pets", tmp_path / "photos", "--vocabulary", tmp_path / "names.txt", "--regions", 2]
    assert [json.loads(kgvqa(*line, "--captions", "--json"))["described"] for _ in range(2)] == [1, 0]
    cypher = "MATCH (:Image)-[:HAS_CAPTION]->(c) RETURN c.text AS text, c.box AS box, c.score AS score ORDER BY c.rank"
    whole, *regions = json.loads(kgvqa("query", cypher, "--json"))
    assert ("cat" in whole["text"], whole["box"], 0 < whole["score"] <= 1) == (True, [0, 0, 451, 300], True)
    assert regions
    assert all(region["text"] and region["box"] != whole["box"] for region in regions)


def test_a_collection_made_elsewhere_is_described_and_not_detected(kgvqa, workspace, tmp_path):
    (tmp_path / "photos").mkdir()
    shutil.copy(shipped_photo("chelsea.png"), tmp_path / "photos")
    np.savez(tmp_path / "chelsea.npz", x=np.ones((1, 8)), bbox=[[0, 0, 902, 600]], image_w=902, image_h=600)
    kgvqa("ingest", "features", "pets", tmp_path / "chelsea.npz")
    report = json.loads(kgvqa("ingest", "images", "pets", tmp_path / "photos", "--captions", "--json"))
    assert (report["detected"], report["described"], workspace.collection("pets").extractor.kind) == (0, 1, "imported")
    assert json.loads(kgvqa("query", "MATCH (c:Caption) RETURN c.box AS box", "--json")) == [{"box": [0, 0, 902, 600]}]
