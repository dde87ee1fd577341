from dataclasses import replace

import pytest
import torch
from plain import COIN, KAN, QUESTIONS, assert_close, batch, build

CONFIGS = {"coin": COIN} | {name: replace(KAN, fusion=name) for name in ("gate", "concat", "sum", "product")}
pytestmark = pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)


@pytest.mark.parametrize("index", range(len(QUESTIONS)))
def test_padding_and_batch_mates_change_nothing(config, index):
    model = build(config)
    with torch.no_grad():
        alone, together = model(batch([QUESTIONS[index]])), model(batch(QUESTIONS, spare=3))
    assert_close(together.logits[index], alone.logits[0])
    assert_close(together.knowledge_attention[index, :3], alone.knowledge_attention[0])


@pytest.mark.parametrize("bf16", [False, True])
def test_every_weight_gets_a_finite_gradient_also_without_knowledge_or_regions(config, bf16):
    model = build(config).train()
    with torch.autocast("cpu", enabled=bf16):
        outputs = model(batch(QUESTIONS))
    outputs.logits.float().square().sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())
    assert (outputs.knowledge_attention.sum(1) == 0).tolist() == [False, False, True, False, True]


def test_labels_serve_as_regions_by_the_mean_of_their_words(config):
    model, inputs = build(config, feature_size=0), replace(batch(QUESTIONS[:1]), boxes=torch.zeros(1, 3, 4))
    with torch.no_grad():
        vectors = torch.stack([model.embedding.weight[[2, 3]].mean(0), model.embedding.weight[4], torch.zeros(5)])
        from_words = model(replace(inputs, regions=torch.tensor([[[2, 3], [4, 0], [0, 0]]])))
        assert_close(from_words.logits, model(replace(inputs, regions=vectors[None])).logits)


def test_questions_that_share_an_image_get_what_each_would_with_its_own_copy(config):
    model, images = build(config), torch.tensor([1, 0, 1, 3, 1])
    shared = replace(batch(QUESTIONS), boxes=batch(QUESTIONS).boxes[images], images=images)
    with torch.no_grad():
        copied = model(replace(shared, regions=shared.regions[images], images=None))
        assert_close(model(shared).logits, copied.logits)


def test_the_training_path_gives_the_evaluation_paths_answers_when_nothing_is_dropped(config):
    model = build(config)
    expected = model(batch(QUESTIONS)).logits.detach()
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 1e-12
    assert_close(model.train()(batch(QUESTIONS)).logits, expected)
