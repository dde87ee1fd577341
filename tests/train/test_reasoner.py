import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from samples import add_toy_world, load

from kgvqa.hardware import choose_hardware
from kgvqa.train.evaluation import prepare_split
from kgvqa.train.loop import Trainer
from kgvqa.train.reasoner import fitting
from kgvqa.train.reasoner.reasoning import Reasoning
from kgvqa.train.retrievers import Retriever
from kgvqa.train.runs import Run

pytestmark = pytest.mark.usefixtures("world")
TRAIN = ["train", "reasoner", "--train", "facts/train", "--preset", "tiny", "--json"]


@pytest.fixture(autouse=True)
def _network_alone(monkeypatch):
    """This world is so small that all its facts would count as the user's own, and be taken at their word."""
    monkeypatch.setattr("kgvqa.graph.store.OWN_SOURCE_FACTS", 0)


@pytest.fixture
def ask(kgvqa):
    return lambda question, image="cup", **how: json.loads(
        kgvqa("ask", f"facts:{image}", question, "--run", "ours", "--json", **how)
    )


def test_it_answers_on_objects_that_it_never_met_and_only_thanks_to_the_facts(kgvqa):
    def evaluate(*options):
        return json.loads(kgvqa("evaluate", "ours", "facts/val", "--json", *options))

    result = evaluate()
    assert result["accuracy"] > 85
    assert max(evaluate("--knowledge", other)["accuracy"] for other in ("none", "shuffled")) < 45
    evidence = result["evidence"]
    assert evidence["without_cited"] < 20
    assert min(evidence["confidence"], evidence["without_random"]) > 60


def test_a_new_fact_under_a_new_relation_changes_the_answer_until_it_is_forgotten(ask, kgvqa, embedded):
    question = "Who was the cup designed by?"
    before = ask(question)
    load(embedded, [("cup", "DesignedBy", "zorbel works")], "mine")
    after = ask(question)
    assert after["answer"] == "zorbel works" != before["answer"]
    assert [(fact["relation"], fact["source"]) for fact in after["facts"]] == [("DesignedBy", "mine")]
    assert after["facts"][0]["effect"] == after["confidence"]
    assert [seen["attention"] > 0.5 for seen in after["objects"]] == [True, False]
    kgvqa("forget", "source", "mine")
    assert ask(question) == before


def test_an_own_fact_wins_against_hundreds_of_general_ones(ask, kgvqa, embedded, monkeypatch):
    monkeypatch.setattr("kgvqa.graph.store.OWN_SOURCE_FACTS", 5)
    load(embedded, [("cup", "CreatedBy", f"cup maker {number}", 5.0) for number in range(300)], "general")
    before = ask("Who makes the cup?")
    load(embedded, [("cup", "MadeBy", "acme"), ("spoon", "MadeBy", "zorbel")], "mine")
    after = ask("Who makes the cup?")
    assert (after["answer"], [fact["tail"] for fact in after["facts"]]) == ("acme", ["acme"])
    load(embedded, [("cup", "Costs", "$5"), ("spoon", "Costs", "£5")], "mine")
    assert [ask(f"What does the {thing} cost?")["answer"] for thing in ("cup", "spoon")] == ["$5", "£5"]
    kgvqa("forget", "source", "mine")
    assert ask("Who makes the cup?") == before


def test_a_plain_answer_says_that_no_fact_bore_on_it(ask, kgvqa):
    answer = ask("Is there a spoon here?")
    assert (answer["answer"], answer["facts"], answer["knowledge_share"]) == ("yes", [], 0)
    assert "No fact bore on this answer" in kgvqa("ask", "facts:cup", "Is there a spoon here?", "--run", "ours")
    assert 0 < ask("What is it?", "blank")["confidence"] < 1  # No label, no content word, and so no fact.


def test_a_question_gets_the_same_verdict_alone_as_in_company(embedded, workspace):
    hardware = choose_hardware()
    run = Run.load(workspace, "ours", hardware)
    _, examples = prepare_split(
        embedded, workspace.split("facts/val"), run.settings, run.extractor, only_with_photos=False
    )
    asked = [example.asked for example in examples]
    together = list(Reasoning(run, embedded, asked, hardware).conclusions())
    for at in (0, 11, len(asked) - 1):
        (alone,) = Reasoning(run, embedded, [asked[at]], hardware).conclusions()
        np.testing.assert_allclose(alone.answers, together[at].answers, atol=2e-3)
        assert (np.bincount(alone.subgraph.edges[1], alone.edges, len(alone.answers)) <= alone.answers + 1e-6).all()


