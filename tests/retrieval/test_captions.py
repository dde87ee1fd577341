from kgvqa.retrieval.captions import clean_captions
from kgvqa.workspace.regions import Caption


def cleaned(*texts):
    return [words for _, words in clean_captions(map(Caption, texts))]


def test_the_papers_examples():
    assert cleaned("man wearing a hat", "a man wearing a hat") == ["man wearing hat"]
    assert (
        len(cleaned("man wearing shorts", "man wearing shoes", "snow covered mountain", "snow covered mountains")) == 4
    )
    assert cleaned("A man and woman sitting on a bench", "the sky is clear", "it") == [
        "man and woman sitting bench",
        "sky clear",
        "it",
    ]


def test_ten_distinct_captions_and_forty_words_at_most():
    assert cleaned(*(f"thing{number // 2}" for number in range(30))) == [f"thing{number}" for number in range(10)]
    long = cleaned(*(" ".join(f"the w{row}x{word}" for word in range(7)) for row in range(10)))
    assert [len(words.split()) for words in long] == [7, 7, 7, 7, 7, 5]
