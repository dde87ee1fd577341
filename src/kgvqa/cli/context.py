"""What commands share: the workspace, the graph, and common options."""

from collections.abc import Callable
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from functools import wraps
from io import StringIO
from pathlib import Path
from typing import Any

import click

from kgvqa.errors import InputError
from kgvqa.graph import GraphAddress
from kgvqa.retrieval.settings import RetrievalSettings
from kgvqa.vision.settings import DEFAULT_VLM
from kgvqa.workspace import Workspace

Command = Callable[..., None]

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
EXISTING_PATH = click.Path(exists=True, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, path_type=Path)
POSITIVE = click.IntRange(min=1)

_RETRIEVAL_SETTINGS = ("relations", "objects", "facts_per_object", "direction", "facts", "encoder")

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
vlm_option = click.option("--vlm", metavar="MODEL", default=DEFAULT_VLM, help="The reader's vision-language model.")
only_with_photos_option = click.option(
    "--only-with-photos", is_flag=True, help="Leave out the questions whose photo is not in the collection."
)


class Context:
    def __init__(self, folder: Path, server: str | None, own_sources: tuple[str, ...] = ()) -> None:
        self.workspace = Workspace(folder)
        self.graph = GraphAddress(self.workspace, server, own_sources)


def device_options(command: Command) -> Command:
    precision = click.option(
        "--precision",
        type=click.Choice(["auto", "bf16", "fp32"]),
        default="auto",
        help="auto takes bf16 where the processor has it.",
    )
    return click.option("--device", default="auto", help="auto, cpu, cuda or cuda:N.")(precision(command))


def hardware_options(command: Command) -> Command:
    """Hands the command a `hardware`. Under torchrun the processes share its work, and the first one prints."""

    @device_options
    @wraps(command)
    def with_hardware(*arguments: Any, device: str, precision: str, **options: Any) -> None:
        from kgvqa.hardware import choose_hardware

        hardware = choose_hardware(device, precision, in_team=True)
        with ExitStack() as stack:
            if not hardware.team.leads:
                stack.enter_context(redirect_stdout(StringIO()))
                stack.enter_context(redirect_stderr(StringIO()))
            command(*arguments, hardware=hardware, **options)

    return with_hardware


def retrieval_options(*, several: bool = False) -> Callable[[Command], Command]:
    """Hands the command `retrievals`: the settings for each --retriever."""
    repeat = " Repeat it to compare several." if several else ""

    def decorate(command: Command) -> Command:
        @click.option(
            "--retriever",
            "retrievers",
            metavar="paper|semantic|RUN",
            multiple=True,
            help=f"KAN's rule, ranking by meaning, or a trained reasoner.{repeat}  [default: paper]",
        )
        @click.option(
            "--relations", metavar="A,B,...", help="Relations to follow, or `all`.  [default: 15 for paper, else all]"
        )
        @click.option("--objects", type=POSITIVE, help="For paper, K: objects for a question.  [default: 5]")
        @click.option("--facts-per-object", type=POSITIVE, help="For paper, R: facts for an object.  [default: 2]")
        @click.option(
            "--direction",
            type=click.Choice(["both", "out", "in"]),
            help="For paper: facts with the object at either end, as the head, or as the tail.  [default: both]",
        )
        @click.option("--facts", type=POSITIVE, help="For the others: facts for a question.  [default: 10]")
        @click.option(
            "--encoder", metavar="MODEL", help="It embeds concepts and questions.  [default: all-MiniLM-L6-v2]"
        )
        @wraps(command)
        def with_retrieval(*arguments: Any, retrievers: tuple[str, ...], **options: Any) -> None:
            if len(retrievers) > 1 and not several:
                raise InputError("Give one --retriever.")
            names = list(dict.fromkeys(retrievers)) or ["semantic" if options.get("model") == "reasoner" else "paper"]
            chosen = given(**{name: options.pop(name) for name in _RETRIEVAL_SETTINGS})
            if chosen.get("relations", "all") != "all":
                chosen["relations"] = [name.strip() for name in chosen["relations"].split(",")]
            command(*arguments, retrievals=RetrievalSettings.each(names, **chosen), **options)

        return with_retrieval

    return decorate


def require_new(file: Path, overwrite: bool) -> None:
    if file.is_symlink() or (file.exists() and not file.is_file()):  # Writing it whole would replace it.
        raise InputError(f"{file} is no ordinary file. Give the name of one.")
    if file.exists() and not overwrite:
        raise InputError(f"{file} exists. Use another name, or add --overwrite.")


def given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
