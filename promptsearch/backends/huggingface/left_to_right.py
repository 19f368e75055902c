"""What causal and sequence-to-sequence models share: they write an answer one token after another."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch

from promptsearch.backends.base import Ability, Scored, overlapping
from promptsearch.backends.completions import Completion, Decoding, unseen_input
from promptsearch.backends.huggingface.answerwise import Answerwise, Rough, Text
from promptsearch.backends.huggingface.decoding import Draft, Writer
from promptsearch.backends.huggingface.fitting import Cut, fit
from promptsearch.backends.huggingface.local import LOCAL_ABILITIES, summed
from promptsearch.backends.huggingface.output_layer import VECTORS_PER_READOUT, finite
from promptsearch.backends.huggingface.tokens import Ids
from promptsearch.backends.in_process import Options
from promptsearch.backends.recall import Memo
from promptsearch.cloze import Cloze
from promptsearch.errors import InputError
from promptsearch.records import Bools, Floats, Ints

_OF_A_WORD_GOING_ON = -8.0


class Frame(NamedTuple):
    """A slot's surroundings. `lead` and `rest` stay text, since they can change how an answer is cut."""

    context: Ids
    before: Ids
    lead: str = ""
    anchor: str = ""
    """While the lead and an answer are tokenised, it stands for any text that comes before them."""
    rest: str = ""
    closing: Ids = ()
    scored_from: int | None = None
    """By default, the answer's first token."""


class _Openers(NamedTuple):
    """How a long list of answers begins after one lead."""

    lead: Ids
    tokens: Ints
    whole: Bools
    continuations: Floats
    """A guess at the log-probability of each answer's other tokens."""


