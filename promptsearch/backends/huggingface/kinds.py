"""Which kind of language model a configuration describes."""

from collections.abc import Callable
from typing import Any, NamedTuple

import transformers

from promptsearch.backends.base import Backend
from promptsearch.backends.huggingface.causal import CausalModel
from promptsearch.backends.huggingface.local import Options
from promptsearch.backends.huggingface.masked import MaskedModel
from promptsearch.backends.huggingface.seq2seq import Seq2SeqModel
from promptsearch.errors import ModelError


class Kind(NamedTuple):
    backend: Callable[[Any, Any, Options], Backend]
    auto_class: Any
    model_classes: Any


_MASKED = Kind(MaskedModel, transformers.AutoModelForMaskedLM, transformers.MODEL_FOR_MASKED_LM_MAPPING)
_CAUSAL = Kind(CausalModel, transformers.AutoModelForCausalLM, transformers.MODEL_FOR_CAUSAL_LM_MAPPING)
_SEQ2SEQ = Kind(
    Seq2SeqModel, transformers.AutoModelForSeq2SeqLM, transformers.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING
)


def kind_of(name: str, config: Any, model: Any = None) -> Kind:
    """BERT's family has a causal class too, which is meant only if the configuration says `is_decoder`."""
    if getattr(config, "is_encoder_decoder", False):
        kind = _SEQ2SEQ
    elif type(config) in _MASKED.model_classes and not getattr(config, "is_decoder", False):
        kind = _MASKED
    else:
        kind = _CAUSAL
    if type(config) not in kind.model_classes or not (
        model is None or isinstance(model, kind.model_classes[type(config)])
    ):
        raise ModelError(
            f"{name} is not a language model with its head. Use one that AutoModelForMaskedLM, "
            "AutoModelForCausalLM or AutoModelForSeq2SeqLM loads."
        )
    return kind
