"""Commands that retrieve facts, and judge them."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from kgvqa.answering.settings import AskSettings
from kgvqa.api import Client, FactSource
from kgvqa.cli.context import NEW_FILE, Context, json_option, only_with_photos_option, require_new, retrieval_options
from kgvqa.cli.output import as_text, print_facts, print_json, print_list, print_table
from kgvqa.files import replacing
from kgvqa.text import image_key

if TYPE_CHECKING:
    from kgvqa.retrieval.settings import RetrievalSettings


@click.command()
@click.argument("collection")
@click.argument("image")
@click.argument("question")
@retrieval_options()
@json_option
@click.pass_obj
def retrieve(
    context: Context, collection: str, image: str, question: str, retrievals: "list[RetrievalSettings]", as_json: bool
) -> None:
    """The objects chosen for a question, and their facts."""
    (settings,) = retrievals
    if settings.retriever == "paper":  # It needs no model, so it starts without torch.
        from kgvqa.retrieval import paper

        held = context.workspace.collection(collection)
        held.require(image_key(image), features=False)
        with context.graph.open() as graph:
            (found,) = paper.retrieve(graph, [(question, held.objects(image_key(image)))], settings)
    else:
        (found,) = FactSource(Client(context.graph, AskSettings()), settings)([f"{collection}:{image}"], [question])
    if as_json:
        print_json(found)
        return
    print_list("Explicit objects", found.explicit)
    print_list("Implicit objects", found.implicit)
    if found.phrases:
        print_list("Phrases", found.phrases)
    print_list("Passed over for want of facts", found.without_facts)
    click.echo()
    print_facts(found.facts)


@click.group()
def report() -> None:
    """Measure a part of the system."""


@report.command("retrieval")
@click.argument("split")
@retrieval_options(several=True)
@click.option("--html", type=NEW_FILE, help="Also write a page, with plots and the misses.")
@click.option("--overwrite", is_flag=True, help="Replace that file if it exists.")
@only_with_photos_option
@json_option
@click.pass_obj
def report_retrieval(
    context: Context,
    split: str,
    retrievals: "list[RetrievalSettings]",
    html: Path | None,
    overwrite: bool,
    only_with_photos: bool,
    as_json: bool,
) -> None:
    """How often the retrieved facts give an answer, or are the supporting fact."""
    from kgvqa.pages import retrieval
    from kgvqa.train import retrieval_report
    from kgvqa.train.retrievers import Retriever

    if html:
        require_new(html, overwrite)
    retrievers = [Retriever(context.graph, settings) for settings in retrievals]
    results = retrieval_report.report_retrieval(
        context.graph, context.workspace.split(split), retrievers, only_with_photos=only_with_photos
    )
    first, *others = reports = [its for its, _ in results]
    if html:
        with replacing(html) as scratch:
            scratch.write_text(retrieval.page(results), encoding="utf-8")
    if as_json:
        print_json(vars(first) | {"compared_with": others})
        return
    for table in retrieval.tables(reports):
        click.secho(as_text(table.title), bold=True)
        print_table(table.columns, table.rows)
        click.echo()


COMMANDS = [retrieve, report]
