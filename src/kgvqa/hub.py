"""Pretrained models from the Hugging Face hub, or from a folder."""

import sys
from typing import Any

import transformers

from kgvqa.errors import InputError, first_line


def load_pretrained(model_class: Any, name: str, reader_class: Any = None) -> tuple[Any, Any]:
    """The model, ready for inference, and its tokenizer or other reader. Only safetensors weights are accepted."""
    transformers.logging.set_verbosity_error()
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    try:
        model = model_class.from_pretrained(name, use_safetensors=True, dtype="float32")
        return model.eval().requires_grad_(False), (reader_class or transformers.AutoTokenizer).from_pretrained(name)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot load the model {name!r}. Check its name and your connection to huggingface.co, "
            f"or give a folder that holds it. ({first_line(error)})"
        ) from error
