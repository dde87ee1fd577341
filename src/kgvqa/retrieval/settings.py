"""What every retriever is told, and what it gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from kgvqa.errors import InputError
from kgvqa.graph import Fact

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
BUILT_IN = ("paper", "semantic")
PAPER_RELATIONS = (
    *("HasProperty", "DefinedAs", "IsA", "HasA", "HasContext"),
    *("AtLocation", "LocatedNear", "PartOf", "SymbolOf"),
    *("MadeOf", "UsedFor", "ReceivesAction", "RelatedTo", "CapableOf", "MannerOf"),
)
_TAKERS = {
    **dict.fromkeys(["objects", "facts_per_object", "direction"], ("paper",)),
    "relations": ("paper", "semantic"),
    "encoder": ("semantic",),
    "facts": ("semantic", "a run"),
}


@dataclass(frozen=True, kw_only=True)
class RetrievalSettings:
    retriever: str = "paper"  # Or "semantic", or the name of a trained reasoner.
    relations: list[str] | str = "default"  # Or "all", which is the default of all retrievers but the paper's.
    # For the paper's rule:
    objects: int = 5  # K, explicit and implicit together
    facts_per_object: int = 2  # R
    direction: str = "both"  # Or "out": the object is the head; or "in": it is the tail.
    # For the others:
    facts: int = 10
    encoder: str = DEFAULT_ENCODER  # A trained reasoner keeps its own.

    def __post_init__(self) -> None:
        for name in ("objects", "facts_per_object", "facts"):
            if getattr(self, name) < 1:
                raise InputError(f"{name} must be at least 1.")
        if self.direction not in ("both", "out", "in"):
            raise InputError("direction must be both, out or in.")
        if isinstance(self.relations, str) and self.relations not in ("default", "all"):
            raise InputError("relations must be a list of names, or 'all'.")

    @classmethod
    def each(cls, retrievers: Sequence[str], **chosen: Any) -> list["RetrievalSettings"]:
        """For each retriever. A setting that none of them takes is refused, and not passed over in silence."""
        kinds = {name if name in BUILT_IN else "a run" for name in retrievers}
        for setting in chosen:
            if setting not in _TAKERS:
                raise InputError(f"There is no retrieval setting {setting!r}. Choose from {', '.join(_TAKERS)}.")
            if kinds.isdisjoint(takers := _TAKERS[setting]) or (setting == "relations" and "a run" in kinds):
                raise InputError(
                    f"--{setting.replace('_', '-')} is for --retriever {' or '.join(takers)}. Leave it out."
                )
        return [cls(retriever=name, **chosen) for name in retrievers]

    @property
    def followed(self) -> list[str] | None:
        """The relations to follow; None for all."""
        if not isinstance(self.relations, str):
            return self.relations
        return list(PAPER_RELATIONS) if (self.retriever, self.relations) == ("paper", "default") else None


@dataclass(frozen=True)
class Retrieved:
    explicit: list[str]  # Concepts of the labels that the question mentions.
    implicit: list[str]  # Those of other labels.
    facts: list[Fact]  # The best first.
    without_facts: list[str]  # Labels that reach no concept with facts.
    phrases: list[str] = field(default_factory=list)  # Concepts from the question, captions and parts of labels.
