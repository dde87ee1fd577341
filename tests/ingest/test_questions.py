import gzip
import json

import pytest

from kgvqa.workspace.split import Question

ASKED = {"question_id": 7, "image_id": 136, "question": " Why? "}
ANSWERED = {"question_id": 7, "image_id": 136, "answer_type": "other", "answers": [{"answer": "rain"}] * 10}


@pytest.fixture
def files(tmp_path):
    def write(questions=(ASKED,), annotations=(ANSWERED,)):
        (first := tmp_path / "q.json").write_text(json.dumps({"questions": questions}))
        (second := tmp_path / "a.json.gz").write_bytes(gzip.compress(json.dumps({"annotations": annotations}).encode()))
        return first, second

    return write


def test_the_files_come_in_either_order_and_answers_are_optional(kgvqa, workspace, files):
    questions, annotations = files()
    kgvqa("ingest", "questions", "okvqa/val", annotations, questions, "--images", "coco")
    split = workspace.split("okvqa/val")
    assert (split.collection, split.questions) == (
        "coco",
        [Question("7", "136", "Why?", ["rain"] * 10, None, "other")],
    )
    kgvqa("ingest", "questions", "okvqa/test", questions)
    assert (workspace.split("okvqa/test").collection, workspace.split("okvqa/test").questions[0].answers) == (
        "okvqa",
        [],
    )


def test_a_split_is_replaced_only_on_request(kgvqa, workspace, files):
    kgvqa("ingest", "questions", "mine", *files())
    kgvqa("ingest", "questions", "mine", *files())
    changed = files([ASKED | {"question": "How?"}])
    assert "--overwrite" in kgvqa("ingest", "questions", "mine", *changed, fails=True)
    kgvqa("ingest", "questions", "mine", *changed, "--overwrite")
    assert workspace.split("mine").questions[0].text == "How?"
    kgvqa("forget", "split", "mine")
    assert workspace.split_names() == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"questions": [ASKED, ASKED]}, "comes twice"),
        ({"questions": [ASKED | {"question": "?"}]}, "has no words"),
        ({"questions": []}, "no questions"),
        ({"questions": None}, "has no `question`"),
        ({"annotations": [ANSWERED | {"question_id": 8}]}, "no other file has one with its id"),
        ({"annotations": [ANSWERED | {"image_id": 1}]}, "another image"),
        (
            {
                "questions": [ASKED, ASKED | {"question_id": 8}],
                "annotations": [ANSWERED, {"question_id": 8, "answers": ["rain"]}],
            },
            "no one metric fits",
        ),
        ({"annotations": [ANSWERED | {"answers": 3}]}, "list of `answers`"),
    ],
)
def test_bad_files_are_named(kgvqa, workspace, files, content, message):
    assert message in kgvqa("ingest", "questions", "mine", *files(**content), fails=True)
    assert workspace.split_names() == []


def test_a_name_cannot_lead_out_of_the_workspace(kgvqa, files):
    assert "cannot name" in kgvqa("ingest", "questions", "../out", *files(), fails=True)
