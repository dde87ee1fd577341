import numpy as np
import pytest
import torch
from transformers import AutoProcessor, OwlViTForObjectDetection

from kgvqa.demo import shipped_photo
from kgvqa.errors import InputError
from kgvqa.hardware import choose_hardware
from kgvqa.vision.owlvit import OwlVitDetector, distinct_boxes
from kgvqa.vision.photos import read_photo
from kgvqa.vision.settings import DEFAULT_DETECTOR, DetectorSettings

NAMES = ["cat", "cup", "spoon", "saucer", "bus"]


def detector(cache, precision="fp32", **settings):
    return OwlVitDetector(DetectorSettings(vocabulary=NAMES, **settings), cache, choose_hardware("cpu", precision))


def test_at_the_models_own_size_it_gives_what_transformers_gives(tmp_path):
    photo = read_photo(shipped_photo("coffee.png"))
    (ours,) = detector(tmp_path, input_size=768).detect([photo])
    processor = AutoProcessor.from_pretrained(DEFAULT_DETECTOR)
    with torch.no_grad():
        inputs = processor(text=[[f"a photo of a {name}" for name in NAMES]], images=photo, return_tensors="pt")
        outputs = OwlViTForObjectDetection.from_pretrained(DEFAULT_DETECTOR)(**inputs)
    (stock,) = processor.post_process_grounded_object_detection(outputs, 0, [(photo.height, photo.width)])
    assert {"cup", "spoon"} <= set(ours.labels[:4])
    assert ours.scores[0] == pytest.approx(stock["scores"].max().item(), abs=0.01)
    for at in range(3):
        patch = (stock["boxes"] - torch.from_numpy(ours.boxes[at])).abs().sum(1).argmin()
        assert ours.labels[at] == NAMES[stock["labels"][patch]]
        np.testing.assert_allclose(ours.boxes[at], stock["boxes"][patch], atol=2)
        assert np.corrcoef(ours.features[at], outputs.image_embeds.flatten(0, 2)[patch])[0, 1] > 0.999


def test_batch_mates_and_bf16_leave_the_best_region_as_it_is(tmp_path):
    cat, coffee = (read_photo(shipped_photo(name)) for name in ("chelsea.png", "coffee.png"))
    exact = detector(tmp_path, input_size=384)
    (alone,), (_, together) = exact.detect([cat]), exact.detect([coffee, cat])
    assert (alone.labels[0], alone.features.shape, alone.labels) == ("cat", (36, 768), together.labels)
    np.testing.assert_allclose(alone.features, together.features, atol=0.01)
    (quick,) = detector(tmp_path, "bf16", input_size=384).detect([cat])
    assert quick.labels[0] == "cat"
    assert np.corrcoef(quick.features[0], alone.features[0])[0, 1] > 0.99


def test_overlapping_boxes_are_one_region():
    boxes = np.float32([[0, 0, 10, 10], [0, 0, 10, 9], [0, 0, 10, 4], [20, 20, 30, 30]])
    scores = np.float32([0.5, 0.9, 0.4, 0.1])
    assert (distinct_boxes(boxes, scores, 9), distinct_boxes(boxes, scores, 2)) == ([1, 2, 3], [1, 2])


def test_a_model_that_cannot_be_loaded_is_named(tmp_path):
    with pytest.raises(InputError, match="Cannot load the model"):
        detector(tmp_path, model=str(tmp_path))
