"""What a vision-language model says to a question. It is cached, so an interrupted evaluation loses nothing."""

import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cachetools import LRUCache

from kgvqa.answering.sight import Sight
from kgvqa.caching import Cache
from kgvqa.errors import PhotoError
from kgvqa.hardware import Hardware

if TYPE_CHECKING:
    from kgvqa.vision.vlm import Vlm

PROMPT = "{}\nGive a very brief answer."  # Asked for "a single word", SmolVLM repeats one from the question.
PHOTOS_KEPT = 16


class Opinions:
    def __init__(self, model: str, cache: Path, hardware: Hardware) -> None:
        self._model, self._hardware = model, hardware
        self._cache = Cache(cache, f"opinions-{str(hardware.dtype).removeprefix('torch.')}", model)
        self._looked: LRUCache[str, Any] = LRUCache(PHOTOS_KEPT)

    @cached_property
    def _vlm(self) -> "Vlm":
        from kgvqa.vision.vlm import Vlm

        return Vlm(self._model, self._hardware)

    def __call__(self, sight: Sight, question: str, others: Sequence[str]) -> tuple[str, list[float]]:
        """Its own answer; and the log-probability of that, then of each of the others."""
        digest, prompt = sight.digest(), PROMPT.format(" ".join(question.split()))
        keys = {answer: json.dumps([digest, prompt, answer]) for answer in (None, *others)}
        known = {key: json.loads(value) for key, value in self._cache.get(keys.values()).items()}
        if len(known) < len(keys):
            missing = [answer for answer in others if keys[answer] not in known]
            own, scores = self._vlm.answer(self._look(sight, digest), prompt, missing)
            new = {keys[answer]: [own, score] for answer, score in zip([None, *missing], scores, strict=True)}
            self._cache.put({key: json.dumps(value).encode() for key, value in new.items()})
            known = new | known
        return known[keys[None]][0].lower(), [known[keys[answer]][1] for answer in (None, *others)]

    def _look(self, sight: Sight, digest: str) -> Any:
        if digest not in self._looked:
            if not (photo := sight.picture()):
                raise PhotoError(
                    "The reader needs the photo itself, and the collection has no file for this image. "
                    "Run `kgvqa ingest images`, give the photo's path, or answer with a --run."
                )
            self._looked[digest] = self._vlm.look(photo)
        return self._looked[digest]
