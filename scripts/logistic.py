"""Logistic regression, for the few constants that kgvqa ships."""

import torch
from numpy.typing import ArrayLike


def fit_logistic(cues: ArrayLike, targets: ArrayLike, importance: ArrayLike = 1.0) -> list[float]:
    inputs, wanted, weight = (torch.tensor(each, dtype=torch.float32) for each in (cues, targets, importance))
    weights = torch.zeros(inputs.shape[1], requires_grad=True)
    optimizer = torch.optim.LBFGS([weights], max_iter=300, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        value = torch.nn.functional.binary_cross_entropy_with_logits(inputs @ weights, wanted, weight)
        value.backward()
        return value

    optimizer.step(loss)
    return [round(each, 2) for each in weights.tolist()]
