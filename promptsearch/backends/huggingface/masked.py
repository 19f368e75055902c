"""The back end for Hugging Face masked language models."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self, TypeVar

import numpy as np
import torch

from promptsearch.backends.base import Ability, Scored
from promptsearch.backends.huggingface.answerwise import Answerwise, Rough, Text
from promptsearch.backends.huggingface.lens import Lens
from promptsearch.backends.huggingface.local import LOCAL_ABILITIES, summed
from promptsearch.backends.huggingface.masking import AnswerGroup, Layout, Masker
from promptsearch.backends.huggingface.output_layer import VECTORS_PER_READOUT, finite
from promptsearch.backends.huggingface.slot_forward import SlotForward
from promptsearch.backends.huggingface.soft_prompts.tuning import Exercise
from promptsearch.backends.huggingface.tokens import Ids
from promptsearch.backends.in_process import Options
from promptsearch.backends.recall import Memo, as_bytes, as_floats
from promptsearch.cloze import Cloze
from promptsearch.errors import ModelError
from promptsearch.records import Floats, Ints, Span

# A sentence of n tokens makes n masked copies, so they are made for a few sentences at a time.
_MASKED_TOKENS_AT_ONCE = 2_000_000
Item = TypeVar("Item")


class MaskedModel(Answerwise):
    """Scores an answer of k tokens by their mean log-probability under k masks, in one pass.

    The sum would be a probability, but under it a long answer hardly ever beats a short one.
    Only whole sentences are scored answer by answer.
    """

    abilities: frozenset[Ability] = LOCAL_ABILITIES | {
        "fill masks",
        "tune soft prompts",
        "debias",
        "give vectors",
        "show its layers",
    }

    _forward: SlotForward

    def __init__(self, model: Any, tokenizer: Any, options: Options) -> None:
        super().__init__(model, tokenizer, options)
        if options.style == "instruction":
            raise ModelError(f"{self.name} is a masked model, which takes no instructions. Drop --style.")
        self._masker = Masker(self._tokens, self._most_tokens)
        probes = [Cloze(" a a", 0, ()), Cloze("a a ", 4, ())]
        texts = [layout.texts()[0] for layout in self._masker.lay_out(probes, ("a",))]
        self._forward = SlotForward(
            model, self._masker.mask_id, texts, self._notes, shortcuts=self._takes_shortcuts
        )
        self._output = self._forward.output

    @property
    def takes_a_shortlist(self) -> bool:
        return self._scoring == "sentence"

    def count_texts(self, clozes: Sequence[Cloze], answers: tuple[str, ...]) -> list[int]:
        if self._scoring == "sentence":
            return super().count_texts(clozes, answers)
        return [len(layout.groups) for layout in self._masker.lay_out(clozes, answers)]

    def _score(self, clozes: Sequence[Cloze], answers: tuple[str, ...], memo: Memo) -> Iterator[Scored]:
        return (super()._score if self._scoring == "sentence" else self._score_slots)(clozes, answers, memo)

    def fill_blanks(self, texts: Sequence[Sequence[str]], memo: Memo) -> Floats:
        masked = [self._masker.around_blanks(pieces) for pieces in texts]
        current = self._current()
        vectors = current._vectors(masked, memo)
        stacked = torch.from_numpy(np.concatenate([vectors[text] for text in masked]))
        scores = _at(current._output.log_probabilities(stacked), self._word_ids).cpu().numpy()
        return scores.reshape(len(texts), -1, len(self._word_ids))

    def vectors(self, clozes: Sequence[Cloze], answers: tuple[str, ...], memo: Memo) -> Iterator[Scored]:
        layouts = self._masker.lay_out(clozes, answers)
        texts = [min(layout.texts(), key=len) for layout in layouts]
        vectors = self._with_vectors()._vectors(texts, memo)
        return (layout.cut.of(Scored(vectors[text][0])) for layout, text in zip(layouts, texts, strict=True))

    def debiased(self) -> Self:
        if self._scoring != "slot" or self._current()._output.name != "vectors":
            raise ModelError(
                f"Debiasing needs the vector that enters the output layer at the slot, which {self.name} "
                "does not give as it is. Drop --scoring=sentence or any hooks, or use --calibrate=null."
            )
        debiased = self.scored_by("slot")
        debiased._is_debiased = True
        return debiased

    def _exercise(self, cloze: Cloze, answer: str) -> Exercise:
        [layout] = self._masker.lay_out([cloze], (answer,))
        [ids], targets = layout.texts(), tuple(layout.groups[0].targets[:, 0].tolist())
        return Exercise(ids, slot := self._slot(ids), range(*slot), targets)

    def _slot(self, ids: Ids) -> Span:
        start = ids.index(self._masker.mask_id)
        return start, start + ids.count(self._masker.mask_id)

    def _differentiable(self, cloze: Cloze, answer: str) -> tuple[bytes, Callable[[], torch.Tensor]]:
        ids, _, _, targets = self._exercise(cloze, answer)

        def forward() -> torch.Tensor:
            batch = self._batch_of(ids)
            return summed(self._model(input_ids=batch).logits[batch == self._masker.mask_id], targets)

        return Text(targets, ids, 0).identity(), forward

    def _score_slots(self, clozes: Sequence[Cloze], answers: tuple[str, ...], memo: Memo) -> Iterator[Scored]:
        layouts = self._masker.lay_out(clozes, answers)
        vectors = self._vectors([text for layout in layouts for text in layout.texts()], memo)
        if self._is_debiased:
            vectors = self._without_bias(clozes, layouts, vectors, memo)
        masks = [sum(len(group.targets) for group in layout.groups) for layout in layouts]
        for block in _in_blocks(layouts, masks, VECTORS_PER_READOUT):
            yield from self._read_out(block, vectors, len(answers))

    def _by_layer(
        self, lens: Lens, clozes: Sequence[Cloze], answers: tuple[str, ...], memo: Memo
    ) -> Iterator[tuple[torch.Tensor, Floats]]:
        layouts = self._masker.lay_out(clozes, answers)
        found = self._vectors([text for layout in layouts for text in layout.texts()], memo)
        states = {text: own.reshape(len(own), *lens.score_shape, -1) for text, own in found.items()}
        scores = torch.zeros(len(layouts), *lens.score_shape, len(answers))
        # Rows that share their answers' tokens are read together.
        alike: dict[int, list[int]] = defaultdict(list)
        for line, layout in enumerate(layouts):
            alike[id(layout.groups)].append(line)
        for lines in alike.values():
            groups = layouts[lines[0]].groups
            for number, group in enumerate(groups):
                stacked = torch.from_numpy(
                    np.stack([states[layouts[line].texts()[number]] for line in lines])
                )
                parts = [
                    lens.of_tokens(stacked[:, mask], targets.tolist(), compete_alone=len(groups) == 1)
                    for mask, targets in enumerate(group.targets)
                ]
                for line, mean in zip(lines, torch.stack(parts).mean(dim=0), strict=True):
                    scores[line][:, group.answers] = mean
        return zip(scores, (states[min(layout.texts(), key=len)][0] for layout in layouts), strict=True)

    def _without_bias(
        self, clozes: Sequence[Cloze], layouts: list[Layout], vectors: dict[Ids, Floats], memo: Memo
    ) -> dict[Ids, Floats]:
        """Give h/|h| - b/|b| at the length of h, where b is h with the inputs masked (Xu et al. 2024)."""
        blanks = [self._masker.with_inputs_masked(*pair) for pair in zip(clozes, layouts, strict=True)]
        biases, debiased = self._vectors([text for blank in blanks for text in blank.texts()], memo), {}
        for layout, blank in zip(layouts, blanks, strict=True):
            first = blank.before.count(self._masker.mask_id)
            for text, blank_text in zip(layout.texts(), blank.texts(), strict=True):
                own, bias = vectors[text], biases[blank_text][first : first + len(vectors[text])]
                sizes = np.linalg.norm([own, bias], axis=2, keepdims=True)
                debiased[text] = own - bias * sizes[0] / sizes[1]
        return debiased

    def _compute_vectors(self, texts: list[Ids]) -> Iterator[dict[Ids, bytes]]:
        def run(batch: Sequence[Ids]) -> dict[Ids, bytes]:
            with self._steering(len(batch[0]), list(map(self._slot, batch))):
                rows = finite(self._forward.vectors(batch).float().cpu()).numpy()
            parts = np.split(rows, np.cumsum([text.count(self._masker.mask_id) for text in batch]))
            return {text: as_bytes(part) for text, part in zip(batch, parts, strict=False)}

        pads = self._forward.pads and self._soft is None
        return (self._batcher.snug if pads else self._batcher.by_length)(texts, len, run)

    def _vectors(self, texts: list[Ids], memo: Memo) -> dict[Ids, Floats]:
        """The vectors at each text's masks."""
        mask = self._masker.mask_id
        stored = self._recall(
            memo,
            self._forward.route,
            {text: np.array(text, "<u4").tobytes() for text in texts},
            lambda missing: self._spread(self._compute_vectors, sorted(missing, key=len)),
        )
        return {text: as_floats(value).reshape(text.count(mask), -1) for text, value in stored.items()}

    def _read_out(self, layouts: list[Layout], vectors: dict[Ids, Floats], answers: int) -> Iterator[Scored]:
        stacked = np.concatenate([vectors[text] for layout in layouts for text in layout.texts()])
        masks = self._output.log_probabilities(torch.from_numpy(stacked), unbiased=self._is_debiased)
        # Rows that share their answers' tokens are read together, on the model's device.
        users: dict[int, list[tuple[AnswerGroup, int, int]]] = defaultdict(list)
        first, table = 0, np.empty((len(layouts), answers), np.float32)
        for line, layout in enumerate(layouts):
            for group in layout.groups:
                users[id(group)].append((group, line, first))
                first += len(group.targets)
        for [group, *_], lines, firsts in (zip(*shared, strict=True) for shared in users.values()):
            parts = (
                _at(masks[torch.tensor(firsts) + at], targets) for at, targets in enumerate(group.targets)
            )
            for line, mean in zip(lines, torch.stack(list(parts)).mean(dim=0).cpu().numpy(), strict=True):
                table[line, group.answers] = mean
        for layout, scores in zip(layouts, table, strict=True):
            yield layout.cut.of(
                Scored(scores, has_unknown_tokens=self._tokens.unknown_id in layout.texts()[0])
            )

    def _lay_out(self, cloze: Cloze, answers: tuple[str, ...]) -> list[Text]:
        """A text's context has the word of each token after the opening. Demonstrations are not scored."""
        tokens = self._tokens
        if not tokens.tokenizer.is_fast:
            raise ModelError(
                "Whole sentences need a fast tokenizer, which knows the words. Use --scoring=slot."
            )
        cloze, answers = cloze.as_sentence(answers)
        [shown] = tokens.encode([cloze.text[: cloze.start].rstrip()])
        encoded = tokens.encode_with_words([cloze.before + answer + cloze.after for answer in answers])
        return [Text(words, tokens.opening + ids, len(tokens.opening + shown)) for ids, words in encoded]

    def _length(self, text: Text) -> int:
        return len(text.ids) + len(self._tokens.closing)

    def _run(self, texts: list[Text]) -> Iterator[dict[Text, torch.Tensor]]:
        ordered = sorted(texts, key=lambda text: len(text.ids))
        sizes = [len(text.ids) * (len(text.ids) - text.first) for text in ordered]
        for block in _in_blocks(ordered, sizes, _MASKED_TOKENS_AT_ONCE):
            yield from self._pseudo_log_likelihoods(block)

    def _pseudo_log_likelihoods(self, texts: list[Text]) -> Iterator[dict[Text, torch.Tensor]]:
        """Mask each token in turn, with the later pieces of its word.

        This is the measure of Kauf and Ivanova (2023), which BEAR uses.
        """
        # Sentences that differ in one word share the copy in which that word is masked whole.
        readers: dict[tuple[Ids, int], list[Text]] = defaultdict(list)
        for text in texts:
            for position in range(text.first, len(text.ids)):
                readers[self._masked_from(text, position), position].append(text)
        waiting = Counter(text for readings in readers.values() for text in readings)
        totals = dict.fromkeys(texts, 0.0)

        def run(batch: Sequence[tuple[Ids, int]]) -> list[tuple[Text, float]]:
            vectors = self._forward.vectors([ids for ids, _ in batch], [position for _, position in batch])
            asks = [
                (row, text, text.ids[copy[1]]) for row, copy in enumerate(batch) for text in readers[copy]
            ]
            rows, owners, targets = zip(*asks, strict=True)
            return list(zip(owners, self._output.of_targets(vectors, rows, targets).tolist(), strict=True))

        for scored in self._batcher.by_length(readers, lambda copy: len(copy[0]), run):
            for text, score in scored:
                totals[text] += score
                waiting[text] -= 1
            yield {text: torch.tensor(totals[text]) for text, _ in scored if not waiting[text]}

    def _masked_from(self, text: Text, position: int) -> Ids:
        words = text.context[position - len(self._tokens.opening) :]
        width = words.count(words[0])
        masks = (self._masker.mask_id,) * width
        return text.ids[:position] + masks + text.ids[position + width :] + self._tokens.closing

    def _rough(self, clozes: Sequence[Cloze], answers: tuple[str, ...], memo: Memo) -> Iterator[Rough]:
        none = np.zeros(len(answers), bool)
        return (Rough(scored, none) for scored in self._score_slots(clozes, answers, memo))

    def _count_shortlisted(self, cloze: Cloze, answers: tuple[str, ...], size: int) -> int:
        return len(self._masker.lay_out([cloze], answers)[0].groups) + size


def _in_blocks(items: list[Item], sizes: list[int], enough: int) -> Iterator[list[Item]]:
    """Cut the items into blocks, each of which ends as soon as its sizes add up to enough."""
    start = total = 0
    for end, size in enumerate(sizes, 1):
        total += size
        if total >= enough or end == len(items):
            yield items[start:end]
            start, total = end, 0


def _at(log_probabilities: torch.Tensor, tokens: Ints) -> torch.Tensor:
    columns = torch.from_numpy(tokens).to(log_probabilities.device)
    return log_probabilities.gather(1, columns.expand(len(log_probabilities), -1))
