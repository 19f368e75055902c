"""DeBERTa projects all its relative positions in each layer, which on short texts is most of its work."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from promptsearch.backends.huggingface.output_layer import lock_of


@contextmanager
def positions_within(model: Any, tokens: int) -> Iterator[None]:
    """Show it only the distances that occur among so many tokens. The logits stay the same."""
    if model.config.model_type != "deberta-v2" or not model.base_model.encoder.relative_attention:
        yield
        return
    encoder = model.base_model.encoder
    attentions = [layer.attention.self for layer in encoder.layer]
    with lock_of(model):
        whole = attentions[0].pos_ebd_size
        span = min(tokens, whole)
        needed = encoder.get_rel_embedding()[whole - span : whole + span]
        encoder.get_rel_embedding = lambda: needed
        for attention in attentions:
            attention.pos_ebd_size = span
        try:
            yield
        finally:
            del encoder.get_rel_embedding
            for attention in attentions:
                attention.pos_ebd_size = whole