def test_it_learns_which_facts_matter_from_answers_alone(kgvqa, workspace):
    split = workspace.split("facts/train")
    replace(split, questions=[replace(each, supporting=None) for each in split.questions]).write(
        workspace.split_path(split.name)
    )
    kgvqa(*TRAIN, "--run", "weak")
    report = json.loads(kgvqa("report", "retrieval", "facts/val", "--retriever", "weak", "--json"))
    assert report["fact_recall"]["1"] > 0.85 * report["fact_ceiling"] > 70
    assert "are training questions" in kgvqa("report", "retrieval", "facts/train", "--retriever", "weak", fails=True)


def test_no_guess_that_the_network_learns_from_knew_its_own_answer(kgvqa, workspace, monkeypatch):
    split = workspace.split("facts/train")
    unique = [replace(each, answers=[f"secret{each.id}"]) for each in split.questions[:20]]
    replace(split, questions=unique + split.questions[20:60]).write(workspace.split_path(split.name))
    lessons, fit = [], fitting._fit_network
    monkeypatch.setattr(fitting, "_fit_network", lambda *given: lessons.extend(given[2]) or fit(*given))
    kgvqa(*TRAIN, "--run", "secretive", "--epochs", 1)
    assert [lesson.credit.any() for lesson in lessons if lesson.question in unique] == [False] * 20


def test_a_resumed_run_has_the_weights_of_an_unbroken_one(kgvqa, workspace, embedded, monkeypatch):
    save = Trainer._save

    def save_and_stop(trainer):
        save(trainer)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "_save", save_and_stop)
        for _ in range(3):  # After each guesser, and after the network's first epoch.
            kgvqa(*TRAIN, "--run", "broken", fails=True)
    load(embedded, [("cup", "IsA", "mug")], "late")
    assert "other questions, detector or knowledge" in kgvqa(*TRAIN, "--run", "broken", fails=True)
    kgvqa("forget", "source", "late")
    kgvqa(*TRAIN, "--run", "broken")
    whole, resumed = (load_file(workspace.run_folder(run) / "weights.safetensors") for run in ("ours", "broken"))
    assert all(torch.equal(whole[name], resumed[name]) for name in whole)


def test_region_features_reach_the_answer(kgvqa, embedded):
    add_toy_world(embedded)
    line = [
        "train",
        "reasoner",
        "--train",
        "toy/train",
        "--val",
        "toy/val",
        "--preset",
        "tiny",
        "--run",
        "toy",
        "--json",
    ]
    assert min(json.loads(kgvqa(*line))["val"]["by_question_type"].values()) > 80


def test_kan_trains_on_facts_from_reasoners_that_did_not_see_its_answers(kgvqa, workspace, monkeypatch):
    served, retrieve = [], Retriever.__call__

    def spy(retriever, asked):
        served.append((retriever.run, asked))
        return retrieve(retriever, asked)

    split = workspace.split("facts/train")
    questions = [replace(each, answers=[f"answer{each.id}"]) for each in split.questions[:45]]
    replace(split, questions=questions).write(workspace.split_path("part"))
    monkeypatch.setattr(Retriever, "__call__", spy)
    kgvqa(
        "train",
        "kan",
        "--train",
        "part",
        "--preset",
        "tiny",
        "--epochs",
        1,
        "--retriever",
        "ours",
        "--facts",
        2,
        "--run",
        "kan",
    )
    answers = {each.text: each.answers[0] for each in questions}
    assert sorted(each.question for _, asked in served for each in asked) == sorted(answers)
    for run, asked in served:
        assert set(run.vocabulary.answers) == set(answers.values()) - {answers[each.question] for each in asked}

    kgvqa("forget", "run", "ours")
    assert len(json.loads(kgvqa("ask", "facts:cup", "What is the cup for?", "--run", "kan", "--json"))["facts"]) == 2
    replace(split, questions=split.questions[45:]).write(workspace.split_path("rest"))
    assert "are training questions" in kgvqa("evaluate", "kan", "rest", fails=True)  # Its retriever's.


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--retriever", "paper"], "takes no --retriever"),
        (["--knowledge", "labels"], "always sees the labels"),
        (["--preset", "paper"], "no preset 'paper'"),
        (["--objects", 3], "--objects is for --retriever paper"),
        (["--run", "reader"], "names something built in"),
    ],
)
def test_options_that_do_not_apply_are_refused(kgvqa, options, message):
    assert message in kgvqa(*TRAIN, "--run", "other", *options, fails=True)


def test_an_empty_graph_is_refused(kgvqa, workspace):
    shutil.rmtree(workspace.graph_path.parent)
    assert "holds no facts" in kgvqa(*TRAIN, "--run", "other", fails=True)
    assert "holds no facts" in kgvqa("evaluate", "ours", "facts/val", fails=True)


@pytest.mark.neo4j
def test_both_engines_give_the_same_answer(ask, server, embedded):
    with embedded.open() as graph:
        load(server, [fact.triple for fact in graph.assertions()])
    assert ask("What is the spoon for?", on=server) == ask("What is the spoon for?")
