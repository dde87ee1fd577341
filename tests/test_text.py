import pytest

from kgvqa.text import concept_candidates, concept_name, image_key, singulars, words


def test_concept_names_keep_their_punctuation():
    assert [concept_name(name) for name in (" Ice_Cream ", "U.S.A.", "cafe\u0301")] == [
        "ice cream",
        "u.s.a.",
        "café",
    ]


def test_image_keys():
    same = [136, "136", "000000000136.jpg", "COCO_val2014_000000000136.JPG", "val2017\\000000000136.png"]
    assert set(map(image_key, same)) == {"136"}
    assert list(map(image_key, ["a/cat.jpg", "b/cat.jpg", "a/1.jpg", "v1.2"])) == [
        "a/cat",
        "b/cat",
        "a/1",
        "v1.2",
    ]


def test_words():
    assert words("Isn't the man's T-shirt red/blue?") == [
        "isnt",
        "the",
        "man",
        "s",
        "t",
        "shirt",
        "red",
        "blue",
    ]


@pytest.mark.parametrize(
    "pair",
    [
        "umbrellas:umbrella",
        "buses:bus",
        "boxes:box",
        "knives:knife",
        "leaves:leaf",
        "gloves:glove",
        "shelves:shelf",
        "ties:tie",
        "skis:ski",
        "puppies:puppy",
        "tomatoes:tomato",
        "shoes:shoe",
        "horses:horse",
        "people:person",
        "policemen:policeman",
        "mice:mouse",
        "tvs:tv",
    ],
)
def test_the_likeliest_singular(pair):
    plural, singular = pair.split(":")
    assert singulars(f"two {plural}")[0] == f"two {singular}"


def test_what_is_no_plural_has_no_singular():
    assert [singulars(word) for word in ("grass", "building", "shorts", "is")] == [[]] * 4


def test_candidates_run_from_literal_to_loose():
    assert concept_candidates("TV or T-Shirts") == ["tv or t-shirts", "tv", "t-shirts", "t shirts", "t shirt"]
