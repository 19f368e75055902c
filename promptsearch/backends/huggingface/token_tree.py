"""Texts as a tree of tokens, in which a prefix that they share stands once."""

from collections.abc import Sequence

import numpy as np

from promptsearch.backends.huggingface.tokens import Ids, shared_prefix
from promptsearch.records import Bools, Ints


class TokenTree:
    """Nodes are numbered depth first. `paths` has each text's nodes.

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
