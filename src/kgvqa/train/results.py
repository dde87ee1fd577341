"""Results files: EvalAI's list, or for A-OKVQA its leaderboard's object."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from kgvqa.errors import InputError
from kgvqa.files import read_json, write_json
from kgvqa.text import identifier
from kgvqa.train.scoring import Prediction
from kgvqa.workspace.split import Split


def write_results(path: Path, split: Split, predictions: Sequence[Prediction]) -> None:
    by_id = {question.id: given for question, given in zip(split.questions, predictions, strict=True)}
    if split.metric == "aokvqa":
        write_json(
            path, {id_: {"multiple_choice": its.choice, "direct_answer": its.ranked[0]} for id_, its in by_id.items()}
        )
        return
    records = [
        {"question_id": int(id_) if id_.isdecimal() and str(int(id_)) == id_ else id_, "answer": its.ranked[0]}
        | ({"alternatives": its.ranked[1:]} if split.metric == "match" else {})
        | ({"multiple_choice": its.choice} if its.choice else {})
        for id_, its in by_id.items()
    ]
    write_json(path, records)


def read_results(path: Path, split: Split) -> list[Prediction]:
    """In the split's order. As in the official scripts, no question may go unanswered."""
    given: dict[str, Prediction] = {}
    for position, record in enumerate(_records(read_json(path)), 1):
        id_, choice = identifier(record.get("question_id")), record.get("multiple_choice")
        ranked = [record[key] for key in ("answer", "direct_answer") if record.get(key) is not None][:1]
        ranked += others if ranked and isinstance(others := record.get("alternatives"), list) else []
        if id_ is None or not (ranked or choice) or any(type(answer) not in (str, int) for answer in ranked):
            raise InputError(f'{path}, record {position}: expected a list of {{"question_id": 1, "answer": "yes"}}.')
        if id_ in given:
            raise InputError(f"{path} answers question {id_} twice. Keep one answer.")
        given[id_] = Prediction(list(map(str, ranked)), choice)
    ids = {question.id for question in split.questions}
    if ids != given.keys():
        raise InputError(
            f"{path} must answer exactly the questions of {split.name}: {len(ids - given.keys()):,} are "
            f"missing and {len(given.keys() - ids):,} are not in it, such as {min(ids ^ given.keys())}."
        )
    scored = [given[question.id] for question in split.questions if not question.difficult]
    if len({bool(its.ranked) for its in scored}) > 1 or len({bool(its.choice) for its in given.values()}) > 1:
        raise InputError(f"{path} gives a direct answer or a choice for some questions only. Give it for all or none.")
    return [given[question.id] for question in split.questions]


def _records(content: Any) -> Iterator[dict[str, Any]]:
    if isinstance(content, dict):
        return ({"question_id": id_} | (its if isinstance(its, dict) else {}) for id_, its in content.items())
    return (each if isinstance(each, dict) else {} for each in (content if isinstance(content, list) else [None]))
