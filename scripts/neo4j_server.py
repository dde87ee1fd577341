"""A real Neo4j Community server on loopback, from Maven's artifacts: for `make neo4j`, and for the tests.

It needs Java 17 or 21 and Maven, and nothing beyond Python's standard library.
"""

import argparse
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

POM = Path(__file__).with_name("pom.xml")
STATE = POM.parent.parent / ".neo4j"
START_SECONDS = 180

CONFIG = """\
server.default_listen_address=127.0.0.1
server.default_advertised_address=127.0.0.1
server.bolt.enabled=true
server.bolt.listen_address=127.0.0.1:{port}
server.bolt.advertised_address=127.0.0.1:{port}
server.bolt.telemetry.enabled=false
server.http.enabled=false
server.https.enabled=false
dbms.security.auth_enabled=true
dbms.security.allow_csv_import_from_file_urls={csv}
server.directories.import=import
dbms.usage_report.enabled=false
server.memory.pagecache.size=1g
db.memory.transaction.max=1g
db.tx_log.rotation.retention_policy=keep_none
"""


def jars() -> Path:
    folder = STATE / "lib"
    if missing := [tool for tool in ("java", "mvn") if not shutil.which(tool)]:
        raise RuntimeError(f"Neo4j needs {' and '.join(missing)} on PATH. Install Java 17 or 21, and Maven.")
    fetched_for = folder / POM.name
    if not fetched_for.exists() or fetched_for.read_bytes() != POM.read_bytes():
        print("Fetching Neo4j with Maven.", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        goal = ["dependency:copy-dependencies", "-DincludeScope=runtime", f"-DoutputDirectory={folder}"]
        subprocess.run(["mvn", "--quiet", "--batch-mode", "--file", POM, *goal], check=True)
        shutil.copy(POM, fetched_for)
    return folder


def java() -> list[str]:
    return ["java", "-Xmx2g", "-cp", f"{jars()}/*"]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return int(free.getsockname()[1])


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running_server(home: Path, port: int, password: str, *, csv: bool = False) -> Iterator["subprocess.Popen[bytes]"]:
    """The password is set on the first start in `home` only. With `csv`, LOAD CSV may read `home`/import."""
    if _listens(port):
        raise RuntimeError(f"Port {port} is taken. Stop what uses it, or choose another with NEO4J_PORT.")
    conf, log = home / "conf", home / "logs" / "console.log"
    for folder in (conf, log.parent):
        folder.mkdir(parents=True, exist_ok=True)
    (conf / "neo4j.conf").write_text(CONFIG.format(port=port, csv=str(csv).lower()))
    if not (home / "data" / "dbms" / "auth.ini").exists():
        # From a file of arguments, so that the password is not in the list of processes.
        arguments = conf / "arguments"
        arguments.touch(0o600)
        escaped = password.replace("\\", "\\\\").replace('"', '\\"')
        arguments.write_text(f'org.neo4j.cli.AdminTool dbms set-initial-password -- "{escaped}"')
        environment = os.environ | {"NEO4J_HOME": str(home), "NEO4J_CONF": str(conf)}
        done = subprocess.run([*java(), f"@{arguments}"], env=environment, capture_output=True, text=True)
        arguments.unlink()
        if done.returncode:
            raise RuntimeError(f"Neo4j did not take the password: {done.stderr.strip()}")
    command = [*java(), "org.neo4j.server.CommunityEntryPoint", f"--home-dir={home}", f"--config-dir={conf}"]
    with log.open("wb") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            deadline = time.monotonic() + START_SECONDS
            while not _listens(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"Neo4j did not start. See the files in {log.parent}.")
                time.sleep(0.2)
            yield server
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=7687)
    parser.add_argument("--home", type=Path, default=STATE / "server", help="where the database is kept")
    options = parser.parse_args()
    home = options.home.resolve()
    home.mkdir(0o700, parents=True, exist_ok=True)
    password_file = home / "password"
    if not (home / "data").exists():
        password_file.touch(0o600)
        password_file.write_text(os.environ.get("NEO4J_PASSWORD") or secrets.token_hex(16))
    with running_server(home, options.port, password_file.read_text()) as server:
        print("Neo4j runs until you press Ctrl-C. In another terminal:\n")
        print(f"  export KGVQA_GRAPH=neo4j://127.0.0.1:{options.port} NEO4J_USERNAME=neo4j")
        print(f'  export NEO4J_PASSWORD="$(cat "{password_file}")"', flush=True)
        server.wait()


if __name__ == "__main__":
    try:
        with suppress(KeyboardInterrupt):
            main()
    except (RuntimeError, subprocess.CalledProcessError) as error:
        sys.exit(str(error))
