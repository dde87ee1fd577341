"""The retrieval report as tables, which the terminal shows too, and as a page."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from io import BytesIO
from typing import Any

from kgvqa.pages import data_url, render
from kgvqa.retrieval.quality import DEPTHS, Outcome, Recall
from kgvqa.train.retrieval_report import RetrievalReport

RELATIONS_SHOWN = 12
LABELS_SHOWN = 15
MISSES_SHOWN = 1000


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[str]
    rows: list[list[str]]


def _cell(value: float | None) -> str:
    return "-" if value is None else f"{value:,}" if isinstance(value, int) else f"{value:.1f}"


def tables(reports: Sequence[RetrievalReport]) -> list[Table]:
    names, first = [report.retriever for report in reports], reports[0]
    kinds = ["answer", "fact"] if first.fact_recall else ["answer"]
    overview: list[list[Any]] = []
    for kind in kinds:
        for depth in map(str, DEPTHS):
            overview.append(
                [f"{kind} recall at {depth}", *(getattr(each, f"{kind}_recall")[depth] for each in reports)]
            )
        overview.append([f"{kind} MRR", *(getattr(each, f"{kind}_mrr") for each in reports)])
        overview.append([f"{kind} anywhere in the pool", *(getattr(each, f"{kind}_ceiling") for each in reports)])
    further: dict[str, Callable[[RetrievalReport], float | None]] = {
        "answers reached from an explicit object": lambda report: report.answered_from["explicit"],
        "answers reached from an implicit object": lambda report: report.answered_from["implicit"],
        "answers reached from a phrase": lambda report: report.answered_from["phrase"],
        "questions with no fact": lambda report: report.without_facts,
        f"labels that reach a concept, of {first.labels.distinct:,}": lambda report: report.labels.linked,
        "their share of all labels on images": lambda report: report.labels.occurrences_linked,
        "ms a question, in bulk": lambda report: report.latency.in_bulk,
        "ms a question, alone": lambda report: report.latency.alone,
    }
    overview += [[title, *map(value, reports)] for title, value in further.items()]

    def breakdown(title: str, groups: list[dict[str, Recall]]) -> Table:
        columns = [title, *(f"{name}: {what}" for name in names for what in ("questions", *kinds))]
        fields = ["questions", *(f"{kind}_recall" for kind in kinds)]
        rows = [
            [group, *(_cell(getattr(its.get(group), field, None)) for its in groups for field in fields)]
            for group in dict.fromkeys(group for its in groups for group in its)
        ]
        return Table(f"Recall at 10, by {title}", columns, rows)

    uses = {"retrieved": "% of facts", "answers": "answers"} | ({"fact_recall": "fact"} if first.fact_recall else {})
    by_relation = [
        [relation, *(_cell(getattr(report.by_relation.get(relation), use, None)) for report in reports for use in uses)]
        for relation in dict.fromkeys(name for report in reports for name in list(report.by_relation)[:RELATIONS_SHOWN])
    ]
    unlinked = [
        [
            report.retriever,
            ", ".join(f"{label} ({count})" for label, count in list(report.labels.unlinked.items())[:LABELS_SHOWN]),
        ]
        for report in reports
    ]
    return [
        Table(
            f"{first.split}: {first.questions:,} questions",
            ["", *names],
            [[title, *map(_cell, values)] for title, *values in overview],
        ),
        breakdown("objects", [report.by_objects for report in reports]),
        breakdown("question type", [report.by_question_type for report in reports]),
        Table("By relation", ["relation", *(f"{name}: {use}" for name in names for use in uses.values())], by_relation),
        Table("Commonest labels that reach no concept", ["retriever", "labels (images)"], unlinked),
    ]


def page(results: Sequence[tuple[RetrievalReport, list[Outcome]]]) -> str:
    reports = [report for report, _ in results]
    misses = {report.retriever: [each for each in outcomes if each.is_miss] for report, outcomes in results}
    plot = data_url(_plot(results), "image/svg+xml")
    return render(
        "retrieval.html", split=reports[0].split, tables=tables(reports), plot=plot, misses=misses, shown=MISSES_SHOWN
    )


def _plot(results: Sequence[tuple[RetrievalReport, list[Outcome]]]) -> bytes:
    from matplotlib.figure import Figure

    kinds = {"answer": "a fact gives an answer"} | (
        {"fact": "the supporting fact"} if results[0][0].fact_recall else {}
    )
    figure, depths = Figure(figsize=(5.5 * len(kinds), 3.6), layout="constrained"), range(1, DEPTHS[-1] + 1)
    for column, (kind, title) in enumerate(kinds.items(), 1):
        axes = figure.add_subplot(1, len(kinds), column, title=title, xlabel="k", ylabel="recall at k", ylim=(0, 100))
        for report, outcomes in results:
            ranks = [rank for each in outcomes if (rank := getattr(each, f"{kind}_rank"))]
            recall = [100 * sum(rank <= depth for rank in ranks) / len(outcomes) for depth in depths]
            (line,) = axes.plot(depths, recall, marker=".", label=f" {report.retriever}")
            axes.axhline(getattr(report, f"{kind}_ceiling"), color=line.get_color(), linestyle=":")
    figure.axes[0].legend()
    figure.savefig(picture := BytesIO(), format="svg")
    return picture.getvalue()
