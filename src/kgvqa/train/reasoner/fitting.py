"""Training the reasoner: first its guessers, then the network, on guesses made without sight of the answers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from kgvqa.geometric import scatter
from kgvqa.graph.relations import relation_key
from kgvqa.hardware import Hardware
from kgvqa.models.guesser import Guesser
from kgvqa.models.reasoner import log_sum
from kgvqa.progress import note, tracked
from kgvqa.train.examples import Example, photo_folds
from kgvqa.train.loop import Epoch, Trainer
from kgvqa.train.reasoner.reasoning import Reasoning
from kgvqa.train.reasoner.subgraphs import Subgraph
from kgvqa.train.runs import SCRATCH, Run
from kgvqa.train.scoring import accuracy
from kgvqa.train.settings import Recipe
from kgvqa.train.stepping import Objective
from kgvqa.workspace.split import Question

GUESSER_BATCH, GUESSER_RATE = 128, 1e-3
FEWEST_STEPS = 20  # An epoch; few questions get smaller batches.
SAMPLE = 2000  # Of questions, for their mean embedding.
SMOOTHING = 0.2  # The credit that an answer passes on to those that mean nearly the same.
FACT_LOSS_WEIGHT = 0.5


@dataclass(frozen=True)
class Lesson:
    question: Question
    subgraph: Subgraph
    credit: NDArray[np.float32]  # (N,): what each node would earn as the answer
    good_edges: NDArray[np.bool_]  # (2F,)


def fit(run: Run, reasoning: Reasoning, examples: Sequence[Example], held: set[str], hardware: Hardware) -> list[Epoch]:
    """`reasoning` is about the examples. The photos in `held` choose the network's epoch."""
    questions = [example.question for example in examples]
    centres = [reasoning.embed(texts).mean(0) for texts in ([each.text for each in questions], run.vocabulary.answers)]
    reasoning.model.network.centres.copy_(torch.from_numpy(np.stack(centres)))
    answer_vectors = torch.from_numpy(reasoning.guesser_embed(run.vocabulary.answers))
    folds = photo_folds(examples, reasoning.config.guessers)
    for number, (guesser, fold) in enumerate(zip(reasoning.model.all_guessers, folds, strict=True), 1):
        note(f"Guesser {number}/{len(folds)}")
        others = sorted(set(range(len(examples))).difference(fold))
        _fit_guesser(run, reasoning, guesser, {at: questions[at] for at in others}, answer_vectors, hardware, number)

    def lessons_from(guesser: Guesser, positions: Sequence[int]) -> list[Lesson]:
        guessed = zip(tracked(positions, "Gathering subgraphs"), reasoning.guesses(positions, [guesser]), strict=True)
        return [_lesson(run, reasoning, questions[at], reasoning.subgraph(at, guess)) for at, guess in guessed]

    lessons = []
    for guesser, fold in zip(reasoning.model.all_guessers, folds, strict=True):
        lessons += hardware.team.map(partial(lessons_from, guesser), fold)
    return _fit_network(run, reasoning, lessons, held, hardware)


