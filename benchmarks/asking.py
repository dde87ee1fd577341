"""A further question on a photo, with the models loaded, on the whole graph."""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

import kgvqa as library
from benchmarks.bench import COLLECTION, TRAIN, Bench
from benchmarks.inputs import question_texts
from benchmarks.measuring import Row, kgvqa, measured, seconds_of
from kgvqa.demo import shipped_photo
from kgvqa.hardware import choose_hardware
from kgvqa.vision.photos import read_photo
from kgvqa.vision.settings import DEFAULT_VLM
from kgvqa.vision.vlm import chat_prompt, load_vlm
from kgvqa.workspace import Workspace

FEW, FEW_QUESTIONS = "vqa/few", 100
PHOTOS, FURTHER = 3, 5
REAL_QUESTIONS = ["What is in the cup?", "What is the spoon made of?", "What is under the cup?", "Who drinks this?"]


def stock_vlm() -> float:
    """transformers' `generate` for a short answer, without tiling."""
    model, processor = load_vlm(DEFAULT_VLM, choose_hardware("cpu"))
    photo = read_photo(shipped_photo("coffee.png"))

    def answer(question: str) -> None:
        prompt = chat_prompt(processor, f"{question} Answer in one word.")
        inputs = processor(text=[prompt], images=[[photo]], return_tensors="pt").to(model.dtype)
        model.generate(**inputs, max_new_tokens=10)

    return median([seconds_of(partial(answer, question)) for question in REAL_QUESTIONS][1:])


def further_question(workspace: Path, run: str, seed: int) -> float:
    client, questions = library.open(workspace, device="cpu"), iter(question_texts(PHOTOS * (1 + FURTHER), seed))
    times = []
    for photo in range(PHOTOS):
        ask = partial(client.ask, f"{COLLECTION}:{photo}", run=run)
        ask(next(questions))
        times += [seconds_of(partial(ask, next(questions))) for _ in range(FURTHER)]
    return median(times)


def rows(bench: Bench) -> Iterator[Row]:
    """The runs have the default sizes, and 100 training questions. No question has been asked before."""
    workspace = Workspace(bench.workspace())
    if FEW not in workspace.split_names():
        split = workspace.split(TRAIN)
        replace(split, questions=split.questions[:FEW_QUESTIONS]).write(workspace.split_path(FEW))
    baseline = measured(stock_vlm)
    for model in ("kan", "reasoner"):
        if model not in workspace.run_names():
            kgvqa(workspace.folder, "train", model, "--train", FEW, "--run", model, "--epochs", 1)
        with bench.scratch() as folder:  # So that a second benchmark does not find the questions embedded.
            shutil.copytree(workspace.cache, folder / "cache")
            for part in workspace.folder.iterdir():
                if part != workspace.cache:
                    (folder / part.name).symlink_to(part.resolve())
            ours = measured(further_question, folder, model, 1)
        yield Row(f"a further question, by the {model} model", ours, baseline, "SmolVLM-256M's answer")
