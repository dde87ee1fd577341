"""Runs side by side. Those that differ in their seed alone are one row."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from kgvqa.errors import InputError
from kgvqa.files import read_json, replacing
from kgvqa.workspace import Workspace, read_description


@dataclass(frozen=True)
class Row:
    runs: list[str]
    differs_by: dict[str, Any]  # The settings in which the rows differ.
    split: str | None
    metric: str | None
    accuracies: list[float]
    mean: float | None
    spread: float | None  # The sample standard deviation.
    top_3: float | None  # The mean.
    multiple_choice: float | None
    histories: list[list[dict[str, Any]]]


def compare(workspace: Workspace, names: Sequence[str], *, pool: bool = False) -> list[Row]:
    """With `pool`, runs on other splits are one row too, as for FVQA's five."""
    groups: dict[str, dict[str, dict[str, Any]]] = {}
    seeds: dict[tuple[str, int], str] = {}
    for name in dict.fromkeys(names):
        workspace.require("run", name, workspace.run_names())
        folder = workspace.run_folder(name)
        settings, report = read_description(folder)["settings"], read_json(folder / "report.json")
        seed, scored_on = settings.pop("seed"), report["val"] and [report["val"]["split"], report["val"]["questions"]]
        key = json.dumps(_flat(settings) | {"data": report["data_digest"], "val": scored_on})
        if (twin := seeds.setdefault((key, seed), name)) != name:
            raise InputError(f"Runs {twin!r} and {name!r} have the same settings and seed. Leave one out.")
        if pool:
            key = json.dumps(_flat(settings) | {"train": None, "val": bool(scored_on)})
        groups.setdefault(key, {})[name] = report
    described = [json.loads(key) for key in groups]
    varied = [
        name for name in dict.fromkeys(name for each in described for name in each) if name not in ("data", "val")
    ]
    varied = [name for name in varied if len({json.dumps(each.get(name)) for each in described}) > 1]
    return [
        _row(reports, {name: settings[name] for name in varied if name in settings})
        for settings, reports in zip(described, groups.values(), strict=True)
    ]


def _flat(settings: dict[str, Any]) -> dict[str, Any]:
    nested = [value for value in settings.values() if isinstance(value, dict)]
    return {name: value for part in [settings, *nested] for name, value in part.items() if not isinstance(value, dict)}


def _row(reports: dict[str, dict[str, Any]], differs_by: dict[str, Any]) -> Row:
    scores = [report["val"] for report in reports.values() if report["val"]]
    accuracies = [score["accuracy"] for score in scores]

    def mean(name: str) -> float | None:
        values = [score[name] for score in scores]
        return round(fmean(values), 2) if values and None not in values else None

    return Row(
        runs=list(reports),
        differs_by=differs_by,
        split=", ".join(dict.fromkeys(score["split"] for score in scores)) or None,
        metric=scores[0]["metric"] if scores else None,
        accuracies=accuracies,
        mean=mean("accuracy"),
        spread=round(stdev(accuracies), 2) if len(scores) > 1 else None,
        top_3=mean("top_3"),
        multiple_choice=mean("multiple_choice"),
        histories=[report["history"] for report in reports.values()],
    )


def plot_curves(rows: Sequence[Row], path: Path) -> None:
    """Each row's mean by epoch, in a band from its lowest run to its highest."""
    import numpy as np
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    figure = Figure(figsize=(10, 4), layout="constrained")
    if (kind := path.suffix.lower().lstrip(".")) not in figure.canvas.get_supported_filetypes():
        raise InputError(f"Cannot plot to {path}. Give a .png, .svg or .pdf file.")
    measures = {"loss": "training loss", "held_out_accuracy": "held-out accuracy"}
    for axes, measure in zip(figure.subplots(1, 2), measures, strict=True):
        for row in rows:
            values = np.array([[epoch[measure] for epoch in history] for history in row.histories], float)
            epochs = np.arange(values.shape[1]) + 1
            (line,) = axes.plot(epochs, values.mean(0), marker=".", label=" " + ", ".join(row.runs))
            axes.fill_between(epochs, values.min(0), values.max(0), color=line.get_color(), alpha=0.2)
        axes.set(xlabel="epoch", ylabel=measures[measure])
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.axes[0].legend()
    with replacing(path) as scratch:
        figure.savefig(scratch, format=kind)
