"""A causal model's forward pass over a tree of tokens, so that no prefix is computed twice.

The nodes go in as one sequence, each with its depth for a position, and a mask that shows it only its
ancestors. That is tried against a plain pass first. A model that it does not suit, and a text longer than
a model's attention window, run in plain batches, and are continued with the model's own cache.
"""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from transformers import DynamicCache

from promptsearch.backends.huggingface.answerwise import Text
from promptsearch.backends.huggingface.batching import Batcher
from promptsearch.backends.huggingface.decoding import Writer
from promptsearch.backends.huggingface.output_layer import OutputLayer, agrees, device_of
from promptsearch.backends.huggingface.tokens import Ids, shared_prefix
from promptsearch.backends.notes import Notes
from promptsearch.records import Bools, Ints

Past = list[tuple[Tensor, Tensor]]
"""Each layer's keys and values."""

# The name differs by architecture, and by the version of transformers.
_CACHES = ("cache", "past_key_values", "cache_params")
_WINDOWS = ("sliding_window", "window_size", "attention_chunk_size")
# Attention within a pass grows with the square of its nodes, nearly all of it masked.
_SHARE_OF_A_BATCH = 4
_MOST_NODES = 2048
_MOST_PROMPTS = 64


class TokenTree:
    """Texts as a tree of tokens, in which a prefix that they share stands once.

    Nodes are numbered depth first. `paths` has each text's nodes.

    >>> tree = TokenTree([(5, 6, 7), (5, 8), (5, 6)])
    >>> tree.tokens.tolist(), tree.paths, tree.sees(np.array([3]), np.arange(4)).tolist()
    ([5, 6, 7, 8], [[0, 1, 2], [0, 3], [0, 1]], [[True, False, False, True]])
    """

    def __init__(self, texts: Sequence[Ids]) -> None:
        tokens: list[int] = []
        depths: list[int] = []
        ends: dict[int, int] = {}
        self.paths: list[list[int]] = [[] for _ in texts]
        path: list[int] = []
        previous: Ids = ()
        for number in sorted(range(len(texts)), key=texts.__getitem__):
            text = texts[number]
            shared = shared_prefix(previous, text)
            ends |= dict.fromkeys(path[shared:], len(tokens))
            path = path[:shared] + list(range(len(tokens), len(tokens) + len(text) - shared))
            tokens += text[shared:]
            depths += range(shared, len(text))
            self.paths[number], previous = path, text
        self.first_text = len(min(texts))
        """How many nodes the first text has. They come first."""
        self.tokens, self.depths = np.array(tokens), np.array(depths)
        self._ends = np.array([ends.get(node, len(tokens)) for node in range(len(tokens))])

    def __len__(self) -> int:
        return len(self.tokens)

    def sees(self, nodes: Ints, others: Ints) -> Bools:
        """For each node, which of the others are itself or its ancestors."""
        seen: Bools = (others <= nodes[:, None]) & (nodes[:, None] < self._ends[others])
        return seen


class _Trunk:
    """The keys and values of the last tree's first text. A predictor's next row begins alike."""

    def __init__(self) -> None:
        self._salt = b""
        self._kept: tuple[Ids, Past] = (), []

    def under(self, salt: bytes) -> None:
        """Forget them if the model has changed."""
        if salt != self._salt:
            self._salt, self._kept = salt, ((), [])

    def start_of(self, tree: TokenTree, most: int) -> tuple[int, Past]:
        """Give how many of the tree's first nodes are known, and their keys and values."""
        tokens, past = self._kept
        known = shared_prefix(tokens, tree.tokens[: min(most, tree.first_text)].tolist())
        return known, _first(past, known)

    def keep(self, tree: TokenTree, nodes: int, past: Past) -> None:
        """`past` has the tree's first so many nodes."""
        known = min(nodes, tree.first_text)
        copied = [(keys.clone(), values.clone()) for keys, values in _first(past, known)]
        self._kept = tuple(tree.tokens[:known].tolist()), copied


