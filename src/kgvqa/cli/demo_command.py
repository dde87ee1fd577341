"""`kgvqa demo`: the real commands, one after another, on the built-in sample."""

from pathlib import Path
from subprocess import list2cmdline

import click

from kgvqa import demo as sample
from kgvqa.cli.context import Context
from kgvqa.errors import InputError

CLOSING = """
That was a tour and no benchmark: KAN learned the answers for eight photos by heart, so it leans little on
the facts. For the real thing, with the full ConceptNet (498 MB) and a photo of your own:

  kgvqa ingest conceptnet
  kgvqa ask photo.jpg "Which object here keeps the rain off?"
  kgvqa serve"""


@click.command()
@click.option(
    "--folder",
    type=click.Path(file_okay=False, path_type=Path),
    default="kgvqa-demo",
    help="The demo's own workspace. Yours, and any Neo4j, stay untouched.",
)
@click.pass_context
def demo(ctx: click.Context, folder: Path) -> None:
    """The whole job on a built-in sample."""
    photos = folder / "sample-photos"
    if not photos.exists() and any(folder.glob("*")):
        raise InputError(f"{folder} holds other files. Give the demo an empty --folder.")
    sample.copy_photos(photos)
    root = ctx.find_root()
    root.obj = Context(folder, server=None)

    def run(*arguments: object) -> None:
        name, *rest = line = list(map(str, arguments))
        click.secho(f"$ kgvqa --workspace {list2cmdline([str(folder), *line])}", dim=True)
        assert isinstance(root.command, click.Group)
        command = root.command.commands[name]
        with command.make_context(name, rest, parent=root) as step:
            command.invoke(step)

    _heading("1. Load facts into the graph")
    run("ingest", "facts", sample.FACTS, "--source", "demo")
    run("facts", "cat", "--limit", 3)
    _heading("2. Detect objects (the first time, this downloads 610 MB)")
    run("ingest", "images", "demo", photos)
    run(
        "query",
        "MATCH (i:Image)-[:DEPICTS]->(c)-[:MadeOf]->(:Concept {name: 'cardboard'}) RETURN i.name, c.name",
    )
    _heading("3. Retrieve facts for a question")
    run("retrieve", "demo", "coffee.png", "What is the spoon for?", "--retriever", "semantic", "--facts", 3)
    _heading("4. Ask, with nothing trained (the first time, this downloads 510 MB)")
    run("ask", "demo:coffee.png", "What is the spoon for?")
    _heading("5. Train KAN, briefly")
    run("ingest", "questions", "demo/train", sample.QUESTIONS, "--overwrite")
    run("train", "kan", "--train", "demo/train", "--preset", "tiny", "--run", "demo", "--overwrite")
    _heading("6. Ask KAN")
    for photo, question in sample.ASKED:
        run("ask", sample.shipped_photo(photo), question, "--run", "demo")
        click.echo()
    click.echo(CLOSING.lstrip())


def _heading(text: str) -> None:
    click.secho(f"\n{text}", bold=True)


COMMANDS = [demo]
