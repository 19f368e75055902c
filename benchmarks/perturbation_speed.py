"""Character and word perturbations beside nlpaug's, in sentences a second, on a fifth of the words.

Each pass starts with empty word caches.

nlpaug's synonyms need: python -m nltk.downloader averaged_perceptron_tagger_eng
"""

import gc
import time
from collections.abc import Callable
from functools import cache, partial
from statistics import median

import nlpaug.augmenter.char as nac
import nlpaug.augmenter.word as naw
from common import DATA, record

import promptsearch as ps
from promptsearch.data.examples import ExampleReader

REPEATS = 3
CACHED = type(cache(len))
ONE_SLIP = {"aug_word_p": 0.2, "aug_word_max": None, "aug_char_max": 1, "min_char": 2}
A_FIFTH = {"aug_p": 0.2, "aug_max": None}
PEERS = {
    "char-replace": nac.RandomCharAug("substitute", **ONE_SLIP),
    "char-delete": nac.RandomCharAug("delete", **ONE_SLIP),
    "char-insert": nac.RandomCharAug("insert", **ONE_SLIP),
    "char-swap": nac.RandomCharAug("swap", **ONE_SLIP),
    "keyboard": nac.KeyboardAug(**ONE_SLIP),
    "ocr": nac.OcrAug(**ONE_SLIP),
    "word-swap": naw.RandomWordAug("swap", **A_FIFTH),
    "word-delete": naw.RandomWordAug("delete", **A_FIFTH),
    "synonym-replace": naw.SynonymAug(**A_FIFTH),
}
texts = [
    row.input for row in ExampleReader(texts=True).labelled(next(DATA.glob("sentiment/sst2/train.tsv*")))
]


def forget_words() -> None:
    for each in gc.get_objects():
        if type(each) is CACHED and each.__module__.startswith("promptsearch"):
            each.cache_clear()


def ours(name: str) -> None:
    list(ps.perturb(name, texts))


def seconds(work: Callable[[], object]) -> float:
    forget_words()
    started = time.process_time()
    work()
    return time.process_time() - started


rates = {}
for name, peer in PEERS.items():
    passes = [(seconds(partial(ours, name)), seconds(partial(peer.augment, texts))) for _ in range(REPEATS)]
    own, theirs = (len(texts) / median(each) for each in zip(*passes, strict=True))
    rates[name] = {"promptsearch": own, "nlpaug": theirs, "ratio": own / theirs}
record({"sentences": len(texts), "rates": rates})
