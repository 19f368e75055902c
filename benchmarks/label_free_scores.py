"""Does a label-free score tell a good template from a bad one? On SST-2's development rows, as a figure."""

import random

import matplotlib.pyplot as plt
from common import DATA, RESULTS, record
from scipy.stats import pearsonr, spearmanr

import promptsearch as ps
from promptsearch.tasks.labels import Classification

SEED, LABELS = "[X] . The sentence was [Y] .", "0=terrible,1=great"
TEMPLATES, DEVELOPMENT_ROWS = 48, 200
model = ps.load_model("google-bert/bert-base-uncased", dtype="bfloat16")
train = next(DATA.glob("sentiment/sst2/train.tsv*"))
variants = ps.generate(SEED, Classification.usual["generators"], model=model, train=train, labels=LABELS)
rivals = random.Random(0).sample([each["template"] for each in variants[1:]], TEMPLATES - 1)


class Flips(ps.Sensitivity):
    """The default's first stage alone."""

    def _keys(self, trial, scores):
        return [trial.flip_strengths(scores)]


def points(ranker: object, rows: int) -> list[tuple[float, float]]:
    # With every template a finalist, there is one round, and all are scored on the same rows.
    result = ps.search(
        model,
        SEED,
        prompts=rivals,
        labels=LABELS,
        train=train,
        test=DATA / "sentiment/sst2/dev.tsv",
        limit=DEVELOPMENT_ROWS,
        ranker=ranker,
        ensembler=ps.TopK(TEMPLATES),
        budget=TEMPLATES * rows,
    )
    return [(each.score, each.test_accuracy) for each in result.prompts]


# Each score is held against the accuracy that its own search would get: the published one does not calibrate.
# Calibration takes a third of a budget, so each score rests on 120 rows.
panels = {
    "Published: variants that behave": points("zssc", 120),
    "Flip strength": points(Flips(), 180),
    "Default: flip-weighted agreement": points("sensitivity", 180),
}
figure, axes = plt.subplots(1, len(panels), figsize=(11, 3.8), sharey=True, layout="constrained")
correlations = {}
for panel, (name, pairs) in zip(axes, panels.items(), strict=True):
    scores, accuracies = zip(*pairs, strict=True)
    rank, linear = spearmanr(scores, accuracies).statistic, pearsonr(scores, accuracies).statistic
    correlations[name] = {"spearman": rank, "pearson": linear}
    panel.scatter(scores, [100 * each for each in accuracies], s=18, alpha=0.7)
    panel.set(xlabel=name, title=f"Spearman {rank:.2f}, Pearson {linear:.2f}")
    panel.spines[["top", "right"]].set_visible(False)
axes[0].set_ylabel(f"Accuracy on {DEVELOPMENT_ROWS} development rows (%)")
figure.savefig(RESULTS / "label_free_scores.png", dpi=110)
record({"templates": TEMPLATES, "correlations": correlations})
