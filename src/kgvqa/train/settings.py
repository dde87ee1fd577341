"""All that decides what a training run gives, apart from its data."""

from dataclasses import dataclass, field
from typing import Any

from kgvqa.errors import InputError
from kgvqa.models.kan import KanConfig
from kgvqa.retrieval.paper import RetrievalSettings


@dataclass(frozen=True, kw_only=True)
class Recipe:
    epochs: int
    batch_size: int
    learning_rate: float
    schedule: str  # "paper": by epoch, as in the KAN paper. "cosine": a short warm-up, then down to zero.
    weight_decay: float
    held_out: float  # The share of the training photos that chooses the epoch. With 0, the last one is kept.
    max_answers: int
    min_answer_credit: float
    tune_words: bool
    informed_classifier: bool  # Whether it starts from the answers' word vectors and frequencies, or at random.
    common_words: int = 30_000  # Known beside those of the training data.
    question_words: int = 14
    fact_words: int = 24

    def __post_init__(self) -> None:
        for name in ("epochs", "batch_size", "learning_rate"):
            if not getattr(self, name) > 0:
                raise InputError(f"{name} must be greater than 0.")
        if not 0 <= self.held_out < 1:
            raise InputError("held_out must be at least 0 and less than 1.")


@dataclass(frozen=True, kw_only=True)
class RunSettings:
    model: str = "kan"
    config: KanConfig
    recipe: Recipe
    knowledge: str = "graph"  # Or "none", or "shuffled".
    shuffle_photos: bool = False
    retrieval: RetrievalSettings = field(default_factory=RetrievalSettings)
    word_vectors: str = "sentence-transformers/all-MiniLM-L6-v2"
    seed: int = 0
    train: list[str]

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "RunSettings":
        parts = {"config": KanConfig, "recipe": Recipe, "retrieval": RetrievalSettings}
        return cls(**stored | {name: part(**stored[name]) for name, part in parts.items()})
