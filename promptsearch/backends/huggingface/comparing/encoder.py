"""A model of sentence-transformers: its vectors, and all that decides them."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, cast

import torch
from tokenizers import Tokenizer, normalizers
from transformers import PreTrainedTokenizerBase, PreTrainedTokenizerFast

from promptsearch.backends.huggingface import identity
from promptsearch.backends.huggingface.batching import Batcher
from promptsearch.backends.huggingface.fitting import most_tokens
from promptsearch.backends.huggingface.kernels import fast_layers
from promptsearch.backends.huggingface.output_layer import agrees, device_of, evaluating, finite, lock_of
from promptsearch.backends.huggingface.tokens import Tokens
from promptsearch.backends.recall import as_bytes
from promptsearch.errors import ModelError

_PROBE = ["a b c d e f g h i j k l", "a"]


class Description(NamedTuple):
    """What the cache and a run's record need to know of an encoder. It survives JSON."""

    fingerprint: str
    structure: str
    """A digest of all else that changes a vector, apart from the text's tokens."""
    prompt: str
    most_tokens: int
    device: str
    dtype: str
    has_additions: bool
    """Whether it does more than to pool a transformer's states, as by a prompt or a further layer."""


class Encoder:
    """Wraps a `SentenceTransformer`. If it is `frozen`, no user holds it, and so it never changes."""

    def __init__(self, model: Any, name: str, *, frozen: bool) -> None:
        self.model, self._name, self._frozen = model, name, frozen
        tokenizer = getattr(model, "tokenizer", None)
        if isinstance(tokenizer, Tokenizer):  # That of static embeddings.
            tokenizer = PreTrainedTokenizerFast(tokenizer_object=tokenizer)
        if not isinstance(tokenizer, PreTrainedTokenizerBase):
            raise ModelError(f"{name} has no tokenizer of transformers. Choose a model that has one.")
        self.tokens = Tokens(tokenizer)
        self._batcher = Batcher(device_of(model))
        self._description: Description | None = None
        self._weights: tuple[object, list[str]] = None, []
        try:
            alone = torch.cat([self._encode([text]) for text in _PROBE])
        except KeyError as error:
            raise ModelError(
                f"{name} gives no vector for a whole text. Add a pooling module to it."
            ) from error
        self._pads = agrees(lambda: self._encode(_PROBE), alone, model.dtype)

    def encode(self, texts: list[tuple[str, int]]) -> Iterator[dict[tuple[str, int], bytes]]:
        """Give the texts' unit vectors, a batch at a time. Each text comes with its number of tokens."""

        def run(batch: Sequence[tuple[str, int]]) -> dict[tuple[str, int], bytes]:
            vectors = self._encode([text for text, _ in batch])
            return dict(zip(batch, map(as_bytes, vectors.numpy()), strict=True))

        batches = self._batcher.snug if self._pads else self._batcher.by_length
        return batches(texts, lambda counted: max(1, counted[1]), run)

    def foreign_code(self) -> str | None:
        with lock_of(self.model):
            return identity.foreign_code(self.model)

    def randomised(self, seed: int) -> "Encoder":
        """Give the same architecture, untrained."""
        model, transformer = copy.deepcopy(self.model), self.model.transformers_model
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            if transformer is not None:
                untrained = type(transformer)(copy.deepcopy(transformer.config))
                model.transformers_model.load_state_dict(untrained.state_dict())
            for module in _beside_the_transformer(model.cpu()):
                if hasattr(module, "reset_parameters"):
                    module.reset_parameters()
        return Encoder(model.to(device_of(self.model)), self._name, frozen=True)

    def _encode(self, texts: list[str]) -> torch.Tensor:
        # `encode` switches the tokenizer to padding and cutting, which another thread must not undo.
        with lock_of(self.tokens.tokenizer), evaluating(self.model), fast_layers(self.model):
            vectors = self.model.encode(
                texts, batch_size=len(texts), convert_to_tensor=True, show_progress_bar=False
            )
        return finite(torch.nn.functional.normalize(vectors.float().cpu(), dim=-1))

    def describe(self) -> Description:
        if self._frozen and self._description is not None:
            return self._description
        model, tokenizer = self.model, self.tokens.tokenizer
        transformer, later_weights = self._weights_digests()
        prompt = model.prompts.get(model.default_prompt_name) or ""
        poolings = [module.pooling_mode for module in model if type(module).__name__ == "Pooling"]
        # All in which it differs from a transformer whose states are pooled.
        additions = {
            "prompt": prompt,
            "weights": later_weights,
            "truncate_dim": _truncation(model),
            "lower case": _adds_lower_case(model[0], tokenizer),
            "chat template": "message" in model.modalities and tokenizer.chat_template,
            "processing": getattr(model[0], "processing_kwargs", None),
        }
        additions = {name: value for name, value in additions.items() if value}
        # Stored predictors hold the fingerprint, so a plain mean-pooled model keeps that of its transformer.
        fingerprint = transformer
        if additions or poolings != ["mean"]:
            later_settings = list(map(_main_settings, list(model)[1:]))
            fingerprint += f" + {identity.digest_of([additions, later_settings])}"
        structure = [
            identity.structure(model),
            [getattr(module, "get_config_dict", dict)() for module in model],
            [tokenizer.model_max_length, tokenizer.truncation_side, tokenizer.padding_side],
        ]
        self._description = Description(
            fingerprint,
            identity.digest_of(structure),
            prompt,
            most_tokens(model.transformers_model, tokenizer),
            str(device_of(model)),
            str(model.dtype).removeprefix("torch."),
            has_additions=bool(additions),
        )
        return self._description

    def _weights_digests(self) -> list[str]:
        """Give that of the transformer, and that of any other weights."""
        # A user may edit weights through `.data`, which leaves their version as it is.
        state = identity.weights_version(self.model), identity.weights_checksum(self.model)
        if state[1] is None or state != self._weights[0]:
            transformer = self.model.transformers_model or torch.nn.Identity()
            others = torch.nn.ParameterList(
                weight
                for module in _beside_the_transformer(self.model)
                for weight in module.parameters(False)
            )
            digests = [
                identity.weights_digest(transformer, self.tokens.digest),
                identity.weights_digest(others, b"") if len(others) else "",
            ]
            self._weights = state, digests
        return self._weights[1]


