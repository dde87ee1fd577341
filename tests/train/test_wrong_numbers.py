"""Faults that give a number and no sign. test_training.py has the refusals that need only its toy world."""

import json
import math
import shutil

import numpy as np
import pytest
from samples import COLOURS, USES, add_collection, add_toy_world, load

from kgvqa.train.inference import CPU_BATCH
from kgvqa.workspace.split import Question, Split


@pytest.fixture
def train(kgvqa, embedded):
    glove = add_toy_world(embedded)

    def run(model, split, *options, **how):
        words = [] if model == "reasoner" else ["--word-vectors", glove]
        line = ["train", model, "--train", split, "--preset", "tiny", "--epochs", 2, "--run", "run", "--json"]
        return kgvqa(*line, *words, *options, **how)

    return run


def add_split(workspace, name, images, collection=None):
    asked = [Question(image, image, f"What colour is {name}?", [COLOURS[int(image) % 4]] * 10) for image in images]
    Split(name, collection or name, asked).write(workspace.split_path(name))


@pytest.mark.usefixtures("warm")
@pytest.mark.parametrize("model", ["kan", "coin --knowledge labels", "reasoner"])
def test_any_number_of_boxes_objects_without_facts_and_a_last_small_batch(train, kgvqa, workspace, model):
    rng, counts = np.random.default_rng(0), [0, 3, 101] * (CPU_BATCH // 3 + 1)
    images = {str(at): (["pen" if at % 2 else "nothing known"] * n, rng.random((n, 8))) for at, n in enumerate(counts)}
    add_collection(workspace, "odd", images)
    add_split(workspace, "odd", images)
    add_split(workspace, "other", images, "odd")
    name, *options = model.split()
    report = json.loads(train(name, "odd", "--val", "other", *options))
    assert list(report["val"]["per_question"]) == list(images)
    assert len(images) % CPU_BATCH
    for image in "012":
        answer = json.loads(kgvqa("ask", f"odd:{image}", "What colour is it?", "--run", "run", "--json"))
        assert math.isfinite(answer["confidence"])
        assert len(answer["objects"]) == counts[int(image)]


def test_a_detector_with_another_vocabulary_is_refused(train, kgvqa, workspace):
    train("kan", "toy/train")
    add_collection(workspace, "other", {"1": (["pen"], [1] * 8)}, vocabulary=sorted(USES))
    add_split(workspace, "other", ["1"])
    assert "another vocabulary" in kgvqa("evaluate", "run", "other", fails=True)


def test_a_run_keeps_its_own_words_and_answers(train, kgvqa, workspace):
    train("kan", "toy/train")
    before = kgvqa("evaluate", "run", "toy/val", "--json")
    add_split(workspace, "toy/train", "123", "toy")
    (workspace.folder / "glove.txt").unlink()
    assert kgvqa("evaluate", "run", "toy/val", "--json") == before


@pytest.mark.usefixtures("warm")
@pytest.mark.parametrize("model", ["kan", "reasoner"])
def test_knowledge_needs_labels(train, kgvqa, workspace, tmp_path, model):
    for image in range(8):
        np.save(tmp_path / f"{image}.npy", np.ones((3, 8)))
    kgvqa("ingest", "features", "bare", *tmp_path.glob("*.npy"))
    add_split(workspace, "bare", "01234567")

    assert "kgvqa ingest labels" in train(model, "bare", fails=True)
    assert json.loads(train(model, "bare", "--knowledge", "none"))["trained_on"] == 8


def test_words_that_look_like_missing_values_are_concepts_labels_and_answers(address, kgvqa, workspace, tmp_path):
    names = ["nan", "none", "null", "true", "u.s.a."]
    load(address, [("cat", "IsA", "pet")])
    files = {
        "facts": ["head,relation,tail", *(f"{name},IsA,{name} thing" for name in names)],
        "labels odd": ["image,label", *(f"1,{name}" for name in names)],
        "questions odd": ["image,question,answer", *(f"1,Why {name}?,{name}" for name in names)],
    }
    for line, rows in files.items():
        (path := tmp_path / "table.csv").write_text("\n".join(rows))
        kgvqa("ingest", *line.split(), path, on=address)
    assert json.loads(kgvqa("retrieve", "odd", "1", "Why?", "--json", on=address))["implicit"] == names
    assert [question.answers for question in workspace.split("odd").questions] == [[name] for name in names]


@pytest.mark.real_data
def test_okvqas_val_overlaps_coco_minis_train(kgvqa, data):
    kgvqa("ingest", "labels", "okvqa", data / "okvqa" / "labels.jsonl")
    for split, folder in (("coco-mini/train", "coco-mini"), ("okvqa/val", "okvqa")):
        files = (data / folder).glob(f"{split.partition('/')[2]}_*.json.gz")
        kgvqa("ingest", "questions", split, *files, "--images", "okvqa")
    line = ["train", "kan", "--train", "coco-mini/train", "--val", "okvqa/val", "--only-with-photos", "--run", "kan"]
    assert "480 of the 2,502 questions of okvqa/val are training questions" in kgvqa(*line, fails=True)


def test_captions_are_not_lost_in_a_move_to_another_graph(embedded, kgvqa, workspace, tmp_path):
    add_toy_world(embedded)
    (captions := tmp_path / "captions.json").write_text('{"results": [{"img_name": 1, "captions": ["a pen"]}]}')
    kgvqa("ingest", "captions", "toy", captions)
    shutil.rmtree(workspace.graph_path.parent)
    load(embedded, [("pen", "UsedFor", "writing")])
    assert "kgvqa sync toy" in kgvqa("train", "reasoner", "--train", "toy/train", "--run", "run", fails=True)
