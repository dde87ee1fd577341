"""Against detectron2's own forward pass. The weights are random, since the model zoo's need its host."""

import importlib.util
import json
import os
import pickle
import shutil

import numpy as np
import pytest
import torch

from kgvqa.demo import shipped_photo
from kgvqa.vision.photos import read_photo

INSTALLED = importlib.util.find_spec("detectron2") is not None
C4, FPN = "COCO-Detection/faster_rcnn_R_50_C4_1x", "COCO-Detection/faster_rcnn_R_50_FPN_1x"


@pytest.fixture
def ingest(kgvqa, tmp_path):
    (tmp_path / "photos").mkdir()
    shutil.copy(shipped_photo("coffee.png"), tmp_path / "photos")
    return lambda name, *options, **how: kgvqa("ingest", "images", name, tmp_path / "photos", *options, **how)


@pytest.fixture
def reference(tmp_path):
    if not INSTALLED and not os.environ.get("KGVQA_NEEDS_DETECTRON2"):
        pytest.skip("detectron2 is not installed. .ci/run has an environment with it.")
    from detectron2 import model_zoo
    from detectron2.engine import DefaultPredictor

    def make(name):
        """Writes the config and the weights, and gives a predictor that reports every box and class."""
        config = model_zoo.get_config(f"{name}.yaml")
        config.merge_from_list(["MODEL.DEVICE", "cpu", "MODEL.WEIGHTS", "", "INPUT.MIN_SIZE_TEST", 256])
        config.MODEL.RPN.POST_NMS_TOPK_TEST = 120
        (tmp_path / "config.yaml").write_text(config.dump())
        config.merge_from_list(["MODEL.ROI_HEADS.SCORE_THRESH_TEST", 0.0, "MODEL.ROI_HEADS.NMS_THRESH_TEST", 1.0])
        config.TEST.DETECTIONS_PER_IMAGE = 120 * 80
        torch.manual_seed(0)
        predictor = DefaultPredictor(config)
        for key, value in predictor.model.state_dict().items():  # Or the untrained activations would explode.
            if key.endswith(("conv3.norm.weight", "stem.conv1.norm.weight")):
                value.fill_(0.1 if "conv3" in key else 0.02)
            elif key.endswith(("cls_score.weight", "bbox_pred.weight")):
                value.mul_(8)
        weights = predictor.model.state_dict()
        torch.save({"model": weights}, tmp_path / "weights.pth")
        as_in_the_zoo = {"model": {key: value.numpy() for key, value in weights.items()}, "__author__": "a test"}
        (tmp_path / "weights.pkl").write_bytes(pickle.dumps(as_in_the_zoo, 2))
        return predictor

    return make


@pytest.mark.detectron2
@pytest.mark.parametrize(("name", "suffix", "size"), [(C4, "pth", 2048), (FPN, "pkl", 1024)])
def test_boxes_labels_and_features_are_detectron2s_own(ingest, reference, workspace, tmp_path, name, suffix, size):
    predictor, pooled = reference(name), []
    head = predictor.model.roi_heads.box_predictor
    head.register_forward_pre_hook(lambda _, inputs: pooled.append(inputs[0]))
    theirs = predictor(np.asarray(read_photo(shipped_photo("coffee.png")))[:, :, ::-1])["instances"]
    their_names = [predictor.metadata.thing_classes[at] for at in theirs.pred_classes]
    detector = ["--detector", f"detectron2:{tmp_path / 'config.yaml'}", "--weights", tmp_path / f"weights.{suffix}"]
    ingest("fixed", *detector, "--min-score", 0)
    collection = workspace.collection("fixed")
    (features, boxes), labels = collection.features_and_boxes("coffee"), collection.labels("coffee")
    assert features.shape == (100, size)
    assert (labels[0].name, labels[0].score) == (their_names[0], pytest.approx(theirs.scores[0].item(), abs=1e-3))
    proposals = set()
    for feature, box, label in zip(features, boxes, labels, strict=True):
        proposals.add(proposal := int((pooled[0] - torch.tensor(feature)).abs().sum(1).argmin()))
        score = head.cls_score(pooled[0][proposal]).softmax(0)[:-1].max().item()
        assert label.score in (0, pytest.approx(score, abs=1e-3))  # 0 marks a box that repeats a surer one.
        same = ((theirs.pred_boxes.tensor - torch.tensor(box)).abs().amax(1) < 0.01) & (
            (theirs.scores - score).abs() < 1e-3
        )
        assert label.name in {their_names[at] for at in same.nonzero()[:, 0]}
        np.testing.assert_allclose(feature, pooled[0][proposal], rtol=2e-3, atol=1e-3)
    assert len(proposals) == 100
    assert [label.score for label in labels] == sorted((label.score for label in labels), reverse=True)

    between = (labels[11].score + labels[12].score) / 2
    for number, (score, least, expected) in enumerate([(1, 10, 10), (between, 5, 12)]):
        ingest(f"adaptive{number}", *detector, "--min-regions", least, "--min-score", score)
        assert len(workspace.collection(f"adaptive{number}").features_and_boxes("coffee")[0]) == expected


@pytest.mark.detectron2
def test_a_zoo_name_serves_as_config_and_the_run_answers_on_a_new_photo(ingest, reference, kgvqa, tmp_path):
    reference(FPN)
    weights = ["--weights", tmp_path / "weights.pth", "--input-size", 128]
    assert "weights of this config" in ingest("c4", "--detector", f"detectron2:{C4}", *weights, fails=True)
    assert "model-zoo name" in ingest("none", "--detector", "detectron2:absent", *weights, fails=True)
    ingest("zoo", "--detector", f"detectron2:{FPN}", *weights)
    (tmp_path / "q.csv").write_text("image,question,answer\ncoffee,What is it?,cup\ncoffee,Is it hot?,yes\n")
    (tmp_path / "glove.txt").write_text("what 1 0\nhot 0 1\n")
    kgvqa("ingest", "questions", "zoo/train", tmp_path / "q.csv")
    options = ["--preset", "tiny", "--knowledge", "none", "--word-vectors", tmp_path / "glove.txt"]
    kgvqa("train", "coin", "--train", "zoo/train", "--run", "ban", *options)
    new, known = (
        kgvqa("ask", photo, "What is it?", "--run", "ban", "--json")
        for photo in (shipped_photo("coffee.png"), "zoo:coffee")
    )
    assert json.loads(new) | {"photo": "zoo:coffee"} == json.loads(known)


@pytest.mark.skipif(INSTALLED, reason="detectron2 is installed.")
def test_without_the_library_the_message_says_how_to_get_it(ingest):
    assert "conda-forge" in ingest("photos", "--detector", f"detectron2:{FPN}", fails=True)
