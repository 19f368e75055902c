"""T5 fills the gaps of several texts with the same words."""

import json
from collections.abc import Sequence
from itertools import pairwise

from promptsearch.backends.recall import Memo, recall
from promptsearch.errors import ModelError

GAP = "\0"
_MOST_TOKENS_PER_GAP = 7


class SpanFiller:
    def __init__(self, name: str, memo: Memo) -> None:
        from promptsearch.backends.checkpoints import load_seq2seq

        self._memo = memo
        self._model, self._tokenizer, self._fingerprint = load_seq2seq(name, "google-t5/t5-base")
        if _sentinel(0) not in self._tokenizer.get_vocab():
            raise ModelError(f"{name} was not trained to fill spans. Name a T5, such as google-t5/t5-base.")

    def fill(self, texts: Sequence[str], gaps: int, beams: int) -> list[list[str]]:
        """Give the likeliest fillings, each with a span for each `GAP`. The texts count as one query."""
        asked = json.dumps([list(texts), gaps, beams]).encode()
        stored = recall(
            self._memo,
            f"fill spans {self._fingerprint}".encode(),
            {asked: asked},
            lambda _: [{asked: json.dumps(self._filled(texts, gaps, beams)).encode()}],
        )
        return list(json.loads(stored[asked]))

    def _filled(self, texts: Sequence[str], gaps: int, beams: int) -> list[list[str]]:
        import torch

        marks = [self._tokenizer.convert_tokens_to_ids(_sentinel(number)) for number in range(gaps + 1)]
        barred = list({*self._tokenizer.all_special_ids} - set(marks))

        def shared(written: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
            # With the same scores in every text, the texts' beams stay alike.
            mean = scores.view(len(texts), beams, -1).mean(dim=0)
            mean[:, barred] = -torch.inf
            return mean.repeat(len(texts), 1)

        marked = list(texts)
        for number in range(gaps):
            marked = [text.replace(GAP, _sentinel(number), 1) for text in marked]
        source = self._tokenizer(marked, padding=True, return_tensors="pt", return_token_type_ids=False)
        with torch.inference_mode():
            written = self._model.generate(
                **source,
                logits_processor=[shared],
                num_beams=beams,
                num_return_sequences=beams,
                do_sample=False,
                eos_token_id=marks[-1],
                max_new_tokens=1 + gaps * (_MOST_TOKENS_PER_GAP + 1),
            )
        fillings = []
        for ids in written[:beams].tolist():
            places = [ids.index(mark) for mark in marks if mark in ids]
            if len(places) == len(marks) and places == sorted(places):
                spans = (ids[start + 1 : end] for start, end in pairwise(places))
                fillings.append([self._tokenizer.decode(span, skip_special_tokens=True) for span in spans])
        return fillings


def _sentinel(number: int) -> str:
    return f"<extra_id_{number}>"
