"""How a score would change if a word of the text were another, to first order (Ebrahimi et al. 2018)."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from promptsearch.backends.huggingface.output_layer import evaluating, finite


def embedding_gradients(
    model: Any, table: nn.Module, tokens: Sequence[int], log_probability: Callable[[], Tensor]
) -> Tensor:
    """A line for each token: the gradient at its embedding, summed over the places where it stands.

    The weights' own gradients are neither computed nor kept.
    """
    looked_up: list[tuple[Tensor, Tensor]] = []

    def detach(module: nn.Module, given: tuple[Tensor, ...], output: Tensor) -> Tensor:
        looked_up.append((given[0], output.detach().requires_grad_()))
        # A copy, since some models add the positions in place.
        return looked_up[-1][1].clone()

    with evaluating(model), table.register_forward_hook(detach), torch.enable_grad():
        score = log_probability()
        # An encoder comes first, if its decoder shares the table.
        ids, embedded = looked_up[0]
        [gradient] = torch.autograd.grad(score, [embedded])
    return finite(torch.stack([gradient[ids == token].float().sum(dim=0) for token in tokens]).cpu())


def summed(logits: Tensor, targets: Sequence[int]) -> Tensor:
    """The log-probability of the targets, with a line of logits for each."""
    return logits.float().log_softmax(dim=-1)[range(len(targets)), list(targets)].sum()
