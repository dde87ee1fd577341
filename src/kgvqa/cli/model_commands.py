"""Commands that train and score."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kgvqa.cli.context import (
    EXISTING_FILE,
    NEW_FILE,
    POSITIVE,
    Context,
    given,
    hardware_options,
    json_option,
    only_with_photos_option,
    require_new,
    retrieval_options,
    vlm_option,
)
from kgvqa.cli.output import print_comparison, print_evaluation, print_json, print_reader_evaluation, print_score
from kgvqa.errors import InputError
from kgvqa.workspace import READER

if TYPE_CHECKING:
    from kgvqa.hardware import Hardware
    from kgvqa.retrieval.settings import RetrievalSettings

KNOWLEDGE = click.Choice(["graph", "none", "shuffled", "labels"])

shuffle_photos_option = click.option(
    "--shuffle-photos", is_flag=True, help="Give each question another's photo, to see what photos are worth."
)


@click.command()
@click.argument("model", type=click.Choice(["kan", "coin", "reasoner"]))
@click.option("--train", "splits", metavar="SPLIT", required=True, multiple=True, help="May be repeated.")
@click.option("--val", metavar="SPLIT", help="Scored at the end. It chooses nothing.")
@click.option("--without-val", is_flag=True, help="Leave out the training questions that --val has too.")
@click.option("--run", "name", metavar="NAME", required=True)
@click.option(
    "--preset",
    type=click.Choice(["small", "paper", "tiny"]),
    default="small",
    help="small: a few thousand questions on a CPU. paper: the paper's sizes and schedule. tiny: for trials.",
)
@click.option("--seed", type=click.IntRange(0, 2**32), default=0)
@click.option(
    "--knowledge",
    type=KNOWLEDGE,
    default="graph",
    help="graph: facts, or CoIn's captions. none: without them, as MCAN or BAN. shuffled: another photo's. "
    "labels: the detected labels and attributes.",
)
@shuffle_photos_option
@retrieval_options()
@click.option("--word-vectors", metavar="MODEL|FILE", help="A hub model or a GloVe file.  [default: all-MiniLM-L6-v2]")
@click.option(
    "--fusion",
    type=click.Choice(["gate", "scalar-gate", "concat", "sum", "product"]),
    help="How KAN joins image and facts.  [default: gate]",
)
@click.option("--boxes", type=POSITIVE, help="Use only so many regions of each image.")
@click.option("--fraction", type=float, help="Train on this share of the photos, drawn by the seed.")
@click.option("--epochs", type=POSITIVE, help="In place of the preset's.")
@click.option("--batch-size", type=POSITIVE, help="In place of the preset's.")
@click.option("--learning-rate", type=float, help="The peak, in place of the preset's.")
@click.option("--held-out", type=float, help="The share of training photos that chooses the epoch.")
@click.option("--overwrite", is_flag=True, help="Replace a run of this name, once the new one has finished.")
@only_with_photos_option
@hardware_options
@json_option
@click.pass_obj
def train(
    context: Context,
    /,
    model: str,
    splits: tuple[str, ...],
    val: str | None,
    without_val: bool,
    name: str,
    preset: str,
    seed: int,
    knowledge: str,
    shuffle_photos: bool,
    retrievals: "list[RetrievalSettings]",
    word_vectors: str | None,
    fusion: str | None,
    overwrite: bool,
    only_with_photos: bool,
    hardware: "Hardware",
    as_json: bool,
    **recipe: Any,
) -> None:
    """Train a model. The same command resumes an interrupted run."""
    from kgvqa.train import training
    from kgvqa.train.presets import PRESETS
    from kgvqa.train.settings import RunSettings

    (retrieval,) = retrievals
    if model == "reasoner" and (fusion or word_vectors or recipe["boxes"]):
        raise InputError("--fusion, --word-vectors and --boxes are not for the reasoner. Leave them out.")
    if preset not in PRESETS[model]:
        raise InputError(f"The {model} has no preset {preset!r}. Choose {' or '.join(PRESETS[model])}.")
    if model == "coin" and (fusion or retrieval != type(retrieval)()):
        raise InputError("CoIn reads captions and has one way to fuse, so it takes no --fusion or retrieval option.")
    chosen = PRESETS[model][preset]()
    settings = RunSettings(
        model=model,
        config=replace(chosen.model, **given(fusion=fusion)),
        recipe=replace(chosen.recipe, **given(**recipe)),
        knowledge=knowledge,
        shuffle_photos=shuffle_photos,
        retrieval=retrieval,
        seed=seed,
        train=list(dict.fromkeys(splits)),
        **given(word_vectors=word_vectors),
    )
    report = training.train(
        context.graph,
        name,
        settings,
        hardware,
        val=val,
        without_val=without_val,
        overwrite=overwrite,
        only_with_photos=only_with_photos,
    )
    if as_json:
        print_json(report)
        return
    click.echo(f"Run {name}: kept epoch {report.best_epoch} of {len(report.history)}.")
    if report.val:
        print_evaluation(report.val)


@click.command()
@click.argument("name", metavar="RUN")
@click.argument("split")
@click.option("--knowledge", type=KNOWLEDGE, help="The facts to give it.  [default: as in training]")
@shuffle_photos_option
@vlm_option
@only_with_photos_option
@hardware_options
@json_option
@click.pass_obj
def evaluate(
    context: Context,
    /,
    name: str,
    split: str,
    vlm: str,
    only_with_photos: bool,
    hardware: "Hardware",
    as_json: bool,
    **options: Any,
) -> None:
    """A run's accuracy, in all and by type. RUN may be `reader`."""
    from kgvqa.train import evaluation
    from kgvqa.train.runs import Run

    asked = context.workspace.split(split)
    if name == READER:
        from kgvqa.answering.reader_evaluation import SplitReader

        read = SplitReader(context.graph, asked, vlm, hardware, only_with_photos=only_with_photos, **options).evaluate()
        (print_json if as_json else print_reader_evaluation)(read)
        return
    run = evaluation.varied(Run.load(context.workspace, name, hardware), **options)
    result = evaluation.evaluate(run, asked, context.graph, hardware, only_with_photos=only_with_photos)
    (print_json if as_json else print_evaluation)(result)


