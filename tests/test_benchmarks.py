"""That the benchmarks run, and that our quick paths learn what the plain ones do. No time is asserted."""

import json

import pytest
import torch
from samples import add_toy_world

from benchmarks import gpu, graph
from benchmarks.bench import Bench
from kgvqa.models.dropout import Dropout


@pytest.mark.slow
def test_the_graph_rows_on_a_small_input(tmp_path):
    bench = Bench(tmp_path, 0.002)
    rows = [*graph.reading_rows(bench), *graph.embedded_rows(bench)]
    assert [str(row).count("|") for row in rows] == [6] * 4
    assert all(row.ours.seconds > 0 < row.baseline.seconds for row in rows)


@pytest.mark.slow
def test_bf16_gives_fp32s_answers_and_gradients_at_paper_size():
    errors = [error for _, _, error in gpu.differences("cpu", ["bf16"])]
    assert len(errors) == 3
    assert all(0 < error <= gpu.TOLERANCES["bf16"] for error in errors), errors


@pytest.mark.slow
@pytest.mark.parametrize("model", ["kan", "coin --knowledge labels"])
def test_quick_training_reaches_the_accuracy_of_plain_training(kgvqa, embedded, monkeypatch, model):
    line = f"train {model} --train toy/train --val toy/val --held-out 0 --epochs 30 --batch-size 16 --json".split()
    line += ["--word-vectors", add_toy_world(embedded)]
    quick = json.loads(kgvqa(*line, "--run", "quick", "--precision", "bf16"))
    monkeypatch.setattr(Dropout, "forward", torch.nn.Dropout.forward)
    plain = json.loads(kgvqa(*line, "--run", "plain", "--precision", "fp32"))
    assert quick["val"]["accuracy"] == pytest.approx(plain["val"]["accuracy"], abs=3)
    assert plain["val"]["accuracy"] > 95
