"""A model's sizes with the schedule that suits them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from kgvqa.models.coin import CoinConfig
from kgvqa.models.kan import KanConfig
from kgvqa.models.reasoner_config import ReasonerConfig
from kgvqa.retrieval.settings import DEFAULT_ENCODER
from kgvqa.train.settings import Config, Recipe


@dataclass(frozen=True)
class Preset:
    model: Config
    recipe: Recipe


def kan_paper() -> Preset:
    """Published: 67.87 on VQA v2 val, from 100 bottom-up regions and GloVe. It needs a GPU."""
    return Preset(
        KanConfig(width=512, heads=8, layers=6, feed_forward=2048, pooled=1024, dropout=0.1),
        Recipe(epochs=13, batch_size=64, piece_size=32, learning_rate=1e-4, schedule="kan"),
    )


def coin_paper() -> Preset:
    """Published: 66.33 on VQA v2 val, from 10 to 100 bottom-up regions, GloVe and DenseCap. It needs a GPU."""
    return Preset(
        CoinConfig(width=1024, context_width=512, glimpses=8, dropout=0.2, heavy_dropout=0.5),
        Recipe(
            epochs=18,
            batch_size=180,
            piece_size=45,
            learning_rate=2e-4,
            schedule="coin",
            optimizer="adamax",
            max_gradient_norm=0.25,
        ),
    )


# For a few thousand questions on a CPU. Do not expect the papers' accuracy: they had 444,000.
_SMALL = Recipe(
    epochs=6,
    batch_size=64,
    learning_rate=1e-3,
    schedule="cosine",
    held_out=0.1,
    min_answer_credit=1.0,
    tune_words=False,
    informed_classifier=True,
)


def kan_small() -> Preset:
    return Preset(
        KanConfig(width=128, heads=4, layers=1, feed_forward=256, pooled=384, dropout=0.1),
        replace(_SMALL, piece_size=32, weight_decay=0.05),
    )


def coin_small() -> Preset:
    return Preset(
        CoinConfig(width=192, context_width=96, glimpses=2, dropout=0.1, heavy_dropout=0.2),
        replace(_SMALL, epochs=10, piece_size=32, learning_rate=2e-3, optimizer="adamax", max_gradient_norm=0.25),
    )


def reasoner_small() -> Preset:
    recipe = replace(
        _SMALL, epochs=5, held_out=0, batch_size=32, learning_rate=3e-3, weight_decay=0.05, max_answers=4000
    )
    return Preset(ReasonerConfig(), recipe)


def reasoner_tiny() -> Preset:
    config = ReasonerConfig(width=32, guessers=2, guesser_encoder=DEFAULT_ENCODER, guesser_width=64, guesser_epochs=3)
    return Preset(config, replace(reasoner_small().recipe, min_answer_credit=0))


def _by_heart(recipe: Recipe) -> Recipe:
    """For the demo and for tests: it learns a hundred questions in seconds."""
    return replace(
        recipe, epochs=20, batch_size=16, learning_rate=3e-3, held_out=0, min_answer_credit=0, common_words=0
    )


def kan_tiny() -> Preset:
    config = KanConfig(width=64, heads=2, layers=1, feed_forward=64, pooled=64, dropout=0.0)
    return Preset(config, _by_heart(kan_small().recipe))


def coin_tiny() -> Preset:
    config = CoinConfig(width=32, context_width=32, glimpses=2, dropout=0.0, heavy_dropout=0.0)
    return Preset(config, replace(_by_heart(coin_small().recipe), learning_rate=1e-2))


PRESETS: dict[str, dict[str, Callable[[], Preset]]] = {
    "kan": {"small": kan_small, "paper": kan_paper, "tiny": kan_tiny},
    "coin": {"small": coin_small, "paper": coin_paper, "tiny": coin_tiny},
    "reasoner": {"small": reasoner_small, "tiny": reasoner_tiny},
}