@click.command()
@click.argument("name", metavar="RUN")
@click.argument("split")
@click.option("-o", "--output", type=NEW_FILE, required=True)
@click.option("--overwrite", is_flag=True, help="Replace the file if it exists.")
@vlm_option
@only_with_photos_option
@hardware_options
@click.pass_obj
def predict(
    context: Context,
    name: str,
    split: str,
    output: Path,
    overwrite: bool,
    vlm: str,
    only_with_photos: bool,
    hardware: "Hardware",
) -> None:
    """Write a run's answers in the benchmark's upload format. RUN may be `reader`."""
    from kgvqa.train import evaluation
    from kgvqa.train.results import write_results
    from kgvqa.train.runs import Run

    require_new(output, overwrite)
    asked = context.workspace.split(split)
    if name == READER:
        from kgvqa.answering.reader_evaluation import SplitReader

        reader = SplitReader(context.graph, asked, vlm, hardware, only_with_photos=only_with_photos)
        asked, answers = reader.split, reader.predictions(reader.readings())
    else:
        run = Run.load(context.workspace, name, hardware)
        asked, examples = evaluation.prepare_split(
            context.graph, asked, run.settings, run.extractor, only_with_photos=only_with_photos
        )
        answers = evaluation.predict(run, asked, examples, context.graph, hardware).answers
    hardware.team.lead(lambda: write_results(output, asked, answers))
    click.echo(f"Wrote {len(answers):,} answers to {output}.")


@click.command()
@click.argument("results", type=EXISTING_FILE)
@click.argument("split")
@json_option
@click.pass_obj
def score(context: Context, results: Path, split: str, as_json: bool) -> None:
    """Score anyone's results file."""
    from kgvqa.train import scoring
    from kgvqa.train.results import read_results

    asked = context.workspace.split(split)
    result = scoring.score(asked, read_results(results, asked))
    if as_json:
        print_json(result)
    else:
        print_score(split, result)


@click.command()
@click.argument("names", metavar="RUN...", nargs=-1, required=True)
@click.option("--pool", is_flag=True, help="Also average over splits, such as FVQA's five.")
@click.option("--plot", type=NEW_FILE, help="Draw the training curves into a .png, .svg or .pdf file.")
@click.option("--overwrite", is_flag=True, help="Replace that file if it exists.")
@json_option
@click.pass_obj
def compare(
    context: Context, names: tuple[str, ...], pool: bool, plot: Path | None, overwrite: bool, as_json: bool
) -> None:
    """Runs side by side, with the mean and spread of their --val accuracy over seeds."""
    from kgvqa.train import comparison

    rows = comparison.compare(context.workspace, names, pool=pool)
    if plot:
        require_new(plot, overwrite)
        comparison.plot_curves(rows, plot)
    if as_json:
        print_json(rows)
    else:
        print_comparison(rows)


COMMANDS = [train, evaluate, predict, score, compare]