def _first(past: Past, nodes: int) -> Past:
    return [(keys[:, :, :nodes], values[:, :, :nodes]) for keys, values in past] if nodes else []


class TreeForward:
    """`probe` is any four tokens."""

    def __init__(
        self, model: Any, batcher: Batcher, most_tokens: int, probe: Ids, notes: Notes, *, shortcuts: bool
    ) -> None:
        self._model = model
        self._batcher = batcher
        self.output = OutputLayer.checked(model, notes, shortcuts=shortcuts, input_ids=self._tensor([probe]))
        config = model.config.get_text_config()
        windows = [getattr(config, name, None) for name in _WINDOWS]
        # Beyond this length, Phi-3 encodes all positions anew, so that a prefix has other keys.
        rope = getattr(config, "rope_parameters", None) or {}
        is_long = rope.get("rope_type") == "longrope"
        self.encoded_anew_beyond = rope.get("original_max_position_embeddings") if is_long else None
        windows.append(self.encoded_anew_beyond)
        # Some models mask by a token's place in the pass, which therefore must stay within their limits.
        self._span = min(
            [most_tokens, *(window for window in windows if isinstance(window, int) and window > 0)]
        )
        self.trunk = _Trunk()
        self.shares_prefixes = shortcuts and notes.recall("shares prefixes", lambda: self._suits_trees(probe))
        self._probe, self._notes, self._takes_shortcuts = probe, notes, shortcuts

    def through(self, output: OutputLayer) -> Self:
        """Give the same passes, read by another output layer."""
        other = copy.copy(self)
        other.output = output
        return other

    def read(self, texts: list[Text]) -> Iterator[dict[Text, Tensor]]:
        shared, apart = self._split(texts, 0)
        if shared:
            yield from self._read_tree(shared)
        yield from self._batcher.by_length(apart, lambda text: len(text.inputs), self.read_plain)

    def write(
        self, prompts: list[Text], most: int, work: Callable[[Sequence[Text], Writer], dict[Text, bytes]]
    ) -> Iterator[dict[Text, bytes]]:
        def fitting(rest: Sequence[Text], tokens: int) -> int:
            sizes = (
                len(text.ids) - (shared_prefix(text.ids, rest[number - 1].ids) if number else 0) + most
                for number, text in enumerate(islice(rest, _MOST_PROMPTS))
            )
            return int((np.cumsum(list(sizes)) <= min(self._span, 2 * tokens, 2 * _MOST_NODES)).sum())

        shared, apart = self._split(prompts, most)
        yield from self._batcher.run(
            sorted(shared), fitting, lambda batch: work(batch, _TreeWriter(self, batch))
        )
        writer = _CachingWriter if apart and self._keeps_a_cache else _PlainWriter
        yield from self._batcher.by_length(
            apart, lambda text: len(text.ids) + most, lambda batch: work(batch, writer(self, batch))
        )

    def plain(self, texts: Sequence[Ids]) -> Tensor:
        ids = self._tensor(texts)
        return self.output.run(input_ids=ids, attention_mask=torch.ones_like(ids), use_cache=False)[0]

    def continued(self, texts: Sequence[Ids], cache: Mapping[str, Any]) -> tuple[Tensor, dict[str, Any]]:
        """Read tokens after those in the model's own cache. Give each row's last vector, and that cache."""
        ids = self._tensor(texts)
        inputs = cache or {"attention_mask": torch.ones_like(ids)}
        vectors, output = self.output.run(input_ids=ids, use_cache=True, **inputs)
        return vectors[:, -1], {name: value for name, value in output.items() if name in _CACHES}

    @torch.inference_mode()
    def extend(self, past: Past, tokens: Ints, positions: Ints, visible: Bools) -> tuple[Tensor, Past]:
        """Run new tokens. `visible` has a line for each, and a column for each old and new one."""
        cache = DynamicCache()
        for layer, (keys, values) in enumerate(past):
            cache.update(keys, values, layer)
        hidden = ~torch.from_numpy(visible).to(device_of(self._model))
        mask = torch.zeros_like(hidden, dtype=self._model.dtype)
        vectors, _ = self.output.run(
            input_ids=self._tensor(tokens)[None],
            position_ids=self._tensor(positions)[None],
            attention_mask=mask.masked_fill_(hidden, torch.finfo(mask.dtype).min)[None, None],
            use_cache=True,
            **{self.output.cache_name: cache},
        )
        return vectors[0], [(keys, values) for keys, values, *_ in cache]

    def _split(self, texts: list[Text], room: int) -> tuple[list[Text], list[Text]]:
        limit = self._span - room if self.shares_prefixes else 0
        return [text for text in texts if len(text.ids) <= limit], [
            text for text in texts if len(text.ids) > limit
        ]

    def _read_tree(self, texts: list[Text]) -> Iterator[dict[Text, Tensor]]:
        tree = TokenTree([text.inputs for text in texts])
        asks = [
            (node, number, target)
            for number, (text, path) in enumerate(zip(texts, tree.paths, strict=True))
            for node, target in zip(path[text.first - 1 :], text.ids[text.first :], strict=False)
        ]
        nodes, owners, targets = np.array(sorted(asks), int).reshape(-1, 3).T
        lasts = np.array([path[-1] for path in tree.paths])
        totals = torch.zeros((len(texts), *self.output.score_shape), dtype=torch.float64)
        first_read = int(min(lasts.min(), nodes.min(initial=len(tree))))
        for chunk, vectors in self._walk(tree, first_read):
            inside = slice(*np.searchsorted(nodes, [chunk[0], chunk[-1] + 1]))
            scores = self.output.of_targets(
                vectors, (nodes[inside] - chunk[0]).tolist(), targets[inside].tolist()
            )
            totals.index_add_(0, torch.from_numpy(owners[inside]), scores.double())
            yield {
                texts[number]: vectors[lasts[number] - chunk[0]].float().cpu()
                if texts[number].wants_vector
                else totals[number].float()
                for number in np.flatnonzero((lasts >= chunk[0]) & (lasts <= chunk[-1]))
            }

    def _walk(
        self, tree: TokenTree, first_read: int = 0, most: int = _MOST_NODES
    ) -> Iterator[tuple[Ints, Tensor]]:
        """Give the nodes' vectors, a chunk at a time. Only the next node's ancestors are kept in between."""
        known, past = self.trunk.start_of(tree, first_read)
        ancestors = np.arange(known)

        def fitting(rest: Sequence[int], tokens: int) -> int:
            return min(tokens // _SHARE_OF_A_BATCH, most, self._span - len(ancestors))

        def run(batch: Sequence[int]) -> tuple[Ints, Tensor]:
            nonlocal past, ancestors
            chunk = np.array(batch)
            columns = np.concatenate([ancestors, chunk])
            vectors, whole = self.extend(
                past, tree.tokens[chunk], tree.depths[chunk], tree.sees(chunk, columns)
            )
            if chunk[0] < tree.first_text:
                self.trunk.keep(tree, len(columns), whole)
            kept = np.flatnonzero(tree.sees(chunk[-1:] + 1, columns))
            past = [(keys[:, :, kept], values[:, :, kept]) for keys, values in whole] if len(kept) else []
            ancestors = columns[kept]
            return chunk, vectors

        return self._batcher.run(range(known, len(tree)), fitting, run)

    def read_plain(self, texts: Sequence[Text]) -> dict[Text, Tensor]:
        read = {}
        for text, vectors in zip(texts, self.plain([text.inputs for text in texts]), strict=True):
            rows = range(text.first - 1, len(text.ids) - 1)
            total = self.output.of_targets(vectors, rows, text.ids[text.first :]).sum(dim=0)
            read[text] = vectors[-1].float().cpu() if text.wants_vector else total
        return read

    def _suits_trees(self, probe: Ids) -> bool:
        a, b, c, d = probe
        texts = [(a, b, c, d), (a, b, d, a), (a, c, b, b), (d, c, a, b)]
        tree = TokenTree(texts)

        def through_the_tree() -> Tensor:
            vectors = torch.cat([tensor for _, tensor in self._walk(tree, most=5)])
            return self.output.logits(vectors[torch.tensor(tree.paths)])

        def placed_at(*positions: int) -> Tensor:
            return self.extend([], np.array(probe), np.array(positions), np.tri(4, dtype=bool))[0]

        precision = self._model.dtype
        # In half precision, a model that ignores positions, as with ALiBi, can pass the first check.
        return agrees(through_the_tree, self.output.logits(self.plain(texts)), precision) and not torch.equal(
            placed_at(0, 1, 2, 3), placed_at(3, 0, 0, 1)
        )

    @cached_property
    def _keeps_a_cache(self) -> bool:
        return self._takes_shortcuts and self._notes.recall("keeps a cache", self._suits_its_cache)

    def _suits_its_cache(self) -> bool:
        a, b, c, d = self._probe
        writer = _CachingWriter(self, [Text((), ids, 0) for ids in [(a, b), (c, d), (d, a)]])

        def through_the_cache() -> Tensor:
            writer.start()
            writer.advance([0, 2], [c, b])
            return self.output.logits(writer.advance([0, 1], [d, c]))

        expected = self.output.logits(self.plain([(a, b, c, d), (d, a, b, c)])[:, -1])
        return agrees(through_the_cache, expected, self._model.dtype)

    def _tensor(self, values: Sequence[Ids] | Ints) -> Tensor:
        return torch.tensor(values, device=device_of(self._model))


class _TreeWriter:
    def __init__(self, forward: TreeForward, prompts: Sequence[Text]) -> None:
        self._forward = forward
        self._tree = TokenTree([prompt.ids for prompt in prompts])
        self._past: Past = []
        self._lasts = np.array([path[-1] for path in self._tree.paths])
        self._visible = self._tree.sees(self._lasts, np.arange(len(self._tree)))

    def start(self) -> Tensor:
        tree, trunk, nodes = self._tree, self._forward.trunk, np.arange(len(self._tree))
        known, past = trunk.start_of(tree, int(self._lasts.min()))
        new = nodes[known:]
        vectors, self._past = self._forward.extend(
            past, tree.tokens[new], tree.depths[new], tree.sees(new, nodes)
        )
        trunk.keep(tree, len(tree), self._past)
        return vectors[self._lasts - known]

    def advance(self, kept: Sequence[int], tokens: Sequence[int]) -> Tensor:
        seen = self._visible[list(kept)]
        self._visible = np.hstack([seen, np.eye(len(kept), dtype=bool)])
        vectors, self._past = self._forward.extend(
            self._past, np.array(tokens), seen.sum(axis=1), self._visible
        )
        return vectors


class _PlainWriter:
    """Reads the whole text again for each token, which any architecture can."""

    def __init__(self, forward: TreeForward, prompts: Sequence[Text]) -> None:
        self._forward = forward
        self._texts = [prompt.ids for prompt in prompts]

    def start(self) -> Tensor:
        return self._forward.plain(self._texts)[:, -1]

    def advance(self, kept: Sequence[int], tokens: Sequence[int]) -> Tensor:
        self._texts = [(*self._texts[row], token) for row, token in zip(kept, tokens, strict=True)]
        return self.start()


class _CachingWriter(_PlainWriter):
    """Reads each token once, with what the model keeps of the earlier ones: keys and values, or a state."""

    def start(self) -> Tensor:
        vectors, self._cache = self._forward.continued(self._texts, {})
        return vectors

    def advance(self, kept: Sequence[int], tokens: Sequence[int]) -> Tensor:
        if len(self._texts[0]) == self._forward.encoded_anew_beyond:
            return super().advance(kept, tokens)
        if len(kept) < len(self._texts):
            [cache] = self._cache.values()
            with torch.inference_mode():
                cache.reorder_cache(torch.tensor(kept))
        self._texts = [(*self._texts[row], token) for row, token in zip(kept, tokens, strict=True)]
        vectors, self._cache = self._forward.continued([(token,) for token in tokens], self._cache)
        return vectors
