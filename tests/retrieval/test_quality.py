import json

import pytest
from samples import add_collection, asked, load

from kgvqa.retrieval.quality import Judge
from kgvqa.retrieval.settings import Retrieved
from kgvqa.workspace.split import Question, Split

MARKUP = "<script>alert(1)</script>"


@pytest.mark.parametrize(
    ("triple", "gives"),
    [
        (("dog", "Desires", "bones"), True),  # After normalising.
        (("bone", "RelatedTo", "chew"), True),  # From the question, in either direction.
        (("dog", "Desires", "big bone"), False),  # The whole end must be the answer.
        (("bone", "PartOf", "skeleton"), False),  # A guess with any fact attached.
        (("bone", "IsA", "thing"), False),  # The question has that word, but it is no content word.
        (("bones", "FormOf", "bone"), False),
    ],
)
def test_when_a_fact_gives_an_answer(embedded, triple, gives):
    load(embedded, [triple])
    question = Question("1", "1", "What thing is it chewing?", ["A bone."])
    with embedded.open() as graph:
        near = graph.around(triple)
    found = Retrieved([], ["dog", "bone"], near.facts([0]), [], ["chew"])
    outcome = Judge(near).outcome(question, asked(question.text, "dog", "bone"), found, None)
    assert (outcome.answer_rank, outcome.answer_in_pool) == ((1, True) if gives else (None, False))


@pytest.fixture
def report(kgvqa, embedded, workspace, warm):
    facts = [
        ("dog", "IsA", "pet", 3.0),
        ("dog", "HasA", "tail", 2.0),
        ("dog", "CapableOf", "bark"),
        ("dog", "Desires", MARKUP),
    ]
    load(embedded, facts)
    add_collection(workspace, "home", {"1": (["dog", "blorp"], [0] * 16), "2": (["blorp"], [0] * 8)})
    questions = [
        Question("1", "1", "What is the dog?", ["pet"], supporting=[["dog", "is a", "pet"]]),
        Question("2", "1", "What does it wag?", ["tail"], supporting=[["dog", "HasA", "tail"]]),
        Question("3", "1", "What can it do?", ["bark"], supporting=[["dog", "CapableOf", "bark"]]),
        Question("4", "2", f"Why {MARKUP}?", ["no idea"], supporting=[["blorp", "IsA", "mystery"]]),
    ]
    Split("home", "home", questions).write(workspace.split_path("home"))
    return lambda *options, **how: kgvqa("report", "retrieval", "home", *options, **how)


def test_the_figures_of_a_case_worked_by_hand(report):
    paper = json.loads(report("--retriever", "paper", "--retriever", "semantic", "--json"))
    assert paper["answer_recall"] == paper["fact_recall"] == {"1": 25, "5": 50, "10": 50}
    assert (paper["questions"], paper["fact_mrr"], paper["fact_ceiling"], paper["without_facts"]) == (4, 37.5, 75, 1)
    assert paper["labels"] == {"distinct": 2, "linked": 1, "occurrences_linked": 33.33, "unlinked": {"blorp": 2}}
    assert paper["answered_from"] == {"explicit": 1, "implicit": 1, "phrase": 0}
    assert paper["by_objects"]["implicit only"] == {"questions": 3, "answer_recall": 33.33, "fact_recall": 33.33}
    assert paper["by_relation"]["IsA"] == {"retrieved": 50, "answers": 1, "supporting": 2, "fact_recall": 50}
    assert paper["by_question_type"]["why"]["answer_recall"] == 0
    assert paper["compared_with"][0]["fact_recall"]["10"] == 75
    assert json.loads(report("--relations", "HasA", "--json"))["answer_ceiling"] == 25


def test_the_page_stands_alone_and_keeps_text_as_text(report, tmp_path):
    terminal = report("--retriever", "semantic", "--retriever", "paper", "--html", file := tmp_path / "report.html")
    assert ["fact", "recall", "at", "10", "75.0", "50.0"] in map(str.split, terminal.splitlines())
    page = file.read_text()
    assert "Why &lt;script&gt;" in page
    assert "ranked too low" in page
    assert MARKUP not in page
    assert "http" not in page.replace(page.split('src="')[1].split('"')[0], "")
    assert "--overwrite" in report("--html", file, fails=True)
    assert "no retriever 'sematic'" in report("--retriever", "sematic", fails=True)
