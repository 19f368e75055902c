"""What the back ends of a transformers model have in common."""

import copy
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
import xxhash
from torch import Tensor, nn

from promptsearch.backends.base import Ability
from promptsearch.backends.huggingface import identity
from promptsearch.backends.huggingface.batching import Batcher
from promptsearch.backends.huggingface.fitting import most_tokens
from promptsearch.backends.huggingface.output_layer import device_of, evaluating, finite, lock_of
from promptsearch.backends.huggingface.soft_prompts.steering import shape_for, steering
from promptsearch.backends.huggingface.soft_prompts.tuning import Exercise, Tuner
from promptsearch.backends.huggingface.tokens import Tokens
from promptsearch.backends.in_process import InProcess, Options
from promptsearch.backends.notes import Notes
from promptsearch.backends.recall import Memo, as_bytes, as_floats
from promptsearch.backends.soft import Lesson, Steering, Tuned
from promptsearch.choices import Scoring
from promptsearch.cloze import Cloze
from promptsearch.errors import InputError, ModelError
from promptsearch.records import Floats, Ints, Span

LOCAL_ABILITIES: frozenset[Ability] = frozenset(
    {"score", "list words", "give gradients", "forget its weights"}
)
# It is part of the cache's key, so raise it when tuning changes.
_TUNING_METHOD = 1


