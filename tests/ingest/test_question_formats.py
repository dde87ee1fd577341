import json

import pytest
from samples import add_collection

from kgvqa.workspace.split import Question

TEN = [{"answer": "rain", "answer_id": number} for number in range(10)]
AOKVQA = [
    {"question_id": "a", "image_id": 1, "question": "Why?", "choices": ["sun", "rain"], "correct_choice_idx": 1}
    | {"direct_answers": ["rain"] * 2 + ["wet"] * 8, "difficult_direct_answer": False},
    {"question_id": "b", "image_id": 2, "question": "How?", "choices": ["so", "no"], "correct_choice_idx": 0}
    | {"direct_answers": ["so"] * 10, "difficult_direct_answer": True},
]
FACTS = {
    "conceptnet/e/1": {"KB": "conceptnet", "e1": "/c/en/trumpet/n", "e1_label": "a trumpet", "r": "/r/AtLocation"}
    | {
        "e2": "/c/en/jazz_club",
        "e2_label": "a jazz club",
        "surface": "*[[A trumpet]] is in [[a jazz club]]",
        "score": 2,
    },
    "dbpedia/2": {
        "KB": "dbpedia",
        "e1": "x",
        "e1_label": "Lipstick",
        "r": "Category",
        "e2": "y",
        "e2_label": "Cosmetics",
    },
}


@pytest.fixture
def ingest(kgvqa, workspace, tmp_path):
    def run(*contents):
        for number, content in enumerate(contents):
            (tmp_path / str(number)).write_text(content if isinstance(content, str) else json.dumps(content))
        kgvqa("ingest", "questions", "set", *(tmp_path / str(number) for number in range(len(contents))))
        return workspace.split("set")

    return run


@pytest.mark.parametrize(
    "contents",
    [
        ["Questions\n\nPhoto;Question;Answer\n136.jpg;Why?;rain\n"],
        ['{"image": "136.jpg", "question": "Why?", "answer": "rain"}\n'],
        [
            [
                {"id": 136, "qas": [{"qa_id": 1, "image_id": 136, "question": "Why?", "answer": "rain"}]},
                {"id": 2, "qas": []},
            ]
        ],
        [
            [{"image_id": 5, "coco_id": 136}, {"image_id": 6, "coco_id": None}],
            [
                {"id": image, "qas": [{"qa_id": image - 4, "image_id": image, "question": "Why?", "answer": "rain"}]}
                for image in (5, 6)
            ],
        ],
    ],
    ids=["table", "lines", "genome", "genome on coco"],
)
def test_one_answer_is_scored_by_a_match(ingest, contents):
    split = ingest(*contents)
    assert (split.metric, split.questions) == ("match", [Question("1", "136", "Why?", ["rain"])])


def test_visual_genomes_ids_are_not_taken_for_cocos(kgvqa, workspace, tmp_path):
    add_collection(workspace, "coco", {"2": ([], [])})
    asked = [{"qas": [{"qa_id": id_, "image_id": id_, "question": "Why?", "answer": "rain"}]} for id_ in (1, 2, 3)]
    (tmp_path / "qa.json").write_text(json.dumps(asked))
    assert "image_data.json" in kgvqa("ingest", "questions", "vg", tmp_path / "qa.json", "--images", "coco", fails=True)


def test_ones_own_choices_are_not_scored_as_aokvqas(ingest):
    split = ingest({"image": 1, "question": "What?", "answer": "cat", "choices": ["dog", "cat"]})
    assert (split.metric, split.questions[0].correct_choice) == ("match", 1)


def test_vqa_cp_is_two_bare_lists(ingest):
    asked = [{"question_id": 7, "image_id": 136, "question": "Why?", "coco_split": "train2014"}]
    split = ingest(asked, [{"question_id": 7, "image_id": 136, "answers": TEN, "answer_type": "other"}])
    assert (split.metric, split.questions) == ("vqa", [Question("7", "136", "Why?", ["rain"] * 10, None, "other")])


def test_aokvqa_scores_exact_strings_and_leaves_difficult_questions_to_the_choices(ingest, kgvqa, tmp_path):
    def score(direct, choice="rain", **how):
        results = {
            "a": {"direct_answer": direct, "multiple_choice": choice},
            "b": {"direct_answer": "x", "multiple_choice": "no"},
        }
        (tmp_path / "results.json").write_text(json.dumps(results))
        return kgvqa("score", tmp_path / "results.json", "set", "--json", **how)

    ingest(AOKVQA)
    found = json.loads(score("rain"))
    assert [found[key] for key in ("metric", "accuracy", "questions", "multiple_choice")] == ["aokvqa", 66.67, 1, 50]
    assert json.loads(score("Rain"))["accuracy"] == 0
    assert "not among the choices" in score("rain", "hail", fails=True)


def test_fvqas_folder_and_its_facts(kgvqa, workspace, tmp_path):
    (lists := tmp_path / "fvqa" / "Name_Lists").mkdir(parents=True)
    (lists / "train_list_0.txt").write_text("ILSVRC2012_test_00000001.JPEG\r\n")
    (lists / "test_list_0.txt").write_text("COCO_val2014_000000000136.jpg\n")
    asked = {
        "1": {
            "img_file": "ILSVRC2012_test_00000001.JPEG",
            "question": "Which?",
            "answer": "trumpet",
            "fact": ["conceptnet/e/1"],
        },
        "2": {
            "img_file": "COCO_val2014_000000000136.jpg",
            "question": "What?",
            "answer": "lipstick",
            "fact": ["dbpedia/2"],
        },
    }
    (lists.parent / "all_qs_dict_release.json").write_text(json.dumps(asked))
    (facts := lists.parent / "all_fact_triples_release.json").write_text(json.dumps(FACTS))
    kgvqa("ingest", "questions", "fvqa", lists.parent)
    assert {
        name: [each.supporting for each in workspace.split(name).questions] for name in workspace.split_names()
    } == {
        "fvqa/test0": [[["lipstick", "Category", "cosmetics"]]],
        "fvqa/train0": [[["trumpet", "AtLocation", "jazz club"]]],
    }
    kgvqa("ingest", "facts", facts)
    (fact,) = json.loads(kgvqa("facts", "trumpet", "--json"))
    assert (fact["tail"], fact["weight"], fact["text"]) == ("jazz club", 2, "A trumpet is in a jazz club")


@pytest.mark.real_data
def test_the_real_fvqa(kgvqa, workspace, data):
    kgvqa("ingest", "questions", "fvqa", data / "fvqa")
    for number in range(5):
        train, test = (workspace.split(f"fvqa/{part}{number}").questions for part in ("train", "test"))
        assert len(train) + len(test) == 5826
        assert {each.image for each in train}.isdisjoint(each.image for each in test)
    assert round(sum(len(workspace.split(f"fvqa/test{n}").questions) for n in range(5)) / 5) == 2899  # As published.
    assert all(each.supporting for each in train + test)
