import json
import shutil

import pytest

from kgvqa.demo import shipped_photo
from kgvqa.ingest import images
from kgvqa.vision.owlvit import OwlVitDetector
from kgvqa.workspace.collection import Description
from kgvqa.workspace.regions import Caption


@pytest.fixture
def photos(tmp_path):
    folder = tmp_path / "photos"
    for name, original in {
        "a/pet.PNG": "chelsea.png",
        "b/pet.png": "horse.png",
        "café.png": "coffee.png",
    }.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(shipped_photo(original), folder / name)
    (folder / "notes.txt").write_text("cat\nhorse\ncup\n")
    (folder / "._café.png").write_text("a resource fork")
    return folder


@pytest.fixture
def ingest(kgvqa, photos):
    options = ["--vocabulary", photos / "notes.txt", "--input-size", 384, "--regions", 4, "--json"]
    return lambda *more, **how: kgvqa("ingest", "images", "home", photos, *options, *more, **how)


def test_an_interrupted_run_goes_on_and_links_its_objects(ingest, kgvqa, workspace, monkeypatch):
    detect, calls = OwlVitDetector.detect, []

    def interrupt_the_third(self, batch):
        calls.append(len(batch))
        if len(calls) == 3:
            raise KeyboardInterrupt
        return detect(self, batch)

    monkeypatch.setattr(images, "PHOTOS_A_BATCH", 1)
    monkeypatch.setattr(OwlVitDetector, "detect", interrupt_the_third)
    ingest(fails=True)
    assert json.loads(ingest()) == {"detected": 1, "already_known": 2, "described": 0, "skipped": []}
    surest = "MATCH (i:Image)-[d:DEPICTS]->(c) WHERE d.score > 0.2 RETURN i.name, c.name ORDER BY i.name"
    assert kgvqa("query", surest, "--csv") == "i.name,c.name\na/pet,cat\nb/pet,horse\ncafé,cup\n"
    kgvqa("forget", "collection", "home")
    info = json.loads(kgvqa("info", "--json"))
    assert (info["images"], info["concepts"], info["collections"]) == (0, 0, {})


def test_bad_photos_are_named_edited_ones_redone_and_detectors_never_mixed(ingest, photos, workspace):
    (photos / "broken.jpg").write_bytes(shipped_photo("rocket.jpg").read_bytes()[:5000])
    shutil.copy(shipped_photo("rocket.jpg"), photos / "café.webp")
    shutil.copy(shipped_photo("rocket.jpg"), photos / "caf\udce9.jpg")
    message = ingest(fails=True)
    assert "broken.jpg" in message
    assert "is not UTF-8" in message
    assert "would both be image 'café'" in message
    assert workspace.collection("home").images() == ["a/pet", "b/pet", "café"]
    assert "another regions" in ingest("--regions", 5, fails=True)
    shutil.copy(photos / "b/pet.png", photos / "a/pet.PNG")
    ingest(fails=True)
    assert workspace.collection("home").labels("a/pet")[0].name == "horse"


def test_a_moved_photo_keeps_its_regions_and_an_edited_one_loses_our_captions(ingest, kgvqa, photos, workspace):
    ingest()
    before = workspace.collection("home")
    labels, ours = before.labels("café"), ("café", "a/pet")
    before.set_captions(
        {name: Description([Caption(name)], None, f"model {before.file(name).digest}") for name in ours}
    )
    shutil.copy(photos / "b/pet.png", photos / "a/pet.PNG")
    ingest()
    assert kgvqa("query", "MATCH (c:Caption) RETURN c.text", "--csv") == "c.text\ncafé\n"
    moved = photos.rename(photos.with_name("moved"))
    assert json.loads(kgvqa("ingest", "images", "home", moved, "--json"))["detected"] == 0
    after = workspace.collection("home")
    assert (after.photo("café"), after.labels("café")) == (moved / "café.png", labels)
    assert (after.features_and_boxes("café")[0] == before.features_and_boxes("café")[0]).all()
