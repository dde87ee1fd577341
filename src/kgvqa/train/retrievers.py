"""Any retriever by its name: the paper's rule, the semantic one, or a trained reasoner."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from kgvqa.errors import InputError
from kgvqa.graph import GraphAddress
from kgvqa.hardware import Hardware, choose_hardware
from kgvqa.retrieval import paper, semantic
from kgvqa.retrieval.linking import Asked
from kgvqa.retrieval.settings import BUILT_IN, RetrievalSettings, Retrieved
from kgvqa.workspace.regions import Extractor

if TYPE_CHECKING:  # Runs hold retrievers.
    from kgvqa.train.runs import Run


class Retriever:
    """It asks the graph afresh on each call, so give it many questions at once."""

    def __init__(
        self,
        address: GraphAddress,
        settings: RetrievalSettings,
        hardware: Hardware | None = None,
        run: "Run | None" = None,
    ) -> None:
        """`run` stands in for the workspace's run of that name."""
        self._address, self.settings, self._hardware, self.run = address, settings, hardware or choose_hardware(), run
        if settings.retriever in BUILT_IN:
            return
        from kgvqa.train.runs import Run

        if not run and settings.retriever not in (names := address.workspace.run_names()):
            raise InputError(
                f"There is no retriever {settings.retriever!r}. Choose paper, semantic, or a trained reasoner "
                f"(the workspace's runs: {', '.join(names) or 'none'})."
            )
        self.run = run or Run.load(address.workspace, settings.retriever, self._hardware)
        if self.run.settings.model != "reasoner" or self.run.settings.knowledge != "graph":
            raise InputError(f"Run {settings.retriever!r} cannot retrieve. Only a reasoner trained on the graph can.")

    @property
    def followed(self) -> list[str] | None:
        return (self.run.settings.retrieval if self.run else self.settings).followed

    @property
    def extractor(self) -> Extractor:
        """Whose regions it needs."""
        return self.run.extractor if self.run else Extractor(kind="labels")

    def shared(self, asked: Sequence[Asked]) -> list[Retrieved]:
        """With the questions shared out among the team."""
        return self._hardware.team.map(self, asked)

    def __call__(self, asked: Sequence[Asked]) -> list[Retrieved]:
        if self.settings.retriever == "paper":
            with self._address.open() as graph:
                return paper.retrieve(graph, [(each.question, each.scene.objects) for each in asked], self.settings)
        if not self.run:
            return semantic.retrieve(self._address, asked, self.settings)
        from kgvqa.train.reasoner.reasoning import Reasoning

        reasoning = Reasoning(self.run, self._address, asked, self._hardware)
        return [
            semantic.retrieved(reasoning.near, each, conclusion.ranked_facts()[: self.settings.facts])
            for each, conclusion in zip(asked, reasoning.conclusions(), strict=True)
        ]
