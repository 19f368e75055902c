"""Translation out of English and back, with probabilities."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from promptsearch.backends.recall import Memo, Question, recall
from promptsearch.errors import ModelError, warn

OPUS = ("Helsinki-NLP/opus-mt-en-{}", "Helsinki-NLP/opus-mt-{}-en")
STAND_INS = ("google-t5/t5-small", "google/flan-t5-base")
# The languages that T5 was trained to translate into.
_T5_LANGUAGES = {"en": "English", "de": "German", "fr": "French", "ro": "Romanian"}
_BATCH = 24
_AS_A_BATCH = {"padding": True, "return_tensors": "pt", "return_token_type_ids": False}
Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Translator:
    """One direction. T5 is told which by a prefix. What it has computed is kept in the `memo`."""

    model: Any
    tokenizer: Any
    fingerprint: str
    memo: Memo
    prefix: str = ""

    def translate(self, text: str, beams: int) -> dict[str, float]:
        """The likeliest translations, each with its log-probability."""

        def scored(_: Sequence[str]) -> list[dict[str, float]]:
            texts = list(dict.fromkeys(self._written([text], beams)))
            return [dict(zip(texts, self._scored([(text, new) for new in texts]), strict=True))]

        return self._recalled(f"{beams} beams", [text], scored)[0]

    def best(self, texts: Sequence[str]) -> list[str]:
        return self._recalled("best", texts, lambda batch: self._written(batch, 1))

    def log_probabilities(self, sources: Sequence[str], targets: Sequence[str]) -> list[float]:
        return self._recalled("score", list(zip(sources, targets, strict=True)), self._scored)

    def _recalled(
        self, kind: str, questions: Sequence[Question], work: Callable[[Sequence[Question]], list[Answer]]
    ) -> list[Answer]:
        def compute(missing: list[Question]) -> Iterator[dict[Question, bytes]]:
            missing.sort(key=lambda question: len(str(question)))
            for start in range(0, len(missing), _BATCH):
                answers = work(batch := missing[start : start + _BATCH])
                yield {
                    asked: json.dumps(answer).encode() for asked, answer in zip(batch, answers, strict=True)
                }

        salt = json.dumps(["translate", self.fingerprint, self.prefix, kind]).encode()
        stored = recall(self.memo, salt, {asked: json.dumps(asked).encode() for asked in questions}, compute)
        return [json.loads(stored[asked]) for asked in questions]

    def _written(self, texts: Sequence[str], beams: int) -> list[str]:
        import torch

        source = self.tokenizer([self.prefix + text for text in texts], **_AS_A_BATCH)
        # Each has a limit of its own, so that its batch does not change it.
        limits = (2 * source["attention_mask"].sum(dim=1) + 10).repeat_interleave(beams).tolist()
        with torch.inference_mode():
            written = self.model.generate(
                **source, num_beams=beams, num_return_sequences=beams, do_sample=False, max_length=max(limits)
            )
        cut = [ids[:limit] for ids, limit in zip(written, limits, strict=True)]
        return list(self.tokenizer.batch_decode(cut, skip_special_tokens=True))

    def _scored(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        import torch

        sources, targets = zip(*pairs, strict=True)
        source = self.tokenizer([self.prefix + text for text in sources], **_AS_A_BATCH)
        target = self.tokenizer(text_target=list(targets), **_AS_A_BATCH)
        with torch.inference_mode():
            logits = self.model(**source, labels=target["input_ids"]).logits
        tokens = logits.log_softmax(-1).gather(-1, target["input_ids"][..., None])[..., 0]
        totals: list[float] = (tokens * target["attention_mask"]).sum(-1).tolist()
        return totals


class Translators:
    """Loads each model once. `names` are those for out and back, where `{}` stands for the pivot."""

    def __init__(self, names: Sequence[str] | None, memo: Memo) -> None:
        self._names, self._memo = names, memo
        self._loaded: dict[str, Translator] = {}

    def through(self, pivot: str) -> tuple[Translator, Translator]:
        try:
            return self._pair(self._names or OPUS, pivot)
        except ModelError as error:
            if self._names:
                raise
            if pivot not in _T5_LANGUAGES:
                raise ModelError(f"No translation through {pivot!r}. Try de, fr or ro. {error}") from error
        warn(f"opus-mt cannot be loaded, so {STAND_INS[0]} translates out and {STAND_INS[1]} back.")
        return self._pair(STAND_INS, pivot)

    def _pair(self, names: Sequence[str], pivot: str) -> tuple[Translator, Translator]:
        out, back = (name.replace("{}", pivot) for name in names)
        return self._translator(out, "en", pivot), self._translator(back, pivot, "en")

    def _translator(self, name: str, source: str, target: str) -> Translator:
        from promptsearch.backends.checkpoints import load_seq2seq

        if name not in self._loaded:
            self._loaded[name] = Translator(*load_seq2seq(name, STAND_INS[0]), self._memo)
        if "t5" not in (translator := self._loaded[name]).model.config.model_type:
            return translator
        languages = (_T5_LANGUAGES.get(code, code) for code in (source, target))
        return replace(translator, prefix="translate {} to {}: ".format(*languages))
