"""Results, on stdout."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from kgvqa.graph import Fact

if TYPE_CHECKING:
    from kgvqa.answering.reader_evaluation import ReaderEvaluation
    from kgvqa.answering.result import Answer
    from kgvqa.train.comparison import Row
    from kgvqa.train.evaluation import Evaluation
    from kgvqa.train.scoring import Score

WRAPPED_ROWS = 500
PADDED_WIDTH = 60

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def print_json(content: Any) -> None:
    click.echo(json.dumps(content, default=asdict, ensure_ascii=False, indent=1))


def as_text(value: object) -> str:
    """Stored text must not be able to drive the terminal."""
    if isinstance(value, list | dict):
        value = json.dumps(value, ensure_ascii=False)
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], "" if value is None else str(value))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    header, *body = lines = [list(map(as_text, row)) for row in (columns, *rows)]
    if not sys.stdout.isatty() or len(body) > WRAPPED_ROWS:  # One row a line, for grep; and rich is slow on many.
        widths = [min(max(map(len, column)), PADDED_WIDTH) for column in zip(*lines, strict=True)]
        click.echo("\n".join("   ".join(map(str.ljust, line, widths)).rstrip() for line in lines))
        return
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(
        *(Column(name, overflow="fold") for name in header), box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False
    )
    for row in body:
        table.add_row(*row)
    Console(markup=False, emoji=False, highlight=False).print(table)


def print_facts(facts: Iterable[Fact]) -> None:
    rows = ((*fact.triple, f"{fact.weight:g}", fact.text, fact.source) for fact in facts)
    print_table(["head", "relation", "tail", "weight", "text", "source"], rows)


def print_list(title: str, items: Iterable[str]) -> None:
    click.echo(as_text(f"{title}: {', '.join(items) or 'none'}"))


def print_answer(answer: "Answer") -> None:
    click.echo(f"Answer: {click.style(as_text(answer.answer), bold=True)} ({answer.confidence:.0%})")
    print_list("Alternatives", (f"{other.answer} ({other.confidence:.0%})" for other in answer.alternatives))
    print_list("In the photo", dict.fromkeys(seen.label for seen in answer.objects))
    if answer.captions:
        click.echo("A caption's effect is how many points of confidence the answer loses without it.\n")
        print_table(["effect", "caption"], ((f"{100 * each.effect:+.1f}", each.text) for each in answer.captions))
    elif answer.facts:
        if answer.model == "kan":
            print_list("Looked up", [f"{concept} (in the question)" for concept in answer.explicit] + answer.implicit)
        click.echo(answer.summary)
        click.echo("A fact's effect is how many points of confidence the answer loses without it.\n")
        rows = ((f"{100 * each.effect:+.1f}", each.text, " / ".join(each.triple), each.source) for each in answer.facts)
        print_table(["effect", "fact", "triple", "source"], rows)
    else:
        click.echo(answer.summary)


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def print_score(split: str, score: "Score") -> None:
    click.echo(f"{split}: accuracy {_figure(score.accuracy)} on {score.questions:,} questions (metric: {score.metric})")
    for title, value in (("Top-3", score.top_3), ("Multiple choice", score.multiple_choice)):
        if value is not None:
            click.echo(f"{title}: {value:.2f}")
    for title, groups in (("answer type", score.by_answer_type), ("question type", score.by_question_type)):
        if groups:
            click.echo()
            print_table([title, "accuracy"], ((kind, _figure(value)) for kind, value in groups.items()))


def print_evaluation(evaluation: "Evaluation") -> None:
    print_score(evaluation.split, evaluation)
    click.echo(f"\nThe best answer for a question's first two words scores {_figure(evaluation.first_two_words)}.")
    click.echo(f"The run's answers could score at most {_figure(evaluation.answer_ceiling)}.")
    if evidence := evaluation.evidence:
        click.echo(
            f"{evidence.answers_with_facts:.0f}% of the answers cite facts. On {evidence.sampled} of them the mean "
            f"confidence is {evidence.confidence:.1f}; without the cited facts {evidence.without_cited:.1f}, and "
            f"without as many others {evidence.without_random:.1f}."
        )


def print_reader_evaluation(evaluation: "ReaderEvaluation") -> None:
    print_score(evaluation.split, evaluation)
    click.echo(
        f"\nThe bare model scores {_figure(evaluation.bare_accuracy)}. Facts changed {evaluation.answers_changed:.0f}% "
        f"of its answers, and are cited for {evaluation.answers_with_facts:.0f}%."
    )


def print_comparison(rows: "Sequence[Row]") -> None:
    def cells(row: "Row") -> list[object]:
        settings = ", ".join(f"{name}={value}" for name, value in row.differs_by.items())
        figures = [_figure(row.mean), _figure(row.spread), " ".join(map(_figure, row.accuracies))]
        figures += [_figure(row.top_3), _figure(row.multiple_choice)]
        return [", ".join(row.runs), row.split or "no --val", row.metric, *figures, settings]

    print_table(
        ["runs", "split", "metric", "mean", "spread", "by run", "top-3", "choice", "differs by"], map(cells, rows)
    )
