"""The README's picture, from what trex_search.py recorded."""

import json

import matplotlib.pyplot as plt
from common import RESULTS

PUBLISHED = {"LPAQA": 39.6, "OptiPrompt": 48.6}
SEARCHES = {
    "lpaqa": "LPAQA's candidates\nand training facts",
    "own": "Our candidates,\nLPAQA's training facts",
    "in_domain": "Our candidates, training\nfacts from T-REx, prior",
}
means = json.loads((RESULTS / "trex_search.json").read_text())["means"]
figure, panels = plt.subplots(1, 2, figsize=(10, 3.3), sharey=True, layout="constrained")
keys = {
    "Accuracy (%)": ("manual", "without_prior", "accuracy"),
    "Macro accuracy (%): each answer counts once": ("manual_macro", "macro_without_prior", "macro"),
}
for panel, (title, own) in zip(panels, keys.items(), strict=True):
    for place, name in enumerate(SEARCHES):
        manual, plain, whole = (100 * means[name][key] for key in own)
        bars = [("LAMA's manual template", manual, "#6f767d"), ("Searched prompts", plain, "#1f6fb2")]
        bars += [("With the answer prior", whole, "#c85a00")] if whole != plain else []
        for step, (label, value, colour) in enumerate(bars):
            drawn = panel.barh(place + 0.27 * (step - 0.5), value, 0.25, color=colour, label=label)
            panel.bar_label(drawn, fmt="%.1f", padding=-24, fontsize=9, color="white")
    panel.set(xlabel=title, xlim=(0, 60))
    panel.spines[["top", "right"]].set_visible(False)
for name, value in PUBLISHED.items():
    panels[0].axvline(value, color="#555", linestyle=":", linewidth=1, zorder=0)
    panels[0].annotate(
        f"{name}\n{value}",
        (value, 1),
        xycoords=("data", "axes fraction"),
        ha="center",
        va="bottom",
        fontsize=8,
    )
panels[0].set_yticks(range(len(SEARCHES)), SEARCHES.values())
panels[0].invert_yaxis()
handles, labels = panels[0].get_legend_handles_labels()
figure.legend(handles[-3:], labels[-3:], loc="outside lower center", ncols=3, frameon=False)
figure.savefig(RESULTS / "trex_search.png", dpi=110)
