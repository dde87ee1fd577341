"""VQA-CoIn against its equations, computed for one unpadded question at a time, with loops, in NumPy."""

import numpy as np
import pytest
import torch
from plain import COIN, QUESTIONS, assert_close, batch, boxes_of, build, by_sentence, sigmoid, softmax, weights_of

from kgvqa.models.coin import Coin
from kgvqa.models.counter import Counter
from kgvqa.train.presets import coin_paper


def overlap(one, other):
    shared = np.clip(np.minimum(one[2:], other[2:]) - np.maximum(one[:2], other[:2]), 0, None).prod()
    return shared / ((one[2:] - one[:2]).prod() + (other[2:] - other[:2]).prod() - shared + 1e-12)


class Plain:
    def __init__(self, model):
        self.weights = weights_of(model)

    def matrix(self, name):
        length, direction = (self.weights[f"{name}.parametrizations.weight.original{part}"] for part in (0, 1))
        return length * direction / np.linalg.norm(direction)

    def linear(self, name, x):
        return x @ self.matrix(name).T + self.weights[f"{name}.bias"]

    def project(self, name, x):
        return np.maximum(self.linear(f"{name}.1", x), 0)

    def gru(self, name, words):
        w = {part: self.weights[f"{name}.{part}_l0"] for part in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")}
        states = [np.zeros(w["weight_hh"].shape[1])]
        for vector in self.weights["embedding.weight"][words]:
            new = np.split(w["weight_ih"] @ vector + w["bias_ih"], 3)
            old = np.split(w["weight_hh"] @ states[-1] + w["bias_hh"], 3)
            reset, keep = sigmoid(new[0] + old[0]), sigmoid(new[1] + old[1])
            states.append((1 - keep) * np.tanh(new[2] + reset * old[2]) + keep * states[-1])
        return np.array(states[1:])

    def maps(self, name, things, words):
        things, words = self.project(f"{name}.things", things), self.project(f"{name}.words", words)
        heads = zip(self.matrix(f"{name}.glimpses"), self.weights[f"{name}.glimpses.bias"], strict=True)
        logits = [np.array([[(h * thing * word).sum() + b for word in words] for thing in things]) for h, b in heads]
        return [softmax(each.ravel()).reshape(each.shape) for each in logits], logits

    def glimpse(self, name, things, words, attention):
        things, words = self.project(f"{name}.things", things), self.project(f"{name}.words", words)
        pooled = sum(attention[m, n] * things[m] * words[n] for m, n in np.ndindex(attention.shape))
        return self.linear(f"{name}.output.1", pooled)

    def f(self, number, x):
        heights = np.cumsum([0, *np.abs(self.weights[f"counter.f.{number}.rises"])])
        return np.interp(x, np.linspace(0, 1, 17), heights / heights[-1])

    def count(self, boxes, logits):
        f, top = self.f, np.argsort(-logits)[:10]
        a, boxes = np.pad(sigmoid(logits[top]), (0, 10 - len(top))), np.pad(boxes[top], ((0, 10 - len(top)), (0, 0)))
        distance = np.array([[0 if i == j else 1 - overlap(boxes[i], boxes[j]) for j in range(10)] for i in range(10)])
        edges, second = f(0, np.outer(a, a)) * f(1, distance), f(3, np.outer(a, a)) * f(4, distance)
        s = [
            sum(f(2, 1 - abs(a[i] - a[j])) * f(2, 1 - abs(second[i] - second[j])).prod() for j in range(10))
            for i in range(10)
        ]
        count = min(np.sqrt((edges / np.outer(s, s)).sum() + (f(0, a**2) / s).sum() + 1e-20), 10)
        bins = np.zeros(12)
        bins[int(count) : int(count) + 2] = 1 - count % 1, count % 1
        return bins[:11] * f(7, abs(f(5, a) - 0.5).mean() + abs(f(6, distance) - 0.5).mean())

    def forward(self, words, regions, captions, knowledge):
        question = self.gru("question_gru", words)
        maps, logits = self.maps("image_attention", regions, question)
        for g in range(COIN.glimpses):
            counted = self.project(f"counts.{g}", self.count(boxes_of(regions), logits[g].max(1)))
            question = question + self.glimpse(f"glimpses.{g}", regions, question, maps[g]) + counted
        sums, caption_weights = [question.sum(0)], np.zeros(3)
        if knowledge:
            states = self.gru("context_gru", words)
            y = self.project("word_attention.query", states) * self.project("word_attention.value", states)  # Eq. 1
            context = states * softmax(self.linear("word_attention.score", np.maximum(y, 0))[:, 0])[:, None]  # 2-3
            told = 0
            if captions:
                read = self.gru("caption_gru", [word for caption in captions for word in caption])
                (attention,), _ = self.maps("caption_attention", read, context)
                told = self.glimpse("caption_glimpse", read, context, attention)
                caption_weights = by_sentence(attention.sum(1), captions)
            sums += [(context + told).sum(0), context.sum(0)]
        answers = self.linear("classifier", np.maximum(self.linear("hidden.0", np.concatenate(sums)), 0))
        return answers, np.mean(maps, 0).sum(1), caption_weights


@pytest.mark.parametrize("knowledge", [True, False])
@pytest.mark.parametrize("index", range(3))
def test_the_whole_model_follows_the_equations(knowledge, index):
    model = build(COIN, knowledge)
    outputs = model(batch([QUESTIONS[index]]))
    for actual, wanted in zip(vars(outputs).values(), Plain(model).forward(*QUESTIONS[index], knowledge), strict=False):
        assert_close(actual[0], wanted)


@pytest.mark.parametrize("regions", [3, 101])
def test_the_counter_follows_its_description(regions):
    model, rng = build(COIN), np.random.default_rng(1)
    boxes, logits = boxes_of(rng.normal(size=(regions, 4))), rng.normal(size=regions) * 3
    counted = model.counter(
        torch.tensor(boxes).float()[None], torch.tensor(logits)[None, None], torch.ones(1, regions) > 0
    )
    assert_close(counted[0, 0], Plain(model).count(boxes, logits))


ONE, OTHER, UNKNOWN = [0, 0, 5, 5], [6, 6, 9, 9], [0, 0, 0, 0]
TWELVE = [[at, 0, at + 1, 1] for at in range(12)]


@pytest.mark.parametrize(
    ("boxes", "expected"),
    [([ONE, ONE], 1), ([ONE, OTHER], 2), ([ONE, ONE, OTHER, ONE], 2), ([UNKNOWN] * 3, 3), ([], 0), (TWELVE, 10)],
)
def test_duplicate_boxes_count_once(boxes, expected):
    corners = torch.tensor(boxes).float().view(1, -1, 4) if boxes else torch.zeros(1, 0, 4)
    count, _ = Counter().count(corners, torch.full((1, 1, len(boxes)), 30.0), torch.ones(1, len(boxes)) > 0)
    assert count.item() == pytest.approx(expected, abs=1e-3)


def test_the_paper_preset_has_the_papers_sizes():
    model = Coin(coin_paper().model, word_vectors=torch.zeros(2, 300), feature_size=2048, answers=3129, knowledge=True)
    assert [gru.hidden_size for gru in (model.question_gru, model.context_gru, model.caption_gru)] == [1024, 512, 512]
    assert (len(model.glimpses), model.hidden[0].weight.shape) == (8, (2048, 2048))
