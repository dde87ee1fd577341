"""FVQA's release: its questions, its five pairs of splits, and its facts."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from kgvqa.errors import InputError, found_at
from kgvqa.files import holds_json, open_lines, read_json
from kgvqa.ingest.question_files import question_from
from kgvqa.ingest.values import concept
from kgvqa.progress import note
from kgvqa.tables import read_table
from kgvqa.text import concept_name, image_key
from kgvqa.workspace.split import Question

QUESTIONS = "all_qs_dict_release.json"
FACT_FILES = ("all_fact_triples_release.json", "supporting-facts.tsv")


class ReleasedFact(NamedTuple):
    head: str
    relation: str
    tail: str
    text: str = ""
    weight: float | None = None


def read_fvqa(paths: Sequence[Path]) -> dict[str, list[Question]]:
    """`paths` are the folder and, if they lie elsewhere, the facts."""
    folder = next(path for path in paths if path.is_dir())
    lists = sorted(folder.rglob("*_list_?.txt"))
    if not (found := next(folder.rglob(QUESTIONS), None)) or not lists:
        raise InputError(f"{folder} is not FVQA's folder: it needs {QUESTIONS} and Name_Lists/. Give files instead.")
    fact_files = [path for path in paths if path != folder] or [f for name in FACT_FILES for f in folder.rglob(name)]
    facts = read_released_facts(fact_files[0]) if fact_files else {}
    records = read_json(found)
    if not isinstance(records, dict) or not all(isinstance(record, dict) for record in records.values()):
        raise InputError(f"{found} is not FVQA's file of questions by id. Get a whole copy.")
    questions = [
        replace(
            question_from(id_, f"{found}, question {id_}", record),
            question_type=record.get("kb_source"),
            answer_type=record.get("ans_source"),
            supporting=[list(facts[fact][:3]) for fact in record.get("fact", []) if fact in facts],
        )
        for id_, record in records.items()
    ]
    if unsupported := sum(not question.supporting for question in questions):
        note(f"{unsupported:,} questions have no supporting fact. {' or '.join(FACT_FILES)} would give them.")
    splits = {}
    for path in lists:
        with open_lines(path) as lines:
            images = set(map(image_key, lines))
        splits[path.stem.replace("_list_", "")] = [question for question in questions if question.image in images]
    return splits


def read_released_facts(path: Path) -> dict[str, ReleasedFact]:
    """By id, from the official JSON or from a table."""
    if not holds_json(path):
        columns = ["id", "head", "relation", "tail"]
        facts = {}
        for line, row in read_table(path, {name: [name] for name in columns}, columns):
            with found_at(f"{path}, line {line}"):
                facts[row["id"]] = ReleasedFact(concept(row["head"]), row["relation"], concept(row["tail"]))
        if not facts:
            raise InputError(f"{path} has a header and no facts.")
        return facts
    try:
        return {
            id_: ReleasedFact(
                head=_concept(fact.get("e1"), fact["e1_label"]),
                relation=fact["r"].removeprefix("/r/"),
                tail=_concept(fact.get("e2"), fact["e2_label"]),
                text=(fact.get("surface") or "").replace("[[", "").replace("]]", "").lstrip("*"),
                weight=fact.get("score"),
            )
            for id_, fact in read_json(path).items()
        }
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} is JSON, but not FVQA's {FACT_FILES[0]} ({error!r}). Give that, or a table."
        ) from error


def _concept(uri: str | None, label: str) -> str:
    """ConceptNet's own term where there is one, since a label may be a phrase such as "a jazz club"."""
    return concept_name(uri.split("/")[3] if uri and uri.startswith("/c/en/") else label)
