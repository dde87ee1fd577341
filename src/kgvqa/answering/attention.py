"""An answer by KAN or CoIn."""

from dataclasses import asdict, replace

import torch

from kgvqa.answering.result import ALTERNATIVES, Answer, CaptionEvidence, evidence, ranking
from kgvqa.answering.sight import Sight
from kgvqa.batching import in_batches
from kgvqa.graph import GraphAddress
from kgvqa.hardware import Hardware
from kgvqa.progress import note
from kgvqa.retrieval.linking import Asked
from kgvqa.text import words
from kgvqa.train.examples import Example
from kgvqa.train.inference import CPU_BATCH, infer
from kgvqa.train.knowledge import look_up
from kgvqa.train.runs import Run
from kgvqa.workspace.split import Question


class AttentionModel:
    def __init__(self, run: Run, address: GraphAddress, hardware: Hardware) -> None:
        self._run, self._retriever, self._batcher = run, run.retriever(address, hardware), run.batcher
        # An effect is a small difference of two confidences, which bf16 would round away.
        self._exact = replace(hardware, dtype=torch.float32)

    def answer(self, sight: Sight, question: str) -> Answer:
        run = self._run
        if len(words(question)) > run.settings.recipe.question_words:
            note(f"The model reads only the first {run.settings.recipe.question_words} words of a question.")
        (knowledge,) = look_up(run.settings, [Asked(question, sight.scene)], self._retriever)
        told, found = knowledge.sentences, knowledge.retrieved
        if unknown := run.vocabulary.unknown([question, *told]):
            note(f"The model does not know these words of the question or its evidence: {', '.join(unknown)}.")

        example = Example(Question("", "", question, []), sight.scene, told)
        reduced = [replace(example, knowledge=told[:at] + told[at + 1 :]) for at in range(len(told))]
        batches = list(infer(run.model, self._batcher, in_batches([example, *reduced], CPU_BATCH), self._exact))
        outputs, logits = batches[0], torch.cat([batch.logits for batch in batches])
        ranked = logits[0].argsort(descending=True, stable=True)[: 1 + ALTERNATIVES]
        confidence, *without = logits[:, ranked[0]].sigmoid().tolist()
        weighed = list(
            zip([confidence - each for each in without], outputs.knowledge_attention[0].tolist(), strict=False)
        )
        facts = [evidence(fact, *weighed[at]) for at, fact in enumerate(found.facts if found else [])]
        captions = [
            CaptionEvidence(**asdict(caption), effect=round(weighed[at][0], 4), attention=round(weighed[at][1], 4))
            for at, caption in enumerate(knowledge.captions or [])
        ]
        regions = dict(enumerate(outputs.region_attention[0].tolist()))
        slots = [label.region if run.extractor.feature_size else at for at, label in enumerate(sight.scene.labels)]
        return Answer(
            question=question,
            model=run.settings.model,
            **ranking([run.vocabulary.answers[at] for at in ranked], logits[0, ranked].sigmoid().tolist()),
            objects=sight.objects(None if slot is None else regions.get(slot) for slot in slots),
            explicit=found.explicit if found else [],
            implicit=found.implicit if found else [],
            facts=sorted(facts, key=lambda fact: -fact.effect),
            captions=sorted(captions, key=lambda caption: -caption.effect),
            knowledge_share=None if outputs.knowledge_share is None else round(outputs.knowledge_share[0].item(), 4),
            picture=sight.picture,
        )
