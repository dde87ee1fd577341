"""Fit the weights that say whether an own fact states what a question asks, and print them.

Each question of stated_questions.tsv is paired with its own relation, and with every other. The rates are those of
five-fold cross-validation by relation, since users bring relations of their own.
"""

import tempfile
from pathlib import Path

import numpy as np
from logistic import fit_logistic

from kgvqa.embeddings import Embedder
from kgvqa.retrieval.settings import DEFAULT_ENCODER
from kgvqa.retrieval.stated import WEIGHTS, fit_cues
from kgvqa.tables import read_table

COLUMNS = ["relation", "tail", "questions"]
OBJECTS = ["cup", "bicycle", "dog", "lamp", "jacket"]
ALIKE = [{"Costs", "HasPrice"}, {"StoredIn", "AtLocation", "LivesIn"}, {"MadeIn", "ComesFrom"}, {"MadeBy", "HasBrand"}]
FOLDS = 5
WRONG_PAIR_WEIGHT = 0.5  # An object has a few own facts, not forty.


def main() -> None:
    table = read_table(Path(__file__).with_name("stated_questions.tsv"), {name: [name] for name in COLUMNS}, COLUMNS)
    rows = [row for _, row in table]
    questions = [(row["relation"], text) for row in rows for text in row["questions"].split("|")]
    pairs = [
        (number % FOLDS, row, asked_for, text, OBJECTS[at % len(OBJECTS)])
        for number, row in enumerate(rows)
        for at, (asked_for, text) in enumerate(questions)
        if asked_for == row["relation"] or not any({asked_for, row["relation"]} <= alike for alike in ALIKE)
    ]
    with tempfile.TemporaryDirectory() as cache:
        embed = Embedder(DEFAULT_ENCODER, Path(cache))
        cues = np.array(
            [
                fit_cues(embed, text.format(thing), thing, row["relation"], row["tail"], forward=True)
                for _, row, _, text, thing in pairs
            ]
        )
    folds = np.array([fold for fold, *_ in pairs])
    right = np.array([row["relation"] == asked_for for _, row, asked_for, _, _ in pairs])
    importance, taken = np.where(right, 1, WRONG_PAIR_WEIGHT), np.zeros(len(pairs), bool)
    for fold in range(FOLDS):
        fitted = folds != fold
        taken[~fitted] = cues[~fitted] @ fit_logistic(cues[fitted], right[fitted], importance[fitted]) > 0
    kinds = {"right": right, "wrong": ~right}
    print(dict(zip(WEIGHTS, fit_logistic(cues, right, importance), strict=True)))
    print(*(f"Taken: {taken[part].mean():.1%} of {part.sum()} {kind} pairs." for kind, part in kinds.items()))


if __name__ == "__main__":
    main()
