"""Bottom-up regions from a detectron2 Faster R-CNN, with a C4 or an FPN backbone.

Shapes: P proposals, K classes, D the feature size.
"""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from detectron2 import model_zoo
from detectron2.checkpoint import DetectionCheckpointer
from detectron2.config import get_cfg
from detectron2.data import MetadataCatalog
from detectron2.data.transforms import ResizeShortestEdge
from detectron2.layers import batched_nms
from detectron2.modeling import build_model
from detectron2.structures import Boxes
from detectron2.utils.file_io import PathManager
from PIL import Image
from torch import Tensor

from kgvqa.errors import InputError, first_line
from kgvqa.hardware import Hardware
from kgvqa.pickles import read_pickle
from kgvqa.text import concept_name
from kgvqa.vision.settings import DETECTRON2, DetectorSettings
from kgvqa.workspace.regions import Extractor, Regions

REGIONS = 100
MIN_SCORE = 0.2  # Bottom-up attention's threshold.


class DetectronDetector:
    """One region a proposal, under its best class, as in bottom-up attention. It always computes in fp32."""

    def __init__(self, settings: DetectorSettings, hardware: Hardware) -> None:
        name = settings.model.removeprefix(DETECTRON2)
        config, name, published_weights = _read_config(name)
        config.MODEL.DEVICE = str(hardware.device)
        if not (weights := settings.weights or published_weights):
            raise InputError(f"{name} is not in detectron2's model zoo, so give its --weights.")
        heads = config.MODEL.ROI_HEADS
        if config.MODEL.META_ARCHITECTURE != "GeneralizedRCNN" or heads.NAME not in (
            "Res5ROIHeads",
            "StandardROIHeads",
        ):
            raise InputError(f"{name} is no Faster or Mask R-CNN with a C4 or FPN box head. Choose one that is.")
        self._model = build_model(config).eval()
        digest = _load_weights(self._model, weights)
        size = settings.input_size or config.INPUT.MIN_SIZE_TEST
        self._resize = ResizeShortestEdge([size, size], config.INPUT.MAX_SIZE_TEST)
        self._bgr, self._max_overlap = config.INPUT.FORMAT == "BGR", heads.NMS_THRESH_TEST
        self.extractor = Extractor(
            kind="detectron2",
            model=DETECTRON2 + name,
            weights=str(Path(weights).resolve()) if Path(weights).exists() else weights,
            weights_digest=digest,
            input_size=size,
            regions=settings.regions or REGIONS,
            min_regions=settings.min_regions,
            min_score=MIN_SCORE if settings.min_score is None else settings.min_score,
            feature_size=self._model.roi_heads.box_predictor.cls_score.in_features,
            vocabulary=_class_names(config, settings.vocabulary),
        )

    def detect(self, photos: Sequence[Image.Image]) -> list[Regions]:
        return [self._detect(photo) for photo in photos]  # In a batch, padding would change the features.

    @torch.inference_mode()
    def _detect(self, photo: Image.Image) -> Regions:
        pixels = np.asarray(photo)[:, :, ::-1] if self._bgr else np.asarray(photo)
        pixels = self._resize.get_transform(pixels).apply_image(np.ascontiguousarray(pixels))
        images = self._model.preprocess_image([{"image": torch.tensor(pixels).permute(2, 0, 1).float()}])
        maps = self._model.backbone(images.tensor)
        proposals, _ = self._model.proposal_generator(images, maps)
        features = self._pooled(maps, [proposals[0].proposal_boxes])  # (P, D)

        predictor = self._model.roi_heads.box_predictor
        predictions = predictor(features)
        scores, classes = predictor.predict_probs(predictions, proposals)[0][:, :-1].max(1)  # The last is background.
        by_class = predictor.predict_boxes(predictions, proposals)[0].unflatten(1, (-1, 4))  # (P, K or 1, 4)
        boxes = Boxes(by_class[torch.arange(len(classes)), classes.clamp(max=by_class.shape[1] - 1)])
        boxes.clip(pixels.shape[:2])
        kept, scores = self._choose(boxes, scores, classes)
        boxes.scale(photo.width / pixels.shape[1], photo.height / pixels.shape[0])
        return Regions(
            *photo.size,
            boxes=boxes.tensor[kept].cpu().numpy(),
            labels=[self.extractor.vocabulary[at] for at in classes[kept].tolist()],
            scores=scores.cpu().numpy(),
            features=features[kept].half().cpu().numpy(),
        )

    def _pooled(self, maps: dict[str, Tensor], boxes: list[Any]) -> Tensor:
        heads = self._model.roi_heads
        if hasattr(heads, "res5"):
            pooled: Tensor = heads.res5(heads.pooler([maps[name] for name in heads.in_features], boxes)).mean((2, 3))
        else:
            pooled = heads.box_head(heads.box_pooler([maps[name] for name in heads.box_in_features], boxes)).flatten(1)
        return pooled

    def _choose(self, boxes: Any, scores: Tensor, classes: Tensor) -> tuple[Tensor, Tensor]:
        """The distinct boxes, the surest first, and their scores. Overlapping ones make up the number, at 0."""
        usable = boxes.nonempty().nonzero()[:, 0]
        distinct = usable[batched_nms(boxes.tensor[usable], scores[usable], classes[usable], self._max_overlap)]
        others = usable[~torch.isin(usable, distinct)]
        ranked = torch.cat([distinct, others[scores[others].argsort(descending=True, stable=True)]])
        kept = ranked[: self.extractor.region_count(scores[distinct].tolist())]
        return kept, scores[kept] * torch.isin(kept, distinct)


