"""The back end for Hugging Face sequence-to-sequence models. An input is encoded once for all answers."""

import copy
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, cast

import torch
from torch import Tensor
from transformers.modeling_outputs import BaseModelOutput

from promptsearch.backends.huggingface.answerwise import Text
from promptsearch.backends.huggingface.batching import pad
from promptsearch.backends.huggingface.chat import ChatTemplate
from promptsearch.backends.huggingface.decoding import Writer
from promptsearch.backends.huggingface.left_to_right import Frame, LeftToRight
from promptsearch.backends.huggingface.output_layer import OutputLayer, device_of
from promptsearch.backends.huggingface.tokens import Ids
from promptsearch.backends.in_process import Options
from promptsearch.backends.instructions import as_asked, as_instruction
from promptsearch.cloze import Cloze
from promptsearch.errors import ModelError
from promptsearch.messages import message

_SENTINELS = ("<extra_id_0>", "<extra_id_1>")
# An answer carries a copy of its input's keys and values, which costs memory but no work.
_INPUT_TOKENS_PER_ANSWER_TOKEN = 8


class Seq2SeqModel(LeftToRight):
    """The slot is a sentinel for a model that fills those, as T5 does; else the text is an instruction."""

    def __init__(self, model: Any, tokenizer: Any, options: Options) -> None:
        super().__init__(model, tokenizer, options)
        start = getattr(model.generation_config, "decoder_start_token_id", None)
        first = getattr(model.config.get_text_config(decoder=True), "bos_token_id", None)
        if start is None and first is None:
            raise ModelError(f"{self.name} names no decoder_start_token_id. Add it to its configuration.")
        # T5Gemma starts a reply as a causal model starts a text, and takes an instruction as a chat.
        self._opening: Ids = (first or 0,) if start is None else (start, *self._tokens.opening)
        self._chat = (
            ChatTemplate(self._tokens, self.name) if start is None and tokenizer.chat_template else None
        )
        self._output = OutputLayer.checked(
            model,
            self._notes,
            shortcuts=self._takes_shortcuts,
            input_ids=torch.tensor([self._wrapped("a b")], device=device_of(model)),
            decoder_input_ids=torch.tensor([self._opening], device=device_of(model)),
        )
        vocabulary = tokenizer.get_vocab()
        self._sentinels: Ids = tuple(
            vocabulary[sentinel] for sentinel in _SENTINELS if sentinel in vocabulary
        )
        if options.style == "cloze" and not self._sentinels:
            raise ModelError(f"{self.name} has no sentinel such as {_SENTINELS[0]} for a slot. Drop --style.")
        if options.style == "instruction" or (options.style == "auto" and not self._fills_sentinels()):
            self._sentinels = ()
        self.takes_instructions = not self._sentinels
        self._opening += self._sentinels[:1]
        self._end_ids |= set(self._sentinels)

    @property
    def has_styles(self) -> bool:
        return True

    def settings(self) -> dict[str, str]:
        return super().settings() | {"style": "cloze" if self._sentinels else "instruction"}

    def _as_read(self, cloze: Cloze) -> Cloze:
        return cloze if self._sentinels else as_asked(cloze)

    def _frame(self, cloze: Cloze, *, whole: bool) -> Frame:
        """The whole of the reply is the answer and the token that ends it."""
        end = self._sentinels[1:] or self._tokens.closing or tuple(sorted(self._end_ids))[:1]
        closing = end if whole or cloze.ended else ()
        if self._sentinels:
            return Frame(self._with_sentinel(cloze), self._opening, closing=closing)
        if self._chat:
            asked = self._chat.prompt([message("user", as_instruction(cloze))])
            return Frame(asked, self._opening, closing=self._chat.end if whole or cloze.ended else ())
        return Frame(self._wrapped(as_instruction(cloze)), self._opening, closing=closing)

    def _has_unknown_tokens(self, text: Text) -> bool:
        return self._tokens.unknown_id in text.context

    def _run(self, texts: list[Text]) -> Iterator[dict[Text, Tensor]]:
        by_input: dict[Ids, list[Text]] = defaultdict(list)
        for text in texts:
            by_input[text.context].append(text)

        def encode(inputs: Sequence[Ids]) -> tuple[Sequence[Ids], _Decoder, Tensor]:
            decoder = self._decoder(inputs)
            return inputs, decoder, decoder.start()

        for inputs, decoder, firsts in self._batcher.snug(by_input, len, encode):
            asked = [(row, text) for row, tokens in enumerate(inputs) for text in by_input[tokens]]
            yield {text: firsts[row].float().cpu() for row, text in asked if text.wants_vector}
            yield from self._batcher.padded(
                [(row, text) for row, text in asked if not text.wants_vector],
                lambda ask: len(ask[1].ids) + len(ask[1].context) // _INPUT_TOKENS_PER_ANSWER_TOKEN,
                partial(self._continue, decoder, firsts),
            )

    def _continue(
        self, decoder: "_Decoder", firsts: Tensor, asked: Sequence[tuple[int, Text]]
    ) -> dict[Text, Tensor]:
        rows, answers = [row for row, _ in asked], [text.ids[text.first :] for _, text in asked]
        width = max(map(len, answers))
        # Padding on the right is never seen from the left.
        later = decoder.branch().extend(rows, [(*ids, *ids[-1:] * width)[: width - 1] for ids in answers])
        vectors = torch.cat([firsts[rows, None], later], dim=1).flatten(0, 1)
        places = [number * width + place for number, ids in enumerate(answers) for place in range(len(ids))]
        scores = self._output.of_targets(vectors, places, [token for ids in answers for token in ids])
        parts = scores.split(list(map(len, answers)))  # type: ignore[no-untyped-call]
        return {text: part.sum() for (_, text), part in zip(asked, parts, strict=True)}

    def _write(
        self, prompts: list[Text], most: int, work: Callable[[Sequence[Text], Writer], dict[Text, bytes]]
    ) -> Iterator[dict[Text, bytes]]:
        return self._batcher.padded(
            prompts,
            lambda prompt: len(prompt.context),
            lambda batch: work(batch, self._decoder([prompt.context for prompt in batch])),
        )

    def _decoder(self, inputs: Sequence[Ids]) -> "_Decoder":
        return _Decoder(self._output, device_of(self._model), inputs, self._opening)

    def _wrapped(self, text: str) -> Ids:
        return self._tokens.opening + self._tokens.encode([text])[0] + self._tokens.closing

    def _with_sentinel(self, cloze: Cloze) -> Ids:
        before, after = self._tokens.encode([cloze.before.rstrip(), cloze.after])
        return self._tokens.opening + before + self._sentinels[:1] + after + self._tokens.closing

    def _fills_sentinels(self) -> bool:
        """Nothing in a configuration tells, but such a model opens its reply with the sentinel."""
        if not self._sentinels:
            return False
        probe = self._with_sentinel(Cloze("The  walks in the park .", 4, ()))
        return int(self._output.logits(self._decoder([probe]).start()).argmax()) == self._sentinels[0]


