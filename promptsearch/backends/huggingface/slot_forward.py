"""A masked model's forward pass, narrowed to the mask positions and stopped before the output layer.

Hooks do the narrowing, so the model's own code runs unchanged. Each shortcut is tried against a plain
forward pass first, and an architecture that it does not suit takes the next.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from promptsearch.backends.huggingface.output_layer import OutputLayer, agrees, device_of, finite, lock_of
from promptsearch.backends.huggingface.tokens import Ids

# The module of the last layer from which on no position looks at another.
_AFTER_LAST_ATTENTION = ("encoder.layer.{}.attention.output", "transformer.layer.{}.sa_layer_norm")


@dataclass(frozen=True)
class _Route:
    name: str
    output: OutputLayer
    narrow_before: nn.Module | None = None
    narrow_after: nn.Module | None = None


class SlotForward:
    """Runs unpadded batches of one model. `probe` is any two texts of one length with a mask each."""

    def __init__(self, model: Any, mask_id: int, probe: list[Ids], *, shortcuts: bool) -> None:
        self._model = model
        self._mask_id = mask_id
        self._route = _Route("plain", OutputLayer(model, None))
        if shortcuts:
            self._route = self._choose_route(self._route, torch.tensor(probe, device=device_of(model)))
        self.route, self.output = self._route.name, self._route.output

    def vectors(self, texts: Sequence[Ids], positions: Sequence[int] | None = None) -> Tensor:
        """One row per mask, in reading order; or one per text, at its position."""
        ids = torch.tensor(texts, device=device_of(self._model))
        if positions is None:
            return self._run(self._route, ids, ids == self._mask_id)
        wanted = torch.arange(ids.shape[1]) == torch.tensor(positions)[:, None]
        return self._run(self._route, ids, wanted.to(ids.device))

    def _run(self, route: _Route, ids: Tensor, wanted: Tensor) -> Tensor:
        def narrow_inputs(module: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
            return tuple(states[wanted][None] for states in inputs)

        def narrow_output(module: nn.Module, inputs: object, output: Any) -> Any:
            output["last_hidden_state"] = output["last_hidden_state"][wanted][None]
            return output

        with lock_of(self._model), ExitStack() as hooks:
            if route.narrow_before is not None:
                hooks.enter_context(route.narrow_before.register_forward_pre_hook(narrow_inputs))
            if route.narrow_after is not None:
                hooks.enter_context(route.narrow_after.register_forward_hook(narrow_output))
            states, _ = route.output.run(input_ids=ids, attention_mask=torch.ones_like(ids))
        narrowed = route.narrow_before is not None or route.narrow_after is not None
        return states[0] if narrowed else states[:, : ids.shape[1]][wanted]

    def _choose_route(self, plain: _Route, probe: Tensor) -> _Route:
        def logits(route: _Route) -> Tensor:
            return route.output.logits(self._run(route, probe, probe == self._mask_id))

        expected = finite(logits(plain))
        precision = self._model.dtype
        sound = (
            shortcut
            for shortcut in self._shortcuts()
            if agrees(partial(logits, shortcut), expected, precision)
        )
        return next(sound, plain)

    def _shortcuts(self) -> Iterator[_Route]:
        encoder, layer = self._model.base_model, self._model.get_output_embeddings()
        modules = dict(encoder.named_modules())
        last = getattr(self._model.config, "num_hidden_layers", 0) - 1
        if layer is not None:
            output = OutputLayer(self._model, layer)
            for path in _AFTER_LAST_ATTENTION:
                if (module := modules.get(path.format(last))) is not None:
                    yield _Route("last layer", output, narrow_before=module)
            yield _Route("head", output, narrow_after=encoder)
        yield _Route("logits", OutputLayer(self._model, None), narrow_after=encoder)
