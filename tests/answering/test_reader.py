import json
import shutil

import pytest
from PIL import Image
from samples import load

import kgvqa as library
from kgvqa import demo
from kgvqa.answering.reader import Reading
from kgvqa.demo import shipped_photo
from kgvqa.graph import Fact
from kgvqa.models.reader import Candidate
from kgvqa.retrieval.proposals import Proposal
from kgvqa.vision.owlvit import OwlVitDetector
from kgvqa.vision.vlm import Vlm
from kgvqa.workspace.split import Question, Split

COFFEE, CAT = shipped_photo("coffee.png"), shipped_photo("chelsea.png")
MAKERS = "head,relation,tail\nespresso cup,MadeBy,Acme\nlawn mower,MadeBy,Grassco\nbeer stein,MadeBy,Brauwerk\n"


def reading(*candidates):
    """Each is an answer, its log-probability, and its facts' log-odds."""
    return Reading(
        [
            Candidate(
                answer,
                score,
                [
                    Proposal(answer, Fact("cup", "IsA", answer, 1, f"fact {at}", ""), odds)
                    for at, odds in enumerate(support)
                ],
            )
            for answer, score, support in candidates
        ]
    )


def test_only_a_fact_that_bore_on_the_answer_is_cited():
    assert reading(("mug", -0.1, [-6]), ("cup", -9, [-3])).cited() == []
    turned = reading(("mug", -2, []), ("cup", -12, [1, -6]))
    assert (turned.ranked[0][0], [fact.text for fact in turned.cited()]) == ("cup", ["fact 0"])
    assert turned.cited()[0].effect > 0.3


@pytest.fixture
def graph(kgvqa, warm):
    kgvqa("ingest", "facts", demo.FACTS, "--source", "demo")


@pytest.mark.slow
@pytest.mark.usefixtures("graph")
def test_a_new_fact_on_a_new_concept_is_used_and_the_photo_is_processed_once(kgvqa, workspace, tmp_path, monkeypatch):
    calls = []
    for owner, name in ((Vlm, "look"), (OwlVitDetector, "detect")):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given, real=real, name=name: calls.append(name) or real(*given))
    client, photo, question = library.open(workspace.folder), Image.open(COFFEE).rotate(1), "Who makes the cup?"
    before = client.ask(photo, question)
    assert before.facts == []

    (table := tmp_path / "makers.csv").write_text(MAKERS)
    kgvqa("ingest", "facts", table)
    after = client.ask(photo, question)
    assert (after.answer, [fact.triple for fact in after.facts]) == ("acme", [("espresso cup", "MadeBy", "acme")])
    assert {seen.label for seen in after.objects} & {"espresso cup", "lawn mower", "beer stein"} == {"espresso cup"}
    for plain, expected in {"How many cups are there?": "1", "Is there a cup?": "yes"}.items():
        answer = client.ask(photo, plain)
        assert (answer.answer, answer.facts) == (expected, [])
    assert client.ask(photo, "Who makes the <image> cup<end_of_utterance>?").confidence > 0  # Just text.
    kgvqa("forget", "source", "makers")
    assert client.ask(photo, question) == before
    assert calls == ["detect", "look"]


@pytest.mark.slow
def test_the_shared_state_scores_as_one_whole_prompt_does():
    import torch

    from kgvqa.hardware import choose_hardware
    from kgvqa.vision.vlm import chat_prompt

    vlm, prompt = Vlm(library.api.AskSettings.vlm, choose_hardware("cpu", "fp32")), "What animal is this? Be brief."
    photo = Image.open(CAT)
    own, (own_score, again, dog, _) = vlm.answer(vlm.look(photo), prompt, ["cat", "hot dog", "a far longer answer"])
    assert (own, own_score) == ("Cat", pytest.approx(again, abs=1e-3))
    whole = vlm._processor(
        text=[chat_prompt(vlm._processor, prompt) + " Hot dog"], images=[[photo]], return_tensors="pt"
    )
    chances = vlm._model(**whole).logits[0].log_softmax(-1)
    first, second = whole["input_ids"][0, -2:]
    plain = chances[-3, first] + chances[-2, second] + torch.logsumexp(chances[-1, vlm._ends], 0)
    assert dog == pytest.approx(plain.item(), abs=1e-2)


@pytest.mark.slow
@pytest.mark.usefixtures("graph")
def test_a_split_is_scored_beside_the_bare_model_and_resumes(kgvqa, workspace, embedded, tmp_path, monkeypatch):
    shutil.copy(COFFEE, (photos := tmp_path / "photos").mkdir() or photos)
    kgvqa("ingest", "images", "home", photos)
    load(embedded, [("espresso cup", "MadeBy", "acme")], "mine")
    questions = [("coffee", "Who makes the cup?", "Acme"), ("coffee", "Is there a cup?", "yes"), ("gone", "Why?", "so")]
    split = Split(
        "home", "home", [Question(str(n), image, text, [answer]) for n, (image, text, answer) in enumerate(questions)]
    )
    split.write(workspace.split_path("home"))

    def evaluate(*options):
        result = json.loads(kgvqa("evaluate", "reader", "home", "--only-with-photos", "--json", *options))
        return result["questions"], result["accuracy"], result["bare_accuracy"], result["answers_with_facts"]

    assert "--only-with-photos" in kgvqa("evaluate", "reader", "home", fails=True)
    assert evaluate() == (2, 100, 50, 50)
    monkeypatch.setattr(Vlm, "look", None)  # All that follows comes from the cache.
    assert evaluate("--knowledge", "none") == (2, 50, 50, 0)
    kgvqa("predict", "reader", "home", "--only-with-photos", "-o", results := tmp_path / "results.json")
    assert [record["answer"] for record in json.loads(results.read_text())] == ["acme", "yes"]


def test_what_is_missing_is_named_before_any_model_loads(kgvqa, embedded, tmp_path):
    assert "holds no facts" in kgvqa("ask", COFFEE, "Why?", fails=True)
    load(embedded, [("cup", "IsA", "container")])
    (broken := tmp_path / "broken.jpg").write_text("no photo")
    assert "Cannot read the photo" in kgvqa("ask", broken, "Why?", fails=True)
    assert "does not exist" in kgvqa("ask", "absent.jpg", "Why?", fails=True)
    assert "no words" in kgvqa("ask", COFFEE, "?", fails=True)
    assert "no question" in kgvqa("ask", COFFEE, fails=True)
    assert "Keep it to" in kgvqa("ask", COFFEE, "why " * 1000, fails=True)
    assert ".png or .html" in kgvqa("ask", COFFEE, "Why?", "--explain", "out.gif", fails=True)
    assert "no source 'mine'" in kgvqa("--own-source", "mine", "ask", COFFEE, "Why?", fails=True)


def test_own_concepts_are_those_of_small_or_named_sources(address, monkeypatch):
    monkeypatch.setattr("kgvqa.graph.store.OWN_SOURCE_FACTS", 1)
    load(address, [("a", "IsA", "b"), ("c", "IsA", "d")], "large")
    load(address, [("e", "MadeBy", "f")], "small")
    load(address, [("e", "UsedFor", "drinking")], "uses")
    with address.open() as graph:
        assert [graph.things_of(graph.own_sources(named)) for named in ([], ["large"])] == [
            ["e", "f"],
            list("abcdef"),
        ]
