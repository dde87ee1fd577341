import os

import numpy as np
import pytest
from PIL import Image

from kgvqa.errors import PhotoError
from kgvqa.vision.photos import photo_digest, photo_paths, read_photo
from kgvqa.vision.vocabulary import read_vocabulary


@pytest.mark.parametrize(
    ("photo", "name", "colour"),
    [
        (Image.new("L", (4, 4), 100), "grey.png", (100, 100, 100)),
        (Image.fromarray(np.full((4, 4), 100 * 257, np.uint16)), "deep.png", (100, 100, 100)),
        (Image.new("RGBA", (4, 4), (9, 9, 9, 0)), "clear.png", (255, 255, 255)),
        (Image.new("F", (4, 4), 100 / 255), "float.tif", (100, 100, 100)),
        (Image.new("CMYK", (4, 4), (0, 255, 255, 0)), "print.tif", (255, 0, 0)),
        (Image.new("RGBA", (4, 4), (9, 9, 9, 0)), "clear.WEBP", (255, 255, 255)),
    ],
)
def test_any_mode_becomes_the_colour_that_a_viewer_shows(tmp_path, photo, name, colour):
    photo.save(tmp_path / name)
    assert read_photo(tmp_path / name).getpixel((0, 0)) == colour


def test_a_rotated_photo_is_read_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (40, 20)).save(tmp_path / "phone.jpg", exif=exif)
    assert read_photo(tmp_path / "phone.jpg").size == (20, 40)


def test_links_in_a_circle_and_pipes_among_photos(tmp_path):
    (tmp_path / "real").mkdir()
    Image.new("L", (4, 4)).save(tmp_path / "real" / "a.png")
    for name, target in {"again": ".", "real/up": "..", "other": "real", "me.jpg": "me.jpg"}.items():
        (tmp_path / name).symlink_to(target)
    os.mkfifo(tmp_path / "pipe.jpg")
    assert photo_paths(tmp_path) == [tmp_path / name for name in ("me.jpg", "other/a.png", "pipe.jpg", "real/a.png")]
    for name in ("me.jpg", "pipe.jpg"):
        with pytest.raises(PhotoError, match=name):
            photo_digest(tmp_path / name)


def test_vocabularies(tmp_path):
    assert len(set(read_vocabulary())) >= 1000
    (path := tmp_path / "names.txt").write_bytes(b'\xef\xbb\xbf# mine\r\nCat;;\r\n\r\ncat\r\n"television,tv"\r\n')
    assert read_vocabulary(path) == ["cat", "cat", "television,tv"]
