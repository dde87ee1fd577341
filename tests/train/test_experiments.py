"""CoIn, labels-only collections, and the options behind the papers' tables."""

import json
import shutil
from statistics import stdev

import pytest
from samples import USES, add_toy_world

from kgvqa.demo import shipped_photo
from kgvqa.train.examples import Example, subset
from kgvqa.train.loop import learning_rate
from kgvqa.train.presets import coin_paper
from kgvqa.workspace.split import Question, Split


@pytest.fixture
def train(kgvqa, embedded):
    glove = add_toy_world(embedded)

    def run(model, name, *options, data="toy", epochs=10, **how):
        line = ["train", model, "--train", f"{data}/train", "--val", f"{data}/val", "--preset", "tiny", "--json"]
        output = kgvqa(*line, "--word-vectors", glove, "--run", name, "--epochs", epochs, *options, **how)
        return output if how.get("fails") else json.loads(output)["val"]

    return run


@pytest.fixture
def describe(kgvqa, workspace, tmp_path):
    def run(name="toy"):
        toy = workspace.collection("toy")
        results = [{"img_name": i, "captions": [f"it is for {USES[toy.labels(i)[0].name]}"]} for i in toy.images()]
        (tmp_path / "densecap.json").write_text(json.dumps({"results": results}))
        kgvqa("ingest", "captions", name, tmp_path / "densecap.json")

    return run


def test_coin_reads_its_captions_from_the_graph_and_ban_does_without(train, describe, kgvqa, embedded):
    assert "no caption" in train("coin", "coin", fails=True)
    describe()
    assert train("coin", "coin")["accuracy"] == 100
    ban = train("coin", "ban", "--knowledge", "none")["by_question_type"]
    assert ban["use"] < 50 < 90 < ban["colour"]
    assert (
        json.loads(kgvqa("evaluate", "coin", "toy/val", "--knowledge", "shuffled", "--json"))["by_question_type"]["use"]
        < 50
    )
    for use in ("rain", "writing"):
        with embedded.open("write") as graph:
            graph.engine.run("MATCH (c:Caption {key: 'toy:70#1'}) SET c.text = $text", text=f"it is for {use}")
        answer = json.loads(kgvqa("ask", "toy:70", "What is it for?", "--run", "coin", "--json"))
        assert (answer["answer"], answer["captions"][0]["text"]) == (use, f"it is for {use}")


@pytest.mark.slow
def test_labels_alone_train_both_models_and_the_runs_answer_on_a_new_photo(train, describe, kgvqa, workspace, tmp_path):
    toy = workspace.collection("toy")
    rows = "".join(f"{image},{toy.labels(image)[0].name}\n" for image in toy.images())
    (tmp_path / "labels.csv").write_text(f"image,label\n{rows}")
    kgvqa("ingest", "labels", "bare", tmp_path / "labels.csv")
    describe("bare")
    for part in ("train", "val"):
        uses = [each for each in workspace.split(f"toy/{part}").questions if each.question_type == "use"]
        Split(f"bare/{part}", "bare", uses).write(workspace.split_path(f"bare/{part}"))
    for model in ("kan", "coin"):
        assert train(model, f"blind-{model}", "--knowledge", "none", data="bare")["accuracy"] == 100
    assert json.loads(kgvqa("evaluate", "blind-kan", "toy/val", "--json"))["by_question_type"]["use"] == 100
    train("coin", "coin", data="bare", epochs=1)
    answer = json.loads(kgvqa("ask", shipped_photo("chelsea.png"), "What is it for?", "--run", "coin", "--json"))
    assert answer["objects"][0]["label"] == "cat"
    assert any("cat" in caption["text"] for caption in answer["captions"])


def test_labels_can_stand_in_for_facts(train, workspace):
    shutil.rmtree(workspace.graph_path.parent)
    assert train("kan", "labels", "--knowledge", "labels", "--fusion", "concat", "--boxes", 1)["accuracy"] > 90


def test_boxes_limits_what_the_model_sees(train, kgvqa, workspace):
    train("kan", "one", "--boxes", 1, epochs=1)
    image = next(each for each in map(str, range(100)) if len(workspace.collection("toy").labels(each)) == 3)
    objects = json.loads(kgvqa("ask", f"toy:{image}", "What?", "--run", "one", "--json"))["objects"]
    assert [each["attention"] for each in objects] == [1, None, None]


def test_one_answer_and_multiple_choice_splits_train_and_their_results_score_alike(train, kgvqa, workspace, tmp_path):
    for part in ("train", "val"):
        asked = workspace.split(f"toy/{part}").questions
        single = [Question(each.id, each.image, each.text, [f"The {each.answers[0]}."]) for each in asked]
        choice = [
            Question(each.id, each.image, each.text, each.answers, choices=["pen", each.answers[0]], correct_choice=1)
            for each in asked
        ]
        for name, questions in {f"single/{part}": single, f"choice/{part}": choice}.items():
            Split(name, "toy", questions).write(workspace.split_path(name))
    for data, metric, extra in [("single", "match", "top_3"), ("choice", "aokvqa", "multiple_choice")]:
        result = train("kan", data, data=data, epochs=20)
        assert (result["metric"], result["accuracy"], result[extra], result["answer_ceiling"]) == (
            metric,
            100,
            100,
            100,
        )
        kgvqa("predict", data, f"{data}/val", "-o", results := tmp_path / f"{data}.json")
        assert json.loads(kgvqa("score", results, f"{data}/val", "--json")).items() <= result.items()
    assert train("kan", "both", "--train", "single/train")["accuracy"] == 100


def test_compare_pools_seeds_and_nothing_else(train, kgvqa, tmp_path):
    scores = [train("kan", f"s{seed}", "--seed", seed, epochs=1)["accuracy"] for seed in range(3)]
    train("kan", "half", "--fraction", 0.5, epochs=1)
    seeds, half = json.loads(kgvqa("compare", "s0", "half", "s1", "s2", "--json", "--plot", tmp_path / "curves.svg"))
    assert (seeds["runs"], seeds["accuracies"], half["differs_by"]) == (["s0", "s1", "s2"], scores, {"fraction": 0.5})
    assert (seeds["mean"], seeds["spread"], half["spread"]) == (
        round(sum(scores) / 3, 2),
        round(stdev(scores), 2),
        None,
    )
    assert "s0, s1, s2" in (tmp_path / "curves.svg").read_text()
    assert "fraction=0.5" in kgvqa("compare", "s0", "half")
    kgvqa("forget", "fact", "pen", "UsedFor", "writing")
    train("kan", "edited", epochs=1)
    assert [len(json.loads(kgvqa("compare", "s0", "edited", "--json", *pool))) for pool in ([], ["--pool"])] == [2, 1]


def test_fractions_are_nested_and_by_photo():
    examples = [Example(Question(str(number), str(number // 2), "Why?", []), None) for number in range(40)]
    quarter, half, other = (
        {each.question.id for each in subset(examples, *how)} for how in [(0.25, 0), (0.5, 0), (0.5, 1)]
    )
    assert (len(quarter), len(half)) == (10, 20)
    assert quarter < half != other
    assert all(str(int(id_) ^ 1) in half for id_ in half)


def test_coins_schedule():
    rates = [learning_rate(coin_paper().recipe, step, 1) / 2e-4 for step in range(coin_paper().recipe.epochs)]
    assert rates == pytest.approx([0.25, 0.5, 0.75, *[1] * 7, *(0.25**power for power in (1, 1, 2, 2, 3, 4, 5, 6))])
