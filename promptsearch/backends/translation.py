"""Translation out of English and back, with probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from promptsearch.backends.loading import load_seq2seq
from promptsearch.errors import ModelError, warn

OPUS = ("Helsinki-NLP/opus-mt-en-{}", "Helsinki-NLP/opus-mt-{}-en")
STAND_INS = ("google-t5/t5-small", "google/flan-t5-base")
# The languages that T5 was trained to translate into.
_T5_LANGUAGES = {"en": "English", "de": "German", "fr": "French", "ro": "Romanian"}


@dataclass(frozen=True)
class Translator:
    """One direction. T5 is told which by a prefix."""

    model: Any
    tokenizer: Any
    prefix: str

    def translate(self, text: str, beams: int) -> dict[str, float]:
        """The likeliest translations, each with its log-probability."""
        texts = list(dict.fromkeys(self._written([text], beams)))
        return dict(zip(texts, self.log_probabilities([text] * len(texts), texts), strict=True))

    def best(self, texts: Sequence[str]) -> list[str]:
        return self._written(texts, 1)

    def _written(self, texts: Sequence[str], beams: int) -> list[str]:
        import torch

        options = {"padding": True, "return_tensors": "pt", "return_token_type_ids": False}
        source = self.tokenizer([self.prefix + text for text in texts], **options)
        # Each has a limit of its own, so that its batch does not change it.
        limits = (2 * source["attention_mask"].sum(dim=1) + 10).repeat_interleave(beams).tolist()
        with torch.inference_mode():
            written = self.model.generate(
                **source, num_beams=beams, num_return_sequences=beams, do_sample=False, max_length=max(limits)
            )
        cut = [ids[:limit] for ids, limit in zip(written, limits, strict=True)]
        return list(self.tokenizer.batch_decode(cut, skip_special_tokens=True))

    def log_probabilities(self, sources: Sequence[str], targets: Sequence[str]) -> list[float]:
        import torch

        options = {"padding": True, "return_tensors": "pt", "return_token_type_ids": False}
        source = self.tokenizer([self.prefix + text for text in sources], **options)
        target = self.tokenizer(text_target=list(targets), **options)
        with torch.inference_mode():
            logits = self.model(**source, labels=target["input_ids"]).logits
        tokens = logits.log_softmax(-1).gather(-1, target["input_ids"][..., None])[..., 0]
        totals: list[float] = (tokens * target["attention_mask"]).sum(-1).tolist()
        return totals


class Translators:
    """Loads each model once. `names` are those for out and back, where `{}` stands for the pivot."""

    def __init__(self, names: Sequence[str] | None) -> None:
        self._names = names
        self._loaded: dict[str, tuple[Any, Any]] = {}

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
        if name not in self._loaded:
            self._loaded[name] = load_seq2seq(name, STAND_INS[0])
        model, tokenizer = self._loaded[name]
        if "t5" not in model.config.model_type:
            return Translator(model, tokenizer, "")
        languages = (_T5_LANGUAGES.get(code, code) for code in (source, target))
        return Translator(model, tokenizer, "translate {} to {}: ".format(*languages))
