"""The names and numbers in users' files, checked by one rule whatever the format."""

import math
import re

from kgvqa.errors import InputError
from kgvqa.text import concept_name

MAX_NAME_LENGTH = 1000  # Neo4j indexes keys of up to about 8 kB.

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)


def concept(given: object) -> str:
    name = concept_name(given) if isinstance(given, str) else ""
    if not 0 < len(name) <= MAX_NAME_LENGTH or "\0" in name:
        raise InputError(f"{given!r:.42} cannot name a concept. Use 1 to {MAX_NAME_LENGTH} characters of text.")
    return name


def number(given: object, what: str) -> float | None:
    """A number or its text, with a decimal point or comma. None if it is empty."""
    if given is None or not (text := str(given).strip()):
        return None
    if not _NUMBER.fullmatch(text) or not math.isfinite(value := float(text.replace(",", "."))):
        raise InputError(f"the {what} {text[:40]!r} is no number. Write it like 2.5, or leave it empty.")
    return value
