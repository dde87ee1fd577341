import json
import math
import shutil
from functools import partial

import pytest
import torch
from safetensors.torch import load_file
from samples import USES, add_collection, add_toy_world, load

from kgvqa.train.attention import answer_loss
from kgvqa.train.loop import Trainer, learning_rate
from kgvqa.train.presets import kan_paper
from kgvqa.workspace.split import Question, Split


@pytest.fixture
def train(kgvqa, embedded):
    glove = add_toy_world(embedded)

    def run(name, *options, epochs=1, model="kan", **how):
        line = ["train", model, "--train", "toy/train", "--preset", "tiny", "--word-vectors", glove, "--json"]
        output = kgvqa(*line, "--run", name, "--epochs", epochs, *options, **how)
        return output if how.get("fails") else json.loads(output)

    return run


def weights(workspace, run):
    return torch.cat(
        [value.flatten() for value in load_file(workspace.run_folder(run) / "weights.safetensors").values()]
    )


def add_split(workspace, name, questions, collection="toy"):
    Split(name, collection, questions).write(workspace.split_path(name))


def test_kan_needs_the_photo_for_one_question_and_the_facts_for_the_other(train, kgvqa):
    def by_type(*options):
        return json.loads(kgvqa("evaluate", *options, "toy/val", "--json"))["by_question_type"]

    report = train("kan", "--val", "toy/val", epochs=20)
    assert (report["val"]["accuracy"], report["val"]["questions"]) == (100, 80)
    assert report["val"]["first_two_words"] < 50
    assert max(by_type("kan", "--shuffle-photos").values()) < 50
    assert by_type("kan", "--knowledge", "shuffled")["use"] < 50
    assert train("blind", "--shuffle-photos", "--val", "toy/val", epochs=20)["val"]["accuracy"] < 50
    train("mcan", "--knowledge", "none", epochs=20)
    assert by_type("mcan")["use"] < 50 < 90 < by_type("mcan")["colour"]


def test_ask_cites_the_fact_and_follows_an_edit_of_the_graph(train, kgvqa, embedded):
    def ask():
        return json.loads(kgvqa("ask", "toy:000000000070.jpg", "What is it for?", "--run", "kan", "--json"))

    train("kan", epochs=20)
    answer = ask()
    thing, (fact,) = answer["objects"][0]["label"], answer["facts"]
    assert (answer["answer"], fact["head"], fact["tail"]) == (USES[thing], thing, USES[thing])
    assert fact["effect"] > 0.2
    assert len(answer["alternatives"]) == 4
    assert answer["facts"][0]["text"] in kgvqa("ask", "toy:70", "What is it for?", "--run", "kan")
    kgvqa("forget", "fact", thing, "UsedFor", USES[thing])
    assert (ask()["facts"], ask()["knowledge_share"]) == ([], 0)
    load(embedded, [(thing, "MadeOf", "gold")], "mine")
    assert ask()["facts"][0]["source"] == "mine"


def test_predictions_score_as_evaluation_does_on_a_split_that_came_later(train, kgvqa, workspace, tmp_path):
    train("kan", epochs=3)
    asked = workspace.split("toy/val").questions
    add_split(
        workspace,
        "later",
        [Question(str(n), asked[n % 80].image, "What new colour?", asked[n % 80].answers) for n in range(131)],
    )
    kgvqa("predict", "kan", "later", "-o", results := tmp_path / "results.json")
    assert [(record["question_id"], type(record["answer"])) for record in json.loads(results.read_text())] == [
        (n, str) for n in range(131)
    ]
    scored, evaluated = (
        json.loads(kgvqa(*line, "later", "--json")) for line in (["score", results], ["evaluate", "kan"])
    )
    assert scored.items() <= evaluated.items()
    assert scored["questions"] == 131


@pytest.mark.parametrize("model", ["kan", "coin"])
def test_a_resumed_run_has_the_weights_of_an_unbroken_one(train, workspace, monkeypatch, model):
    train = partial(train, model=model)
    options = ["--knowledge", "labels", "--preset", "small", "--batch-size", 32]  # With dropout, and a part held out.
    history = train("whole", *options, epochs=3)["history"]
    save = Trainer._save

    def save_and_stop(trainer):
        save(trainer)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "_save", save_and_stop)
        train("broken", *options, epochs=3, fails=True)
    assert workspace.run_names() == ["whole"]
    assert "other settings" in train("broken", *options, epochs=4, fails=True)
    first = (workspace.unfinished_run_folder("broken") / "metrics.jsonl").read_text()
    train("broken", *options, epochs=3)
    log = (workspace.run_folder("broken") / "metrics.jsonl").read_text()
    assert log.startswith(first)
    assert [json.loads(line)["loss"] for line in log.splitlines()] == [epoch["loss"] for epoch in history]
    assert torch.equal(weights(workspace, "broken"), weights(workspace, "whole"))


