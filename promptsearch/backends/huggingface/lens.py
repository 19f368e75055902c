"""The logit lens (nostalgebraist 2020): each layer's state, read as if it were the last layer's."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn

from promptsearch.backends.huggingface.output_layer import (
    VECTORS_PER_READOUT,
    OutputLayer,
    agrees,
    device_of,
    lock_of,
)
from promptsearch.errors import ModelError


class Lens(OutputLayer):
    """It stands in for an output layer. A position's vector is then a stack of states, and a score a row.

    The first state is the embedding, and the others are what each block gives.
    """

    def __init__(self, plain: OutputLayer, name: str, probe: Sequence[int]) -> None:
        super().__init__(plain._model, plain._layer)
        self._plain, self.name = plain, "layers"
        count = getattr(self._config, "num_hidden_layers", None)
        lists = (module for module in self._model.modules() if isinstance(module, nn.ModuleList))
        self._blocks = next((blocks for blocks in lists if len(blocks) == count), nn.ModuleList())
        self._token = torch.tensor([probe[:1]], device=device_of(self._model))
        self.score_shape = (len(self._blocks) + 1,)

        ids = torch.tensor([probe], device=device_of(self._model))
        expected = plain.logits(plain.run(input_ids=ids)[0][0])

        def through_the_lens() -> Tensor:
            return self.logits(self._finished(self.run(input_ids=ids)[0][0])[:, -1])

        if not agrees(through_the_lens, expected, self._model.dtype):
            raise ModelError(f"The layers of {name} cannot be read one by one. Drop --layers.")

    def run(self, **inputs: Any) -> tuple[Tensor, Any]:
        """Give states by text, position and layer."""
        states: list[Tensor] = []
        with lock_of(self._model), ExitStack() as hooks:
            first = self._blocks[0].register_forward_pre_hook(lambda _, given: states.append(given[0]))
            hooks.enter_context(first)
            for block in self._blocks:
                hook = block.register_forward_hook(lambda _, given, output: states.append(_state_in(output)))
                hooks.enter_context(hook)
            _, output = self._plain.run(**inputs)
        return torch.stack(states, dim=2), output

    @torch.inference_mode()
    def of_targets(self, vectors: Tensor, rows: Sequence[int], targets: Sequence[int]) -> Tensor:
        """Give each target token's logprob at each layer, under the states in its row."""
        if not len(rows):
            return torch.empty(0, *self.score_shape)
        used, places = torch.unique(torch.tensor(rows), return_inverse=True)
        [layers], finished = self.score_shape, self._finished(vectors[used]).flatten(0, 1)
        lines = (places[:, None] * layers + torch.arange(layers)).flatten().tolist()
        tokens = torch.tensor(targets).repeat_interleave(layers).tolist()
        return self._plain.of_targets(finished, lines, tokens).reshape(-1, layers)

    @torch.inference_mode()
    def of_tokens(self, states: Tensor, tokens: Sequence[int], *, compete_alone: bool) -> Tensor:
        """Give the tokens' logprobs by row and layer. If they `compete_alone`, their logits will do.

        Those need no pass over the whole vocabulary, which for all layers would cost more than the model's.
        """
        finished, layer, chosen = self._finished(states), self._layer, list(tokens)
        if compete_alone and type(layer) is nn.Linear and not layer.weight.is_meta:
            bias = None if layer.bias is None else layer.bias[chosen]
            return self._rescaled(nn.functional.linear(finished, layer.weight[chosen], bias)).float().cpu()
        blocks = torch.split(finished.flatten(0, 1), VECTORS_PER_READOUT)
        scores = torch.cat([self.log_probabilities(block)[:, chosen].cpu() for block in blocks])
        return scores.reshape(*finished.shape[:2], -1)

    def _finished(self, states: Tensor) -> Tensor:
        """Put states through whatever follows the last block, such as a norm, up to the output layer.

        The model's own code does that: it runs on one token, with the states in place of that block's output.
        """
        flat = states.reshape(-1, 1, states.shape[-1]).to(device_of(self._model), self._model.dtype)

        def replaced(block: nn.Module, given: object, output: Any) -> Any:
            return flat if isinstance(output, Tensor) else (flat, *output[1:])

        with lock_of(self._model), self._blocks[-1].register_forward_hook(replaced):
            vectors, _ = self._plain.run(input_ids=self._token)
        return vectors.reshape(*states.shape[:-1], -1)


def _state_in(output: Any) -> Tensor:
    return output if isinstance(output, Tensor) else output[0]
