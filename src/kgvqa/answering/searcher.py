"""A retriever that takes any photo."""

from collections.abc import Sequence

from kgvqa.answering.settings import AskSettings
from kgvqa.answering.sight import Eyes, Needs, Photo
from kgvqa.graph import GraphAddress
from kgvqa.hardware import Hardware
from kgvqa.retrieval.linking import Asked
from kgvqa.retrieval.settings import RetrievalSettings, Retrieved
from kgvqa.train.retrievers import Retriever
from kgvqa.workspace.split import check_question


class Searcher:
    def __init__(
        self, address: GraphAddress, retrieval: RetrievalSettings, hardware: Hardware, settings: AskSettings
    ) -> None:
        self._retriever = Retriever(address, retrieval, hardware)
        by_meaning = retrieval.retriever != "paper"
        needs = Needs(extractor=self._retriever.extractor, stored_captions=by_meaning, own_concepts=by_meaning)
        self._eyes = Eyes(address, needs, hardware, settings)

    def retrieve(self, photos: Sequence[Photo], questions: Sequence[str]) -> list[Retrieved]:
        for question in questions:
            check_question(question)
        sights = self._eyes.see(photos)
        return self._retriever(
            [Asked(question, sight.scene) for question, sight in zip(questions, sights, strict=True)]
        )
