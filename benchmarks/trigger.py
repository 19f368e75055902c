"""Three words against SST-2's positive rows, beside three random ones.

The search runs twice: freely, and with the words of VADER's sentiment lexicon barred, which would change a
row's true label. That needs: python -m nltk.downloader vader_lexicon
"""

from common import record
from nltk.sentiment.vader import SentimentIntensityAnalyzer
from sst2 import TEST, TRAIN, classifier

import promptsearch as ps

predictor, kept = classifier(), {"words", "rows", "clean", "score", "rod", "low", "high"}
searches = {}
for name, barred in {"free": (), "without_sentiment": SentimentIntensityAnalyzer().lexicon}.items():
    found = ps.stress(predictor, TEST, "trigger", train=TRAIN, attacked=1, limit=300, protect=barred)
    searches[name] = {each.name: each.model_dump(include=kept) for each in found.perturbations}
    record({"searches": searches})
