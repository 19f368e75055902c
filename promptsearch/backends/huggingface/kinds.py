"""Which kind of model a configuration describes."""

from collections.abc import Callable
from typing import Any, NamedTuple

import transformers

from promptsearch.backends.base import Backend
from promptsearch.backends.huggingface.causal import CausalModel, PermutationModel
from promptsearch.backends.huggingface.comparing.entailment import EntailmentModel, entailment_class
from promptsearch.backends.huggingface.masked import MaskedModel
from promptsearch.backends.huggingface.seq2seq import Seq2SeqModel
from promptsearch.backends.in_process import Options
from promptsearch.errors import ModelError


class Kind(NamedTuple):
    backend: Callable[[Any, Any, Options], Backend]
    auto_class: Any
    model_classes: Any


_MASKED = Kind(MaskedModel, transformers.AutoModelForMaskedLM, transformers.MODEL_FOR_MASKED_LM_MAPPING)
_CAUSAL = Kind(CausalModel, transformers.AutoModelForCausalLM, transformers.MODEL_FOR_CAUSAL_LM_MAPPING)
# Such as Mistral 3. Given no image, it is a causal model.
_ALSO_FOR_IMAGES = Kind(
    CausalModel, transformers.AutoModelForImageTextToText, transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
)
_SEQ2SEQ = Kind(
    Seq2SeqModel, transformers.AutoModelForSeq2SeqLM, transformers.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING
)
_ENTAILMENT = Kind(
    EntailmentModel,
    transformers.AutoModelForSequenceClassification,
    transformers.MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING,
)
_PERMUTATION = _CAUSAL._replace(backend=PermutationModel)


def kind_of(name: str, config: Any, model: Any = None) -> Kind:
    """BERT's family has a causal class too, which is meant only if the configuration says `is_decoder`."""
    model = model.get_base_model() if hasattr(model, "get_base_model") else model  # Inside PEFT's wrapper.
    classes = [type(model).__name__] if model is not None else getattr(config, "architectures", None) or ()
    classifies = any(own.endswith("SequenceClassification") for own in classes)
    if classifies and entailment_class(config) is not None:
        kind = _ENTAILMENT
    elif classifies and config.num_labels == 1:
        raise ModelError(
            f"{name} is a CrossEncoder, which only ranks pairs of texts. Choose an embedding model, or a "
            "classifier with the label 'entailment'."
        )
    elif getattr(config, "model_type", None) == "xlnet":
        kind = _PERMUTATION
    elif getattr(config, "is_encoder_decoder", False):
        kind = _SEQ2SEQ
    elif type(config) in _MASKED.model_classes and not getattr(config, "is_decoder", False):
        kind = _MASKED
    elif type(config) in _ALSO_FOR_IMAGES.model_classes and not _fits(_CAUSAL, config, model):
        kind = _ALSO_FOR_IMAGES
    else:
        kind = _CAUSAL
    if not _fits(kind, config, model):
        raise ModelError(
            f"{name} is not a language model with its head. Use one that AutoModelForMaskedLM, "
            "AutoModelForCausalLM or AutoModelForSeq2SeqLM loads, a classifier with the label 'entailment', "
            "or an embedding model of sentence-transformers."
        )
    return kind


def as_run(model: Any) -> Any:
    """Give a compiled model's original, since batches of many shapes would each be compiled anew."""
    if getattr(getattr(model, "active_peft_config", None), "is_prompt_learning", False):
        raise ModelError("PEFT's virtual tokens would shift every position. Use LoRA, or --soft-prompt.")
    return next(model.children()) if type(model).__name__ == "OptimizedModule" else model


def _fits(kind: Kind, config: Any, model: Any) -> bool:
    return type(config) in kind.model_classes and (
        model is None or isinstance(model, kind.model_classes[type(config)])
    )