def _sized(recipe: Recipe, questions: int) -> Recipe:
    return replace(recipe, batch_size=max(1, min(recipe.batch_size, questions // FEWEST_STEPS)))


def _fit_guesser(
    run: Run,
    reasoning: Reasoning,
    guesser: Guesser,
    questions: dict[int, Question],
    answer_vectors: Tensor,
    hardware: Hardware,
    number: int,
) -> None:
    targets = {position: run.vocabulary.targets(question) for position, question in questions.items()}
    credit = np.zeros(len(answer_vectors), np.float32)
    for its in targets.values():
        credit[list(its)] += list(its.values())
    known = torch.from_numpy((credit > 0) & (credit >= run.settings.recipe.min_answer_credit))
    sample = reasoning.glances[list(questions)[:: len(questions) // SAMPLE + 1]]
    guesser.start_from(sample, answer_vectors, torch.from_numpy(credit), known)
    meanings = torch.nn.functional.normalize(guesser.answer_vectors.detach().cpu())
    neighbours = (15 * meanings @ meanings.T).fill_diagonal_(-1e4).masked_fill(~known, -1e4).softmax(1)
    smoothed = ((torch.eye(len(known)) + SMOOTHING * neighbours) * known).to(hardware.device)

    def loss(positions: list[int]) -> Tensor:
        wanted = smoothed.new_zeros(len(positions), len(known))
        for row, position in enumerate(positions):
            for answer, earned in targets[position].items():
                wanted[row].add_(smoothed[answer], alpha=earned)
        answers = guesser(reasoning.glances[positions].to(hardware.device))
        mean: Tensor = -(answers * wanted).sum(1).mean()
        return mean

    epochs = reasoning.config.guesser_epochs
    recipe = replace(run.settings.recipe, epochs=epochs, batch_size=GUESSER_BATCH, learning_rate=GUESSER_RATE)
    folder, seed = run.folder / SCRATCH / f"guesser-{number}", run.settings.seed * 101 + number
    trainer = Trainer(Objective(guesser, loss), _sized(recipe, len(questions)), hardware, seed, folder, brief=True)
    trainer.fit(list(questions))


def _lesson(run: Run, reasoning: Reasoning, question: Question, subgraph: Subgraph) -> Lesson:
    near, (starts, ends) = reasoning.near, subgraph.edges
    credit = np.zeros(len(subgraph.terms), np.float32)
    right = reasoning.subgraphs.same_form(subgraph, question.answers)
    credit[right] = [run.vocabulary.credit(question, answer) for answer in reasoning.spelled(subgraph, right)]
    gives_answer = np.isin(ends, right)
    if not question.supporting:
        return Lesson(question, subgraph, credit, gives_answer & subgraph.linked[starts])
    supports = np.zeros(len(subgraph.facts), bool)
    for head, relation, tail in question.supporting:
        joins = (near.heads[subgraph.facts] == near.ids.get(head)) & (near.tails[subgraph.facts] == near.ids.get(tail))
        for at in np.flatnonzero(joins):
            supports[at] |= relation_key(near.triple(subgraph.facts[at])[1]) == relation_key(relation)
    either_way = np.tile(supports, 2)
    return Lesson(
        question, subgraph, credit, either_way & gives_answer if gives_answer[either_way].any() else either_way
    )


def _fit_network(
    run: Run, reasoning: Reasoning, lessons: list[Lesson], held: set[str], hardware: Hardware
) -> list[Epoch]:
    fitted = [lesson for lesson in lessons if lesson.question.image not in held]
    held_out = [lesson for lesson in lessons if lesson.question.image in held]

    def held_out_accuracy() -> float:
        conclusions = reasoning.conclude(lesson.subgraph for lesson in held_out)
        answers = [reasoning.spelled(each.subgraph, each.ranked[:1])[0] for each in conclusions]
        return accuracy([lesson.question for lesson in held_out], answers)

    recipe, loss = _sized(run.settings.recipe, len(fitted)), partial(_loss, reasoning, hardware.device)
    trainer = Trainer(Objective(reasoning.model.network, loss), recipe, hardware, run.settings.seed, run.folder)
    return trainer.fit(fitted, held_out_accuracy if held_out else None)


def _loss(reasoning: Reasoning, device: torch.device, lessons: list[Lesson]) -> Tensor:
    """Cross-entropy over the answers, and over the edges where any of them is a good one."""
    graph = reasoning.subgraphs.batch([lesson.subgraph for lesson in lessons]).to(device)
    verdict, count = reasoning.model.network(graph), len(lessons)
    credit = torch.from_numpy(np.concatenate([lesson.credit for lesson in lessons])).to(device)
    good = torch.from_numpy(np.concatenate([lesson.good_edges for lesson in lessons])).to(device)
    unanswerable = scatter(credit, graph.batch, dim_size=count) == 0
    answers = (credit * verdict.answers).sum() + (unanswerable * verdict.other).sum()
    question = graph.batch[graph.edge_index[1]]
    found = log_sum(verdict.edges[good], question[good], count) - log_sum(verdict.edges, question, count)
    total: Tensor = answers + FACT_LOSS_WEIGHT * found[question[good].unique()].sum()
    return -total / count
