"""Commands that bring data in."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kgvqa.cli.context import EXISTING_FILE, EXISTING_PATH, POSITIVE, Context, given, hardware_options, json_option
from kgvqa.cli.output import as_text, print_json
from kgvqa.progress import note
from kgvqa.vision.settings import DEFAULT_CAPTIONER, DEFAULT_DETECTOR
from kgvqa.vision.vocabulary import read_vocabulary

if TYPE_CHECKING:
    import pyarrow as pa

    from kgvqa.hardware import Hardware
    from kgvqa.workspace.collection import Collection


@click.group()
def ingest() -> None:
    """Bring in facts, photos, what is known of them, or questions."""


def _load(context: Context, by_source: "dict[str, pa.Table]", file: Path, as_json: bool) -> None:
    from kgvqa.graph.loading import load_facts

    with context.graph.open("write") as graph:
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
    """A table with the columns head, relation and tail, and optionally weight, text and source; or FVQA's facts."""
    from kgvqa.ingest.facts import read_facts

    _load(context, read_facts(file, source), file, as_json)


@ingest.command()
@click.argument("collection")
@click.argument("folder", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--detector", "model", help=f"An OWL-ViT model or folder, or detectron2:CONFIG.  [default: {DEFAULT_DETECTOR}]"
)
@click.option("--weights", metavar="FILE", help="A detectron2 model's weights.  [default: the model zoo's]")
@click.option("--vocabulary", type=EXISTING_FILE, help="The names to look for, or of detectron2's classes; one a line.")
@click.option("--regions", type=POSITIVE, help="Regions a photo.  [default: 36; detectron2 100]")
@click.option(
    "--min-regions", type=POSITIVE, help="Keep only the regions that reach --min-score, but at least so many."
)
@click.option(
    "--min-score",
    type=click.FloatRange(0, 1),
    help="The score from which a label counts as an object.  [default: 0.1; detectron2 0.2]",
)
@click.option(
    "--input-size",
    type=click.IntRange(32, 2048),
    help="The square that photos are resized to; for detectron2, the short side.  [default: 576; the config's]",
)
@click.option("--captions", is_flag=True, help="Also describe each photo and its surest regions.")
@click.option("--captioner", metavar="MODEL", help=f"The model for that.  [default: {DEFAULT_CAPTIONER}]")
@hardware_options
@json_option
@click.pass_obj
def images(
    context: Context,
    /,
    collection: str,
    folder: Path,
    vocabulary: Path | None,
    captions: bool,
    captioner: str | None,
    hardware: "Hardware",
    as_json: bool,
    **asked: Any,
) -> None:
    """Detect the photos under DIR, and link their objects to concepts.

    Run it again to go on after an interruption, or to add photos; a collection keeps its settings. On a
    collection of imported features or labels, --captions only describes.
    """
    from kgvqa.ingest.images import ingest_images
    from kgvqa.ingest.sync import changing

    asked = given(**asked, vocabulary=vocabulary and read_vocabulary(vocabulary))
    captioner = captioner or (DEFAULT_CAPTIONER if captions else None)
    with changing(context.graph, collection, hardware.team) as target:
        report = ingest_images(target, folder, context.workspace.cache, hardware, captioner, **asked)
    counts = f"{report.detected:,} photos detected, {report.already_known:,} known, {report.described:,} described"
    _report(collection, report, counts, as_json)
    if report.skipped and hardware.team.leads:
        raise click.ClickException(f"Photos skipped, and named above: {len(report.skipped):,}.")


def _note_strangers(collection: "Collection", images: Iterable[str]) -> None:
    if (known := set(collection.images())) and (new := set(images) - known):
        note(f"{len(new):,} of these images, such as {min(new)!r}, were not in {collection.name}. Check their names.")


def _report(collection: str, report: object, summary: str, as_json: bool) -> None:
    if as_json:
        print_json(report)
    else:
        click.echo(f"Collection {collection}: {summary}.")


