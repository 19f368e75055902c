"""The back end for Hugging Face causal language models."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import torch

from promptsearch.backends.base import MOST_ANSWERS_ONE_BY_ONE, Ability
from promptsearch.backends.huggingface.answerwise import Rough, Text
from promptsearch.backends.huggingface.chat import ChatTemplate
from promptsearch.backends.huggingface.decoding import Writer
from promptsearch.backends.huggingface.left_to_right import Frame, LeftToRight
from promptsearch.backends.huggingface.lens import Lens
from promptsearch.backends.huggingface.soft_prompts.tuning import Exercise
from promptsearch.backends.huggingface.tokens import ANCHOR, Ids
from promptsearch.backends.huggingface.tree_forward import TreeForward
from promptsearch.backends.in_process import Options
from promptsearch.backends.instructions import as_asked, as_instruction, invites_reply
from promptsearch.backends.recall import Memo
from promptsearch.cloze import Cloze
from promptsearch.errors import InputError, ModelError
from promptsearch.messages import message
from promptsearch.records import Floats

# Up to the last space that follows a word: there, every tokenizer starts a new token.
_SETTLED = re.compile(r".*\S(?= )", re.DOTALL)
_NEUTRAL_INPUT = "It"


class CausalModel(LeftToRight):
    """Where an input follows the slot, all that follows is scored too, or the input could not matter."""

    abilities: frozenset[Ability] = LeftToRight.abilities | {"tune soft prompts", "show its layers"}
    _kind_of_forward = TreeForward
    _forward: TreeForward

    def __init__(self, model: Any, tokenizer: Any, options: Options) -> None:
        super().__init__(model, tokenizer, options)
        self.answer_first = "free" if options.style == "instruction" else "costly"
        self.takes_instructions = bool(tokenizer.chat_template) and options.style != "cloze"
        self._chat = ChatTemplate(self._tokens, self.name) if self.takes_instructions else None
        if self._chat:
            self.abilities |= {"chat"}
        if options.style == "instruction" and self._chat is None:
            raise ModelError(f"{self.name} has no chat template. Drop --style, or use an instruct model.")
        marks = (tokenizer.bos_token_id, tokenizer.eos_token_id, *self._tokens.encode(["\n"])[0], 0)
        self._start: Ids = self._tokens.opening or (next(mark for mark in marks if mark is not None),)
        self._has_line_breaks = "\n" in self._tokens.decode(self._tokens.encode(["a\nb"])[0])
        probe = self._tokens.encode(["a b c d e"])[0][-4:]
        self._forward = self._kind_of_forward(
            model, self._batcher, self._most_tokens, probe, self._notes, shortcuts=self._takes_shortcuts
        )
        self._output = self._forward.output

    @property
    def has_styles(self) -> bool:
        return bool(self._tokens.tokenizer.chat_template)

    @property
    def takes_a_system_message(self) -> bool:
        return self._chat is not None and self._chat.takes_a_system_message

    def _is_message(self, cloze: Cloze) -> bool:
        return bool(self._chat) and (self._options.style == "instruction" or invites_reply(cloze))

    def _as_read(self, cloze: Cloze) -> Cloze:
        if cloze.is_chat:
            return cloze
        if self._is_message(cloze):
            return as_asked(cloze)
        return cloze if cloze.answer_first or cloze.ended else cloze.up_to_slot()

    def _frame(self, cloze: Cloze, *, whole: bool) -> Frame:
        if self._chat and (cloze.is_chat or (not whole and self._is_message(cloze))):
            return self._chat_frame(self._chat, cloze)
        settled = _settled(cloze.before)
        [ids] = self._tokens.encode([settled])
        lead, anchor = cloze.before[len(settled) :], ANCHOR if settled else ""
        rest = cloze.ending if cloze.ended else cloze.after if whole or cloze.answer_first else ""
        # Some tokenizers drop a line break, and the end of the text then stands in for it.
        is_lost = cloze.ended and not cloze.after and not self._has_line_breaks
        closing = tuple(sorted(self._end_ids))[:1] if is_lost else ()
        if not whole:
            return Frame((), self._tokens.opening + ids, lead, anchor, rest, closing)
        shown = self._tokens.encode([cloze.text[: cloze.start].rstrip()])[0] if cloze.start else ()
        return Frame((), self._start + ids, lead, anchor, rest, closing, len(self._start + shown))

    def _chat_frame(self, chat: ChatTemplate, cloze: Cloze) -> Frame:
        start, rest = cloze.reply_start, cloze.after if cloze.is_chat and cloze.ended else ""
        messages = cloze.messages[: -1 if start else None] or [message("user", as_instruction(cloze))]
        settled, closing = _settled(start), chat.end if cloze.ended and not rest else ()
        lead, anchor = (start[len(settled) :], ANCHOR) if settled else (chat.lead + start, chat.anchor)
        return Frame((), chat.prompt(messages, settled), lead, anchor, rest, closing)

    def _lay_out(self, cloze: Cloze, answers: tuple[str, ...]) -> list[Text]:
        return super()._lay_out(
            *(cloze.as_sentence(answers) if self._scoring == "sentence" else (cloze, answers))
        )

    def _text(self, frame: Frame, ids: Ids, first: int) -> Text:
        """A text's very first token needs something to follow."""
        text = super()._text(frame, ids, first)
        return text if text.first else Text((), self._start + text.ids, len(self._start))

    def _has_unknown_tokens(self, text: Text) -> bool:
        # GPT-2's family uses one token for the unknown and for the start of a text.
        marks = self._start + (self._chat.marks if self._chat else ())
        return self._tokens.unknown_id in text.ids and self._tokens.unknown_id not in marks

    def _run(self, texts: list[Text]) -> Iterator[dict[Text, torch.Tensor]]:
        self._forward.trunk.under(self._known.salt)
        if self._soft is None:
            return self._forward.read(texts)

        def steered(batch: Sequence[Text]) -> dict[Text, torch.Tensor]:
            length = len(batch[0].inputs)
            with self._steering(length, [(text.first, len(text.ids) + 1) for text in batch]):
                return self._forward.read_plain(batch)

        # A prefix that texts share lies at different distances from their slots, so each runs whole.
        return self._batcher.by_length(texts, lambda text: len(text.inputs), steered)

    def _by_layer(
        self, lens: Lens, clozes: Sequence[Cloze], answers: tuple[str, ...], memo: Memo
    ) -> Iterator[tuple[torch.Tensor, Floats]]:
        """Answers of one token are read off the slot's states, and each other one takes a text."""
        if any(cloze.answer_first for cloze in clozes) and self.answer_first != "free":
            raise InputError(
                f"The slot comes before the input, which the layers of {self.name} have not read by then. "
                "Give a --template that ends in [Y]."
            )
        fitted = [self._fitted_opening(cloze, answers) for cloze in clozes]
        longer = [np.flatnonzero(~openers.whole) for _, openers, _ in fitted]
        if (most := max(map(len, longer))) > MOST_ANSWERS_ONE_BY_ONE:
            raise InputError(
                f"{most:,} answers take a text each on {self.name}, and --layers scores at most "
                f"{MOST_ANSWERS_ONE_BY_ONE} such. List fewer with --answers."
            )
        texts = [
            self._fitted(cloze, tuple(answers[place] for place in places))[0] if len(places) else []
            for cloze, places in zip(clozes, longer, strict=True)
        ]
        values = self._computed([*(text for text, _, _ in fitted), *chain.from_iterable(texts)], memo)
        states = np.stack([values[text].reshape(*lens.score_shape, -1) for text, _, _ in fitted])
        tokens = np.unique(np.concatenate([openers.tokens for _, openers, _ in fitted]))
        firsts = lens.of_tokens(torch.from_numpy(states), tokens.tolist(), compete_alone=not most)
        for first, (_, openers, _), places, own, state in zip(
            firsts, fitted, longer, texts, states, strict=True
        ):
            scores = first[:, np.searchsorted(tokens, openers.tokens)]
            if own:
                scores[:, places] = torch.from_numpy(np.stack([values[text] for text in own], axis=1))
            yield scores, state

    def _exercise(self, cloze: Cloze, answer: str) -> Exercise:
        [text], _ = self._fitted(cloze, (answer,))
        positions = range(text.first - 1, len(text.inputs))
        return Exercise(text.inputs, (text.first, len(text.ids) + 1), positions, text.ids[text.first :])

    def _write(
        self, prompts: list[Text], most: int, work: Callable[[Sequence[Text], Writer], dict[Text, bytes]]
    ) -> Iterator[dict[Text, bytes]]:
        self._forward.trunk.under(self._known.salt)
        return self._forward.write(prompts, most, work)

    def _rough(self, clozes: Sequence[Cloze], answers: tuple[str, ...], memo: Memo) -> Iterator[Rough]:
        """Before its input, a slot says nothing of the row. So each answer gains what the input lends it."""
        hints = [hint for cloze in clozes for hint in self._hints(cloze)]
        hinted = super()._rough(hints, answers, memo)
        for cloze, (scored, exact) in zip(clozes, super()._rough(clozes, answers, memo), strict=True):
            if self._hints(cloze):
                informed, neutral = next(hinted).scored.scores, next(hinted).scored.scores
                # A slot that opens the text would favour "The" and "This", whatever the input.
                prior = scored.scores if cloze.slot else informed
                scored = replace(scored, scores=prior + informed - neutral)
            yield Rough(scored, exact)

    def _count_shortlisted(self, cloze: Cloze, answers: tuple[str, ...], size: int) -> int:
        return len(self._hints(cloze)) + super()._count_shortlisted(cloze, answers, size)

    def _hints(self, cloze: Cloze) -> list[Cloze]:
        """A slot after the row's late inputs, and the same after a word that says nothing."""
        if not cloze.answer_first or self.answer_first == "free":
            return []
        late = " ".join(cloze.text[start:end] for start, end in cloze.inputs if end > cloze.slot)
        return [Cloze(f"{text}, ", len(text) + 2, ((0, len(text)),)) for text in (late, _NEUTRAL_INPUT)]


