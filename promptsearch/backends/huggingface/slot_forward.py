"""A masked model's forward pass, narrowed to the mask positions and stopped before the output layer.

Hooks do the narrowing, so the model's own code runs unchanged. Each shortcut is tried against a plain
forward pass first, and an architecture that it does not suit takes the next.
"""

import copy
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor, nn

from promptsearch.backends.huggingface.batching import pad
from promptsearch.backends.huggingface.output_layer import OutputLayer, agrees, device_of, finite, lock_of
from promptsearch.backends.huggingface.tokens import Ids
from promptsearch.backends.notes import Notes

# The module of the last layer from which on no position looks at another.
_AFTER_LAST_ATTENTION = ("encoder.layer.{}.attention.output", "transformer.layer.{}.sa_layer_norm")
_PADDING_OF_A_PROBE = 9


@dataclass(frozen=True)
class _Route:
    name: str
    output: OutputLayer
    narrow_before: nn.Module | None = None
    narrow_after: nn.Module | None = None


class SlotForward:
    """Runs batches of one model. `probe` is any two texts with a mask each.

    If it `pads`, the texts of a batch may differ in length.
    """

    def __init__(self, model: Any, mask_id: int, probe: list[Ids], notes: Notes, *, shortcuts: bool) -> None:
        self._model, self._mask_id = model, mask_id
        self._route = plain = _Route("plain", OutputLayer(model, None))
        if shortcuts:
            routes = [*self._shortcuts(), plain]
            self._route = routes[notes.recall("route", lambda: self._first_sound(routes, probe))]
        self.route, self.output = self._route.name, self._route.output
        self.pads = shortcuts and notes.recall("pads", lambda: self._ignores_padding(probe[0]))

    def through(self, output: OutputLayer) -> Self:
        """Give passes that are not narrowed, and are read by another output layer."""
        other = copy.copy(self)
        other._route, other.route, other.output = _Route(output.name, output), output.name, output
        return other

    def vectors(self, texts: Sequence[Ids], positions: Sequence[int] | None = None) -> Tensor:
        """One row per mask, in reading order; or one per text, at its position."""
        return self._run(self._route, *pad(texts, device_of(self._model)), positions)

    def _run(
        self, route: _Route, ids: Tensor, is_text: Tensor, positions: Sequence[int] | None = None
    ) -> Tensor:
        if positions is None:
            wanted = (ids == self._mask_id) & is_text.bool()
        else:
            wanted = torch.arange(ids.shape[1], device=ids.device) == ids.new_tensor(positions)[:, None]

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
            states, _ = route.output.run(input_ids=ids, attention_mask=is_text)
        narrowed = route.narrow_before is not None or route.narrow_after is not None
        return states[0] if narrowed else states[:, : ids.shape[1]][wanted]

    def _first_sound(self, routes: Sequence[_Route], probe: list[Ids]) -> int:
        """Give the place of the first that agrees with the last, the plain one."""

        def logits(route: _Route) -> Tensor:
            return route.output.logits(self._run(route, *pad(probe, device_of(self._model))))

        expected, precision = finite(logits(routes[-1])), self._model.dtype
        sound = (
            at for at, route in enumerate(routes[:-1]) if agrees(partial(logits, route), expected, precision)
        )
        return next(sound, len(routes) - 1)

    def _ignores_padding(self, text: Ids) -> bool:
        """Some architectures mix neighbouring positions, or all, whatever the attention mask says."""
        longer = text + text[-1:] * _PADDING_OF_A_PROBE
        alone = torch.cat([self.vectors([text]), self.vectors([longer])]).float()
        if not agrees(lambda: self.vectors([text, longer]).float(), alone, self._model.dtype):
            return False
        # In half precision a small leak passes for rounding, but other padding then gives other vectors.
        padded = [text + (token,) * _PADDING_OF_A_PROBE for token in (text[-1], self._mask_id)]
        ids = torch.tensor(padded, device=device_of(self._model))[:, None]
        is_text = torch.arange(len(longer), device=ids.device)[None] < len(text)
        return torch.equal(*(self._run(self._route, own, is_text.long()) for own in ids))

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
