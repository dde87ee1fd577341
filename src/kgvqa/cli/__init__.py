"""The command line: parse, call the library, print.

A command imports what it needs when it runs, so that the others, and --help, start at once.
"""

import re
from pathlib import Path
from typing import Any

import click

from kgvqa.cli import (
    ask_commands,
    demo_command,
    graph_commands,
    ingest_commands,
    model_commands,
    retrieval_commands,
    workspace_commands,
)
from kgvqa.cli.context import Context
from kgvqa.errors import InputError, KgvqaError
from kgvqa.workspace import DEFAULT_FOLDER

_DISK_FULL = re.compile("No space left|disk is full|Disk quota")  # Each library reports it in its own way.


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # As from `| head`; click leaves quietly.
            raise
        except (KgvqaError, OSError) as error:
            if _DISK_FULL.search(message := str(error)):
                message = f"{message.rstrip('.')}. The disk is full: make room, and run the command again."
            raise click.ClickException(message) from error
        except MemoryError as error:
            raise click.ClickException("Out of memory. Give a smaller input, or free some memory.") from error
        except UnicodeEncodeError as error:
            around = error.object[max(error.start - 20, 0) : error.end + 20]
            raise click.ClickException(f"{around!a} cannot be written as {error.encoding}. Mend that text.") from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.option(
    "--workspace",
    type=click.Path(file_okay=False, path_type=Path),
    default=DEFAULT_FOLDER,
    envvar="KGVQA_WORKSPACE",
    show_envvar=True,
    help="The folder for the embedded graph, detections, questions and runs.",
)
@click.option(
    "--graph",
    metavar="URI",
    envvar="KGVQA_GRAPH",
    show_envvar=True,
    help="A Neo4j server in place of the embedded graph, such as neo4j://localhost:7687. "
    "The login comes from NEO4J_USERNAME and NEO4J_PASSWORD.",
)
@click.option(
    "--own-source",
    "own_sources",
    metavar="NAME",
    multiple=True,
    help="Treat this source as your own, as any of up to 2,000 facts is: detect its concepts, and take its word.",
)
@click.version_option(package_name="kgvqa")
@click.pass_context
def main(ctx: click.Context, workspace: Path, graph: str | None, own_sources: tuple[str, ...]) -> None:
    """Answer questions about photos from a knowledge graph, and show the facts behind each answer.

    New here? Run `kgvqa demo`.
    """
    ctx.obj = Context(workspace, graph, own_sources)
    if own_sources:
        with ctx.obj.graph.open() as held:
            if unknown := set(own_sources) - set(held.own_sources(own_sources)):
                raise InputError(f"The graph has no source {min(unknown)!r}. `kgvqa info` lists its sources.")


for module in (
    ask_commands,
    demo_command,
    graph_commands,
    ingest_commands,
    model_commands,
    retrieval_commands,
    workspace_commands,
):
    for command in module.COMMANDS:
        main.add_command(command)
