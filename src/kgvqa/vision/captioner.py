"""Short descriptions of a photo and of its surest regions, from any image-text model on the hub."""

import re

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from kgvqa.hardware import Hardware
from kgvqa.vision.vlm import chat_prompt, load_vlm
from kgvqa.workspace.regions import Caption

PROMPT = "Describe this image in one short sentence."
REGIONS = 4
MAX_TOKENS = 24
MIN_SIDE = 0.15  # Of the photo's. A smaller crop is a blur, and gets an invented description.
MAX_AREA = 0.8  # A larger one repeats the whole photo.

_PREAMBLE = re.compile(
    r"^(in )?(this|the) (image|picture|photo),? ((we|i|you) can see|there (is|are)|shows|depicts|is of) ", re.IGNORECASE
)


class Captioner:
    def __init__(self, name: str, hardware: Hardware) -> None:
        self.name, self._hardware = name, hardware
        self._model, self._processor = load_vlm(name, hardware)

    def describe(self, photo: Image.Image, boxes: NDArray[np.float32]) -> list[Caption]:
        """The whole photo comes first. A score is the mean probability of the caption's tokens."""
        sides = (boxes[:, 2:] - boxes[:, :2]) / photo.size
        worthwhile = boxes[(sides.min(1) >= MIN_SIDE) & (sides.prod(1) <= MAX_AREA)][:REGIONS]
        chosen = [[0.0, 0.0, float(photo.width), float(photo.height)], *worthwhile.round().tolist()]
        written = self._write([photo.crop((left, top, right, bottom)) for left, top, right, bottom in chosen])
        return [Caption(text, score, box) for (text, score), box in zip(written, chosen, strict=True) if text]

    @torch.inference_mode()
    def _write(self, crops: list[Image.Image]) -> list[tuple[str, float]]:
        processor = self._processor
        if processor.chat_template:
            prompts = [chat_prompt(processor, PROMPT)] * len(crops)
            inputs = processor(
                text=prompts, images=[[crop] for crop in crops], padding=True, padding_side="left", return_tensors="pt"
            )
        else:  # A plain captioning model takes no prompt.
            inputs = processor(images=crops, return_tensors="pt")
        output = self._model.generate(
            **inputs.to(self._hardware.device, self._hardware.dtype),
            max_new_tokens=MAX_TOKENS,
            do_sample=False,
            num_beams=1,
            output_scores=True,
            return_dict_in_generate=True,
        )
        tokens = output.sequences[:, -len(output.scores) :]
        chances = torch.stack(output.scores, 1).float().softmax(-1).gather(2, tokens[..., None])[..., 0]
        spoken = ~torch.isin(tokens, tokens.new_tensor(processor.tokenizer.all_special_ids))
        scores = ((chances * spoken).sum(1) / spoken.sum(1).clamp(min=1)).tolist()
        texts = processor.batch_decode(tokens, skip_special_tokens=True)
        return [(gist(text), round(score, 4)) for text, score in zip(texts, scores, strict=True)]


def gist(text: str) -> str:
    """The first sentence, without the preamble that would use up CoIn's 40 words and make all captions look alike."""
    return _PREAMBLE.sub("", " ".join(text.split()).partition(". ")[0].rstrip("."))
