"""A trained model on disk, with all that it needs to answer: vocabularies, retrieval settings, its detector."""

import hashlib
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from torch import Tensor, nn

from kgvqa.files import intact, replacing, write_json
from kgvqa.graph import GraphAddress
from kgvqa.hardware import Hardware
from kgvqa.models.coin import Coin, CoinConfig
from kgvqa.models.interface import Model
from kgvqa.models.kan import Kan, KanConfig
from kgvqa.models.reasoner_config import ReasonerConfig
from kgvqa.train.batches import Batcher
from kgvqa.train.retrievers import Retriever
from kgvqa.train.settings import RunSettings
from kgvqa.train.tensor_files import read_tensors, write_tensors
from kgvqa.train.vocabulary import Vocabulary
from kgvqa.workspace import RUN_FORMAT, Workspace, read_description
from kgvqa.workspace.regions import Extractor

RETRIEVER = "retriever"  # The folder in a run with its copy of the reasoner that serves it facts.
SCRATCH = "scratch"  # The folder in a run with what only resuming needs.


def build_model(settings: RunSettings, extractor: Extractor, vocabulary: Vocabulary, word_vectors: Tensor) -> Model:
    """KAN or CoIn."""
    config = settings.config
    assert isinstance(config, KanConfig | CoinConfig)
    build = partial(Kan, config) if isinstance(config, KanConfig) else partial(Coin, config)
    return build(
        word_vectors=word_vectors,
        feature_size=extractor.feature_size,
        answers=len(vocabulary.answers),
        knowledge=settings.knowledge != "none",
    )


@dataclass(frozen=True)
class Run:
    folder: Path
    settings: RunSettings
    extractor: Extractor
    vocabulary: Vocabulary
    baseline_answers: dict[str, str]
    model: nn.Module

    @property
    def batcher(self) -> Batcher:
        return Batcher(self.vocabulary, self.settings.recipe, labels_as_regions=not self.extractor.feature_size)

    def save(self, trained_on: Iterable[str]) -> None:
        write_tensors(self.folder / "weights.safetensors", self.model.state_dict())
        with replacing(self.folder / "trained-on.parquet") as scratch:
            pq.write_table(pa.table({"identity": sorted(trained_on)}), scratch)
        stored = {name: asdict(getattr(self, name)) for name in ("settings", "extractor", "vocabulary")}
        write_json(
            self.folder / "run.json", {"format": RUN_FORMAT, **stored, "baseline_answers": self.baseline_answers}
        )

    @classmethod
    def load(cls, workspace: Workspace, name: str, hardware: Hardware) -> "Run":
        workspace.require("run", name, workspace.run_names(), f"train kan --train SPLIT --run {name}")
        return cls.read(workspace.run_folder(name), hardware)

    @classmethod
    def read(cls, folder: Path, hardware: Hardware) -> "Run":
        stored = read_description(folder)
        settings, extractor = RunSettings.from_json(stored["settings"]), Extractor(**stored["extractor"])
        vocabulary, weights = Vocabulary(**stored["vocabulary"]), read_tensors(folder / "weights.safetensors")[0]
        model: nn.Module
        if isinstance(settings.config, ReasonerConfig):
            from kgvqa.models.reasoner import Reasoner

            size, guesser_size = (weights[f"{part}.centres"].shape[1] for part in ("network", "guessers.0"))
            sizes = {"size": size, "guesser_size": guesser_size, "feature_size": extractor.feature_size}
            model = Reasoner(settings.config, **sizes, answers=len(vocabulary.answers))
        else:
            model = build_model(settings, extractor, vocabulary, weights["embedding.weight"])
        model.load_state_dict(weights)
        return cls(folder, settings, extractor, vocabulary, stored["baseline_answers"], model.to(hardware.device))

    def retriever(self, address: GraphAddress, hardware: Hardware) -> Retriever:
        own = Run.read(self.folder / RETRIEVER, hardware) if (self.folder / RETRIEVER).exists() else None
        return Retriever(address, self.settings.retrieval, hardware, own)

    @property
    def digest(self) -> str:
        with (self.folder / "weights.safetensors").open("rb") as weights:
            return hashlib.file_digest(weights, "sha256").hexdigest()

    def trained_on(self) -> set[str]:
        with intact(path := self.folder / "trained-on.parquet"), pq.ParquetFile(path) as file:
            return set(file.read()["identity"].to_pylist())
