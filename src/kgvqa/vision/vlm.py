"""A vision-language model from the hub that answers in a few words, and says how likely it finds other answers."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from PIL import Image
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModelForImageTextToText, AutoProcessor

from kgvqa.errors import InputError
from kgvqa.hardware import Hardware
from kgvqa.hub import load_pretrained

MAX_TOKENS = 10
_TEXT = "\0"


def load_vlm(name: str, hardware: Hardware) -> tuple[Any, Any]:
    model, processor = load_pretrained(AutoModelForImageTextToText, name, AutoProcessor)
    if hasattr(images := processor.image_processor, "do_image_splitting"):
        images.do_image_splitting = False  # Tiling costs 17 times as much.
    return model.to(hardware.device, hardware.dtype), processor


def chat_prompt(processor: Any, text: str) -> str:
    turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": text}]}
    return str(processor.apply_chat_template([turn], add_generation_prompt=True))


class Vlm:
    """The photo comes first in the prompt, so its state is computed once and serves every question."""

    def __init__(self, name: str, hardware: Hardware) -> None:
        self._hardware = hardware
        self._model, self._processor = load_vlm(name, hardware)
        if not self._processor.chat_template:
            raise InputError(f"{name} has no chat template, so it cannot be asked. Choose an instruction-tuned model.")
        self._before, self._after = chat_prompt(self._processor, _TEXT).split(_TEXT)
        self._tokenizer = self._processor.tokenizer
        ends = self._model.generation_config.eos_token_id
        self._ends = [*(ends if isinstance(ends, list) else [ends]), *self._tokens(".")]

    def _tokens(self, text: str, *, markup: bool = False) -> list[int]:
        """Without `markup`, a user's `<image>` is just text."""
        return list(self._tokenizer(text, add_special_tokens=False, split_special_tokens=not markup)["input_ids"])

    def _continue(self, state: Any, tokens: Tensor, keep: int = 1) -> Tensor:
        """Log-probabilities after each of the last `keep` tokens. It extends `state`."""
        output = self._model(input_ids=tokens.to(self._hardware.device), cache=state, logits_to_keep=keep)
        log_probabilities: Tensor = output.logits.float().log_softmax(-1).cpu()
        return log_probabilities

    @torch.inference_mode()
    def look(self, photo: Image.Image) -> Any:
        """The model's state after the photo."""
        inputs = self._processor(text=[self._before], images=[[photo]], return_tensors="pt")
        inputs = inputs.to(self._hardware.device, self._hardware.dtype)
        return self._model(**inputs, use_cache=True, logits_to_keep=1).cache

    @torch.inference_mode()
    def answer(self, looked: Any, prompt: str, others: Sequence[str]) -> tuple[str, list[float]]:
        """Its own answer; and the log-probability of that, then of each of the others."""
        state = copy.deepcopy(looked)
        asking = self._tokens(prompt) + self._tokens(self._after, markup=True)
        first = self._continue(state, torch.tensor([asking]))[0, 0]
        own, likelihood = self._greedy(copy.deepcopy(state), first)
        if not others:
            return own.strip(), [likelihood]
        # Written as the model writes, or it would judge their spelling.
        lead, capital = own[: len(own) - len(own.lstrip())], not own.lstrip()[:1].islower()
        spelled = [torch.tensor(self._tokens(lead + (each.capitalize() if capital else each))) for each in others]
        state.batch_repeat_interleave(len(others))
        following = self._continue(state, pad_sequence(spelled, batch_first=True), keep=0)
        return own.strip(), [likelihood] + [
            float(
                first[tokens[0]]
                + after[range(len(tokens) - 1), tokens[1:]].sum()
                + self._ending(after[len(tokens) - 1])
            )
            for tokens, after in zip(spelled, following, strict=True)
        ]

    def _ending(self, log_probabilities: Tensor) -> Tensor:
        return log_probabilities[self._ends].logsumexp(0)

    def _greedy(self, state: Any, log_probabilities: Tensor) -> tuple[str, float]:
        tokens: list[int] = []
        total = 0.0
        while len(tokens) < MAX_TOKENS:
            token = int(log_probabilities.argmax())
            in_a_number = token == self._ends[-1] and self._tokenizer.decode(tokens[-1:]).strip().isdecimal()
            if token in self._ends and not in_a_number:
                break
            following = self._continue(state, torch.tensor([[token]]))[0, 0]
            if in_a_number and int(following.argmax()) in self._ends:
                break
            tokens.append(token)
            total += float(log_probabilities[token])
            log_probabilities = following
        return self._tokenizer.decode(tokens, skip_special_tokens=True), total + float(self._ending(log_probabilities))
