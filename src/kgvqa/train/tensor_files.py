"""Weights on disk."""

from collections.abc import Mapping
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from kgvqa.files import intact, replacing


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    """With their metadata."""
    with intact(path, SafetensorError), safe_open(path, "pt") as stored:
        names = stored.keys()
        return {name: stored.get_tensor(name).clone() for name in names}, stored.metadata()


def write_tensors(path: Path, tensors: Mapping[str, Tensor], metadata: dict[str, str] | None = None) -> None:
    with replacing(path) as scratch:
        try:
            save_file({name: value.cpu().contiguous() for name, value in tensors.items()}, scratch, metadata)
        except SafetensorError as error:
            raise OSError(f"Cannot write {path}: {error}") from error
