import json

import pytest

from kgvqa.train.metrics import match
from kgvqa.train.vocabulary import best_answers_by_opening
from kgvqa.train.vqa_accuracy import normalise_answer, vqa_accuracy
from kgvqa.workspace.split import Question, Split


@pytest.mark.parametrize(
    ("references", "prediction", "expected"),
    [
        (["black"] * 10, "Black.", 0),
        (["black"] * 10, " black\n", 1),
        (["black"] * 9, "Black.", 1),
        (["two"] * 10, "two", 1),
        (["two"] * 10, "2", 0),
        (["t-shirt"] * 10, "t-shirt", 1),
        (["t-shirt"] * 10, "t shirt", 0),
        ([], "none", 0),
        (["none"], "none", 0.3),
        (["cat"] * 2, "a cat", 0.6),
        (["a"] * 3, "the", 0.9),
        (["2", "2", "two", "two"], "2", 1),
    ],
)
def test_the_official_accuracy(references, prediction, expected):
    assert vqa_accuracy(prediction, references + ["other"] * (10 - len(references))) == expected


@pytest.mark.parametrize(
    ("answer", "expected"),
    {
        "t-shirt": "t shirt",
        "t-shirt, 1,000": "tshirt 1000",
        "3.5 or .5 a.m.": "3.5 or .5 am",
        "." * 33: ".",
        "no one at 10:30, eleven": "no 1 at 10:30 eleven",
        "im dont couldnt've couldntve": "im don't couldn't've couldntve",
        "somebody'd": "somebodyd",
    }.items(),
)
def test_the_official_quirks(answer, expected):
    assert normalise_answer(answer) == expected


@pytest.mark.parametrize(
    ("reference", "prediction", "expected"),
    [
        ("a lizard", "Lizards", 1),
        ("Bed.", "bed", 1),
        ("coloring the lips", "color lip", 1),
        ("T-shirt", "t shirt", 1),
        ("3.5", "35", 0),
        ("a", "the", 0),
        ("sofa", "couch", 0),
        ("tennis racket", "racket", 0),
    ],
)
def test_the_match(reference, prediction, expected):
    assert match(prediction, [reference]) == expected


def test_the_baseline_takes_the_best_answer_for_an_opening():
    asked = {"How many cats?": "2", "how many dogs": "two", "How many cows?": "3", "Is it on?": "yes"}
    questions = [Question("1", "1", text, [answer] * 10) for text, answer in asked.items()]
    assert best_answers_by_opening(questions) == {"": "2", "how many": "2", "is it": "yes"}


def test_a_results_file_must_answer_exactly_the_splits_questions(kgvqa, workspace, tmp_path):
    questions = [Question(str(id_), "1", "Why?", ["rain"] * id_ + ["sun"] * (10 - id_), "why") for id_ in (1, 2)]
    workspace.create()
    Split("s", "c", questions).write(workspace.split_path("s"))

    def score(*ids, fails):
        (results := tmp_path / "results.json").write_text(
            json.dumps([{"question_id": i, "answer": "rain"} for i in ids])
        )
        return kgvqa("score", results, "s", "--json", fails=fails)

    assert json.loads(score("2", 1, fails=False))["by_question_type"] == {"why": 45.0}
    assert "1 are missing" in score(1, fails=True)
    assert "1 are not in it" in score(1, 2, 3, fails=True)
    assert "twice" in score(1, 2, 2, fails=True)


@pytest.mark.real_data
def test_every_official_score_of_picas_predictions(kgvqa, data):
    folder = data / "okvqa"
    kgvqa("ingest", "questions", "okvqa/val", *folder.glob("val_*.json.gz"))
    ours = json.loads(kgvqa("score", folder / "pica-results.json", "okvqa/val", "--json"))
    official = json.loads((folder / "pica-official-scores.json").read_text())
    assert (ours["accuracy"], ours["per_question"]) == (official["overall"], official["per_question"])
