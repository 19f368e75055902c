"""Fitting a soft prompt. The model stays frozen, and its lower layers run only once for each text."""

import random
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple
from unittest.mock import patch

import torch
from torch import Tensor, nn

from promptsearch.backends.huggingface.output_layer import agrees, device_of, evaluating, finite
from promptsearch.backends.huggingface.soft_prompts.steering import blocks_of, shape_for, steering
from promptsearch.backends.huggingface.tokens import Ids
from promptsearch.backends.soft import Tuned, most_epochs
from promptsearch.records import Span

_TEXTS_PER_STEP = 16
_TOKENS_PER_PASS = 1024
# As a share of a typical state's size, which differs a hundredfold between models.
_LEARNING_RATE = 0.02


class Exercise(NamedTuple):
    """A text, and the tokens that the model should predict at some of its positions."""

    ids: Ids
    slot: Span
    positions: Sequence[int]
    targets: Ids


class _ReachedError(Exception):
    pass


class Tuner:
    """`shortcuts` allows it to skip the lower layers, and the output layer where nothing is predicted."""

    def __init__(self, model: Any, *, shortcuts: bool) -> None:
        self._model, self._shortcuts = model, shortcuts
        self._lower, self._top = blocks_of(model)
        self._states: dict[Ids, Tensor] = {}
        self._extra_outputs: int | None = None
        self.passes = 0

    def fit(self, exercises: Sequence[Exercise], held: Sequence[Exercise], seed: int) -> Tuned:
        with evaluating(self._model), torch.inference_mode(False):
            size = self._remember_states([*exercises, *held])
            vectors = torch.zeros(shape_for(self._model), device=device_of(self._model), requires_grad=True)
            self._shortcuts = self._shortcuts and self._shortcuts_agree(exercises[:1], vectors)
            draws = random.Random(seed)
            epochs = [_batches(exercises, _TEXTS_PER_STEP, draws) for _ in range(most_epochs(len(exercises)))]
            optimiser = torch.optim.Adam([vectors], lr=_LEARNING_RATE * size)
            schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, sum(map(len, epochs)))
            best, least = Tuned(vectors.detach().cpu().numpy().copy(), 0), self._held_loss(held, vectors)
            for done, batches in enumerate(epochs, 1):
                for batch in batches:
                    with torch.enable_grad():
                        [vectors.grad] = torch.autograd.grad(self._loss(batch, vectors), [vectors])
                    optimiser.step()
                    schedule.step()
                if (loss := self._held_loss(held, vectors)) >= least:
                    break
                best, least = Tuned(vectors.detach().cpu().numpy().copy(), done), loss
        return best

    @torch.no_grad()
    def _remember_states(self, exercises: Sequence[Exercise]) -> float:
        """Keep what enters the first tuned layer, and give the typical size of a number in it."""
        entering: list[Tensor] = []

        def stop(block: nn.Module, given: tuple[Tensor, ...]) -> None:
            entering.append(given[0])
            raise _ReachedError

        def note_form(block: nn.Module, given: object, output: object) -> None:
            self._extra_outputs = len(output) - 1 if isinstance(output, tuple | list) else None

        with ExitStack() as hooks:
            hooks.enter_context(self._top[0].register_forward_pre_hook(stop))
            for block in self._lower[:1]:
                hooks.enter_context(block.register_forward_hook(note_form))
            for batch in _batches(exercises):
                with suppress(_ReachedError):
                    self._run(batch)
                self._states |= zip((exercise.ids for exercise in batch), entering.pop(), strict=True)
        return 1.5 * float(
            torch.stack([state.float().abs().median() for state in self._states.values()]).mean()
        )

    @torch.no_grad()
    def _shortcuts_agree(self, batch: Sequence[Exercise], vectors: Tensor) -> bool:
        expected = self._logits(batch, vectors, shortcuts=False)
        return agrees(lambda: self._logits(batch, vectors, shortcuts=True), expected, self._model.dtype)

    @torch.no_grad()
    def _held_loss(self, held: Sequence[Exercise], vectors: Tensor) -> float:
        return sum(float(finite(self._loss(batch, vectors))) for batch in _batches(held))

    def _loss(self, batch: Sequence[Exercise], vectors: Tensor) -> Tensor:
        """A sum, so that a row counts no more for being one of a small batch."""
        self.passes += len(batch)
        targets = torch.tensor(
            [token for exercise in batch for token in exercise.targets], device=vectors.device
        )
        logits = self._logits(batch, vectors, shortcuts=self._shortcuts)
        return nn.functional.cross_entropy(logits, targets, reduction="sum") / _TEXTS_PER_STEP

    def _logits(self, batch: Sequence[Exercise], vectors: Tensor, *, shortcuts: bool) -> Tensor:
        rows = [row for row, exercise in enumerate(batch) for _ in exercise.positions]
        columns = [position for exercise in batch for position in exercise.positions]
        with ExitStack() as changes:
            if shortcuts:
                # The lower layers are skipped, and give the states that were remembered.
                states = torch.stack([self._states[exercise.ids] for exercise in batch])
                output = states if self._extra_outputs is None else (states, *[None] * self._extra_outputs)
                for block in self._lower:
                    changes.enter_context(patch.object(block, "forward", lambda *given, **options: output))
                narrow = self._model.get_output_embeddings().register_forward_pre_hook
                changes.enter_context(narrow(lambda layer, given: given[0][rows, columns][None]))
            changes.enter_context(
                steering(self._model, vectors, len(batch[0].ids), [one.slot for one in batch])
            )
            logits = self._run(batch)
        return (logits[0] if shortcuts else logits[rows, columns]).float()

    def _run(self, batch: Sequence[Exercise]) -> Tensor:
        ids = torch.tensor([exercise.ids for exercise in batch], device=device_of(self._model))
        logits: Tensor = self._model(input_ids=ids, attention_mask=torch.ones_like(ids)).logits
        return logits


def _batches(
    exercises: Sequence[Exercise], size: int | None = None, draws: random.Random | None = None
) -> list[list[Exercise]]:
    """Make batches of one length each, which need no padding; with `draws`, in a random order."""
    by_length: dict[int, list[Exercise]] = defaultdict(list)
    for exercise in draws.sample(exercises, len(exercises)) if draws else exercises:
        by_length[len(exercise.ids)].append(exercise)
    batches = []
    for length, group in by_length.items():
        step = min(size or len(group), max(1, _TOKENS_PER_PASS // length))
        batches += [group[start : start + step] for start in range(0, len(group), step)]
    return draws.sample(batches, len(batches)) if draws else batches
