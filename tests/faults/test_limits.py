"""What lies beyond a stated limit is refused in one line, within a memory cap that reading it whole would break."""

import gzip
import os
import resource
import socket
import struct
import subprocess
import sys
import zlib

import pytest
from PIL import Image
from samples import load

from kgvqa.errors import PhotoError
from kgvqa.vision.photos import read_photo

pytestmark = pytest.mark.slow
CAP = 3 << 30


def refusal(workspace, *line, cap=None, **environment):
    done = subprocess.run(
        [sys.executable, "-m", "kgvqa", "--workspace", workspace.folder, *line],
        capture_output=True,
        text=True,
        timeout=90,
        env=os.environ | {"OMP_NUM_THREADS": "1"} | environment,
        preexec_fn=cap and (lambda: resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))),
    )
    assert done.returncode == 1
    (message,) = done.stderr.splitlines()
    return message


@pytest.fixture(scope="module")
def endless_line(tmp_path_factory):
    """4 GB, packed."""
    (path := tmp_path_factory.mktemp("endless") / "file.gz").write_bytes(gzip.compress(b"x" * (1 << 24)) * 256)
    return path


@pytest.mark.parametrize("line", ["facts", "conceptnet", "labels home", "features home", "questions home"])
def test_an_endless_line(workspace, endless_line, line):
    assert "line 1: longer than" in refusal(workspace, "ingest", *line.split(), endless_line, cap=CAP)


def claiming(path, width, height):
    """A PNG whose header gives that size."""
    Image.new("RGB", (1, 1)).save(path)
    stored = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", width, height) + stored[24:29]
    path.write_bytes(stored[:12] + header + struct.pack(">I", zlib.crc32(header)) + stored[33:])
    return path


@pytest.mark.parametrize("side", [16_000, 60_000])
def test_a_huge_photo(embedded, workspace, tmp_path, side):
    load(embedded, [("cat", "IsA", "pet")])
    photo = claiming(tmp_path / "huge.png", side, side)
    assert "scale it down" in refusal(workspace, "ask", photo, "What is it?", cap=CAP)


def test_a_200_megapixel_photo_is_within_the_limit(tmp_path):
    with pytest.raises(PhotoError, match="truncated"):
        read_photo(claiming(tmp_path / "phone.png", 16_320, 12_240))


def test_a_long_question(kgvqa, tmp_path):
    long = "why " * 501
    assert "Keep it to 2,000" in kgvqa("ask", "photo.jpg", long, fails=True)
    (table := tmp_path / "asked.csv").write_text(f"image,question\n1,Why?\n2,{long}\n")
    assert "line 3: The question has" in kgvqa("ingest", "questions", "home", table, fails=True)


def test_a_model_that_cannot_be_downloaded(workspace, tmp_path):
    Image.new("RGB", (9, 9)).save(tmp_path / "photo.png")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}", "HF_HOME": str(tmp_path / "hub")}
        assert "Cannot load the model" in refusal(workspace, "ingest", "images", "home", tmp_path, **hub)
