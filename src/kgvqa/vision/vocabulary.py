"""The names that the detector looks for."""

from pathlib import Path

from kgvqa.errors import InputError
from kgvqa.files import open_lines
from kgvqa.text import concept_name

DEFAULT_VOCABULARY = Path(__file__).with_name("vocabulary.txt")


def read_vocabulary(path: Path = DEFAULT_VOCABULARY) -> list[str]:
    """One name a line. Empty lines and lines that start with `#` are passed over; repeats stay, to keep ids right."""
    with open_lines(path) as lines:
        # A spreadsheet pads a single column with separators, and quotes a cell that holds one.
        names = [concept_name(line).strip(',;" ') for line in lines]
    vocabulary = [name for name in names if name and not name.startswith("#")]
    if not vocabulary:
        raise InputError(f"{path} names no objects. Write one name a line.")
    if crowded := next((name for name in vocabulary if len(name) > 100 or "\0" in name), None):
        raise InputError(f"{path}: {crowded[:40]!r}... is no object's name. Write one name a line, as UTF-8.")
    return vocabulary
