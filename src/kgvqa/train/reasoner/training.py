"""From examples to a trained reasoner, and to facts for them that no reasoner chose with sight of their answers."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

from kgvqa.embeddings import Embedder
from kgvqa.graph import GraphAddress
from kgvqa.hardware import Hardware
from kgvqa.models.reasoner import Reasoner
from kgvqa.models.reasoner_config import ReasonerConfig
from kgvqa.progress import note
from kgvqa.retrieval.settings import Retrieved
from kgvqa.train.examples import Example, hold_out, photo_folds
from kgvqa.train.knowledge import leads, nothing_known
from kgvqa.train.loop import Epoch
from kgvqa.train.reasoner.fitting import fit
from kgvqa.train.reasoner.reasoning import Reasoning
from kgvqa.train.retrievers import Retriever
from kgvqa.train.runs import Run
from kgvqa.train.settings import RunSettings
from kgvqa.train.vocabulary import Vocabulary, answers_for, best_answers_by_opening
from kgvqa.workspace.regions import Extractor

CROSS_FITS = 3


class ReasonerTraining:
    def __init__(
        self,
        folder: Path,
        settings: RunSettings,
        extractor: Extractor,
        examples: Sequence[Example],
        address: GraphAddress,
        hardware: Hardware,
    ) -> None:
        config, questions = settings.config, [example.question for example in examples]
        assert isinstance(config, ReasonerConfig)
        if not extractor.feature_size and not any(example.scene.labels for example in examples):
            raise nothing_known(examples, ", ".join(settings.train))
        vocabulary = Vocabulary([], *answers_for(questions, settings.recipe))
        size, guesser_size = (
            Embedder(name, address.workspace.cache)([]).shape[1]
            for name in (settings.retrieval.encoder, config.guesser_encoder)
        )
        torch.manual_seed(settings.seed)
        sizes = {"size": size, "guesser_size": guesser_size, "feature_size": extractor.feature_size}
        model = Reasoner(config, **sizes, answers=len(vocabulary.answers))
        self.run = Run(
            folder, settings, extractor, vocabulary, best_answers_by_opening(questions, vocabulary.metric), model
        )
        self._examples, self._hardware = examples, hardware
        asked = [example.asked for example in examples]
        self._reasoning = Reasoning(self.run, address, asked, hardware, leads(examples, settings), training=True)
        self.near = self._reasoning.near
        if settings.knowledge != "none" and not self.near.concepts:
            raise nothing_known(examples, ", ".join(settings.train))

    def fit(self, held_out: Sequence[Example]) -> list[Epoch]:
        held = {example.question.image for example in held_out}
        return fit(self.run, self._reasoning, self._examples, held, self._hardware)


def cross_fitted(
    retriever: Retriever, examples: Sequence[Example], address: GraphAddress, hardware: Hardware, scratch: Path
) -> list[Retrieved]:
    """A reasoner finds its own training questions' facts far too well, and KAN would learn to trust it blindly.

    So those questions are divided by photo, and each part is served by a reasoner trained anew on the others.
    """
    run = retriever.run
    assert run
    trained_on = run.trained_on()
    if trained_on.isdisjoint(example.question.identity for example in examples):
        return retriever([example.asked for example in examples])
    found: dict[int, Retrieved] = {}
    for number, fold in enumerate(photo_folds(examples, CROSS_FITS), 1):
        note(f"Cross-fitting the retriever, part {number}/{CROSS_FITS}.")
        others = [examples[at] for at in sorted(set(range(len(examples))).difference(fold))]
        settings = replace(run.settings, shuffle_photos=False)
        training = ReasonerTraining(scratch / f"part-{number}", settings, run.extractor, others, address, hardware)
        training.fit(hold_out(others, settings.recipe.held_out)[1])
        stand_in = Retriever(address, retriever.settings, hardware, training.run)
        found.update(zip(fold, stand_in([examples[at].asked for at in fold]), strict=True))
    return [found[at] for at in range(len(examples))]