def _beside_the_transformer(model: Any) -> list[Any]:
    inside = set() if model.transformers_model is None else set(model.transformers_model.modules())
    return [module for module in model.modules() if module not in inside]


def _main_settings(module: Any) -> list[object]:
    """Describe a pooling or a dense layer in terms that a new version of its library leaves as they are."""
    settings = [getattr(module, name, None) for name in ("pooling_mode", "include_prompt", "use_residual")]
    return [type(module).__name__, type(getattr(module, "activation_function", None)).__name__, *settings]


def _truncation(model: Any) -> int | None:
    """Give `truncate_dim`, if it shortens the vectors."""
    sizes = [
        module.get_embedding_dimension() for module in model if hasattr(module, "get_embedding_dimension")
    ]
    dimensions: int | None = model.truncate_dim
    return None if dimensions is None or (sizes and sizes[-1] and dimensions >= sizes[-1]) else dimensions


def _adds_lower_case(module: Any, tokenizer: Any) -> bool:
    """Tell whether `do_lower_case` matters: it puts a step before those of the tokenizer's own normalizer."""
    if not getattr(module, "do_lower_case", False):
        return False
    if not tokenizer.is_fast:
        return True
    steps = tokenizer.backend_tokenizer.normalizer
    if not isinstance(steps, normalizers.Sequence):
        return False
    first, *own = cast("list[Any]", steps)
    return isinstance(first, normalizers.Lowercase) and all(step.normalize_str("A") != "a" for step in own)
