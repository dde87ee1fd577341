import json

import pytest
from samples import add_collection, summary

from kgvqa.errors import GraphError
from kgvqa.workspace.regions import Caption

DENSECAP = {
    "opt": {"image_size": 400},
    "results": [
        {
            "img_name": "1.jpg",
            "captions": ["a bed", "a  knife"],
            "scores": [-1, 2],
            "boxes": [[1, 1, 400, 300], [11, 21, 100, 50]],
        },
        {"img_name": "2.jpg", "captions": ["it's '}) //"]},
    ],
}
GENOME = [{"id": 9, "regions": [{"image_id": 9, "phrase": "a pen ", "x": 1, "y": 2, "width": 3, "height": 4}]}]


@pytest.fixture
def ingest(address, kgvqa, tmp_path):
    add_collection(address.workspace, "home", {"1": (["knife"], [0] * 8)})

    def run(*contents, **how):
        for number, content in enumerate(contents):
            (tmp_path / f"{number}.json").write_text(json.dumps(content))
        paths = (tmp_path / f"{number}.json" for number in range(len(contents)))
        return kgvqa("ingest", "captions", "home", *paths, on=address, **how)

    return run


def captions(address):
    with address.open() as graph:
        return graph.captions("home", ["1", "2", "3", "9"])


def test_densecap_by_score_with_boxes_in_the_photos_pixels(ingest, address, kgvqa):
    for _ in range(2):
        ingest(DENSECAP)
    assert captions(address) == {
        "1": [Caption("a knife", 2, [1, 2, 11, 7]), Caption("a bed", -1, [0, 0, 40, 30])],
        "2": [Caption("it's '}) //")],
    }
    assert summary(address).captions == 3
    kgvqa("forget", "collection", "home", on=address)
    assert kgvqa("query", "MATCH (c:Caption) RETURN count(c) AS n", "--csv", on=address) == "n\n0\n"


def test_visual_genomes_ids_are_not_taken_for_cocos(ingest, address):
    assert "image_data.json" in ingest(GENOME, fails=True)
    ingest(DENSECAP)
    ingest(GENOME, [{"image_id": 9, "coco_id": 1}, {"image_id": 10, "coco_id": None}])
    assert captions(address) == {"1": [Caption("a pen", None, [1, 2, 4, 6])], "2": [Caption("it's '}) //")]}


def test_an_interrupted_write_is_refused_until_a_sync(ingest, address, kgvqa, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("kgvqa.graph.images._replace_captions", interrupt)
        ingest(DENSECAP, fails=True)
    with pytest.raises(GraphError, match="kgvqa sync home"):
        captions(address)
    kgvqa("sync", on=address)
    assert len(captions(address)) == 2


def test_another_file_is_named(ingest):
    assert "neither DenseCap's" in ingest({"questions": []}, fails=True)


@pytest.mark.real_data
def test_real_files(kgvqa, data):
    files = [data / "formats" / name for name in ("densecap-results.json", "visual-genome-regions.json")]
    regions = json.loads(files[1].read_text())["regions"]
    counts = json.loads(kgvqa("ingest", "captions", "c", *files, "--json"))
    assert counts["captions"] == len(regions) + len(json.loads(files[0].read_text())["results"][0]["captions"])