class _PassForEachToken(TreeForward):
    def plain(self, texts: Sequence[Ids]) -> torch.Tensor:
        """Give only the vector of each text's next token, asked for as in transformers' `generate`."""
        ids = self._tensor([(*text, 0) for text in texts])
        rows, length = ids.shape
        last = torch.zeros(length, dtype=self._model.dtype, device=ids.device)
        last[-1] = 1
        hidden, predicted = last.expand(rows, length, length), last.expand(rows, 1, length)
        return self.output.run(input_ids=ids, perm_mask=hidden, target_mapping=predicted, use_mems=False)[0]

    def read_plain(self, texts: Sequence[Text]) -> dict[Text, torch.Tensor]:
        read = {text: torch.zeros(()) for text in texts}
        for length in range(min(text.first for text in texts), len(texts[0].inputs) + 1):
            asking = [text for text in texts if text.first <= length]
            for text, vector in zip(asking, self.plain([text.ids[:length] for text in asking]), strict=True):
                if text.wants_vector:
                    read[text] = vector[0].float().cpu()
                else:
                    read[text] += self.output.of_targets(vector, [0], [text.ids[length]])[0]
        return read

    def _suits_trees(self, probe: Ids) -> bool:
        return False


class PermutationModel(CausalModel):
    """XLNet as a causal model. In a plain pass, each position would see the token that it predicts."""

    abilities: frozenset[Ability] = CausalModel.abilities - {
        "give gradients",
        "tune soft prompts",
        "show its layers",
    }
    _kind_of_forward = _PassForEachToken


def _settled(text: str) -> str:
    return found[0] if (found := _SETTLED.match(text)) else ""
