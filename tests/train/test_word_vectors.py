import pytest

from kgvqa.errors import InputError
from kgvqa.train.word_vectors import word_vectors


def test_glove_files(tmp_path):
    (glove := tmp_path / "glove.txt").write_text(", 0 1\nthe 1 2\nof 7 8\nat a@b.c 5 6\nat 3 4\nbad 1 x\n")
    words, vectors = word_vectors({"at", "absent"}, str(glove), tmp_path, common=1)
    assert dict(zip(words, vectors.tolist(), strict=True)) == {"absent": [0, 0], "at": [3, 4], "the": [1, 2]}
    with pytest.raises(InputError, match="line 6"):
        word_vectors({"bad"}, str(glove), tmp_path)


def test_hub_vectors_put_like_words_together_and_bring_common_words(tmp_path):
    needed = {"cat", "kitten", "bus", "snowmobile"}
    vector = dict(
        zip(*word_vectors(needed, "sentence-transformers/all-MiniLM-L6-v2", tmp_path, common=100), strict=True)
    )
    assert len(vector) == 104
    assert "the" in vector
    assert vector["cat"] @ vector["kitten"] > vector["cat"] @ vector["bus"]
    assert vector["snowmobile"] @ vector["bus"] > vector["snowmobile"] @ vector["kitten"]
