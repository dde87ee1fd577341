"""All that decides what a training run gives, apart from its data."""

from dataclasses import dataclass, field
from typing import Any

from kgvqa.errors import InputError
from kgvqa.models.coin import CoinConfig
from kgvqa.models.kan import KanConfig
from kgvqa.models.reasoner_config import ReasonerConfig
from kgvqa.retrieval.settings import DEFAULT_ENCODER, RetrievalSettings

Config = KanConfig | CoinConfig | ReasonerConfig


@dataclass(frozen=True, kw_only=True)
class Recipe:
    epochs: int
    batch_size: int
    learning_rate: float
    schedule: str  # "kan" or "coin": by epoch, as in that paper. "cosine": a short warm-up, then down to zero.
    piece_size: int | None = None  # The most questions that a CPU takes at once. Less needs less memory.
    optimizer: str = "adam"  # Or "adamax".
    max_gradient_norm: float | None = None
    weight_decay: float = 0.0
    held_out: float = 0.0  # The share of the training photos that chooses the epoch. With 0, the last one is kept.
    fraction: float = 1.0  # The share of the other photos that is trained on.
    max_answers: int = 3129
    min_answer_credit: float = 0.0
    tune_words: bool = True
    informed_classifier: bool = False  # Whether it starts from the answers' word vectors and frequencies.
    common_words: int = 30_000  # Known beside those of the training data.
    boxes: int | None = None  # The most regions an image; by default all.
    question_words: int = 14
    fact_words: int = 24

    def __post_init__(self) -> None:
        for name in ("epochs", "batch_size", "learning_rate"):
            if not getattr(self, name) > 0:
                raise InputError(f"{name} must be greater than 0.")
        if not 0 <= self.held_out < 1:
            raise InputError("held_out must be at least 0 and less than 1.")
        if not 0 < self.fraction <= 1:
            raise InputError("fraction must be greater than 0 and at most 1.")


@dataclass(frozen=True, kw_only=True)
class RunSettings:
    model: str = "kan"
    config: Config
    recipe: Recipe
    knowledge: str = "graph"  # Facts, or CoIn's captions. Or "none", "shuffled", or "labels" with attributes.
    shuffle_photos: bool = False
    retrieval: RetrievalSettings = field(default_factory=RetrievalSettings)
    word_vectors: str = DEFAULT_ENCODER
    seed: int = 0
    train: list[str]

    def __post_init__(self) -> None:
        if self.model == "reasoner" and self.knowledge == "labels":
            raise InputError("The reasoner always sees the labels. Use --knowledge none for those alone.")
        if self.model == "reasoner" and self.retrieval.retriever != "semantic":
            raise InputError("The reasoner ranks facts itself, and takes no --retriever.")
        if self.model == "reasoner" and self.retrieval.facts != RetrievalSettings.facts:
            raise InputError("The reasoner chooses its own number of facts. Leave --facts out.")

    @property
    def reads_captions(self) -> bool:
        """Whether they are CoIn's knowledge."""
        return self.model == "coin" and self.knowledge in ("graph", "shuffled")

    @property
    def uses_captions(self) -> bool:
        return self.reads_captions or self.retrieval.retriever != "paper"

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "RunSettings":
        config = {"kan": KanConfig, "coin": CoinConfig, "reasoner": ReasonerConfig}[stored["model"]]
        parts: dict[str, Any] = {"config": config, "recipe": Recipe, "retrieval": RetrievalSettings}
        return cls(**stored | {name: part(**stored[name]) for name, part in parts.items()})