class LeftToRight(Answerwise):
    """An answer's score is the sum of its tokens' log-probabilities."""

    abilities: frozenset[Ability] = LOCAL_ABILITIES | {"generate", "give vectors"}

    def __init__(self, model: Any, tokenizer: Any, options: Options) -> None:
        super().__init__(model, tokenizer, options)
        ends = [getattr(model.generation_config, "eos_token_id", None), tokenizer.eos_token_id]
        self._end_ids = frozenset(int(token) for end in ends if end is not None for token in np.ravel(end))
        self._pieces = lru_cache(maxsize=64)(self._cut_answers)
        self._openers = lru_cache(maxsize=64)(self._find_openers)

    @abstractmethod
    def _frame(self, cloze: Cloze, *, whole: bool) -> Frame:
        """With `whole`, for scoring the whole sentence."""

    @abstractmethod
    def _as_read(self, cloze: Cloze) -> Cloze:
        """Without the text after the slot, unless the model reads that when it scores a slot."""

    @abstractmethod
    def _write(
        self, prompts: list[Text], most: int, work: Callable[[Sequence[Text], Writer], dict[Text, bytes]]
    ) -> Iterator[dict[Text, bytes]]:
        """Hand the prompts to `work` in batches that have room for `most` new tokens each."""

    def _text(self, frame: Frame, ids: Ids, first: int) -> Text:
        start = len(frame.before) + first if frame.scored_from is None else frame.scored_from
        return Text(frame.context, frame.before + ids + frame.closing, start)

    def answers_by_reply(self, *, chat: bool) -> bool:
        return self._scoring == "reply"

    def as_read(self, cloze: Cloze, answers: tuple[str, ...]) -> Cloze:
        if doubtful := overlapping(answers):
            ordered = sorted({text.ids for text in self._lay_out(cloze, doubtful)})
            cloze = replace(cloze, ended=any(other[: len(one)] == one for one, other in pairwise(ordered)))
        return cloze if answers and self._scoring == "sentence" else self._as_read(cloze)

    def generate(self, clozes: Sequence[Cloze], decoding: Decoding, memo: Memo) -> list[Completion]:
        return self._current()._generate(clozes, decoding, memo)

    def count_tokens(self, cloze: Cloze) -> int | None:
        prompt = self._prompt(cloze)
        return len(prompt.context) + len(prompt.ids)

    def vectors(self, clozes: Sequence[Cloze], answers: tuple[str, ...], memo: Memo) -> Iterator[Scored]:
        fitted = [self._fitted_opening(cloze, answers) for cloze in clozes]
        vectors = self._with_vectors()._computed([text for text, _, _ in fitted], memo)
        return (cut.of(Scored(vectors[text])) for text, _, cut in fitted)

    def _generate(self, clozes: Sequence[Cloze], decoding: Decoding, memo: Memo) -> list[Completion]:
        if decoding.max_tokens >= self._most_tokens:
            raise InputError(f"{self.name} reads {self._most_tokens} tokens in all. Lower --max-tokens.")

        def length(prompt: Text) -> int:
            return self._length(prompt._replace(ids=prompt.ids + (0,) * decoding.max_tokens))

        def fitted(cloze: Cloze) -> tuple[Text, Cut]:
            prompt, cut = fit(cloze, self._prompt, length, self._most_tokens)
            return prompt._replace(pattern=cloze.form.pattern if cloze.form else ""), cut

        prompts = list(map(fitted, clozes))
        stored = self._recall(
            memo,
            f"reply {sorted(self._end_ids)} {decoding.key()!r}",
            {prompt: prompt.identity() for prompt, _ in prompts},
            lambda missing: self._spread(self._complete, missing, decoding=decoding),
        )
        return [cut.of(Completion.from_bytes(stored[prompt])) for prompt, cut in prompts]

    def _complete(self, prompts: list[Text], decoding: Decoding) -> Iterator[dict[Text, bytes]]:
        def decode(batch: Sequence[Text], writer: Writer) -> dict[Text, bytes]:
            drafts = {prompt: Draft(prompt, decoding, self._tokens, self._end_ids) for prompt in batch}
            running, vectors = list(drafts.values()), writer.start()
            while True:
                rows = self._output.log_probabilities(finite(vectors)).cpu()
                kept = [row for row, draft in enumerate(running) if draft.extend(rows[row])]
                if not (running := [running[row] for row in kept]):
                    return {prompt: draft.completion().to_bytes() for prompt, draft in drafts.items()}
                vectors = writer.advance(kept, [draft.ids[-1] for draft in running])

        return self._write(prompts, decoding.max_tokens, decode)

    def _differentiable(self, cloze: Cloze, answer: str) -> tuple[bytes, Callable[[], torch.Tensor]]:
        [text], _ = self._fitted(cloze, (answer,))

        def forward() -> torch.Tensor:
            read = self._batch_of(text.ids[:-1])
            inputs = {"input_ids": read}
            if text.context:
                inputs = {"input_ids": self._batch_of(text.context), "decoder_input_ids": read}
            logits = self._model(**inputs, use_cache=False).logits
            return summed(logits[0, text.first - 1 :], text.ids[text.first :])

        return text.identity(), forward

    def _prompt(self, cloze: Cloze) -> Text:
        frame = self._frame(cloze, whole=False)
        if frame.rest:
            raise unseen_input(self.name)
        # The space before the slot is part of the token that the model will write.
        alone, ids = self._tokens.encode([frame.anchor, frame.anchor + frame.lead.removesuffix(" ")])
        return self._text(frame, ids[len(alone) :], len(ids) - len(alone))

    def _lay_out(self, cloze: Cloze, answers: tuple[str, ...]) -> list[Text]:
        frame = self._frame(cloze, whole=self._scoring == "sentence")
        pieces = self._pieces(frame.lead, frame.anchor, frame.rest, answers)
        return [self._text(frame, ids, first) for ids, first in pieces]

    def _asked(self, text: Text) -> Text:
        """All answers of one token are read off one vector."""
        return text._replace(ids=text.ids[:-1]) if len(text.ids) - text.first == 1 else text

    def _cut_answers(
        self, lead: str, anchor: str, rest: str, answers: tuple[str, ...]
    ) -> list[tuple[Ids, int]]:
        skipped = len(self._tokens.encode([anchor])[0]) if anchor else 0
        located = self._tokens.locate(anchor + lead, answers, rest)
        return [(ids[skipped:], first - skipped) for ids, first, _ in located]

    def _find_openers(self, lead: str, anchor: str, answers: tuple[str, ...]) -> _Openers:
        pieces = self._cut_answers(lead, anchor, "", answers)
        # An answer that joins the lead's last token has a shorter lead of its own.
        usual = max((ids[:first] for ids, first in pieces), key=len)
        whole = np.array([ids[:-1] == usual and first == len(usual) for ids, first in pieces])
        tokens = np.array([ids[first] for ids, first in pieces])
        # Hundreds of words begin with "in" or "the", and would fill a shortlist wherever those are likely.
        starts = self._tokens.tokenizer.batch_decode(tokens[:, None])
        words = {answer.lower() for answer in answers}
        inside_a_word = [
            start.strip().lower() in words and answer[len(start.strip()) :][:1].isalnum()
            for start, answer in zip(starts, answers, strict=True)
        ]
        guesses = -np.log(np.bincount(tokens)[tokens]) + _OF_A_WORD_GOING_ON * np.array(inside_a_word)
        return _Openers(usual, tokens, whole, np.where(whole, 0, guesses).astype(np.float32))

    def _rough(self, clozes: Sequence[Cloze], answers: tuple[str, ...], memo: Memo) -> Iterator[Rough]:
        """The log-probability of each answer's first token, with a guess for its others."""
        fitted = [self._fitted_opening(cloze, answers) for cloze in clozes]
        vectors = self._computed([text for text, _, _ in fitted], memo)
        for start in range(0, len(fitted), VECTORS_PER_READOUT):
            block = fitted[start : start + VECTORS_PER_READOUT]
            stacked = torch.from_numpy(np.stack([vectors[text] for text, _, _ in block]))
            rows = self._output.log_probabilities(stacked)
            for row, (text, openers, cut) in zip(rows, block, strict=True):
                scores = row[torch.from_numpy(openers.tokens)].cpu().numpy() + openers.continuations
                scored = Scored(scores, has_unknown_tokens=self._has_unknown_tokens(text))
                yield Rough(cut.of(scored), openers.whole)

    def _count_shortlisted(self, cloze: Cloze, answers: tuple[str, ...], size: int) -> int:
        return 1 + min(size, int((~self._fitted_opening(cloze, answers)[1].whole).sum()))

    def _fitted_opening(self, cloze: Cloze, answers: tuple[str, ...]) -> tuple[Text, _Openers, Cut]:
        def opening(cloze: Cloze) -> tuple[Text, _Openers]:
            frame = self._frame(replace(cloze, ended=False), whole=False)
            openers = self._openers(frame.lead, frame.anchor, answers)
            if frame.rest or cloze.ended or self._scoring == "sentence":
                openers = openers._replace(whole=np.zeros_like(openers.whole))
            return self._text(frame, openers.lead, len(openers.lead)), openers

        (text, openers), cut = fit(cloze, opening, lambda pair: self._length(pair[0]), self._most_tokens)
        return text, openers, cut
