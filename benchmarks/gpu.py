"""python -m benchmarks.gpu [DEVICE]

It checks the device's answers and gradients against the CPU's, at paper size, and then times the model rows on it.
It needs no download.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch import Tensor, nn

from benchmarks.inputs import Photos
from benchmarks.measuring import HEADER
from benchmarks.models import MODELS, Job, rows
from kgvqa.hardware import choose_hardware
from kgvqa.train.attention import answer_loss
from kgvqa.workspace import Workspace

TOLERANCES = {"fp32": 0.01, "bf16": 0.1}  # cuDNN's recurrent layers compute fp32 with ten bits of mantissa.
QUESTIONS = 8


def _results(job: Job) -> tuple[Tensor, Tensor]:
    """Logits and gradients, in training mode, since only that has a backward pass in cuDNN."""
    (run, examples), hardware = job.run_and_examples(), choose_hardware(job.device, job.precision)
    model, batch = run.model.to(hardware.device).train(), examples[:QUESTIONS]
    for module in model.modules():
        if isinstance(module, nn.Dropout):
            module.p = 0
    with hardware.autocast():
        logits = model(run.batcher.inputs(batch).to(hardware.device)).logits
    answer_loss(logits, run.batcher.targets(batch).to(hardware.device)).backward()
    gradients = torch.cat([each.grad.flatten() for each in model.parameters() if each.grad is not None])
    return logits.detach().float().cpu(), gradients.cpu()


def differences(device: str, precisions: list[str]) -> Iterator[tuple[str, str, float]]:
    """For each model and precision, the greater of the two relative errors."""
    with TemporaryDirectory() as name:
        Photos(QUESTIONS, adaptive=True).store(Workspace(name), "photos")
        for model in MODELS:
            expected = _results(Job(model, Path(name), "photos"))
            for precision in precisions:
                pairs = zip(_results(Job(model, Path(name), "photos", device, precision)), expected, strict=True)
                yield (
                    model,
                    precision,
                    float(torch.stack([(ours - cpu).norm() / cpu.norm() for ours, cpu in pairs]).max()),
                )


def main(device: str = "cuda") -> None:
    for model, precision, error in differences(device, list(TOLERANCES)):
        print(f"{model} in {precision} differs from the CPU's fp32 by {error:.2%}.", flush=True)
        if not error <= TOLERANCES[precision]:
            sys.exit("That is more than rounding explains.")
    print(f"\n{HEADER}")
    for row in rows(device):
        print(row, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
