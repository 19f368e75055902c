"""Tiny random models, one for each family of tokenizer and each route through a model."""

import json
import string
from pathlib import Path

import torch
import transformers
from safetensors.torch import load_file
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

from tests.support import CITIES

WORDS = [*CITIES, *"New York Delhi It was is in the of town lies near great awful foot ball football".split()]  # noqa: SIM905
CHARACTERS = string.ascii_letters + string.digits + string.punctuation
MOST_TOKENS = 64
_SPECIAL = {
    "cls_token": "<s>",
    "pad_token": "<pad>",
    "sep_token": "</s>",
    "unk_token": "<unk>",
    "mask_token": "<mask>",
}
_BERT_SPECIAL = {
    "cls_token": "[CLS]",
    "pad_token": "[PAD]",
    "sep_token": "[SEP]",
    "unk_token": "[UNK]",
    "mask_token": "[MASK]",
}


def _wrap(tokenizer, special):
    first, last = special["cls_token"], special["sep_token"]
    tokenizer.post_processor = processors.TemplateProcessing(
        single=f"{first} $A {last}",
        special_tokens=[(each, tokenizer.token_to_id(each)) for each in (first, last)],
    )
    return transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **special)


def word_piece(lowercase=False):
    words = [word.lower() for word in WORDS] if lowercase else WORDS
    pieces = [*_BERT_SPECIAL.values(), *words, *CHARACTERS, *("##" + each for each in [*CHARACTERS, "ball"])]
    vocabulary = {piece: index for index, piece in enumerate(dict.fromkeys(pieces))}
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=lowercase)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.decoder = decoders.WordPiece()
    return _wrap(tokenizer, _BERT_SPECIAL)


def byte_bpe():
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        special_tokens=list(_SPECIAL.values()),
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator([*WORDS, *(" " + word for word in [*WORDS, ".", "a"])], trainer)
    return _wrap(tokenizer, _SPECIAL)


def sentence_piece():
    pieces = [(each, 0.0) for each in _SPECIAL.values()] + [("▁" + word, -1.0) for word in [*WORDS, "."]]
    tokenizer = Tokenizer(models.Unigram(pieces + [(each, -5.0) for each in ["▁", *CHARACTERS]], unk_id=3))
    tokenizer.normalizer = normalizers.Replace(Regex(r"\s+"), " ")
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.decoder = decoders.Metaspace()
    return _wrap(tokenizer, _SPECIAL)


# The architecture, its tokenizer, and the settings in which it differs.
FAMILIES = {
    "bert": (word_piece, {}),
    "roberta": (byte_bpe, {"max_position_embeddings": MOST_TOKENS + 2}),
    "xlm-roberta": (sentence_piece, {"max_position_embeddings": MOST_TOKENS + 2}),
    "distilbert": (lambda: word_piece(lowercase=True), {"hidden_dim": 32}),
    "modernbert": (byte_bpe, {"bos_token_id": 0, "cls_token_id": 0, "eos_token_id": 2, "sep_token_id": 2}),
    "albert": (sentence_piece, {"embedding_size": 8}),
    "mobilebert": (word_piece, {"embedding_size": 8, "intra_bottleneck_size": 8}),
}


def _for_writing(tokenizer, around, **special):
    """The same tokens, with the marks of a model that writes."""
    inner = tokenizer.backend_tokenizer
    marks = [(each, inner.token_to_id(each)) for each in ("<s>", "</s>")]
    inner.post_processor = processors.TemplateProcessing(single=around, special_tokens=marks)
    named = {"bos_token": "<s>", "eos_token": "</s>", "pad_token": "<pad>", "unk_token": "<unk>"}
    return transformers.PreTrainedTokenizerFast(tokenizer_object=inner, **named | special)


def like_gpt2():
    return _for_writing(byte_bpe(), "$A")


def like_llama():
    return _for_writing(sentence_piece(), "<s> $A")


def like_t5():
    sentinels = ["<extra_id_0>", "<extra_id_1>"]
    return _for_writing(
        sentence_piece(), "$A </s>", extra_special_tokens=sentinels, model_max_length=MOST_TOKENS
    )