class LocalModel(InProcess):
    _soft: Steering | None = None
    _is_debiased = False

    def __init__(self, model: Any, tokenizer: Any, options: Options) -> None:
        super().__init__(Tokens(tokenizer, options.notes), options)
        self._model = model
        self._notes, self._as_loaded = options.notes, identity.weights_version(model)
        self._most_tokens = most_tokens(model, tokenizer)
        self._batcher = Batcher(device_of(model))
        # A hook may count on every position being there, in its usual place.
        self._built_for = self._shape()
        self._takes_shortcuts = self._built_for[0]
        # A control token that the model lacks, as Gemma 3's for images, is never sent to it.
        control = {token for token, added in tokenizer.added_tokens_decoder.items() if added.special}
        if (
            max(set(tokenizer.get_vocab().values()) - control)
            >= model.config.get_text_config(decoder=True).vocab_size
        ):
            raise ModelError(
                f"The tokenizer has more tokens than {self.name}. Use the model's own tokenizer."
            )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._as_changed(), {"_scoring": self._scoring}

    def scored_by(self, scoring: Scoring) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self), _scoring=scoring)
        return other

    def _digest(self) -> str:
        known, version = self._known, identity.weights_version(self._model)
        is_as_loaded = version == self._as_loaded
        # A user may edit weights through `.data`, which leaves their version as it is.
        state = version, self._options.frozen or identity.weights_checksum(self._model)
        if state[1] is None or state != known.weights_version:
            notes = self._notes if is_as_loaded else Notes()
            known.weights_digest = notes.recall(
                "digest", lambda: identity.weights_digest(self._model, self._tokens.digest)
            )
            known.weights_version = state
        return known.weights_digest

    def vocabulary(self) -> Sequence[str]:
        return self._whole_words

    def unspaced_words(self) -> list[str]:
        return self._tokens.unspaced_words()

    def control_tokens(self, text: str) -> list[str]:
        return self._tokens.control_tokens(text)

    def word_vectors(self, words: Sequence[str]) -> Floats:
        table = self._embeddings()
        if words is self._whole_words:
            return table[self._word_ids]
        tokens = self._tokens.after_a_blank(words)
        return np.stack([table[list(ids)].mean(axis=0) for ids in tokens])

    def word_gains(self, questions: Sequence[tuple[Cloze, str]], words: Sequence[str], memo: Memo) -> Floats:
        tokens = [ids[0] for ids in self._tokens.after_a_blank(words)]
        reader = self._model.get_encoder() if self._model.config.is_encoder_decoder else self._model
        table = reader.get_input_embeddings()
        passes = dict(self._differentiable(*question) for question in questions)

        def compute(missing: list[bytes]) -> Iterator[dict[bytes, bytes]]:
            for text in missing:
                yield {text: as_bytes(_embedding_gradients(self._model, table, tokens, passes[text]).numpy())}

        stored = self._recall(memo, f"gradients {tokens}", {text: text for text in passes}, compute)
        gradients = np.sum([as_floats(value).reshape(len(words), -1) for value in stored.values()], axis=0)
        present = (gradients * self.word_vectors(words)).sum(axis=1, keepdims=True)
        gains: Floats = gradients @ self._embeddings()[self._word_ids].T - present
        return gains

    def randomised(self, seed: int) -> Self:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            model = type(self._model)(copy.deepcopy(self._model.config))
        model = model.to(device_of(self._model), self._model.dtype).eval()
        # The style is kept as it was resolved, which for some models depends on the weights.
        style: Any = self.settings()["style"]
        options = replace(
            self._options,
            name=f"{self.name}, untrained",
            frozen=True,
            style=style,
            copies=None,
            notes=Notes(),
        )
        return type(self)(model, self._tokens.tokenizer, options).scored_by(self._scoring)

    def tune(self, lessons: Sequence[Lesson], held: Sequence[Lesson], seed: int, memo: Memo) -> Tuned:
        self._require_slot_scoring()
        exercises = [[self._exercise(*lesson) for lesson in part] for part in (lessons, held)]

        def compute(missing: list[None]) -> Iterator[dict[None, bytes]]:
            tuner = Tuner(self._model, shortcuts=self._current()._takes_shortcuts)
            tuned = tuner.fit(exercises[0], exercises[1], seed)
            memo.charge({"queries": tuner.passes})
            yield {None: bytes([tuned.epochs]) + as_bytes(tuned.vectors)}

        [stored] = self._recall(
            memo, f"tune {_TUNING_METHOD} {seed}", {None: repr(exercises).encode()}, compute
        ).values()
        return Tuned(as_floats(stored[1:]).reshape(shape_for(self._model)), stored[0])

    def steered(self, template: Steering) -> Self:
        self._require_slot_scoring()
        if template.vectors.shape != shape_for(self._model):
            raise ModelError(
                f"The soft prompt was tuned for a model of another size than {self.name}. Use that."
            )
        steered = self.scored_by(self._scoring)
        # The workers' copies lack the vectors.
        steered._soft, steered.copies = template, None
        return steered

    def _differentiable(self, cloze: Cloze, answer: str) -> tuple[bytes, Callable[[], torch.Tensor]]:
        """Give what identifies the text, and a plain forward pass that gives the answer's log-probability."""
        raise ModelError(f"The model {self.name} cannot give gradients.")

    def _exercise(self, cloze: Cloze, answer: str) -> Exercise:
        raise ModelError(f"The model {self.name} cannot tune soft prompts.")

    def _steering(self, length: int, slots: Sequence[Span]) -> AbstractContextManager[None]:
        if self._soft is None:
            return nullcontext()
        return steering(self._model, torch.tensor(self._soft.vectors), length, slots)

    def _require_slot_scoring(self) -> None:
        if self._scoring != "slot":
            raise InputError("A soft prompt is tuned for the slot's own score. Drop --scoring=sentence.")

    def _batch_of(self, ids: Sequence[int]) -> torch.Tensor:
        return torch.tensor([ids], device=device_of(self._model))

    def _embeddings(self) -> Floats:
        if (weights := self._model.get_input_embeddings().weight).is_meta:
            raise ModelError(
                f"The embeddings of {self.name} are offloaded. Give --words=1, or load it whole."
            )
        table: Floats = weights.detach().float().cpu().numpy()
        return table

    def _placement(self) -> tuple[str, str]:
        return str(device_of(self._model)), str(self._model.dtype).removeprefix("torch.")

    def _foreign_code(self) -> str | None:
        with lock_of(self._model):  # Or it would find the hooks of another thread's pass.
            return identity.foreign_code(self._model)

    def _shape(self) -> tuple[bool, list[int]]:
        """Give what the shortcuts depend on: that no foreign code runs, and which modules stand where."""
        return self._foreign_code() is None, list(map(id, self._model.modules()))

    def _current(self) -> Self:
        """Give this back end, or a twin with its shortcuts chosen afresh if the model has changed."""
        if (shape := self._shape()) == self._built_for:
            return self
        if self._known.twin is None or self._known.twin._built_for != shape:
            twin = type(self)(*self._as_changed())
            twin._known, self._known.twin = self._known, twin
        current: Self = self._known.twin.scored_by(self._scoring)
        current._soft, current._is_debiased, current.copies = self._soft, self._is_debiased, self.copies
        return current

    def _as_changed(self) -> tuple[Any, Any, Options]:
        """Give what makes a back end of the model as it is now, which may not be as its files have it."""
        return self._model, self._tokens.tokenizer, replace(self._options, notes=Notes())

    def _salt(self, route: str) -> bytes:
        described = [self.fingerprint(), identity.structure_digest(self._model), route]
        described += [self._soft.digest] if self._soft else []
        return xxhash.xxh3_128_digest(json.dumps(described).encode())

    @cached_property
    def _word_ids(self) -> Ints:
        return np.array([ids[0] for ids in self._tokens.after_a_blank(self._whole_words)], int)

    @cached_property
    def _whole_words(self) -> tuple[str, ...]:
        return tuple(self._tokens.whole_words())


def _embedding_gradients(
    model: Any, table: nn.Module, tokens: Sequence[int], log_probability: Callable[[], Tensor]
) -> Tensor:
    """A line for each token: the gradient at its embedding, summed over the places where it stands.

    It tells how a score would change if a word were another, to first order (Ebrahimi et al. 2018).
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
