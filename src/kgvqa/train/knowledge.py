"""What KAN or CoIn is told beside the photo and the question. Training and `ask` both come here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from kgvqa.batching import many_objects
from kgvqa.errors import InputError
from kgvqa.progress import note
from kgvqa.retrieval.captions import clean_captions
from kgvqa.retrieval.linking import Asked
from kgvqa.retrieval.scenes import Scene
from kgvqa.retrieval.settings import Retrieved
from kgvqa.text import plain_name
from kgvqa.train.examples import Example, on_other_photos
from kgvqa.train.settings import RunSettings
from kgvqa.workspace.regions import Caption, Label

Retrieve = Callable[[Sequence[Asked]], list[Retrieved]]


@dataclass(frozen=True)
class Knowledge:
    sentences: list[str] = field(default_factory=list)
    retrieved: Retrieved | None = None  # Its facts, one a sentence.
    captions: list[Caption] | None = None  # One a sentence.


def look_up(settings: RunSettings, asked: Sequence[Asked], retrieve: Retrieve) -> list[Knowledge]:
    if settings.knowledge == "none":
        return [Knowledge()] * len(asked)
    if settings.knowledge == "labels" or settings.reads_captions:
        describe = _from_captions if settings.reads_captions else _from_labels
        described = {scene: describe(scene) for scene in {each.scene for each in asked}}
        return [described[each.scene] for each in asked]
    return [Knowledge([fact.text for fact in each.facts], each) for each in retrieve(asked)]


@many_objects()
def informed(examples: Sequence[Example], settings: RunSettings, retrieve: Retrieve, split: str) -> list[Example]:
    """The examples with their sentences. Shuffling moves those alone, and leaves the photos."""
    told = [each.sentences for each in look_up(settings, [example.asked for example in examples], retrieve)]
    if settings.reads_captions and not any(told):
        raise InputError(
            f"The graph has no caption for any image of {split}. Run `kgvqa ingest captions`, "
            "`kgvqa ingest images --captions` or `kgvqa sync`, or use --knowledge none."
        )
    if settings.knowledge != "none" and not any(told):
        raise nothing_known(examples, split)
    if settings.reads_captions and (bare := sum(not sentences for sentences in told)):
        note(f"{bare:,} of the {len(told):,} questions of {split} are on images without a caption.")
    paired = zip(examples, leads(examples, settings), strict=True)
    return [Example(each.question, each.scene, told[lead]) for each, lead in paired]


def leads(examples: Sequence[Example], settings: RunSettings) -> Sequence[int]:
    """For each example, the one whose knowledge it gets."""
    if settings.knowledge == "shuffled":
        return on_other_photos([example.question for example in examples], settings.seed)
    return range(len(examples))


def nothing_known(examples: Sequence[Example], split: str) -> InputError:
    step = "ingest conceptnet" if any(each.scene.labels for each in examples) else "ingest labels COLLECTION FILE"
    return InputError(f"Nothing is known about any object in {split}. Run `kgvqa {step}`, or use --knowledge none.")


def _from_captions(scene: Scene) -> Knowledge:
    cleaned = clean_captions(scene.captions)
    return Knowledge([sentence for _, sentence in cleaned], captions=[caption for caption, _ in cleaned])


def _from_labels(scene: Scene) -> Knowledge:
    return Knowledge(list(dict.fromkeys(map(_described, scene.labels))))


def _described(label: Label) -> str:
    return f"{plain_name(label.attribute)} {plain_name(label.name)}" if label.attribute else plain_name(label.name)
