"""Inputs for the models' tests, and the plain NumPy pieces that their equations are checked against."""

import numpy as np
import torch

from kgvqa.models.coin import Coin, CoinConfig
from kgvqa.models.interface import Inputs
from kgvqa.models.kan import Kan, KanConfig

KAN = KanConfig(width=8, heads=2, layers=2, feed_forward=12, pooled=10, dropout=0.1)
COIN = CoinConfig(width=8, context_width=4, glimpses=3, dropout=0.2, heavy_dropout=0.5)
RNG = np.random.default_rng(0)
QUESTIONS = [  # words, regions, sentences
    ([3, 4, 5], RNG.normal(size=(4, 6)), [[6, 7, 8], [9, 2], [6, 7, 8, 3, 3]]),
    ([2], RNG.normal(size=(101, 6)), [[9, 2]]),
    ([5, 5, 4, 3, 2, 9], RNG.normal(size=(3, 6)), []),
    ([4, 1], np.zeros((0, 6)), [[2], [3]]),
    ([4, 1], np.zeros((0, 6)), []),
]


def build(config, knowledge=True, feature_size=6):
    torch.manual_seed(0)
    kind = Kan if isinstance(config, KanConfig) else Coin
    model = kind(config, word_vectors=torch.randn(10, 5), feature_size=feature_size, answers=7, knowledge=knowledge)
    for parameter in model.parameters():  # So that no norm is the identity and no bias is zero.
        parameter.data += 0.2 * torch.randn_like(parameter)
    return model.eval()


def boxes_of(regions):
    corners = np.abs(regions[:, :4]) * 10
    return np.hstack([corners[:, :2], corners[:, :2] + corners[:, 2:] + 5])


def batch(questions, spare=0):
    most = max(1, *(len(each[1]) for each in questions)) + spare
    words = torch.zeros(len(questions), 6 + spare, dtype=torch.long)
    regions, boxes = torch.zeros(len(questions), most, 6), torch.zeros(len(questions), most, 4)
    sentences = torch.zeros(len(questions), 3 + spare, 5 + spare, dtype=torch.long)
    for row, (its_words, its_regions, its_sentences) in enumerate(questions):
        words[row, : len(its_words)] = torch.tensor(its_words)
        regions[row, : len(its_regions)] = torch.tensor(its_regions)
        boxes[row, : len(its_regions)] = torch.tensor(boxes_of(its_regions))
        for at, sentence in enumerate(its_sentences):
            sentences[row, at, : len(sentence)] = torch.tensor(sentence)
    return Inputs(words, regions, boxes, sentences)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def by_sentence(word_weights, sentences):
    return np.bincount([at for at, each in enumerate(sentences) for _ in each], word_weights, minlength=3)


def weights_of(model):
    return {name: value.double().numpy() for name, value in model.state_dict().items()}


def assert_close(actual, expected):
    np.testing.assert_allclose(actual.detach().numpy(), expected, atol=1e-4)
