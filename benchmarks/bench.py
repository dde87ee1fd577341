"""The inputs of one size, and the workspace made from them. Each is made when first needed, and kept."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow.parquet as pq

from benchmarks import inputs
from benchmarks.measuring import kgvqa
from kgvqa.files import replacing
from kgvqa.ingest.conceptnet import read_conceptnet
from kgvqa.workspace import Workspace

COLLECTION, TRAIN, VAL = "vqa", "vqa/train", "vqa/val"
CAPTIONS = 5


@dataclass(frozen=True)
class Bench:
    root: Path
    scale: float

    @property
    def folder(self) -> Path:
        (folder := self.root / f"scale-{self.scale:g}").mkdir(parents=True, exist_ok=True)
        return folder

    @property
    def questions(self) -> int:
        return int(inputs.QUESTIONS * self.scale)

    @property
    def images(self) -> int:
        return int(inputs.IMAGES * self.scale) + 1

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        with TemporaryDirectory(dir=self.folder) as name:
            yield Path(name).resolve()

    def dump(self) -> Path:
        if not (path := self.folder / "dump.csv.gz").exists():
            inputs.write_dump(path, self.scale)
        return path

    def facts(self) -> Path:
        """The dump's English rows, as kgvqa's reader gives them."""
        if not (path := self.folder / "facts.parquet").exists():
            with replacing(path) as scratch:
                pq.write_table(read_conceptnet(self.dump()), scratch)
        return path

    def question_files(self, split: str) -> list[Path]:
        """Val has a hundredth as many questions, on images of its own."""
        if split == TRAIN:
            return inputs.write_questions(self.folder, self.questions)
        return inputs.write_questions(self.folder, self.questions // 100, self.images)

    def workspace(self) -> Path:
        """With the graph, 100 regions and five captions an image, and both splits."""
        if not (folder := self.folder / "workspace").exists():
            shutil.rmtree(building := folder.with_suffix(".part"), ignore_errors=True)
            kgvqa(building, "ingest", "conceptnet", self.dump())
            inputs.Photos(self.images * 101 // 100 + 1).store(Workspace(building), COLLECTION, CAPTIONS)
            kgvqa(building, "sync")
            for split in (TRAIN, VAL):
                kgvqa(building, "ingest", "questions", split, *self.question_files(split))
            building.rename(folder)
        return folder
