"""Weights on disk."""

from collections.abc import Mapping
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import save_file
from torch import Tensor

from kgvqa.files import replacing


def write_tensors(path: Path, tensors: Mapping[str, Tensor], metadata: dict[str, str] | None = None) -> None:
    with replacing(path) as scratch:
        try:
            save_file({name: value.cpu().contiguous() for name, value in tensors.items()}, scratch, metadata)
        except SafetensorError as error:
            raise OSError(f"Cannot write {path}: {error}") from error
