"""An answer's evidence as a picture and as HTML."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from textwrap import fill, shorten
from typing import TYPE_CHECKING

from PIL import Image, ImageDraw, ImageFont

from kgvqa.errors import InputError
from kgvqa.files import replacing
from kgvqa.pages import data_url, render
from kgvqa.progress import note
from kgvqa.text import concept_candidates

if TYPE_CHECKING:
    from kgvqa.answering.result import Answer, DetectedObject

SIDE = 800  # Of the drawn photo, in pixels.
NAMED_BOXES = 6
EVIDENCE_DRAWN = 12
EXPLICIT, IMPLICIT, OTHER = "#d95f02", "#1f78b4", "#777777"


def _colour(answer: "Answer", seen: "DetectedObject") -> str:
    names = set(concept_candidates(seen.label))
    return EXPLICIT if names & set(answer.explicit) else IMPLICIT if names & set(answer.implicit) else OTHER


def boxed_photo(answer: "Answer") -> Image.Image | None:
    """A box is the heavier, the more attention it had."""
    if not (photo := answer.picture()):
        return None
    scale = SIDE / max(photo.size)
    photo = photo.resize((max(round(photo.width * scale), 1), max(round(photo.height * scale), 1)))
    pen, font = ImageDraw.Draw(photo, "RGBA"), ImageFont.load_default(22)
    regions: dict[tuple[float, ...], DetectedObject] = {}  # Each with its best label, and the best first.
    for seen in sorted(answer.objects, key=lambda each: (-(each.attention or 0), -each.score)):
        if seen.box:
            regions.setdefault(tuple(side * scale for side in seen.box), seen)
    most = max((seen.attention or 0 for seen in regions.values()), default=0)
    for box, seen in reversed(regions.items()):
        weight = (seen.attention or 0) / most if most else 0.3
        pen.rectangle(
            box, outline=f"{_colour(answer, seen)}{round(130 + 125 * weight):02x}", width=round(2 + 6 * weight)
        )
    taken: list[tuple[float, ...]] = []
    for place, ((left, top, _, _), seen) in enumerate(regions.items()):
        name, colour = f"{seen.label} {seen.attention:.0%}" if seen.attention else seen.label, _colour(answer, seen)
        corner = min(left + 4, photo.width - font.getlength(name) - 4), top + 3
        x0, y0, x1, y1 = pen.textbbox(corner, name, font)
        covers = any(
            x0 < right and its_left < x1 and y0 < bottom and its_top < y1 for its_left, its_top, right, bottom in taken
        )
        if (place < NAMED_BOXES or colour == EXPLICIT) and not covers:
            taken.append((x0 - 4, y0 - 3, x1 + 4, y1 + 3))
            pen.rectangle(taken[-1], fill=f"{colour}e0")
            pen.text(corner, name, "white", font)
    return photo


@dataclass(frozen=True)
class _Subgraph:
    """Heads in one column and tails in another, by row."""

    heads: dict[str, int]
    tails: dict[str, int]
    edges: list[tuple[str, str, str, float | None]]  # A triple, and its attention if it is evidence.


def _subgraph(answer: "Answer") -> _Subgraph:
    edges: list[tuple[str, str, str, float | None]] = [(*fact.triple, fact.attention) for fact in answer.facts]
    edges = (edges + [(*fact.triple, None) for fact in answer.considered])[:EVIDENCE_DRAWN]

    def rows(end: int) -> dict[str, int]:
        return {str(edge[end]): row for row, edge in reversed(list(enumerate(edges)))}

    return _Subgraph(rows(0), rows(2), edges)


def card(answer: "Answer", template: str = "card.html") -> str:
    picture = None
    if photo := boxed_photo(answer):
        photo.save(stream := BytesIO(), "JPEG", quality=88)
        picture = data_url(stream.getvalue(), "image/jpeg")
    colours = {"explicit": EXPLICIT, "implicit": IMPLICIT}
    return render(template, answer=answer, picture=picture, graph=_subgraph(answer), **colours)


def _html(answer: "Answer") -> bytes:
    return card(answer, "explanation.html").encode()


def _png(answer: "Answer") -> bytes:
    import matplotlib
    from matplotlib.figure import Figure

    evidence = [(f"{fact.text}  [{fact.source}]", fact.attention, fact.effect) for fact in answer.facts]
    evidence = (evidence + [(each.text, each.attention, each.effect) for each in answer.captions])[:EVIDENCE_DRAWN]
    with matplotlib.rc_context({"text.parse_math": False}), warnings.catch_warnings(record=True) as complaints:
        figure = Figure(figsize=(13, 6), layout="constrained")
        figure.suptitle(f"{shorten(answer.question, 110)}  →  {answer.answer} ({answer.confidence:.0%})", size=15)
        panels = figure.subplot_mosaic("PT;PE", height_ratios=[1, 3])
        if photo := boxed_photo(answer):
            panels["P"].imshow(photo)
        lists = {
            "Alternatives": ([f"{each.answer} ({each.confidence:.0%})" for each in answer.alternatives], "black"),
            "Explicit objects": (answer.explicit, EXPLICIT),
            "Implicit objects": (answer.implicit, IMPLICIT),
        }
        for row, (title, (items, colour)) in enumerate(lists.items()):
            line = fill(shorten(f"{title}: {', '.join(items) or 'none'}", 150), 80)
            panels["T"].text(0, 0.95 - 0.33 * row, line, color=colour, va="top")
        bars = panels["E"]
        bars.set_title(answer.summary, loc="left", size=12)
        bars.barh(range(len(evidence)), [attention for _, attention, _ in evidence], color="#a6cee3")
        for row, (text, attention, effect) in enumerate(evidence):
            bars.text(0.01, row, f"{attention:.0%}  {shorten(text, 70)}  ({100 * effect:+.1f})", va="center")
        bars.set(xlim=(0, 1), ylim=(max(len(evidence), 6) - 0.5, -0.5), yticks=[])
        bars.set_xlabel("attention; in brackets, the points of confidence lost without it")
        for name in "PT" if evidence else "PTE":
            panels[name].set_axis_off()
        figure.savefig(stream := BytesIO(), format="png", dpi=110)
    if any("Glyph" in str(complaint.message) for complaint in complaints):
        note("The picture's font lacks some of these characters. An .html explanation shows them all.")
    return stream.getvalue()


def writer(path: Path) -> Callable[["Answer"], bytes]:
    if path.suffix.lower() not in (writers := {".png": _png, ".html": _html}):
        raise InputError(f"Cannot explain into {path}. Give a .png or .html file.")
    return writers[path.suffix.lower()]


def write(answer: "Answer", path: Path) -> None:
    content = writer(path)(answer)
    with replacing(path) as scratch:
        scratch.write_bytes(content)
