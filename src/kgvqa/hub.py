"""Pretrained models from the Hugging Face hub, or from a folder."""

import sys
from typing import Any

import huggingface_hub
import transformers

from kgvqa.errors import InputError, first_line


def _is_on_the_hub(name: str) -> bool:
    """Asked once: without a connection, transformers would retry each file for half a minute."""
    try:
        return huggingface_hub.file_exists(name, "config.json")
    except Exception:  # A folder's name, or whatever its HTTP library raises.
        return False


def load_pretrained(model_class: Any, name: str, reader_class: Any = None) -> tuple[Any, Any]:
    """The model, ready for inference, and its tokenizer or other reader. Only safetensors weights are accepted."""
    transformers.logging.set_verbosity_error()
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    offline = not _is_on_the_hub(name)
    try:
        reader = (reader_class or transformers.AutoTokenizer).from_pretrained(name, local_files_only=offline)
        model = model_class.from_pretrained(name, use_safetensors=True, dtype="float32", local_files_only=offline)
        return model.eval().requires_grad_(False), reader
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot load the model {name!r}. Check its name and your connection to huggingface.co, "
            f"or give a folder that holds it. ({first_line(error)})"
        ) from error
