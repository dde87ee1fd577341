"""Commands that look after the workspace and the graph together."""

import click

from kgvqa.cli.context import Context, json_option
from kgvqa.cli.output import as_text, print_json, print_list
from kgvqa.errors import InputError
from kgvqa.files import remove_folder
from kgvqa.graph import forgetting
from kgvqa.graph.store import own_among


@click.command()
@json_option
@click.pass_obj
def info(context: Context, as_json: bool) -> None:
    """What the graph and the workspace hold."""
    from kgvqa.workspace.split import split_summary

    workspace = context.workspace
    opened = list(map(workspace.collection, workspace.collection_names()))
    with context.graph.open() as graph:
        held = graph.summary()
        incomplete = [each.name for each in opened if not (each.finished and graph.is_synced(each.name))]
    collections = {each.name: len(each.images()) for each in opened}
    splits = {name: split_summary(workspace.split_path(name)) for name in workspace.split_names()}
    own = own_among(held.sources, context.graph.own_sources)
    where = {"workspace": str(workspace.folder), "graph": context.graph.server or "embedded"}
    if as_json:
        print_json(
            where
            | vars(held)
            | {"own_sources": own, "collections": collections, "splits": splits, "runs": workspace.run_names()}
            | {"unfinished_collections": incomplete}
        )
        return
    click.echo(
        f"Graph ({where['graph']}): {held.concepts:,} concepts, {held.facts:,} facts under "
        f"{len(held.relations)} relations, {held.images:,} images, {held.captions:,} captions"
    )
    print_list("  Sources", (f"{name or 'unnamed'} ({count:,})" for name, count in held.sources.items()))
    print_list("  Your own", (name or "unnamed" for name in own))
    if unfinished := [f"{load.source} ({load.file})" for load in held.loads if not load.finished]:
        print_list("  Unfinished", unfinished)
    click.echo(f"Workspace ({where['workspace']})")
    print_list("  Collections", (f"{name} ({count:,} images)" for name, count in collections.items()))
    if incomplete:
        print_list("  Unfinished", incomplete)
    print_list("  Splits", (f"{name} ({split['questions']:,} questions)" for name, split in splits.items()))
    print_list("  Runs", workspace.run_names())


@click.command()
@click.argument("collections", metavar="[COLLECTION]...", nargs=-1)
@click.pass_obj
def sync(context: Context, collections: tuple[str, ...]) -> None:
    """Write the workspace's images, objects and captions into the graph."""
    from kgvqa.ingest.sync import sync_collection

    workspace = context.workspace
    if not (names := collections or workspace.collection_names()):
        raise InputError(f"Workspace {workspace.folder} has no collection. Make one with `kgvqa ingest images`.")
    for name in names:
        workspace.collection(name)  # A mistyped name stops the command before anything is written.
    for name in names:
        with workspace.writing("collection", name), context.graph.open("write") as graph:
            collection = workspace.collection(name)
            click.echo(f"Collection {name}: {sync_collection(graph, collection):,} images written.")
            collection.mark_finished()


@click.group()
def forget() -> None:
    """Remove facts, a collection, a split or a run."""


@forget.command("source")
@click.argument("name")
@click.pass_obj
def forget_source(context: Context, name: str) -> None:
    """All that a source asserts. Other sources keep their assertions of the same facts."""
    context.graph.require_exists()
    with context.graph.open("write") as graph:
        click.echo(as_text(f"Forgot {forgetting.forget_source(graph, name):,} facts of {name}."))


@forget.command("fact")
@click.argument("head")
@click.argument("relation")
@click.argument("tail")
@click.option("--source", help="Only this source's assertion.")
@click.pass_obj
def forget_fact(context: Context, head: str, relation: str, tail: str, source: str | None) -> None:
    """One fact."""
    context.graph.require_exists()
    with context.graph.open("write") as graph:
        count = forgetting.forget_fact(graph, head, relation, tail, source)
    click.echo("Forgot the fact." if count == 1 else f"Forgot the fact, which {count} sources asserted.")


@forget.command("collection")
@click.argument("name")
@click.pass_obj
def forget_collection(context: Context, name: str) -> None:
    """A collection's detections, and its images in the graph. The photo files stay."""
    context.graph.require_exists()
    workspace = context.workspace
    with workspace.writing("collection", name), context.graph.open("write") as graph:
        if in_workspace := name in workspace.collection_names():
            graph.mark_sync(name, finished=False)  # Until it has left both.
            remove_folder(workspace.collection_folder(name))
        if not forgetting.forget_images(graph, name) and not in_workspace:
            workspace.require("collection", name, workspace.collection_names())
    click.echo(f"Forgot collection {name}.")


@forget.command("split")
@click.argument("name")
@click.pass_obj
def forget_split(context: Context, name: str) -> None:
    """A split's questions."""
    context.workspace.require("split", name, context.workspace.split_names())
    context.workspace.split_path(name).unlink()
    click.echo(f"Forgot split {name}.")


@forget.command("run")
@click.argument("name")
@click.pass_obj
def forget_run(context: Context, name: str) -> None:
    """A run, finished or not."""
    context.graph.require_exists()
    workspace = context.workspace
    with workspace.writing("run", name):
        folders = [
            each for each in (workspace.run_folder(name), workspace.unfinished_run_folder(name)) if each.exists()
        ]
        if not folders:
            workspace.require("run", name, workspace.run_names())
        for folder in folders:
            remove_folder(folder)
    click.echo(f"Forgot run {name}.")


COMMANDS = [info, sync, forget]