@ingest.command()
@click.argument("collection")
@click.argument("paths", metavar="PATH...", type=EXISTING_PATH, nargs=-1, required=True)
@click.option("--vocabulary", type=EXISTING_FILE, help="The names of the label ids, one a line, from id 0.")
@click.option("--attributes", type=EXISTING_FILE, help="Likewise, of the attribute ids.")
@click.option("--extractor", metavar="NAME", help="Collections that share it can share runs.  [default: COLLECTION]")
@json_option
@click.pass_obj
def features(
    context: Context,
    collection: str,
    paths: tuple[Path, ...],
    vocabulary: Path | None,
    attributes: Path | None,
    extractor: str | None,
    as_json: bool,
) -> None:
    """Region features made elsewhere: bottom-up TSV files, or folders of .npz or .npy."""
    from kgvqa.ingest.features import ingest_features
    from kgvqa.ingest.sync import changing

    objects, qualities = (read_vocabulary(path) if path else None for path in (vocabulary, attributes))
    with changing(context.graph, collection) as target:
        report = ingest_features(target, paths, objects=objects, attributes=qualities, made_by=extractor)
    counts = f"{report.imported:,} images imported, {report.already_known:,} known"
    _report(collection, report, counts, as_json)


@ingest.command()
@click.argument("collection")
@click.argument("paths", metavar="PATH...", type=EXISTING_FILE, nargs=-1, required=True)
@json_option
@click.pass_obj
def labels(context: Context, collection: str, paths: tuple[Path, ...], as_json: bool) -> None:
    """Object labels made elsewhere, as JSON Lines or a table. They take the place of those images' own."""
    from kgvqa.ingest.labels import read_labels
    from kgvqa.ingest.sync import changing

    found = read_labels(paths)
    with changing(context.graph, collection) as target:
        _note_strangers(target, found)
        target.set_labels(found)
    counts = {"images": len(found), "labels": sum(map(len, found.values()))}
    _report(collection, counts, "{labels:,} labels on {images:,} images".format(**counts), as_json)


@ingest.command()
@click.argument("collection")
@click.argument("paths", metavar="PATH...", type=EXISTING_FILE, nargs=-1, required=True)
@json_option
@click.pass_obj
def captions(context: Context, collection: str, paths: tuple[Path, ...], as_json: bool) -> None:
    """DenseCap's results.json, or Visual Genome's region descriptions. They take the place of those images' own."""
    from kgvqa.ingest.captions import read_captions
    from kgvqa.ingest.sync import changing

    found = read_captions(paths, context.workspace.images(collection))
    with changing(context.graph, collection) as target:
        _note_strangers(target, found)
        target.set_captions(found)
    counts = {"images": len(found), "captions": sum(len(its.captions) for its in found.values())}
    _report(collection, counts, "{captions:,} captions on {images:,} images".format(**counts), as_json)


@ingest.command()
@click.argument("split", metavar="DATASET[/SPLIT]")
@click.argument("paths", metavar="PATH...", type=EXISTING_PATH, nargs=-1, required=True)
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
    """A question set: VQA, OK-VQA, VQA-CP, Visual Genome, A-OKVQA, FVQA's folder, or your own table or JSON Lines."""
    from kgvqa.ingest.questions import ingest_questions

    stored = [
        {"split": each.name, "questions": len(each.questions), "collection": each.collection}
        | {"metric": each.metric if each.questions[0].answers else None}
        for each in ingest_questions(context.workspace, split, paths, collection, overwrite)
    ]
    if as_json:
        print_json(stored)
        return
    for each in stored:
        scoring = f"metric: {each['metric']}" if each["metric"] else "no answers"
        click.echo(
            f"Split {each['split']}: {each['questions']:,} questions on collection {each['collection']} ({scoring})."
        )


COMMANDS = [ingest]
