"""Commands in processes of their own, to which things can happen, and all that they may have changed."""

import hashlib
import multiprocessing
import os
import time
from contextlib import redirect_stderr, redirect_stdout

from kgvqa.cli import main
from kgvqa.graph import ladybug_engine, neo4j_engine, statements
from kgvqa.ingest import features, images

PROCESSES = multiprocessing.get_context("forkserver")  # So that a command starts at once, with all imported.
PROCESSES.set_forkserver_preload(
    [
        *("mishaps", "ladybug", "pandas", "torch._dynamo", "transformers.models.owlvit.modeling_owlvit"),
        *("kgvqa.train.training", "kgvqa.train.reasoner.training", "kgvqa.vision.owlvit", "kgvqa.ingest.conceptnet"),
    ]
)


def _command(line, environment, log, heedless, started):
    import torch

    os.environ.update(environment)
    torch.set_num_threads(1)
    # Small steps, so that small inputs take many.
    features.BYTES_A_PART, images.SECONDS_A_PART, neo4j_engine.ROWS_A_TRANSACTION = 10_000, 0, 200
    if heedless:  # As if the disk filled within one statement.
        ladybug_engine.SPARE_BYTES = 0
    with log.open("w", buffering=1) as stream, redirect_stderr(stream), redirect_stdout(stream):
        started.set()
        main(line)


def run_apart(address, line, log, *, kill_after=None, server=None, heedless=False):
    """Its exit status and seconds. What it says goes to `log`."""
    graph = ["--graph", server or address.server] if address.server else []
    arguments = ["--workspace", str(address.workspace.folder), *graph, *line], dict(os.environ), log, heedless
    (process := PROCESSES.Process(target=_command, args=(*arguments, started := PROCESSES.Event()))).start()
    assert started.wait(120)
    begun = time.monotonic()
    process.join(300 if kill_after is None else kill_after)
    process.kill()
    process.join()
    return process.exitcode, time.monotonic() - begun


def contents(address):
    """By part; and the names of the parts that say they are unfinished."""
    workspace, parts = address.workspace, {}
    with address.open() as graph:
        read = graph.engine.run
        unfinished = {("source", load.source) for load in graph.loads() if not load.finished}
        unfinished |= {("collection", name) for (name,) in read("MATCH (s:KgvqaSync) RETURN s.collection")}
        for relation in graph.fact_types():
            for *fact, source in read(statements.facts_of_type(relation)):
                parts.setdefault(("source", source), []).append(repr(fact))
        for load in graph.loads():
            parts.setdefault(("source", load.source), []).append(repr(load))
        for pattern in (" RETURN i.collection, i.key", *_IMAGE_PATTERNS):
            for collection, *row in read(f"MATCH (i:Image){pattern}"):
                parts.setdefault(("collection", collection), []).append(repr(row))
        parts["concepts", ""] = [name for (name,) in read("MATCH (c:Concept) RETURN c.name")]
    for collection in map(workspace.collection, workspace.collection_names()):
        unfinished |= set() if collection.finished else {("collection", collection.name)}
        for image in collection.images():
            regions = collection.features_and_boxes(image)[0].tobytes() if collection.file(image) else None
            known = repr((image, collection.labels(image), collection.description(image), regions))
            parts.setdefault(("collection", collection.name), []).append(known)
    for name in workspace.split_names():
        parts["split", name] = [repr(workspace.split(name))]
    for name in workspace.run_names():
        weights = (workspace.run_folder(name) / "weights.safetensors").read_bytes()
        parts["run", name] = [hashlib.sha256(weights).hexdigest()]
    return {part: hashlib.sha256(repr(sorted(rows)).encode()).hexdigest() for part, rows in parts.items()}, unfinished


_IMAGE_PATTERNS = (
    "-[d:DEPICTS]->(c) RETURN i.collection, i.key, c.name, d.count",
    "-[:HAS_CAPTION]->(c) RETURN i.collection, i.key, c.text, c.rank",
)


class Outcomes:
    """What a trial's command starts from, and what it leaves when nothing goes wrong."""

    def __init__(self, trial, log):
        self._trial, self.log = trial, log
        for _ in range(2):  # The first fills the caches, and so takes longer than any after it.
            trial.reset()
            self._before, _ = contents(trial.address)
            status, self.seconds = run_apart(trial.address, trial.line, log)
            assert not status, log.read_text()
        self._after, unfinished = contents(trial.address)
        assert self._after != self._before
        assert not unfinished

    def check_and_repeat(self):
        """Each part is as before, as after, or says that it is unfinished; and the command then finishes the job."""
        address = self._trial.address
        now, unfinished = contents(address)
        for part in {*now, *self._before} - {("concepts", "")}:
            before, after = self._before.get(part), self._after.get(part)
            assert now.get(part) in (before, after) or (part in unfinished and before != after), part
        status, _ = run_apart(address, self._trial.line, self.log)
        assert not status or now.keys() == self._after.keys(), self.log.read_text()  # It may find nothing left to do.
        assert contents(address) == (self._after, set())
