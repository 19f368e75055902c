"""A forward pass that stops before the output layer.

The vector that enters that layer gives every word's score exactly, at a thirtieth of the size of the
logits, and the layer then need run only at the positions that are read.
"""

import inspect
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from promptsearch.backends.huggingface.kernels import fast_layers
from promptsearch.backends.notes import Notes
from promptsearch.errors import ModelError

# A block of logits takes 26 MB for GPT-2, and 130 MB for the largest vocabularies.
VECTORS_PER_READOUT = 128
# A CPU multiplies nearly twice as fast when the logits stay in its cache.
_VECTORS_PER_TILE, _WORDS_PER_TILE = 512, 2048
_LOCKS: WeakKeyDictionary[nn.Module, threading.RLock] = WeakKeyDictionary()


class OutputLayer:
    """With None for `layer`, the vectors are the logits themselves, as a model that alters them needs."""

    score_shape: tuple[int, ...] = ()

    def __init__(self, model: Any, layer: nn.Module | None) -> None:
        self._model = model
        self._layer = layer
        self._config = model.config.get_text_config(decoder=True)
        self.name = "logits" if layer is None else "vectors"
        # transformers 5 renamed it on the way, in the arguments and in the output.
        self.cache_name = (
            "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"
        )

    @classmethod
    def checked(cls, model: Any, notes: Notes, *, shortcuts: bool, **probe: Tensor) -> "OutputLayer":
        """The shortcut, if it is allowed and gives the model's own logits for the inputs `probe`."""
        plain, short = cls(model, None), cls(model, model.get_output_embeddings())

        def is_sound() -> bool:
            expected = finite(plain.run(**probe)[0].float())
            # Both ways do the same arithmetic, so low precision excuses no difference.
            return agrees(lambda: short.logits(short.run(**probe)[0]), expected, torch.float32)

        return short if shortcuts and notes.recall("stops before its output layer", is_sound) else plain

    def run(self, **inputs: Any) -> tuple[Tensor, Any]:
        """The vectors, and the rest of the model's output."""
        entering: list[Tensor] = []

        def intercept(module: nn.Module, given: tuple[Tensor, ...]) -> Tensor:
            entering.append(given[0])
            return given[0][:, :0]

        with evaluating(self._model), ExitStack() as hooks, torch.inference_mode(), fast_layers(self._model):
            if self._layer is not None:
                hooks.enter_context(self._layer.register_forward_pre_hook(intercept))
            output = self._model(**inputs, return_dict=True)
        return output.logits if self._layer is None else entering[0], output

    @torch.inference_mode()
    def logits(self, vectors: Tensor) -> Tensor:
        if self._layer is None:
            return vectors.float()
        with lock_of(self._model), fast_layers(self._model):
            logits: Tensor = self._layer(vectors.to(device_of(self._model), self._model.dtype))
        return self._rescaled(logits).float()

    def log_probabilities(self, vectors: Tensor, *, unbiased: bool = False) -> Tensor:
        """`unbiased` leaves out the layer's own bias, which is what it gives for a vector of zeros.

        They stay on the model's device, so that only those which are read need leave it.
        """
        logits = self.logits(vectors)
        if unbiased:
            logits = logits - self.logits(torch.zeros_like(vectors[:1]))
        return logits.log_softmax(dim=-1)

    @torch.inference_mode()
    def of_targets(self, vectors: Tensor, rows: Sequence[int], targets: Sequence[int]) -> Tensor:
        """The log-probability of each target token under the vector in its row."""
        used, places = torch.unique(torch.tensor(rows, dtype=torch.long), return_inverse=True)
        tokens, scores = torch.tensor(targets, dtype=torch.long), torch.empty(len(targets))
        step = _VECTORS_PER_TILE if self._is_tiled else VECTORS_PER_READOUT
        for start in range(0, len(used), step):
            inside = (places >= start) & (places < start + step)
            block = vectors[used[start : start + step]]
            scores[inside] = self._read(block, places[inside] - start, tokens[inside]).cpu()
        return scores

    def _read(self, vectors: Tensor, rows: Tensor, targets: Tensor) -> Tensor:
        layer: Any = self._layer
        if not self._is_tiled:
            return self.logits(vectors).log_softmax(dim=-1)[rows, targets]
        vectors, scores, totals = vectors.to(self._model.dtype), torch.empty(len(targets)), []
        for start in range(0, layer.out_features, _WORDS_PER_TILE):
            words = slice(start, start + _WORDS_PER_TILE)
            bias = None if layer.bias is None else layer.bias[words]
            with fast_layers(self._model):
                logits = self._rescaled(nn.functional.linear(vectors, layer.weight[words], bias)).float()
            inside = (targets >= words.start) & (targets < words.stop)
            scores[inside] = logits[rows[inside], targets[inside] - start]
            totals.append(logits.logsumexp(dim=-1))
        return scores - torch.stack(totals).logsumexp(dim=0)[rows]

    def _rescaled(self, logits: Tensor) -> Tensor:
        """Cap or scale them as Gemma, Granite and Cohere do. `checked` finds out if that is not so."""
        if cap := getattr(self._config, "final_logit_softcapping", None):
            logits = torch.tanh(logits / cap) * cap
        if divisor := getattr(self._config, "logits_scaling", None):
            logits = logits / divisor
        factor = getattr(self._config, "logit_scale", None)
        return logits * factor if isinstance(factor, float) else logits

    @property
    def _is_tiled(self) -> bool:
        return type(self._layer) is nn.Linear and self._layer.weight.device.type == "cpu"


def agrees(shortcut: Callable[[], Tensor], expected: Tensor, precision: torch.dtype) -> bool:
    tolerance = 1e-4 if precision in (torch.float32, torch.float64) else 3e-2
    # A shortcut that does not suit the architecture fails in whatever way its code happens to.
    with suppress(RuntimeError, LookupError, TypeError, ValueError, AttributeError, AssertionError):
        logits = shortcut()
        error = (logits - expected).abs().max()
        return logits.shape == expected.shape and bool(error <= tolerance * expected.abs().max())
    return False


def finite(values: Tensor) -> Tensor:
    if not values.isfinite().all():
        raise ModelError("The model gave a score that is not a number. Check its weights, or try float32.")
    return values


def lock_of(model: nn.Module) -> threading.RLock:
    """A pass sets hooks on its model, which would catch another thread's pass too."""
    return _LOCKS.setdefault(model, threading.RLock())


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Hold the model, switch dropout off, and hand it back in the mode it came in."""
    with lock_of(model):
        training = [module for module in model.modules() if module.training]
        for module in training:
            module.training = False
        try:
            yield
        finally:
            for module in training:
                module.training = True


def device_of(model: Any) -> torch.device:
    """Give where its inputs go. The weights of an offloaded model are nowhere until they are needed."""
    device: torch.device = model.device
    return torch.device("cpu") if device.type == "meta" else device
