"""A sentence's pseudo-log-likelihood: each token masked in turn, with the later pieces of its word.

This is the measure of Kauf and Ivanova (2023), which BEAR uses.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import torch

from promptsearch.backends.huggingface.answerwise import Text
from promptsearch.backends.huggingface.batching import Batcher
from promptsearch.backends.huggingface.slot_forward import SlotForward
from promptsearch.backends.huggingface.tokens import Ids, Tokens
from promptsearch.errors import ModelError
from promptsearch.template import Cloze

# A sentence of n tokens makes n masked copies, so they are made for a few sentences at a time.
_MASKED_TOKENS_AT_ONCE = 2_000_000


def lay_out_sentences(tokens: Tokens, cloze: Cloze, answers: tuple[str, ...]) -> list[Text]:
    """A text's context has the word of each token after the opening. Demonstrations are read, not scored."""
    if not tokens.tokenizer.is_fast:
        raise ModelError("Whole sentences need a fast tokenizer, which knows the words. Use --scoring=slot.")
    cloze, answers = cloze.as_sentence(answers)
    [shown] = tokens.encode([cloze.text[: cloze.start].rstrip()])
    encoded = tokens.encode_with_words([cloze.before + answer + cloze.after for answer in answers])
    return [Text(words, tokens.opening + ids, len(tokens.opening + shown)) for ids, words in encoded]


def pseudo_log_likelihoods(
    texts: list[Text], tokens: Tokens, forward: SlotForward, batcher: Batcher
) -> Iterator[dict[Text, torch.Tensor]]:
    group: list[Text] = []
    size = 0
    for number, text in enumerate(sorted(texts, key=lambda text: len(text.ids)), 1):
        group.append(text)
        size += len(text.ids) * (len(text.ids) - text.first)
        if size >= _MASKED_TOKENS_AT_ONCE or number == len(texts):
            yield from _score(group, tokens, forward, batcher)
            group, size = [], 0


def _score(
    texts: list[Text], tokens: Tokens, forward: SlotForward, batcher: Batcher
) -> Iterator[dict[Text, torch.Tensor]]:
    # Sentences that differ in one word share the copy in which that word is masked whole.
    readers: dict[tuple[Ids, int], list[Text]] = defaultdict(list)
    for text in texts:
        for position in range(text.first, len(text.ids)):
            readers[_masked(text, position, tokens), position].append(text)
    waiting = Counter(text for readings in readers.values() for text in readings)
    totals = dict.fromkeys(texts, 0.0)

    def run(batch: Sequence[tuple[Ids, int]]) -> list[tuple[Text, float]]:
        vectors = forward.vectors([ids for ids, _ in batch], [position for _, position in batch])
        asks = [(row, text, text.ids[copy[1]]) for row, copy in enumerate(batch) for text in readers[copy]]
        rows, owners, targets = zip(*asks, strict=True)
        return list(zip(owners, forward.output.of_targets(vectors, rows, targets).tolist(), strict=True))

    for scored in batcher.by_length(readers, lambda copy: len(copy[0]), run):
        for text, score in scored:
            totals[text] += score
            waiting[text] -= 1
        yield {text: torch.tensor(totals[text]) for text, _ in scored if not waiting[text]}


def _masked(text: Text, position: int, tokens: Tokens) -> Ids:
    words = text.context[position - len(tokens.opening) :]
    width = words.count(words[0])
    masks: Ids = (tokens.tokenizer.mask_token_id,) * width
    return text.ids[:position] + masks + text.ids[position + width :] + tokens.closing