def test_the_seed_changes_a_run_and_val_does_not(train, workspace):
    train("a", "--held-out", 0.2, epochs=2)
    train("b", "--held-out", 0.2, "--val", "toy/val", epochs=2)
    train("c", "--held-out", 0.2, "--seed", 1, epochs=2)
    assert torch.equal(weights(workspace, "a"), weights(workspace, "b"))
    assert not torch.equal(weights(workspace, "a"), weights(workspace, "c"))


def test_the_best_held_out_epoch_is_kept(train, kgvqa, workspace, monkeypatch):
    states, scores = [], iter([10.0, 30.0, 20.0])
    save = Trainer._save
    monkeypatch.setattr("kgvqa.train.attention.accuracy", lambda *_: next(scores))
    monkeypatch.setattr(Trainer, "_save", lambda self: states.append(self._model.norm.bias.clone()) or save(self))
    assert train("kan", "--held-out", 0.2, epochs=3)["best_epoch"] == 2
    kept = load_file(workspace.run_folder("kan") / "weights.safetensors")["norm.bias"]
    assert [torch.equal(kept, state) for state in states] == [False, True, False]


def test_mixed_precision_learns(train):
    history = train("kan", "--precision", "bf16", epochs=4)["history"]
    assert history[-1]["loss"] < 0.8 * history[0]["loss"]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no GPU.")
def test_a_run_from_the_gpu_answers_on_the_cpu(train, kgvqa):
    train("kan", "--device", "cuda", epochs=20)
    assert json.loads(kgvqa("evaluate", "kan", "toy/val", "--device", "cpu", "--json"))["accuracy"] > 90


def test_a_run_is_replaced_only_on_request(train, kgvqa, workspace):
    train("kan")
    before = weights(workspace, "kan")
    assert "--overwrite" in train("kan", "--seed", 1, fails=True)
    assert "diverged" in train("kan", "--overwrite", "--learning-rate", 1e30, fails=True)
    assert torch.equal(weights(workspace, "kan"), before)
    train("kan", "--seed", 1, "--overwrite")
    assert not torch.equal(weights(workspace, "kan"), before)
    kgvqa("forget", "run", "kan")
    assert workspace.run_names() == []


def test_what_would_give_a_wrong_number_is_refused(train, kgvqa, workspace):
    train("kan")
    unseen = workspace.split("toy/val").questions
    add_split(workspace, "leaky", [*unseen, Question("999", "3", "what COLOUR is it", ["red"] * 10)])
    assert "1 of the 81 questions of leaky are training" in kgvqa("evaluate", "kan", "leaky", fails=True)
    assert "are training questions" in train("other", "--val", "leaky", fails=True)
    assert train("clean", "--val", "leaky", "--without-val")["trained_on"] == 119

    add_split(workspace, "gappy", [*unseen, Question("999", "absent", "Why?", ["red"] * 10)])
    assert "--only-with-photos" in kgvqa("evaluate", "kan", "gappy", fails=True)
    assert json.loads(kgvqa("evaluate", "kan", "gappy", "--only-with-photos", "--json"))["questions"] == 80

    add_collection(workspace, "foreign", {"70": (["pen"], [1] * 8)}, weights_digest="1")
    add_split(workspace, "foreign", [Question("1", "70", "Why?", ["red"] * 10)], "foreign")
    assert "another weights digest" in kgvqa("evaluate", "kan", "foreign", fails=True)
    assert "another weights digest" in kgvqa("ask", "foreign:70", "Why?", "--run", "kan", fails=True)

    shutil.rmtree(workspace.graph_path.parent)
    assert "holds no facts" in train("other", fails=True)
    assert "holds no facts" in kgvqa("evaluate", "kan", "toy/val", fails=True)


@pytest.mark.neo4j
def test_both_engines_train_the_same_weights(train, server, workspace):
    load(server, [(thing, "UsedFor", use) for thing, use in USES.items()])
    train("embedded")
    shutil.rmtree(workspace.graph_path.parent)
    train("server", on=server)
    assert torch.equal(weights(workspace, "embedded"), weights(workspace, "server"))


def test_the_papers_schedule():
    rates = [learning_rate(kan_paper().recipe, step, steps_an_epoch=1) for step in range(kan_paper().recipe.epochs)]
    assert rates == pytest.approx([2.5e-5, 5e-5, 7.5e-5, *[1e-4] * 7, 2e-5, 2e-5, 4e-6])


def test_the_loss_is_summed_over_answers_and_averaged_over_questions():
    logits, targets = torch.tensor([[0.0, math.log(3)]] * 2), torch.tensor([[0.3, 1.0], [0.0, 0.0]])
    assert answer_loss(logits, targets).item() == pytest.approx(-(2 * math.log(0.5) + math.log(0.75 * 0.25)) / 2)


@pytest.mark.parametrize("model", ["kan", "coin"])
@pytest.mark.slow
def test_the_paper_preset_trains_and_its_run_opens(train, kgvqa, model):
    assert train("kan", "--preset", "paper", "--knowledge", "labels", model=model)["held_out"] == 0
    assert json.loads(kgvqa("evaluate", "kan", "toy/val", "--json"))["questions"] == 80
