"""What commands share: the workspace, the graph, and common options."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from kgvqa.errors import InputError
from kgvqa.graph import GraphAddress
from kgvqa.workspace import Workspace

Command = Callable[..., None]

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
EXISTING_PATH = click.Path(exists=True, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, path_type=Path)
POSITIVE = click.IntRange(min=1)

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
only_with_photos_option = click.option(
    "--only-with-photos", is_flag=True, help="Leave out the questions whose photo is not in the collection."
)


class Context:
    def __init__(self, folder: Path, server: str | None) -> None:
        self.workspace = Workspace(folder)
        self.graph = GraphAddress(self.workspace, server)


def hardware_options(command: Command) -> Command:
    """Hands the command a `hardware`."""

    @click.option("--device", default="auto", help="auto, cpu, cuda or cuda:N.")
    @click.option(
        "--precision",
        type=click.Choice(["auto", "bf16", "fp32"]),
        default="auto",
        help="auto takes bf16 where the processor has it.",
    )
    @wraps(command)
    def with_hardware(*arguments: Any, device: str, precision: str, **options: Any) -> None:
        from kgvqa.hardware import choose_hardware

        command(*arguments, hardware=choose_hardware(device, precision), **options)

    return with_hardware


def retrieval_options(command: Command) -> Command:
    """Hands the command a `retrieval`."""

    @click.option("--retriever", type=click.Choice(["paper"]), default="paper", expose_value=False, help="KAN's rule.")
    @click.option("--objects", type=POSITIVE, help="K: objects for a question.  [default: 5]")
    @click.option("--facts-per-object", type=POSITIVE, help="R: facts for an object.  [default: 2]")
    @click.option("--relations", metavar="A,B,...", help="Relations to follow, or `all`.  [default: the paper's 15]")
    @click.option(
        "--direction",
        type=click.Choice(["both", "out", "in"]),
        help="Facts with the object at either end, as the head, or as the tail.  [default: both]",
    )
    @wraps(command)
    def with_retrieval(*arguments: Any, relations: str | None, **options: Any) -> None:
        from kgvqa.retrieval.paper import RetrievalSettings

        chosen = given(**{name: options.pop(name) for name in ("objects", "facts_per_object", "direction")})
        if relations is not None:
            chosen["relations"] = None if relations == "all" else [name.strip() for name in relations.split(",")]
        command(*arguments, retrieval=RetrievalSettings(**chosen), **options)

    return with_retrieval


def require_new(file: Path, overwrite: bool) -> None:
    if file.is_symlink() or (file.exists() and not file.is_file()):  # Writing it whole would replace it.
        raise InputError(f"{file} is no ordinary file. Give the name of one.")
    if file.exists() and not overwrite:
        raise InputError(f"{file} exists. Use another name, or add --overwrite.")


def given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
