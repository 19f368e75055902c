"""A masked model's forward pass, narrowed to the mask positions and stopped before the output layer.

The vector that enters the output layer gives every word's score exactly, at a thirtieth of the size
of the logits. Hooks do the narrowing, so the model's own code runs unchanged. Each shortcut is tried
against a plain forward pass first, and an architecture that it does not suit takes the next.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from promptsearch.errors import ModelError

# The module of the last layer from which on no position looks at another.
_AFTER_LAST_ATTENTION = ("encoder.layer.{}.attention.output", "transformer.layer.{}.sa_layer_norm")


@dataclass(frozen=True)
class _Route:
    name: str
    narrow_before: nn.Module | None = None
    narrow_after: nn.Module | None = None
    output_layer: nn.Module | None = None


class SlotForward:
    """Runs unpadded batches of one model. `probe` is any two texts of one length with a mask each."""

    def __init__(self, model: Any, mask_id: int, probe: list[tuple[int, ...]]) -> None:
        self._model = model
        self._mask_id = mask_id
        self._route = self._choose_route(torch.tensor(probe, device=model.device))

    @property
    def route(self) -> str:
        return self._route.name

    def vectors(self, texts: list[tuple[int, ...]]) -> Tensor:
        """One row per mask, in reading order."""
        ids = torch.tensor(texts, device=self._model.device)
        return self._run(self._route, ids).float().cpu()

    def log_probabilities(self, vectors: Tensor) -> Tensor:
        with torch.inference_mode():
            return self._logits(self._route, vectors).log_softmax(dim=-1).cpu()

    def _logits(self, route: _Route, vectors: Tensor) -> Tensor:
        if route.output_layer is None:
            return vectors.float()
        logits: Tensor = route.output_layer(vectors.to(self._model.device, self._model.dtype))
        return logits.float()

    def _run(self, route: _Route, ids: Tensor) -> Tensor:
        masks = ids == self._mask_id
        entering: list[Tensor] = []

        def narrow_inputs(module: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
            return tuple(states[masks][None] for states in inputs)

        def narrow_output(module: nn.Module, inputs: object, output: Any) -> Any:
            output["last_hidden_state"] = output["last_hidden_state"][masks][None]
            return output

        def intercept(module: nn.Module, inputs: tuple[Tensor, ...]) -> Tensor:
            entering.append(inputs[0])
            return inputs[0][:, :0]

        with ExitStack() as hooks, _evaluating(self._model), torch.inference_mode():
            if route.narrow_before is not None:
                hooks.enter_context(route.narrow_before.register_forward_pre_hook(narrow_inputs))
            if route.narrow_after is not None:
                hooks.enter_context(route.narrow_after.register_forward_hook(narrow_output))
            if route.output_layer is not None:
                hooks.enter_context(route.output_layer.register_forward_pre_hook(intercept))
            logits = self._model(input_ids=ids, attention_mask=torch.ones_like(ids), return_dict=True).logits
        states: Tensor = logits if route.output_layer is None else entering[0]
        narrowed = route.narrow_before is not None or route.narrow_after is not None
        return states[0] if narrowed else states[:, : ids.shape[1]][masks]

    def _choose_route(self, probe: Tensor) -> _Route:
        plain = _Route("plain")
        expected = self._run(plain, probe).float()
        if not expected.isfinite().all():
            raise ModelError("The model gives scores that are not numbers. Check its weights and precision.")
        tolerance = 1e-4 if self._model.dtype in (torch.float32, torch.float64) else 3e-2
        for route in self._shortcuts():
            # A hook that does not suit the architecture fails in whatever way its code happens to.
            with suppress(RuntimeError, LookupError, TypeError, ValueError), torch.inference_mode():
                logits = self._logits(route, self._run(route, probe))
                error = (logits - expected).abs().max()
                if logits.shape == expected.shape and error <= tolerance * expected.abs().max():
                    return route
        return plain

    def _shortcuts(self) -> Iterator[_Route]:
        encoder, output_layer = self._model.base_model, self._model.get_output_embeddings()
        modules = dict(encoder.named_modules())
        last = getattr(self._model.config, "num_hidden_layers", 0) - 1
        if output_layer is not None:
            for path in _AFTER_LAST_ATTENTION:
                if (module := modules.get(path.format(last))) is not None:
                    yield _Route("last layer", narrow_before=module, output_layer=output_layer)
            yield _Route("head", narrow_after=encoder, output_layer=output_layer)
        yield _Route("logits", narrow_after=encoder)


@contextmanager
def _evaluating(model: nn.Module) -> Iterator[None]:
    """Switch dropout off, and hand a user's model back in the mode it came in."""
    training = [module for module in model.modules() if module.training]
    for module in training:
        module.training = False
    try:
        yield
    finally:
        for module in training:
            module.training = True
