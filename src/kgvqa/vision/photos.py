"""Photo files as upright RGB images."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from kgvqa.errors import InputError, first_line


def read_photo(path: Path) -> Image.Image:
    try:
        with Image.open(path) as stored:
            photo = ImageOps.exif_transpose(stored)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read the photo {path} ({first_line(error)}).") from error
    if photo.mode.startswith("I;16"):  # Pillow would clip 16-bit grey to white.
        photo = Image.fromarray((np.asarray(photo) >> 8).astype(np.uint8))
    if photo.has_transparency_data:
        photo = Image.alpha_composite(Image.new("RGBA", photo.size, "white"), photo.convert("RGBA"))
    return photo.convert("RGB")
