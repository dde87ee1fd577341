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
    from kgvqa.answering import Answer

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def print_json(content: Any) -> None:
    click.echo(json.dumps(content, default=asdict, ensure_ascii=False, indent=1))


def as_text(value: object) -> str:
    """Stored text must not be able to drive the terminal."""
    if isinstance(value, list | dict):
        value = json.dumps(value, ensure_ascii=False)
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], "" if value is None else str(value))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column in columns:
        table.add_column(as_text(column), overflow="fold")
    for row in rows:
        table.add_row(*map(as_text, row))
    width = None if sys.stdout.isatty() else 10_000  # One row a line, for grep.
    Console(markup=False, emoji=False, highlight=False, width=width).print(table)


def print_facts(facts: Iterable[Fact]) -> None:
    rows = ((*fact.triple, f"{fact.weight:g}", fact.text, fact.source) for fact in facts)
    print_table(["head", "relation", "tail", "weight", "text", "source"], rows)


def print_list(title: str, items: Iterable[str]) -> None:
    click.echo(as_text(f"{title}: {', '.join(items) or 'none'}"))


def print_answer(answer: "Answer") -> None:
    click.echo(f"Answer: {click.style(as_text(answer.answer), bold=True)} ({answer.confidence:.0%})")
    print_list("Alternatives", (f"{other.answer} ({other.confidence:.0%})" for other in answer.alternatives))
    print_list("In the photo", dict.fromkeys(seen.label for seen in answer.objects))
    if not answer.facts:
        click.echo("No fact was used.")
        return
    print_list("Looked up", [f"{concept} (in the question)" for concept in answer.explicit] + answer.implicit)
    click.echo(f"The gate gave the facts {answer.knowledge_share:.0%}, and the photo the rest.")
    click.echo("A fact's effect is how many points of confidence the answer loses without it.\n")
    rows = ((f"{100 * fact.effect:+.1f}", fact.text, " / ".join(fact.triple), fact.source) for fact in answer.facts)
    print_table(["effect", "fact", "triple", "source"], rows)
