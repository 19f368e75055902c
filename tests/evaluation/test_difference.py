"""Paired tests between results, against SciPy and in simulated studies."""

import numpy as np
import pytest
from scipy import stats

import promptsearch as ps
from promptsearch.metrics.paired import detectable_gain, holm, paired_test
from promptsearch.metrics.ratios import Ratio
from promptsearch.runs import pairing
from tests.support import CITIES, SKILLS, Simulated, facts, search


def evaluated(tag, rows=None, **options):
    return ps.evaluate(Simulated(SKILLS), f"[X] {tag} [Y]", test=rows or facts(80), answers=CITIES, **options)


def side(correct, relations):
    rows = [
        {"row": at, "input": f"s{at}", "answer": "a", "relation": f"P{relation}", "correct": right}
        for at, (right, relation) in enumerate(zip(correct.tolist(), relations.tolist(), strict=True))
    ]
    return pairing.Tested(rows, "accuracy")


def test_right_and_wrong_rows_get_the_gain_s_interval_and_about_mcnemar_s_p():
    one, other = evaluated("fair", baseline="[X] seed [Y]"), evaluated("seed", facts(80)[::-1])
    wins = [row["correct"] for row in one.predictions if row["correct"] != row["seed_correct"]]
    other.save("other")
    found = ps.difference(one, "other")
    corrected = stats.chi2.sf((2 * sum(wins) - len(wins)) ** 2 / (len(wins) + 2), 1)
    assert found.p == pytest.approx(corrected, abs=0.005)
    assert (found.value, found.low, found.high) == pytest.approx(
        (one.gain.value, one.gain.low, one.gain.high)
    )
    assert (ps.difference(one, one).value, ps.difference(one, one).p) == (0, 1)


def test_only_the_rows_that_both_have_are_compared_and_repeats_stay_apart():
    one, other = (
        evaluated("good", [*facts(30), *facts(5)]),
        evaluated("seed", [*facts(30, 10), *facts(2) * 3]),
    )
    with pytest.warns(ps.PromptsearchWarning, match="the 24 rows that both have. 23 more"):
        assert ps.difference(one, other).rows == 24
    with pytest.raises(ps.InputError, match="no test row in common"):
        ps.difference(one, evaluated("seed", facts(5, 100)))


def test_partial_credit_is_compared_by_the_metric():
    class Writer(ps.Backend):
        name = "writer"

        def fingerprint(self):
            return self.name

        def write(self, cloze, decoding):
            return "red " * int(cloze.text.split()[0]) if "more" in cloze.text else "red wine"

    rows = [{"input": str(count), "answer": "red wine"} for count in range(1, 7)]
    one, other = (
        ps.evaluate(Writer(), f"[X] {word} [Y]", test=rows, metric="f1") for word in ("more", "less")
    )
    found = ps.difference(one, other)
    assert found.value == pytest.approx(one.metrics.f1 - other.metrics.f1)
    with pytest.raises(ps.InputError, match="One result is judged by f1"):
        ps.difference(one, evaluated("seed"))


def test_relations_are_the_sample_where_there_are_several():
    draw, relations = np.random.default_rng(0), np.repeat(range(7), 30)
    one, other = draw.random(210) < 0.3 + 0.07 * relations, draw.random(210) < 0.3
    found = ps.difference(side(one, relations), side(other, relations))
    gaps = (one.astype(float) - other).reshape(7, 30).mean(axis=1)
    assert (found.p, found.clusters) == (pytest.approx(stats.ttest_1samp(gaps, 0).pvalue), 7)
    assert (found.low, found.high) == pytest.approx(tuple(stats.ttest_1samp(gaps, 0).confidence_interval()))
    assert ps.difference(side(one, relations), side(other, relations), clustered=False).p < found.p


@pytest.mark.parametrize("count", [1, 2, 3, 8])
def test_an_interval_and_its_p_agree(count):
    draw, relations = np.random.default_rng(count), np.repeat(range(count), 40)
    found = [
        ps.difference(*(side(draw.random(len(relations)) < share, relations) for share in (0.3, 0.3 + lead)))
        for lead in np.linspace(0, 0.7, 40)
    ]
    assert {each.p < 0.05 for each in found} == {True, False}
    assert [each.p < 0.05 for each in found] == [not each.low <= 0 <= each.high for each in found]


@pytest.mark.slow
def test_of_a_thousand_null_studies_with_clustered_rows_few_claim_a_difference(record_property):
    """Each relation favours one side by chance, so a test over rows would be misled."""
    draw, claims = np.random.default_rng(0), []
    for _ in range(1000):
        sizes = draw.integers(10, 80, draw.choice([3, 5, 8, 10]))
        relations = np.repeat(range(len(sizes)), sizes)
        level = draw.normal(0, 1, len(sizes))[relations] + draw.normal(0, 1, len(relations))
        one, other = (
            level + draw.normal(0, 0.6, len(sizes))[relations] + draw.logistic(size=len(level)) > 0
            for _ in "ab"
        )
        found = ps.difference(side(one, relations), side(other, relations))
        by_rows = paired_test(Ratio.of_rows(one), Ratio.of_rows(other))
        claims.append((found.p < 0.05, not found.low <= 0 <= found.high, by_rows.p < 0.05))
    by_p, by_interval, ignoring_clusters = np.mean(claims, axis=0)
    record_property("false claims", f"{by_p}, {by_interval}, {ignoring_clusters}")
    assert max(by_p, by_interval) <= 0.06 < 0.15 < ignoring_clusters


def test_holm_on_a_worked_example():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])


@pytest.mark.parametrize("rows", [100, 1000])
def test_the_gain_that_is_called_detectable_is_found_about_four_times_in_five(rows):
    gain, draw = detectable_gain(rows), np.random.default_rng(0)
    outcomes = draw.choice([1.0, -1.0, 0.0], (500, rows), p=[(0.2 + gain) / 2, (0.2 - gain) / 2, 0.8])
    found = [paired_test(Ratio.of_rows(line > 0), Ratio.of_rows(line < 0)).low > 0 for line in outcomes]
    assert np.mean(found) == pytest.approx(0.8, abs=0.06)
    assert search(dry_run=True, limit=100).estimate.detectable_gain == detectable_gain(100)


def test_named_runs_are_tested_against_the_first_and_the_best_is_bold():
    runs = {name.upper(): evaluated(name) for name in ("seed", "good", "fair")}
    lines = ps.compare(runs, format="markdown", table="differences").splitlines()[2:4]
    adjusted = holm([ps.difference(runs[name], runs["SEED"]).p for name in ("GOOD", "FAIR")])
    assert (lines[1].startswith("| FAIR | SEED | +"), lines[1].endswith(f"| {adjusted[1]:.3f} |")) == (
        True,
        True,
    )
    latex = ps.compare(runs, format="latex")
    assert (latex.count("textbf"), f"\\textbf{{{100 * runs['GOOD'].metrics.accuracy:.1f}}}" in latex) == (
        1,
        True,
    )
    assert "textbf" not in ps.compare([evaluated("good"), evaluated("seed", limit=9)], format="latex")
