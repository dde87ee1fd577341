"""The product as a user installs it. The dependencies are this environment's, to save fetching them again."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parent.parent


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_demo_runs_outside_the_checkout(tmp_path, origin):
    if origin == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT)
        (package,) = tmp_path.glob("*.whl")
    elif (ROOT / ".git").exists() and shutil.which("git"):
        package = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("This is no git checkout.")
    site = tmp_path / "site"
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, package)
    # The demo must leave a configured server alone, so this address, which is none, does no harm.
    environment = os.environ | {"PYTHONPATH": str(site), "KGVQA_GRAPH": "not an address"}
    tour = run(site / "bin" / "kgvqa", "demo", cwd=tmp_path, env=environment)
    assert str(site / "kgvqa" / "demo" / "facts.tsv") in tour
    for expected in (
        "Answer: stir",
        "Answer: mice",
        "cat can catch mice",
        "a tour and no benchmark",
        "kgvqa ingest conceptnet",
    ):
        assert expected in tour


def test_the_compose_file_keeps_neo4j_on_loopback_and_wants_a_password():
    services = yaml.safe_load((ROOT / "docker" / "compose.yaml").read_text())["services"]
    assert all(port.startswith("127.0.0.1:") for port in services["neo4j"]["ports"])
    assert "${NEO4J_PASSWORD:?" in services["neo4j"]["environment"]["NEO4J_AUTH"]
    build = services["kgvqa"]["build"]
    context = ROOT / "docker" / build["context"]
    copies = [
        line.split()[1:-1]
        for line in (context / build["dockerfile"]).read_text().splitlines()
        if line.startswith("COPY")
    ]
    assert copies
    assert all((context / source).exists() for sources in copies for source in sources)
