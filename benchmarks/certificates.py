"""Certified accuracy of BERT on 50 rows of SST-2, as a figure."""

import matplotlib.pyplot as plt
from common import RESULTS, record
from sst2 import TEST, classifier

import promptsearch as ps

predictor = classifier()
found = {keep: ps.certify(predictor, TEST, keep=keep, limit=50) for keep in (0.1, 0.2)}
figure, panel = plt.subplots(figsize=(6, 3.3), layout="constrained")
for keep, each in found.items():
    shares = [100 * share for share in each.certified.values()]
    panel.step(list(each.certified), shares, where="pre", label=f"Each vote keeps {keep:.0%} of the words")
panel.axhline(100 * found[0.1].clean, color="#555", linestyle=":", label="Whole texts, with no certificate")
panel.set(xlabel="Words replaced (%)", ylabel="Certified accuracy (%)", xlim=(0, 30), ylim=(0, 100))
panel.spines[["top", "right"]].set_visible(False)
panel.legend(frameon=False, loc="center right")
figure.savefig(RESULTS / "certificates.png", dpi=110)
record(
    {
        "by_keep": {
            keep: each.model_dump(include={"rows", "clean", "constant", "certified"})
            for keep, each in found.items()
        }
    }
)
