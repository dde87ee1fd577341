"""The reader or a run, ready for questions."""

from dataclasses import replace
from typing import Protocol

from kgvqa.answering.attention import AttentionModel
from kgvqa.answering.reader import NEEDS, Reader
from kgvqa.answering.result import Answer
from kgvqa.answering.settings import AskSettings
from kgvqa.answering.sight import Eyes, Needs, Photo, Sight
from kgvqa.graph import GraphAddress
from kgvqa.hardware import Hardware
from kgvqa.train.evaluation import varied
from kgvqa.train.runs import Run
from kgvqa.workspace import READER
from kgvqa.workspace.split import check_question


class _Model(Protocol):
    def answer(self, sight: Sight, question: str) -> Answer: ...


class Answerer:
    """It keeps the models loaded, and asks the graph afresh for each question."""

    def __init__(
        self, address: GraphAddress, run: str, hardware: Hardware, settings: AskSettings, *, knowledge: bool = True
    ) -> None:
        self._model: _Model
        if run == READER:
            needs = replace(NEEDS, own_concepts=knowledge)
            self._model = Reader(address, settings.vlm, hardware, knowledge=knowledge)
        else:
            loaded = varied(Run.load(address.workspace, run, hardware), knowledge=None if knowledge else "none")
            its = loaded.settings
            needs = Needs(
                extractor=loaded.extractor,
                stored_captions=its.uses_captions,
                new_captions=its.reads_captions,
                own_concepts=its.model == "reasoner" and its.knowledge != "none",
            )
            if its.model == "reasoner":
                from kgvqa.answering.reasoner import ReasonerModel  # torch-geometric is slow to import.

                self._model = ReasonerModel(loaded, address, hardware)
            else:
                self._model = AttentionModel(loaded, address, hardware)
        self._eyes = Eyes(address, needs, hardware, settings)

    def ask(self, photo: Photo, question: str) -> Answer:
        check_question(question)
        return self._model.answer(self._eyes.see([photo])[0], question)
