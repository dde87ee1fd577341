"""Any retriever by its name: the paper's rule, the semantic one, or a trained reasoner."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from kgvqa.errors import InputError
from kgvqa.graph import GraphAddress
from kgvqa.retrieval import paper
from kgvqa.retrieval.linking import Asked
from kgvqa.retrieval.scenes import Scene, scenes
from kgvqa.retrieval.settings import BUILT_IN, RetrievalSettings, Retrieved
from kgvqa.train.examples import require_usable_regions
from kgvqa.workspace.collection import Collection
from kgvqa.workspace.regions import Extractor

if TYPE_CHECKING:  # The paper's rule starts without torch.
    from kgvqa.hardware import Hardware
    from kgvqa.train.runs import Run


class Retriever:
    """It asks the graph afresh on each call, so give it many questions at once."""

    def __init__(
        self,
        address: GraphAddress,
        settings: RetrievalSettings,
        hardware: "Hardware | None" = None,
        run: "Run | None" = None,
    ) -> None:
        """`run` stands in for the workspace's run of that name."""
        self._address, self.settings, self._hardware, self.run = address, settings, hardware, run
        if settings.retriever in BUILT_IN:
            return
        from kgvqa.hardware import choose_hardware
        from kgvqa.train.runs import Run

        self._hardware = hardware or choose_hardware()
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

    def scenes(self, collection: Collection, images: Sequence[str]) -> dict[str, Scene]:
        """What it needs to know of those images."""
        require_usable_regions(self.extractor, collection.extractor, f"collection {collection.name!r}")
        for image in images:
            collection.require(image, features=bool(self.extractor.feature_size))
        return scenes(collection, images, None if self.settings.retriever == "paper" else self._address)

    def __call__(self, asked: Sequence[Asked]) -> list[Retrieved]:
        if self.settings.retriever == "paper":
            with self._address.open() as graph:
                return paper.retrieve(graph, [(each.question, each.scene.objects) for each in asked], self.settings)
        from kgvqa.retrieval import semantic

        if not (self.run and self._hardware):
            return semantic.retrieve(self._address, asked, self.settings)
        from kgvqa.train.reasoner.reasoning import Reasoning

        reasoning = Reasoning(self.run, self._address, asked, self._hardware)
        return [
            semantic.retrieved(reasoning.near, each, conclusion.ranked_facts()[: self.settings.facts])
            for each, conclusion in zip(asked, reasoning.conclusions(), strict=True)
        ]