_GROUPED = {"num_key_value_heads": 1, "head_dim": 8}
CAUSAL = {
    "gpt2": (like_gpt2, {}),
    "llama": (like_llama, _GROUPED),
    "mistral": (like_llama, _GROUPED | {"sliding_window": 9}),
    "gemma2": (like_llama, _GROUPED | {"final_logit_softcapping": 3.0}),
    "bloom": (like_gpt2, {}),
}
SEQ2SEQ = {
    "t5": (like_t5, {"d_kv": 8, "d_ff": 32, "num_decoder_layers": 2, "decoder_start_token_id": 1}),
    "bart": (
        byte_bpe,
        {"decoder_layers": 2, "decoder_attention_heads": 2, "encoder_ffn_dim": 32, "decoder_ffn_dim": 32},
    ),
}


# Causal models that do not name their window as the others do. XLNet has none.
ODD = {
    "xlnet": (like_llama, {"d_head": 8, "d_inner": 32}),
    "mpt": (like_gpt2, {"max_seq_len": MOST_TOKENS}),
}


def build(family="bert", seed=0):
    make_tokenizer, differences = (FAMILIES | CAUSAL | SEQ2SEQ | ODD)[family]
    tokenizer = make_tokenizer()
    settings = {
        "vocab_size": len(tokenizer),
        "hidden_size": 16,
        "intermediate_size": 32,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "max_position_embeddings": MOST_TOKENS,
        "pad_token_id": tokenizer.pad_token_id,
    }
    if family in ODD:
        del settings["max_position_embeddings"]
    torch.manual_seed(seed)
    if family not in FAMILIES:
        settings |= {"bos_token_id": 0, "eos_token_id": 2}
    kind = "MaskedLM" if family in FAMILIES else "CausalLM" if family in CAUSAL | ODD else "Seq2SeqLM"
    config = transformers.AutoConfig.for_model(family, **settings | differences)
    model = getattr(transformers, f"AutoModelFor{kind}").from_config(config)
    # The usual initialisation is so faint that every text would score alike.
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, mean=0.5 if parameter.dim() == 1 else 0, std=0.3)
    # Processors draw other last bits, and stored predictors know their model by its exact weights.
    if (
        kept := Path(__file__).parent
        / f"stored/weights/{family}-{len(tokenizer)}-{MOST_TOKENS}-{seed}.safetensors"
    ).is_file():
        model.load_state_dict(load_file(kept), strict=False)
    return model.eval(), tokenizer


def save(folder, family="bert", seed=0):
    for part in build(family, seed):
        part.save_pretrained(folder)
    return folder


def save_embedder(folder, pooling="mean", family="bert", dense=False, lower_case=False, **settings):
    """A model with no head, saved by sentence-transformers with these settings."""
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Dense, Pooling, Transformer

    model, tokenizer = build(family)
    model.base_model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    transformer = Transformer(str(folder))
    for name, parameter in transformer.model.named_parameters():
        if name.startswith("pooler."):  # transformers has made these up, in a way that may change.
            torch.nn.init.zeros_(parameter)
    modules = [transformer, Pooling(16, pooling), *([Dense(16, 8)] if dense else [])]
    embedder = SentenceTransformer(modules=modules, device="cpu", **settings)
    embedder.save(str(folder), create_model_card=False)
    if lower_case:
        (folder / "sentence_bert_config.json").write_text(json.dumps({"do_lower_case": True}))
    return folder


def save_entailment(folder, family="bert", **settings):
    masked, tokenizer = build(family)
    masked.config.update(settings)
    masked.config.id2label = dict(enumerate(["contradiction", "ENTAILMENT", "neutral"]))
    masked.config.label2id = {name: place for place, name in masked.config.id2label.items()}
    model = transformers.AutoModelForSequenceClassification.from_config(masked.config)
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, mean=0.5 if parameter.dim() == 1 else 0, std=0.3)
    first, last = tokenizer.cls_token or "<s>", tokenizer.sep_token or "</s>"
    tokenizer.backend_tokenizer.post_processor = processors.TemplateProcessing(
        single=f"{first} $A {last}",
        pair=f"{first} $A {last} $B:1 {last}:1",
        special_tokens=[(each, tokenizer.convert_tokens_to_ids(each)) for each in (first, last)],
    )
    tokenizer.model_input_names = ["input_ids", "attention_mask", *["token_type_ids"] * (family == "bert")]
    for part in (model, tokenizer):
        part.save_pretrained(folder)
    return folder
