"""Errors that a user can act on. Each message names the cause and says what to do."""

from collections.abc import Iterator
from contextlib import contextmanager


class KgvqaError(Exception):
    """The root of every error that kgvqa raises on purpose."""


class InputError(KgvqaError):
    """A file, name or setting cannot be used as given."""


class PhotoError(InputError):
    """One photo cannot be used. Work on the others can go on."""


class GraphError(KgvqaError):
    """The graph cannot be reached, is busy, or refused a statement."""


def first_line(error: BaseException) -> str:
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


@contextmanager
def found_at(place: str) -> Iterator[None]:
    """An error within says where."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error


def check_format(what: str, found: int, supported: int) -> None:
    if found > supported:
        raise InputError(f"{what} has format {found}, and this kgvqa reads up to {supported}. Upgrade kgvqa.")
