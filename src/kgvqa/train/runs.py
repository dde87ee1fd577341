"""A trained model on disk, with all that it needs to answer: vocabularies, retrieval settings, its detector."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from safetensors.torch import load_file, save_file
from torch import Tensor

from kgvqa.errors import InputError, check_format
from kgvqa.files import read_json, replacing, write_json
from kgvqa.hardware import Hardware
from kgvqa.models.coin import Coin
from kgvqa.models.interface import Model
from kgvqa.models.kan import Kan, KanConfig
from kgvqa.train.batches import Batcher
from kgvqa.train.settings import RunSettings
from kgvqa.train.vocabulary import Vocabulary
from kgvqa.workspace import Workspace
from kgvqa.workspace.regions import Extractor
from kgvqa.workspace.split import Split

FORMAT = 1


def build_model(settings: RunSettings, extractor: Extractor, vocabulary: Vocabulary, word_vectors: Tensor) -> Model:
    config = settings.config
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
    model: Model

    @property
    def batcher(self) -> Batcher:
        return Batcher(self.vocabulary, self.settings.recipe, labels_as_regions=not self.extractor.feature_size)

    def save(self, trained_on: Iterable[str]) -> None:
        with replacing(self.folder / "weights.safetensors") as scratch:
            save_file({name: value.cpu().clone() for name, value in self.model.state_dict().items()}, scratch)
        with replacing(self.folder / "trained-on.parquet") as scratch:
            pq.write_table(pa.table({"identity": sorted(trained_on)}), scratch)
        stored = {name: asdict(getattr(self, name)) for name in ("settings", "extractor", "vocabulary")}
        write_json(self.folder / "run.json", {"format": FORMAT, **stored, "baseline_answers": self.baseline_answers})

    @classmethod
    def load(cls, workspace: Workspace, name: str, hardware: Hardware) -> "Run":
        workspace.require("run", name, workspace.run_names(), f"train kan --train SPLIT --run {name}")
        folder = workspace.run_folder(name)
        stored = read_json(folder / "run.json")
        check_format(f"Run {name!r}", stored["format"], FORMAT)
        settings, extractor = RunSettings.from_json(stored["settings"]), Extractor(**stored["extractor"])
        vocabulary, weights = Vocabulary(**stored["vocabulary"]), load_file(folder / "weights.safetensors")
        model = build_model(settings, extractor, vocabulary, weights["embedding.weight"])
        model.load_state_dict(weights)
        return cls(folder, settings, extractor, vocabulary, stored["baseline_answers"], model.to(hardware.device))

    def trained_on(self) -> set[str]:
        with pq.ParquetFile(self.folder / "trained-on.parquet") as file:
            return set(file.read()["identity"].to_pylist())


def require_unseen(split: Split, trained_on: set[str]) -> None:
    if seen := [question for question in split.questions if question.identity in trained_on]:
        raise InputError(
            f"{len(seen):,} of the {len(split.questions):,} questions of {split.name} are training questions, "
            f"such as {seen[0].text!r} on image {seen[0].image}. "
            "Score on a split that has none, or train with it as --val and --without-val."
        )
