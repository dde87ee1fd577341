import json

import pytest
from PIL import Image
from samples import load

from kgvqa.answering.asking import photos_and_questions
from kgvqa.answering.result import Answer, CaptionEvidence, DetectedObject
from kgvqa.errors import InputError
from kgvqa.pages.explanation import boxed_photo

MARKUP = "<img src=x onerror=alert(1)> $\\frac{$"


def test_a_folder_and_a_table_give_photos_and_questions(tmp_path):
    for name in ("b.JPG", "sub/000000000007.png", "notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    first, second = str(tmp_path / "b.JPG"), str(tmp_path / "sub/000000000007.png")
    assert photos_and_questions(str(tmp_path), ["Why?"], None) == [(first, "Why?"), (second, "Why?")]
    (table := tmp_path / "q.csv").write_text(
        "My questions\nPhoto;Question\n7;Who?\n\nb.JPG;What?\nhome:1;How?\n;All?\n"
    )
    expected = [(second, "Who?"), (first, "What?"), ("home:1", "How?"), (first, "All?"), (second, "All?")]
    assert photos_and_questions(str(tmp_path), [], table) == expected
    with pytest.raises(InputError, match="give the folder"):
        photos_and_questions(first, [], table)


@pytest.mark.usefixtures("world")
def test_a_table_is_answered_in_its_order_and_a_missing_photo_is_skipped(kgvqa, tmp_path):
    rows = "image,question\nfacts:cup,What is the spoon made of?\nfacts:blank,Is there a cat here?\n"
    (table := tmp_path / "questions.csv").write_text(rows)
    answers = json.loads(kgvqa("ask", table, "--run", "ours", "--json", "--explain", tmp_path / "why.html"))
    assert [(each["photo"], each["answer"]) for each in answers] == [("facts:cup", "steel"), ("facts:blank", "yes")]
    assert "spoon is made of steel" in (tmp_path / "why-1.html").read_text()
    assert "No fact bore" in (tmp_path / "why-2.html").read_text()
    table.write_text(rows + "facts:absent,Why?\n")
    complaint = kgvqa("ask", table, "--run", "ours", fails=True)
    assert "no image 'absent'" in complaint
    assert "1 of the 3 questions were skipped" in complaint


@pytest.mark.usefixtures("world")
def test_users_text_stays_text_in_an_explanation(kgvqa, embedded, tmp_path):
    load(embedded, [("cup", "DesignedBy", "zorbel", 1.0, MARKUP)], MARKUP)
    line = ["ask", "facts:cup", f"Who was the cup designed by? {MARKUP[-8:]}", "--run", "ours", "--explain"]
    kgvqa(*line, page := tmp_path / "why.html")
    assert "&lt;img src=x" in page.read_text()
    assert "<img src=x" not in page.read_text()
    kgvqa(*line, picture := tmp_path / "why.PNG")
    assert Image.open(picture).format == "PNG"
    assert "--overwrite" in kgvqa(*line, picture, fails=True)


def test_a_box_is_the_heavier_the_more_attention_it_had():
    objects = [
        DetectedObject("cat", 0.5, [100, 100, 300, 300], 0.9),
        DetectedObject("dog", 0.9, [400, 100, 600, 300], 0.1),
    ]
    caption = CaptionEvidence(text="a sleepy cat", effect=0.25, attention=0.7)
    white = Image.new("RGB", (800, 400), "white")
    answer = Answer(
        question="Who?",
        model="coin",
        answer="cat",
        confidence=0.5,
        alternatives=[],
        objects=objects,
        captions=[caption],
        picture=lambda: white,
    )
    row = [boxed_photo(answer).getpixel((x, 200)) != (255, 255, 255) for x in range(0, 800)]
    assert sum(row[:350]) > 2 * sum(row[350:]) > 0
    assert all(text in answer._repr_html_() for text in ("a sleepy cat", "70%", "+25.0", "data:image/jpeg"))
