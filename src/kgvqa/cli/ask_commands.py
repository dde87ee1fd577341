"""Commands that answer on any photo: in the terminal, and on a web page."""

import os
from collections.abc import Iterator
from functools import wraps
from pathlib import Path
from typing import Any

import click

from kgvqa.answering.settings import AskSettings
from kgvqa.api import Client
from kgvqa.cli.context import (
    EXISTING_FILE,
    NEW_FILE,
    Command,
    Context,
    device_options,
    json_option,
    require_new,
    vlm_option,
)
from kgvqa.cli.output import as_text, print_answer, print_json
from kgvqa.errors import InputError, PhotoError
from kgvqa.progress import note, tracked
from kgvqa.workspace import READER

TABLE_SUFFIXES = {".csv", ".tsv", ".txt"}


def client_options(command: Command) -> Command:
    """Hands the command a `client`."""

    @vlm_option
    @click.option("--detector", metavar="MODEL", help="Another detector; for a run on features, where its own is now.")
    @click.option("--weights", metavar="FILE", help="Likewise, a detectron2 model's weights.")
    @click.option(
        "--captioner", metavar="MODEL", default=AskSettings.captioner, help="It describes a new photo for CoIn."
    )
    @device_options
    @click.pass_obj
    @wraps(command)
    def with_client(context: Context, /, device: str, precision: str, **options: Any) -> None:
        settings = AskSettings(**{name: options.pop(name) for name in AskSettings.__dataclass_fields__})
        command(Client(context.graph, settings, device, precision), **options)

    return with_client


@click.command()
@click.argument("photo")
@click.argument("questions", metavar="[QUESTION]...", nargs=-1)
@click.option(
    "--questions", "table", type=EXISTING_FILE, help="A table with a question column, and perhaps an image column."
)
@click.option("--run", metavar="NAME", default=READER, help="A trained run; `kgvqa info` lists them.")
@click.option("--knowledge", type=click.Choice(["graph", "none"]), default="graph", help="none: without any fact.")
@click.option("--explain", type=NEW_FILE, help="Draw the evidence into a .png or .html file; several are numbered.")
@click.option("--overwrite", is_flag=True, help="Replace that file if it exists.")
@json_option
@client_options
def ask(
    client: Client,
    photo: str,
    questions: tuple[str, ...],
    table: Path | None,
    run: str,
    knowledge: str,
    explain: Path | None,
    overwrite: bool,
    as_json: bool,
) -> None:
    """Answer questions, with the evidence.

    PHOTO is a file, COLLECTION:IMAGE, a folder of photos, or a table with the columns image and question.
    """
    from kgvqa.answering.asking import photos_and_questions
    from kgvqa.pages.explanation import writer

    if not table and len(questions) == 1 and _is_table(questions[0]):
        table, questions = Path(questions[0]), ()
    elif not table and not questions and _is_table(photo):
        table, photo = Path(photo), str(Path(photo).parent)
    asked = photos_and_questions(photo, questions, table)
    several = len(asked) > 1 or bool(table) or Path(photo).is_dir()
    drawings = list(_numbered(explain, len(asked)) if several else [explain]) if explain else []
    for drawing in drawings:
        writer(drawing)
        require_new(drawing, overwrite)

    results: dict[int, dict[str, Any]] = {}
    by_photo = sorted(range(len(asked)), key=lambda at: asked[at][0])  # So that each is processed once.
    for at in tracked(by_photo, "Answering") if several and as_json else by_photo:
        its_photo, question = asked[at]
        try:
            answer = client.ask(its_photo, question, run, knowledge=knowledge == "graph")
        except PhotoError as error:
            if not several:
                raise
            note(f"Skipped: {error}")
            continue
        results[at] = {"photo": its_photo} | answer.to_dict()
        if drawings:
            answer.explain(drawings[at])
        if not as_json:
            if several:
                click.secho(as_text(f"{its_photo}: {question}"), bold=True)
            print_answer(answer)
            click.echo(nl=several)
    if as_json:
        print_json([results[at] for at in sorted(results)] if several else results[0])
    if len(results) < len(asked):
        raise InputError(f"{len(asked) - len(results):,} of the {len(asked):,} questions were skipped.")


def _is_table(argument: str) -> bool:
    return Path(argument).suffix.lower() in TABLE_SUFFIXES and os.path.isfile(argument)  # noqa: PTH113 (Path raises on a long question)


def _numbered(path: Path, count: int) -> Iterator[Path]:
    return (path.with_stem(f"{path.stem}-{number}") for number in range(1, count + 1))


@click.command()
@click.option("--host", default="127.0.0.1", help="Any but loopback needs KGVQA_WEB_USERNAME and KGVQA_WEB_PASSWORD.")
@click.option("--port", type=click.IntRange(1, 65535), default=7860)
@client_options
def serve(client: Client, host: str, port: int) -> None:
    """The web page: ask, edit facts, browse the graph."""
    from kgvqa.web import server

    server.serve(client, host, port)


COMMANDS = [ask, serve]
