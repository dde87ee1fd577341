"""The folder that holds the embedded graph, collections, splits, runs and caches."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kgvqa.errors import InputError, check_format
from kgvqa.files import read_json, remove_leftovers, write_json

if TYPE_CHECKING:
    from kgvqa.workspace.collection import Collection
    from kgvqa.workspace.split import Split

FORMAT = 1
RUN_FORMAT = 1
DEFAULT_FOLDER = "kgvqa-workspace"
READER = "reader"  # It stands where a run's name can.
FOLDERS = ("graph", "collections", "splits", "runs", "unfinished-runs", "locks", "cache")


def _checked(kind: str, name: str) -> str:
    """Names become file names, so they must not lead out of the workspace."""
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise InputError(f"{name!r} cannot name a {kind}. Use letters, digits, '-', '_' and '.'.")
    return name


def read_description(run_folder: Path) -> Any:
    stored = read_json(run_folder / "run.json")
    check_format(f"Run {run_folder.name!r}", stored["format"], RUN_FORMAT)
    return stored


class Workspace:
    """Reading creates nothing, so a mistyped folder is not left behind as an empty workspace."""

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder).expanduser()
        self.graph_path = self.folder / "graph" / "graph.lbdb"
        self.cache = self.folder / "cache"
        self._marker = self.folder / "kgvqa-workspace.json"
        if self._marker.exists():
            check_format(f"Workspace {self.folder}", read_json(self._marker)["format"], FORMAT)
        elif taken := [name for name in FOLDERS if (self.folder / name).exists()]:
            raise InputError(
                f"{self.folder} is no workspace, yet has a {taken[0]}/ folder. Choose another --workspace."
            )

    def create(self) -> None:
        if not self._marker.exists():
            write_json(self._marker, {"format": FORMAT})

    @contextmanager
    def writing(self, kind: str, name: str) -> Iterator[None]:
        """Be the only command that changes this collection or run."""
        from filelock import FileLock, Timeout

        self.create()
        try:
            held = FileLock(self.folder / "locks" / f"{kind}-{_checked(kind, name)}.lock").acquire(timeout=0)
        except Timeout as error:
            raise InputError(f"Another kgvqa command is writing {kind} {name!r}. Wait for it.") from error
        with held:
            folders = (
                [self.collection_folder] if kind == "collection" else [self.run_folder, self.unfinished_run_folder]
            )
            for folder in folders:
                remove_leftovers(folder(name))
            yield

    def collection_folder(self, name: str) -> Path:
        return self.folder / "collections" / _checked("collection", name)

    def collection_names(self) -> list[str]:
        return sorted(path.parent.name for path in self.folder.glob("collections/[!.]*/extractor.json"))

    def collection(self, name: str) -> "Collection":
        from kgvqa.workspace.collection import Collection  # Graph commands start without numpy and pyarrow.

        self.require("collection", name, self.collection_names(), f"ingest images {name} DIR")
        return Collection(self.collection_folder(name))

    def images(self, collection: str) -> set[str]:
        """Empty if there is no such collection yet."""
        return set(self.collection(collection).images()) if collection in self.collection_names() else set()

    def split_path(self, name: str) -> Path:
        dataset, slash, split = name.partition("/")
        folder = self.folder / "splits"
        if slash:
            return folder / _checked("data set", dataset) / f"{_checked('split', split)}.parquet"
        return folder / f"{_checked('data set', dataset)}.parquet"

    def split_names(self) -> list[str]:
        folder = self.folder / "splits"
        return sorted(path.relative_to(folder).with_suffix("").as_posix() for path in folder.rglob("*.parquet"))

    def split(self, name: str) -> "Split":
        from kgvqa.workspace.split import Split

        self.require("split", name, self.split_names(), f"ingest questions {name} FILE...")
        return Split.read(name, self.split_path(name))

    def run_folder(self, name: str) -> Path:
        return self.folder / "runs" / _checked("run", name)

    def unfinished_run_folder(self, name: str) -> Path:
        return self.folder / "unfinished-runs" / _checked("run", name)

    def run_names(self) -> list[str]:
        return sorted(path.parent.name for path in self.folder.glob("runs/[!.]*/run.json"))

    def require(self, kind: str, name: str, known: list[str], made_by: str | None = None) -> None:
        if name not in known:
            advice = f" Make it with `kgvqa {made_by}`." if made_by else ""
            has = ", ".join(known) or "none"
            raise InputError(f"Workspace {self.folder} has no {kind} {name!r} (it has {has}).{advice}")
