import gzip
import hashlib
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from samples import edge

from kgvqa.errors import InputError
from kgvqa.ingest import conceptnet
from kgvqa.ingest.download import RemoteFile, download

CONTENT = gzip.compress("".join(edge("IsA", f"/c/en/n{n}", "/c/en/number") for n in range(500)).encode())


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        start = int(self.headers["Range"].removeprefix("bytes=").rstrip("-"))
        self.server.starts.append(start)
        body = CONTENT[start:] if self.server.honours_ranges else CONTENT
        self.send_response(206 if self.server.honours_ranges else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: self.server.cut_at])

    def log_message(self, *_):
        pass


@pytest.fixture
def host():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.starts, server.honours_ranges, server.cut_at = [], True, None
        url = f"http://127.0.0.1:{server.server_port}/dump.csv.gz"
        server.file = RemoteFile(url=url, size=len(CONTENT), sha256=hashlib.sha256(CONTENT).hexdigest())
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("honours_ranges", [True, False])
def test_a_broken_download_goes_on_where_it_stopped(host, tmp_path, honours_ranges):
    host.cut_at, host.honours_ranges = 300, honours_ranges
    with pytest.raises(InputError, match="Run the command again"):
        download(host.file, tmp_path)
    assert not (tmp_path / "dump.csv.gz").exists()
    host.cut_at = None
    assert download(host.file, tmp_path).read_bytes() == CONTENT
    download(host.file, tmp_path)
    assert host.starts == [0, 300]


def test_a_wrong_checksum_is_refused_and_not_resumed(host, tmp_path):
    with pytest.raises(InputError, match="wrong checksum"):
        download(replace(host.file, sha256="0" * 64), tmp_path)
    assert download(host.file, tmp_path).read_bytes() == CONTENT
    assert host.starts == [0, 0]


def test_ingest_without_a_file_downloads(host, kgvqa, monkeypatch):
    monkeypatch.setattr(conceptnet, "OFFICIAL_DUMP", host.file)
    assert "500 facts added" in kgvqa("ingest", "conceptnet")
