"""KAN against the paper's equations, computed for one unpadded question at a time in NumPy."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from plain import KAN, QUESTIONS, RNG, assert_close, batch, build, by_sentence, sigmoid, softmax, weights_of

from kgvqa.models.kan import Kan
from kgvqa.models.packing import Packed
from kgvqa.train.presets import kan_paper


class Plain:
    def __init__(self, model):
        self.weights = weights_of(model)
        self.fusion = model.fusion

    def linear(self, name, x):
        return x @ self.weights[f"{name}.weight"].T + self.weights.get(f"{name}.bias", 0)

    def norm(self, name, x):
        standard = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
        return standard * self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]

    def mlp(self, name, x):
        return self.linear(f"{name}.3", np.maximum(self.linear(f"{name}.0", x), 0))

    def lstm(self, name, words):  # Eqs. 2-4 and 11-13
        w = {part: self.weights[f"{name}.{part}_l0"] for part in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")}
        hidden, cell, states = np.zeros(8), np.zeros(8), []
        for vector in self.weights["embedding.weight"][words]:
            i, f, g, o = np.split(w["weight_ih"] @ vector + w["weight_hh"] @ hidden + w["bias_ih"] + w["bias_hh"], 4)
            cell = sigmoid(f) * cell + sigmoid(i) * np.tanh(g)
            hidden = sigmoid(o) * np.tanh(cell)
            states.append(hidden)
        return np.array(states)

    def attention(self, name, x, context):  # Eqs. 14-16
        parts = (self.linear(f"{name}.{part}", of) for part, of in (("query", x), ("key", context), ("value", context)))
        heads = zip(*(np.split(part, 2, axis=1) for part in parts), strict=True)
        return self.linear(f"{name}.merge", np.hstack([softmax(q @ k.T / np.sqrt(4)) @ v for q, k, v in heads]))

    def layer(self, name, x, question):  # Eqs. 18-20
        x = self.norm(f"{name}.norms.0", x + self.attention(f"{name}.self_attention", x, x))
        if question is not None:
            x = self.norm(f"{name}.norms.1", x + self.attention(f"{name}.guided_attention", x, question))
        return self.norm(f"{name}.norms.{1 + (question is not None)}", x + self.mlp(f"{name}.feed_forward", x))

    def stream(self, name, x, question=None):
        for number in range(2):
            x = self.layer(f"{name}.layers.{number}", x, question)
        weights = softmax(self.mlp(f"{name}.pool.score", x)[:, 0])
        return x, self.linear(f"{name}.pool.project", weights @ x), weights

    def image_share(self, image, known):  # Eqs. 21-23
        def score(name, x):
            return self.linear(f"gate.{name}.2", np.tanh(self.linear(f"gate.{name}.0", x)))

        return sigmoid(score("image_score", image) - score("knowledge_score", known))

    def forward(self, words, regions, facts):
        question, asked, _ = self.stream("question_stream", self.lstm("question_lstm", words))
        _, fused, region_weights = self.stream("image_stream", self.linear("region_projection", regions), question)
        share, fact_weights = np.ones(1), np.zeros(3)
        if facts:
            states = np.vstack([self.lstm("fact_lstm", fact) for fact in facts])
            _, known, weights = self.stream("knowledge_stream", states, question)
            fact_weights = by_sentence(weights, facts)
        if facts and self.fusion.endswith("gate"):
            share = self.image_share(fused, known)
            fused = share * fused + (1 - share) * known  # Eqs. 24-25
        elif facts and self.fusion == "concat":
            fused = self.linear("join", np.concatenate([fused, known]))
        elif facts:
            fused = fused + known if self.fusion == "sum" else fused * known
        logits = self.linear("classifier", self.norm("norm", asked + fused))
        return logits, region_weights, fact_weights, 1 - share.mean()


def test_each_part_follows_its_equations():
    model = build(KAN).double()
    plain, (x, y) = Plain(model), RNG.normal(size=(2, 3, 8))
    states, question = (Packed.of(torch.tensor(each)[None], torch.ones(1, 3, dtype=torch.bool)) for each in (x, y))
    cam, eam = model.question_stream.layers[0], model.image_stream.layers[0]
    assert_close(
        model._encode_facts(torch.tensor([[[3, 4, 0], [5, 0, 0]]]))[0][0],
        np.vstack([plain.lstm("fact_lstm", f) for f in ([3, 4], [5])]),
    )
    assert_close(
        eam.guided_attention(states, question),
        plain.attention("image_stream.layers.0.guided_attention", x, y),
    )
    assert_close(cam(states).values, plain.layer("question_stream.layers.0", x, None))
    assert_close(eam(states, question).values, plain.layer("image_stream.layers.0", x, y))
    image, known = RNG.normal(size=(2, 10))
    assert_close(model.gate(torch.tensor(image), torch.tensor(known)), plain.image_share(image, known))


@pytest.mark.parametrize("fusion", ["gate", "scalar-gate", "concat", "sum", "product", None])
@pytest.mark.parametrize("index", range(3))
def test_the_whole_model_follows_the_equations(fusion, index):
    model = build(replace(KAN, fusion=fusion or "gate"), knowledge=bool(fusion))
    words, regions, facts = QUESTIONS[index]
    expected = Plain(model).forward(words, regions, facts if fusion else [])
    outputs = model(batch([QUESTIONS[index]]))
    assert (outputs.knowledge_share is not None) == ("gate" in (fusion or ""))
    for actual, wanted in zip(vars(outputs).values(), expected, strict=True):
        if actual is not None:
            assert_close(actual[0], wanted)


def test_the_paper_preset_without_knowledge_has_mcans_weights():
    with torch.device("meta"):
        model = Kan(
            kan_paper().model, word_vectors=torch.empty(1, 300), feature_size=2048, answers=3129, knowledge=False
        )
    attention, norm = 4 * (512 * 512 + 512), 2 * 512
    feed_forward = 2 * 512 * 2048 + 2048 + 512
    pool = 512 * 512 + 512 + 513 + 512 * 1024 + 1024
    lstm = 4 * 512 * (300 + 512 + 2)
    ends = 300 + lstm + 2049 * 512 + 2 * pool + 2 * 1024 + 1025 * 3129
    assert sum(each.numel() for each in model.parameters()) == ends + 6 * (3 * attention + 2 * feed_forward + 5 * norm)
