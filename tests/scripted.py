"""A back end whose replies and choices come from plain functions of the prompt."""

from pathlib import Path

import numpy as np

from promptsearch.backends.completions import Completion
from tests.support import Simulated

SAMPLES = Path(__file__).parents[1] / "corpora/tasks"


class Scripted(Simulated):
    """`reply` gives a text, which among labels is the word that wins, or a probability for each word."""

    abilities = frozenset({"score", "generate"})

    def __init__(self, reply, *, has_braces=True, probability=0.5):
        super().__init__({})
        self.reply, self.has_braces, self.probability = reply, has_braces, probability

    def fingerprint(self):
        return f"scripted {id(self.reply)}"

    def spell(self, answers):
        return [each if self.has_braces or "{" not in each else None for each in answers]

    def logits(self, text, answers):
        given = self.reply(text)
        shares = given if isinstance(given, dict) else {given: 0.9}
        return np.log([shares.get(each, 0.01) for each in answers]).astype(np.float32)

    def generate(self, clozes, decoding, memo):
        self.asked += [each.text for each in clozes]
        keys = [f"{self.fingerprint()} {decoding.key()} {each.text}".encode() for each in clozes]
        known = memo.fetch(keys)
        memo.store({key: b"." for key in keys if key not in known})
        self.decoding = decoding
        return [
            Completion(self.reply(each.text), ["x"], [np.log(self.probability)], "stop") for each in clozes
        ]
