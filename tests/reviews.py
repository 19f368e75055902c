"""Made-up reviews, and a back end that reads them in known ways."""

import random
import re

import numpy as np

from tests.support import Simulated

LABELS = "0=terrible,1=great"
POLARITY = {"great": 1, "lovely": 1, "fine": 1, "terrible": -1, "awful": -1, "dire": -1}


def reviews(count, start=0, keywords=True):
    """A third of them hold a label word."""
    words = [("terrible", "great") if keywords else ("dire", "fine"), ("awful", "lovely"), ("dire", "fine")]
    return [
        {"text": f"film {number} seemed {words[number // 2 % 3][number % 2]} to us", "label": number % 2}
        for number in range(start, start + count)
    ]


class Reader(Simulated):
    """Templates hold a tag such as #sharp, and `skills[tag]` is the slope, bias and noise of their margin."""

    def logits(self, text, answers):
        slope, bias, noise = self.skills[re.search(r"#(\w+)", text)[1]]
        tone = sum(POLARITY.get(word, 0) for word in text.split())
        margin = slope * tone + bias + random.Random(f"{self.seed} {text}").gauss(0, noise)
        return np.array([POLARITY.get(word, 0) * margin / 2 - 5 for word in answers], np.float32)


STYLES = {
    "seed": (1, 3, 2),
    "sharp": (2, 0, 0.5),
    "biased": (2, 6, 0.5),
    "inverted": (-2, 0, 0.1),
    "constant": (0, 4, 0),
    "noisy": (0.3, 0, 3),
}


def styled(*tags):
    return [f"[X] #{tag} [Y]" for tag in tags]
