"""A model's sizes with the schedule that suits them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from kgvqa.models.kan import KanConfig
from kgvqa.train.settings import Recipe


@dataclass(frozen=True)
class Preset:
    model: KanConfig
    recipe: Recipe


def paper() -> Preset:
    """Published: 67.87 on VQA v2 val, from 100 bottom-up regions and GloVe. It needs a GPU."""
    return Preset(
        KanConfig(width=512, heads=8, layers=6, feed_forward=2048, pooled=1024, dropout=0.1),
        Recipe(
            epochs=13,
            batch_size=64,
            learning_rate=1e-4,
            schedule="paper",
            weight_decay=0.0,
            held_out=0.0,
            max_answers=3129,
            min_answer_credit=0.0,
            tune_words=True,
            informed_classifier=False,
        ),
    )


def small() -> Preset:
    """For a few thousand questions on a CPU. Do not expect the paper's accuracy: it had 444,000."""
    return Preset(
        KanConfig(width=128, heads=4, layers=1, feed_forward=256, pooled=384, dropout=0.1),
        Recipe(
            epochs=6,
            batch_size=64,
            learning_rate=1e-3,
            schedule="cosine",
            weight_decay=0.05,
            held_out=0.1,
            max_answers=3129,
            min_answer_credit=1.0,
            tune_words=False,
            informed_classifier=True,
        ),
    )


def tiny() -> Preset:
    """For the demo and for tests: it learns a hundred questions by heart in seconds."""
    return Preset(
        KanConfig(width=64, heads=2, layers=1, feed_forward=64, pooled=64, dropout=0.0),
        replace(
            small().recipe,
            epochs=20,
            batch_size=16,
            learning_rate=3e-3,
            held_out=0.0,
            min_answer_credit=0.0,
            common_words=0,
        ),
    )


PRESETS: dict[str, Callable[[], Preset]] = {"small": small, "paper": paper, "tiny": tiny}
