"""KAN against the paper's equations, computed for one unpadded question at a time in NumPy."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from kgvqa.models.interface import Inputs
from kgvqa.models.kan import Kan, KanConfig
from kgvqa.train.presets import paper

CONFIG = KanConfig(width=8, heads=2, layers=2, feed_forward=12, pooled=10, dropout=0.1)
RNG = np.random.default_rng(0)
QUESTIONS = [  # words, regions, facts
    ([3, 4, 5], RNG.normal(size=(4, 6)), [[6, 7, 8], [9, 2], [6, 7, 8, 3, 3]]),
    ([2], RNG.normal(size=(101, 6)), [[9, 2]]),
    ([5, 5, 4, 3, 2, 9], RNG.normal(size=(3, 6)), []),
    ([4, 1], np.zeros((0, 6)), [[2], [3]]),
    ([4, 1], np.zeros((0, 6)), []),
]


def build(config=CONFIG, knowledge=True):
    torch.manual_seed(0)
    model = Kan(config, word_vectors=torch.randn(10, 5), feature_size=6, answers=7, knowledge=knowledge)
    for parameter in model.parameters():  # So that no norm is the identity and no bias is zero.
        parameter.data += 0.2 * torch.randn_like(parameter)
    return model.double().eval()


def batch(questions, spare=0):
    words = torch.zeros(len(questions), 6 + spare, dtype=torch.long)
    regions = torch.zeros(len(questions), max(1, *(len(each[1]) for each in questions)) + spare, 6).double()
    facts = torch.zeros(len(questions), 3 + spare, 5 + spare, dtype=torch.long)
    for row, (its_words, its_regions, its_facts) in enumerate(questions):
        words[row, : len(its_words)] = torch.tensor(its_words)
        regions[row, : len(its_regions)] = torch.tensor(its_regions)
        for at, fact in enumerate(its_facts):
            facts[row, at, : len(fact)] = torch.tensor(fact)
    return Inputs(words, regions, facts)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


class Plain:
    def __init__(self, model):
        self.weights = {name: value.numpy() for name, value in model.state_dict().items()}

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
            np.add.at(fact_weights, [at for at, fact in enumerate(facts) for _ in fact], weights)
            share = self.image_share(fused, known)
            fused = share * fused + (1 - share) * known  # Eqs. 24-25
        logits = self.linear("classifier", self.norm("norm", asked + fused))
        return logits, region_weights, fact_weights, 1 - share.mean()


def assert_close(actual, expected):
    np.testing.assert_allclose(actual.detach().numpy(), expected, atol=1e-5)


def test_each_part_follows_its_equations():
    model = build()
    plain, (x, y) = Plain(model), RNG.normal(size=(2, 3, 8))
    states, question, mask = torch.tensor(x)[None], torch.tensor(y)[None], torch.ones(1, 3, dtype=torch.bool)
    cam, eam = model.question_stream.layers[0], model.image_stream.layers[0]
    assert_close(
        model._encode_facts(torch.tensor([[[3, 4, 0], [5, 0, 0]]]))[0][0],
        np.vstack([plain.lstm("fact_lstm", f) for f in ([3, 4], [5])]),
    )
    assert_close(
        eam.guided_attention(states, question, mask)[0],
        plain.attention("image_stream.layers.0.guided_attention", x, y),
    )
    assert_close(cam(states, mask)[0], plain.layer("question_stream.layers.0", x, None))
    assert_close(eam(states, mask, question, mask)[0], plain.layer("image_stream.layers.0", x, y))
    image, known = RNG.normal(size=(2, 10))
    assert_close(model.gate(torch.tensor(image), torch.tensor(known)), plain.image_share(image, known))


@pytest.mark.parametrize("options", [{}, {"config": replace(CONFIG, scalar_gate=True)}, {"knowledge": False}])
@pytest.mark.parametrize("index", range(3))
def test_the_whole_model_follows_the_equations(options, index):
    model = build(**options)
    words, regions, facts = QUESTIONS[index]
    expected = Plain(model).forward(words, regions, facts if model.knowledge else [])
    for actual, wanted in zip(vars(model(batch([QUESTIONS[index]]))).values(), expected, strict=True):
        assert_close(actual[0], wanted)


@pytest.mark.parametrize("index", range(len(QUESTIONS)))
def test_padding_and_batch_mates_change_nothing(index):
    model = build()
    alone, together = model(batch([QUESTIONS[index]])), model(batch(QUESTIONS, spare=3))
    assert_close(together.logits[index], alone.logits[0].detach().numpy())
    assert_close(together.fact_attention[index, :3], alone.fact_attention[0].detach().numpy())
    assert_close(together.knowledge_share[index], alone.knowledge_share.item())


@pytest.mark.parametrize("bf16", [False, True])
def test_every_weight_gets_a_finite_gradient_also_without_facts_or_regions(bf16):
    model = build().float().train()
    with torch.autocast("cpu", enabled=bf16):
        outputs = model(batch(QUESTIONS).to(torch.device("cpu")))
    outputs.logits.float().square().sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())
    assert (outputs.knowledge_share == 0).tolist() == [False, False, True, False, True]


def test_the_paper_preset_without_knowledge_has_mcans_weights():
    with torch.device("meta"):
        model = Kan(paper().model, word_vectors=torch.empty(1, 300), feature_size=2048, answers=3129, knowledge=False)
    attention, norm = 4 * (512 * 512 + 512), 2 * 512
    feed_forward = 2 * 512 * 2048 + 2048 + 512
    pool = 512 * 512 + 512 + 513 + 512 * 1024 + 1024
    lstm = 4 * 512 * (300 + 512 + 2)
    ends = 300 + lstm + 2049 * 512 + 2 * pool + 2 * 1024 + 1025 * 3129
    assert sum(each.numel() for each in model.parameters()) == ends + 6 * (3 * attention + 2 * feed_forward + 5 * norm)
