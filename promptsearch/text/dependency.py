"""The path between two mentions in a dependency tree."""

from collections.abc import Sequence

from promptsearch.records import Span, Token


def path_stretch(tokens: Sequence[Token], one: Span, other: Span) -> Span | None:
    """From the leftmost to the rightmost word of the mentions and the shortest path between their heads."""
    import networkx as nx  # Not for a run whose mining is cached.

    tree = nx.Graph()
    tree.add_edges_from((index, token.head) for index, token in enumerate(tokens))
    heads = [_head(tokens, mention) for mention in (one, other)]
    if None in heads or not nx.has_path(tree, *heads):
        return None
    spans = [
        one,
        other,
        *((tokens[index].start, tokens[index].end) for index in nx.shortest_path(tree, *heads)),
    ]
    return min(start for start, _ in spans), max(end for _, end in spans)


def _head(tokens: Sequence[Token], mention: Span) -> int | None:
    """The mention's last word that no other of its words governs."""
    inside = [
        index for index, token in enumerate(tokens) if token.start < mention[1] and token.end > mention[0]
    ]
    return next((i for i in reversed(inside) if tokens[i].head == i or tokens[i].head not in inside), None)
