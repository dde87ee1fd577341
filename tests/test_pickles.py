import io
import pickle
from collections import OrderedDict

import numpy as np
import pytest

from kgvqa.pickles import read_pickle


@pytest.mark.parametrize("protocol", range(2, 6))
def test_arrays_and_numbers_come_back(protocol):
    matrix = np.asfortranarray(np.arange(6, dtype=">f4").reshape(2, 3))
    stored = {"model": OrderedDict(a=matrix), "count": np.int64(3), "name": "x", "none": np.zeros(0)}
    read = read_pickle(io.BytesIO(pickle.dumps(stored, protocol)))
    assert (read["model"]["a"].tolist(), read["count"], read["name"], len(read["none"])) == (matrix.tolist(), 3, "x", 0)


def test_nothing_that_a_pickle_names_is_called(tmp_path):
    class Toucher:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    assert read_pickle(io.BytesIO(pickle.dumps({"a": Toucher()}))) == {"a": None}
    assert not (tmp_path / "touched").exists()