def _read_config(name: str) -> tuple[Any, str, str | None]:
    """The config, its lasting name, and the address of its weights if it is the model zoo's."""
    config = get_cfg()
    try:
        if Path(name).is_file():
            config.merge_from_file(name, allow_unsafe=False)
            return config, str(Path(name).resolve()), None
        name = name.removesuffix(".yaml") + ".yaml"
        config.merge_from_file(model_zoo.get_config_file(name))
        return config, name, model_zoo.get_checkpoint_url(name)
    except Exception as error:  # It raises whatever YAML, its own asserts and the zoo do.
        raise InputError(
            f"{name} is neither a detectron2 config nor a model-zoo name such as "
            f"COCO-Detection/faster_rcnn_R_50_FPN_3x ({first_line(error)})."
        ) from error


def _load_weights(model: Any, weights: str) -> str:
    """detectron2's own loader would run a pickle's code, and only warn of weights that do not fit."""
    try:
        path = Path(PathManager.get_local_path(weights))
        with path.open("rb") as stream:
            digest = hashlib.file_digest(stream, "sha256").hexdigest()[:16]
            stream.seek(0)
            if path.suffix == ".pkl":
                stored = read_pickle(stream)
            elif path.suffix == ".safetensors":
                stored = safetensors.torch.load_file(path)
            else:
                stored = torch.load(stream, "cpu", weights_only=True)
        checkpoint = {"model": stored.get("model", stored), "matching_heuristics": stored.get("matching_heuristics")}
        misfits = DetectionCheckpointer(model)._load_model(checkpoint)
    except Exception as error:  # Each of the three formats, and the download, has errors of its own.
        raise InputError(
            f"Cannot load the weights {weights} ({first_line(error)}). Give a file with --weights."
        ) from error
    if missing := misfits.missing_keys + [name for name, *_ in misfits.incorrect_shapes]:
        raise InputError(f"{weights} lacks {len(missing)} weights of this config, such as {missing[0]}. Do they match?")
    return digest


def _class_names(config: Any, given: list[str] | None) -> list[str]:
    trained_on = next(iter(config.DATASETS.TRAIN), None)
    names = given or (trained_on and MetadataCatalog.get(trained_on).get("thing_classes")) or []
    if len(names) != (classes := config.MODEL.ROI_HEADS.NUM_CLASSES):
        raise InputError(f"The model has {classes} classes. Name them, in order, in a --vocabulary of as many lines.")
    return list(map(concept_name, names))
