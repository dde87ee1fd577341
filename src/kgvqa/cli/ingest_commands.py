"""Commands that bring data in."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kgvqa.cli.context import EXISTING_FILE, POSITIVE, Context, given, hardware_options, json_option
from kgvqa.cli.output import as_text, print_json
from kgvqa.vision.settings import DetectorSettings
from kgvqa.vision.vocabulary import read_vocabulary

if TYPE_CHECKING:
    import pyarrow as pa

    from kgvqa.hardware import Hardware


@click.group()
def ingest() -> None:
    """Bring in facts, photos or questions."""


def _load(context: Context, by_source: "dict[str, pa.Table]", file: Path, as_json: bool) -> None:
    from kgvqa.graph.loading import load_facts

    with context.graph.open("load") as graph:
        reports = load_facts(graph, by_source, file.name)
    if as_json:
        print_json(reports)
        return
    for each in reports:
        counts = f"{each.added:,} facts added, {each.updated:,} updated, {each.unchanged:,} unchanged"
        click.echo(as_text(f"Source {each.source}: {counts}."))


@ingest.command()
@click.argument("file", type=EXISTING_FILE, required=False)
@json_option
@click.pass_obj
def conceptnet(context: Context, file: Path | None, as_json: bool) -> None:
    """ConceptNet's English facts, from its assertions dump.

    Without FILE, download the official 5.7 dump (498 MB) into the workspace's cache.
    """
    from kgvqa.ingest.conceptnet import OFFICIAL_DUMP, SOURCE, read_conceptnet
    from kgvqa.ingest.download import download

    context.graph.check()
    if file is None:
        context.workspace.create()
        file = download(OFFICIAL_DUMP, context.workspace.cache)
    _load(context, {SOURCE: read_conceptnet(file)}, file, as_json)


@ingest.command()
@click.argument("file", type=EXISTING_FILE)
@click.option("--source", help="The name to file them under.  [default: the `source` column, else the file's name]")
@json_option
@click.pass_obj
def facts(context: Context, file: Path, source: str | None, as_json: bool) -> None:
    """A table with the columns head, relation and tail, and optionally weight, text and source."""
    from kgvqa.ingest.facts import read_facts

    _load(context, read_facts(file, source), file, as_json)


@ingest.command()
@click.argument("collection")
@click.argument("folder", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--detector", "model", help=f"An OWL-ViT hub model or folder.  [default: {DetectorSettings.model}]")
@click.option("--vocabulary", type=EXISTING_FILE, help="The names to look for, one a line.")
@click.option("--regions", type=POSITIVE, help=f"Regions a photo.  [default: {DetectorSettings.regions}]")
@click.option(
    "--input-size",
    type=click.IntRange(32, 2048),
    help=f"The square that photos are resized to.  [default: {DetectorSettings.input_size}]",
)
@click.option(
    "--min-score",
    type=click.FloatRange(0, 1),
    help=f"The score from which a label counts as an object.  [default: {DetectorSettings.min_score}]",
)
@hardware_options
@json_option
@click.pass_obj
def images(
    context: Context,
    /,
    collection: str,
    folder: Path,
    vocabulary: Path | None,
    hardware: "Hardware",
    as_json: bool,
    **asked: Any,
) -> None:
    """Detect the photos under DIR, and link their objects to concepts.

    Run it again to go on after an interruption, or to add photos; a collection keeps its settings.
    """
    from kgvqa.ingest.images import ingest_images
    from kgvqa.ingest.sync import sync_collection

    context.graph.check()
    asked = given(**asked, vocabulary=read_vocabulary(vocabulary) if vocabulary else None)
    report = ingest_images(context.workspace, collection, folder, hardware, **asked)
    with context.graph.open("write") as graph:
        sync_collection(graph, context.workspace.collection(collection))
    if as_json:
        print_json(report)
    else:
        click.echo(f"Collection {collection}: {report.detected:,} photos detected, {report.already_known:,} known.")
    if report.skipped:
        raise click.ClickException(f"Photos skipped, and named above: {len(report.skipped):,}.")


@ingest.command()
@click.argument("split", metavar="DATASET[/SPLIT]")
@click.argument("paths", metavar="PATH...", type=EXISTING_FILE, nargs=-1, required=True)
@click.option("--images", "collection", metavar="COLLECTION", help="The photos' collection.  [default: DATASET]")
@click.option("--overwrite", is_flag=True, help="Replace a split of this name.")
@json_option
@click.pass_obj
def questions(
    context: Context,
    split: str,
    paths: tuple[Path, ...],
    collection: str | None,
    overwrite: bool,
    as_json: bool,
) -> None:
    """Questions, with their annotations if they have any, in the VQA layout."""
    from kgvqa.ingest.questions import ingest_questions

    stored = ingest_questions(context.workspace, split, paths, collection, overwrite)
    count, answered = len(stored.questions), bool(stored.questions[0].answers)
    if as_json:
        print_json({"split": split, "questions": count, "collection": stored.collection, "answers": answered})
    else:
        kind = "with" if answered else "without"
        click.echo(f"Split {split}: {count:,} questions {kind} answers, on collection {stored.collection}.")


COMMANDS = [ingest]
