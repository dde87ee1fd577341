import pytest
import torch

from kgvqa.models.dropout import Dropout


@pytest.mark.parametrize("shape", [(7,), (5, 7), (2, 3, 4, 7)])
def test_each_element_is_dropped_at_the_rate_and_apart_from_its_row_and_column(shape):
    torch.manual_seed(0)
    masks = torch.stack([Dropout(0.25)(torch.ones(shape)) for _ in range(4000)]).view(4000, -1, 7)
    assert masks.unique().tolist() == pytest.approx([0, 4 / 3])
    assert (masks.mean(0) - 1).abs().max() < 0.05
    for line in (masks[:, -1], masks[:, :, -1]):
        assert (line.T.corrcoef() - torch.eye(line.shape[1])).abs().max() < 0.08


@pytest.mark.parametrize("inplace", [False, True])
def test_the_gradient_passes_through_the_same_mask(inplace):
    ones = torch.ones(20, 30, requires_grad=True)
    dropped = Dropout(0.5, inplace)(ones * 1)
    dropped.sum().backward()
    assert torch.equal(ones.grad, dropped)
    assert torch.equal(Dropout(0.5).eval()(ones), ones)
