"""Photo files as upright RGB images."""

import hashlib
import os
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from stat import S_ISREG

import numpy as np
from PIL import Image, ImageOps

from kgvqa.errors import InputError, PhotoError, first_line
from kgvqa.text import PHOTO_SUFFIXES

UNREADABLE_SUFFIXES = {".heic", ".heif"}  # Photos all the same, so they are named and not passed over.
MAX_PIXELS = 250_000_000
_TOO_LARGE = f"it has more than {MAX_PIXELS:,} pixels, so scale it down"

if Image.MAX_IMAGE_PIXELS:  # Pillow's own limit would refuse a 200-megapixel phone's photos.
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
    # `upright_rgb` refuses such a photo, in one line.
    warnings.filterwarnings("ignore", f".* exceeds limit of {MAX_PIXELS} ", Image.DecompressionBombWarning)


def photo_digest(path: Path) -> str:
    try:
        if not S_ISREG(path.stat().st_mode):
            raise PhotoError(f"Cannot read the photo {path} (it is no ordinary file).")
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]
    except OSError as error:
        raise PhotoError(f"Cannot read the photo {path} ({error.strerror}).") from error


def read_photo(path: Path) -> Image.Image:
    try:
        with Image.open(path) as stored:
            return upright_rgb(stored)
    except (OSError, ValueError, SyntaxError, PhotoError, Image.DecompressionBombError) as error:
        cause = _TOO_LARGE if isinstance(error, PhotoError | Image.DecompressionBombError) else first_line(error)
        raise PhotoError(f"Cannot read the photo {path} ({cause}).") from error


def pixels_of(path: Path) -> int:
    """From its header alone; 0 if that cannot be read."""
    with suppress(OSError, ValueError, SyntaxError, Image.DecompressionBombError), Image.open(path) as stored:
        return stored.width * stored.height
    return 0


def upright_rgb(stored: Image.Image) -> Image.Image:
    if stored.width * stored.height > MAX_PIXELS:
        raise PhotoError(f"Cannot use the photo: {_TOO_LARGE}.")
    photo = ImageOps.exif_transpose(stored)
    if photo.mode.startswith("I;16"):  # Pillow would clip 16-bit grey to white.
        photo = Image.fromarray((np.asarray(photo) >> 8).astype(np.uint8))
    elif photo.mode in ("F", "I"):  # These have no fixed white.
        grey = np.nan_to_num(np.asarray(photo, np.float32), posinf=0).clip(0)
        white = 1 if grey.max() <= 1 else max(grey.max(), 255)
        photo = Image.fromarray((grey * (255 / white)).round().astype(np.uint8))
    if photo.has_transparency_data:
        photo = Image.alpha_composite(Image.new("RGBA", photo.size, "white"), photo.convert("RGBA"))
    return photo if photo.mode == "RGB" else photo.convert("RGB")


def _files_under(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Links are followed, but not in a circle."""
    if (real := folder.resolve()) in above:
        return
    _, folders, files = next(os.walk(folder), ("", [], []))
    yield from (folder / name for name in files if not name.startswith("."))
    for name in folders:
        if not name.startswith("."):
            yield from _files_under(folder / name, (*above, real))


def photo_paths(folder: Path) -> list[Path]:
    suffixes = PHOTO_SUFFIXES | UNREADABLE_SUFFIXES
    photos = sorted(path for path in _files_under(folder) if path.suffix.lower() in suffixes)
    if not photos:
        raise InputError(f"{folder} holds no photos ({', '.join(sorted(PHOTO_SUFFIXES))}).")
    return photos
