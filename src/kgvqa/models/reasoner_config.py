"""The reasoner's sizes, apart from its networks: torch-geometric is slow to import, and other models do without."""

from dataclasses import dataclass

from kgvqa.errors import InputError


@dataclass(frozen=True, kw_only=True)
class ReasonerConfig:
    width: int = 64
    dropout: float = 0.1
    guessers: int = 5  # Each is trained without one share of the photos, and guesses for that share.
    # Larger than the graph's encoder, which has a hundred times as many texts to embed.
    guesser_encoder: str = "sentence-transformers/all-mpnet-base-v2"
    guesser_width: int = 512
    guesser_epochs: int = 9
    guesses: int = 40  # The guessed answers that enter a question's subgraph.
    facts_per_guess: int = 3  # From the photo's concepts, and as many from the question's.
    closest_facts: int = 150  # The semantic retriever's best, which enter it whatever was guessed.

    def __post_init__(self) -> None:
        if self.guessers < 2:
            raise InputError("guessers must be at least 2.")
