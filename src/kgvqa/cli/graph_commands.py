"""Commands that read the graph."""

import json
import sys
from pathlib import Path

import click

from kgvqa.answering.settings import AskSettings
from kgvqa.api import Client
from kgvqa.cli.context import NEW_FILE, POSITIVE, Context, json_option, require_new
from kgvqa.cli.output import print_facts, print_json, print_table
from kgvqa.errors import InputError
from kgvqa.graph.query import QueryLimits, run_query
from kgvqa.tables import write_table

TABLE_ROWS = 25


@click.command()
@click.argument("concept")
@click.option("--relation", "relations", multiple=True, help="Only this relation; may be repeated.")
@click.option("--limit", type=POSITIVE, help=f"At most so many.  [default: {TABLE_ROWS} on a terminal, else all]")
@json_option
@click.pass_obj
def facts(context: Context, concept: str, relations: tuple[str, ...], limit: int | None, as_json: bool) -> None:
    """A concept's facts, strongest first."""
    found = Client(context.graph, AskSettings()).facts(concept, relations or None)
    shown = found[: limit or (TABLE_ROWS if sys.stdout.isatty() and not as_json else None)]
    if as_json:
        print_json(shown)
    elif found:
        print_facts(shown)
    if not found:
        click.echo(f"The graph has no such facts about {concept!r}.", err=True)
    elif len(shown) < len(found):
        click.echo(f"{len(shown):,} of {len(found):,} facts. --limit shows more.", err=True)


@click.command()
@click.argument("cypher")
@json_option
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@click.option("--timeout", type=click.FloatRange(0, 1e6, min_open=True), default=QueryLimits.seconds, help="Seconds.")
@click.option("--max-rows", type=POSITIVE, default=QueryLimits.rows, help="A longer result is an error.")
@click.option("--max-memory", type=POSITIVE, default=QueryLimits.megabytes, help="Megabytes.")
@click.pass_obj
def query(
    context: Context, cypher: str, as_json: bool, as_csv: bool, timeout: float, max_rows: int, max_memory: int
) -> None:
    """Run one read-only Cypher statement."""
    if as_json and as_csv:
        raise InputError("Choose --json or --csv.")
    result = run_query(context.graph, cypher, QueryLimits(seconds=timeout, rows=max_rows, megabytes=max_memory))
    if as_json:
        print_json([dict(zip(result.columns, row, strict=True)) for row in result.rows])
    elif as_csv:
        write_table(sys.stdout, result.columns, (list(map(_cell, row)) for row in result.rows), ",")
    else:
        print_table(result.columns, result.rows)


def _cell(value: object) -> object:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value


@click.group()
def export() -> None:
    """Write out what the graph holds."""


@export.command("facts")
@click.argument("file", type=NEW_FILE)
@click.option("--source", help="Only this source's facts.")
@click.option("--overwrite", is_flag=True, help="Replace FILE if it exists.")
@click.pass_obj
def export_facts(context: Context, file: Path, source: str | None, overwrite: bool) -> None:
    """Facts as a table that `ingest facts` reads: .tsv or .csv, with or without .gz."""
    from kgvqa.ingest import facts

    require_new(file, overwrite)
    with context.graph.open() as graph:
        click.echo(f"Wrote {facts.export_facts(graph, file, source):,} facts to {file}.")


COMMANDS = [facts, query, export]
