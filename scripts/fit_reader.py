"""Fit the reader's constants on training splits, and print them.

    python scripts/fit_reader.py weights|balance WORKSPACE:fvqa/train0 WORKSPACE:coco-mini/train

The proposals' weights are fitted on all the questions. The balance needs the vision-language model, so it is fitted
on the first --photos photos of each split, with the weights that are in the source.
"""

import argparse
from dataclasses import asdict, replace
from statistics import fmean

import numpy as np
from logistic import fit_logistic

from kgvqa.answering.reader import NEEDS, Reader, Reading
from kgvqa.answering.reader_evaluation import SplitReader
from kgvqa.answering.settings import AskSettings
from kgvqa.answering.sight import Eyes
from kgvqa.graph import GraphAddress
from kgvqa.hardware import choose_hardware
from kgvqa.models.reader import BALANCE, Balance, confidences
from kgvqa.progress import tracked
from kgvqa.retrieval.linking import Asked
from kgvqa.retrieval.proposals import WEIGHTS
from kgvqa.train.metrics import METRICS
from kgvqa.vision.settings import DEFAULT_VLM
from kgvqa.workspace import Workspace
from kgvqa.workspace.split import Question, Split

MOST_QUESTIONS = 2000  # Of a split, so that each counts alike.


def earned(question: Question, answer: str) -> float:
    return METRICS[question.metric](answer, question.answers)


def fit_weights(splits: list[tuple[GraphAddress, Split]]) -> dict[str, float]:
    """Logistic regression of what each proposed answer earns."""
    hardware, cues, credits = choose_hardware(), [], []
    for address, split in splits:
        questions = split.questions[:MOST_QUESTIONS]
        sights = Eyes(address, NEEDS, hardware, AskSettings()).see(
            [f"{split.collection}:{each.image}" for each in questions]
        )
        asked = [Asked(question.text, sight.scene) for question, sight in zip(questions, sights, strict=True)]
        proposer = Reader(address, DEFAULT_VLM, hardware).proposer(asked)
        for question, each in zip(tracked(questions, "Proposing"), asked, strict=True):
            _, answers, its_cues = proposer.cues(each)
            cues.append(its_cues)
            credits += [earned(question, answer) for answer in answers]
    return dict(zip(WEIGHTS, fit_logistic(np.concatenate(cues), credits), strict=True))


def fit_balance(read: list[list[tuple[Question, Reading]]]) -> Balance:
    """Coordinate descent on the cross-entropy, with each split counting alike."""

    def cost(question: Question, reading: Reading, balance: Balance) -> float:
        sure = np.array(confidences(reading.candidates, balance))
        credit = np.array([earned(question, candidate.answer) for candidate in reading.candidates])
        return float(-np.log(sure @ credit + (1 - sure.sum()) * (1 - credit.max())))

    def loss(balance: Balance) -> float:
        return fmean(fmean(cost(question, reading, balance) for question, reading in part) for part in read)

    best = BALANCE
    for step in [0.4] * 8 + [0.1] * 8 + [0.05] * 4:
        for name in asdict(best):
            moved = (replace(best, **{name: round(getattr(best, name) + by, 2)}) for by in (step, -step))
            best = min([best, *moved], key=loss)
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["weights", "balance"])
    parser.add_argument("splits", nargs="+", metavar="WORKSPACE:SPLIT")
    parser.add_argument("--photos", type=int, default=100)
    arguments = parser.parse_args()
    splits = []
    for folder, name in (each.rsplit(":", 1) for each in arguments.splits):
        splits.append((GraphAddress(Workspace(folder)), Workspace(folder).split(name)))
    if arguments.what == "weights":
        print(fit_weights(splits))
        return
    read = []
    for address, split in splits:
        collection = address.workspace.collection(split.collection)
        images = [*dict.fromkeys(each.image for each in split.questions if collection.photo(each.image))]
        part = replace(split, questions=[each for each in split.questions if each.image in images[: arguments.photos]])
        readings = SplitReader(address, part, DEFAULT_VLM, choose_hardware()).readings()
        read.append(list(zip(part.questions, readings, strict=True)))
    print(balance := fit_balance(read))
    for (_, split), pairs in zip(splits, read, strict=True):
        bare = fmean(earned(question, reading.candidates[0].answer) for question, reading in pairs)
        weighed = fmean(
            earned(question, reading.candidates[int(np.argmax(confidences(reading.candidates, balance)))].answer)
            for question, reading in pairs
        )
        print(f"{split.name}, {len(pairs)} questions: bare {100 * bare:.1f}, with facts {100 * weighed:.1f}")


if __name__ == "__main__":
    main()
