"""The arrays inside other programs' pickles, read without running anything that a pickle names.

bottom-up-attention.pytorch keeps its labels in one, and detectron2's model zoo its weights. Every class and
function in the file is replaced by an inert record, and arrays are then rebuilt from their bytes.
"""

import pickle
from typing import IO, Any

import numpy as np


class _Record:
    """What a pickle would have passed to the thing that it names."""

    name = ""
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Reader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return type("Ordered", (dict,), {})
        return type("Named", (_Record,), {"name": name})


def read_pickle(stream: IO[bytes]) -> Any:
    """Dicts, lists, numbers, text and numeric arrays come back as such, and anything else as None."""
    try:
        return _rebuilt(_Reader(stream, encoding="latin1").load())
    except (pickle.UnpicklingError, EOFError, AttributeError, IndexError, TypeError) as error:
        raise ValueError(f"a pickle that holds no plain arrays: {error}") from error


def _rebuilt(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rebuilt(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_rebuilt(item) for item in value]
    if not isinstance(value, _Record):
        return value
    if value.name == "_reconstruct":
        _, shape, dtype, fortran, content = value.state
        if isinstance(content, list):  # An array of objects, which np.save wraps around a dict.
            return _rebuilt(content if shape else content[0])
        return _array(content, dtype).reshape(shape, order="F" if fortran else "C")
    if value.name == "_frombuffer":
        content, dtype, shape, order = value.arguments
        return _array(content, dtype).reshape(shape, order=order)
    if value.name == "scalar":
        return _array(value.arguments[1], value.arguments[0]).item()
    return None


def _array(content: Any, dtype: Any) -> "np.ndarray[Any, Any]":
    if isinstance(content, _Record):  # Protocol 2 writes bytes as a call that encodes text.
        content = content.arguments[0] if content.arguments else b""
    raw = content.encode("latin1") if isinstance(content, str) else content
    return np.frombuffer(raw, np.dtype(dtype.state[1] + dtype.arguments[0])).copy()
