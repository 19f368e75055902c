"""Tiny random masked models, one for each family of tokenizer and each route through a model."""

import string

import torch
import transformers
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

CITIES = ["Paris", "Rome", "Berlin", "Madrid", "Vienna", "Oslo"]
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
    tokenizer = Tokenizer(models.Unigram(pieces + [(each, -5.0) for each in "▁" + CHARACTERS], unk_id=3))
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


def build(family="bert", seed=0):
    make_tokenizer, differences = FAMILIES[family]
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
    torch.manual_seed(seed)
    model = transformers.AutoModelForMaskedLM.from_config(
        transformers.AutoConfig.for_model(family, **settings | differences)
    )
    # The usual initialisation is so faint that every text would score alike.
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, mean=0.5 if parameter.dim() == 1 else 0, std=0.3)
    return model.eval(), tokenizer


def save(folder, family="bert", seed=0):
    for part in build(family, seed):
        part.save_pretrained(folder)
    return folder