class _Decoder:
    """A batch of inputs, encoded once, with the decoder's state so far."""

    def __init__(
        self, output: OutputLayer, device: torch.device, inputs: Sequence[Ids], opening: Ids
    ) -> None:
        self._output, self._opening = output, opening
        self._ids, self._mask = pad(inputs, device)

    def start(self) -> Tensor:
        opening = self._ids.new_tensor([self._opening] * len(self._ids))
        vectors, output = self._output.run(
            input_ids=self._ids, attention_mask=self._mask, decoder_input_ids=opening, use_cache=True
        )
        self._encoded, self._past = output.encoder_last_hidden_state, output[self._output.cache_name]
        return vectors[:, -1]

    def advance(self, kept: Sequence[int], tokens: Sequence[int]) -> Tensor:
        return self.extend(kept, [(token,) for token in tokens])[:, -1]

    @torch.inference_mode()
    def branch(self) -> "_Decoder":
        other = copy.copy(self)
        other._past = copy.deepcopy(self._past)
        return other

    @torch.inference_mode()
    def extend(self, rows: Sequence[int], tokens: Sequence[Ids]) -> Tensor:
        if list(rows) != list(range(len(self._mask))):
            index = self._ids.new_tensor(rows)
            self._past.reorder_cache(index)
            self._encoded, self._mask = self._encoded[index], self._mask[index]
        return self._output.run(
            encoder_outputs=BaseModelOutput(cast("Any", self._encoded)),
            attention_mask=self._mask,
            decoder_input_ids=self._ids.new_tensor(tokens),
            use_cache=True,
            **{self._output.cache_name: self._past},
        )[0]
