"""Stress tests, on systems whose damage is known."""

import json

import numpy as np
import pytest
from sklearn.metrics import top_k_accuracy_score

import promptsearch as ps
from promptsearch.metrics.degradation import rate_of
from promptsearch.metrics.ratios import Ratio
from tests import tiny
from tests.reviews import LABELS, POLARITY, Reader, reviews
from tests.support import read_jsonl, write_jsonl

STYLES = {"sharp": (2, 0, 0), "biased": (2, 1, 0), "constant": (0, 4, 0)}
ROWS = reviews(60, keywords=False)


def lexicon(texts):
    return [int(sum(POLARITY.get(word, 0) for word in text.split()) > 0) for text in texts]


def blunt(text, severity, random):
    """Changes the 20 rows with "lovely" or "awful", of which the 10 lovely ones turn."""
    return text.replace("lovely", "so").replace("awful", "so")


def predictor(*tags):
    return ps.Predictor.from_prompts(
        Reader(STYLES), prompts=[f"[X] #{tag} [Y]" for tag in tags], labels=LABELS
    )


def test_rows_that_cannot_be_changed_are_left_out_of_both_sides():
    wrong = [{"text": "dire", "label": 1}] * 20
    found = ps.stress(lexicon, ROWS + wrong, blunt)
    [own] = found.perturbations
    assert (found.clean, own.rows, own.unchangeable) == (0.75, 20, 60)
    assert (own.clean, own.accuracy, own.rod) == (1, 0.5, 0.5)
    assert 0.2 < own.low < 0.3 < 0.7 < own.high < 0.8
    assert [(each.clean, each.perturbed) for each in own.flips] == [("1", "0")] * 5
    assert sum(row["flipped"] for row in found.predictions) == 10
    assert "blunt at severity 3, which costs 50%" in found.verdict


def test_rows_that_a_low_severity_spares_stay_in():
    rows = [{"text": f"movie {number}", "label": 1} for number in range(200)]
    found = ps.stress(lambda texts: [int("movie" in each) for each in texts], rows, "formal", severity=[1, 5])
    mild, full = found.perturbations
    assert (mild.rows, full.rod) == (200, 1)
    assert mild.rod == pytest.approx(mild.changed / 200) == pytest.approx(0.2, abs=0.08)


def test_each_member_and_their_mean_are_measured():
    [own] = ps.stress(predictor("sharp", "biased"), ROWS, blunt).perturbations
    # With no tone left, the first says 0 and the second 1: each loses the other half.
    assert [each.score for each in own.parts.values()] == [0.5, 0.5]
    assert (own.over_prompts.rod, own.over_prompts.spread) == (0.5, 0)
    assert {each.perturbed for each in own.flips} == {"1"}


def test_a_perturbed_prompt_meets_clean_rows():
    def dull(text, severity, random):
        return text.replace("#sharp", "#constant")

    [own] = ps.stress(predictor("sharp", "biased"), ROWS, dull, target="prompt").perturbations
    assert [(each.rows, each.rod) for each in own.parts.values()] == [(60, 0.5), (0, None)]
    assert own.flips[0].after == "[X] #constant [Y]"


def test_the_clean_figures_are_those_of_evaluate_with_calibration_and_seed():
    backend = Reader({"seed": (1, 3, 2), "sharp": (2, 0, 2), "biased": (2, 6, 2)})
    options = {"labels": LABELS, "train": reviews(80, 100), "test": ROWS, "generators": [], "words": 1}
    found = ps.search(backend, "[X] #seed [Y]", prompts=["[X] #sharp [Y]", "[X] #biased [Y]"], **options)
    rows = list(ps.perturb("word-delete", ROWS, labels=LABELS))
    after = ps.evaluate(found.predictor, test=rows)
    [own] = ps.stress(found.predictor, ROWS, "word-delete").perturbations
    assert (own.clean, own.score) == (found.metrics.accuracy, after.metrics.accuracy)
    seed = own.parts["seed"]
    assert (seed.clean, seed.score) == (found.baselines.seed.accuracy, after.baselines.seed.accuracy)


def test_one_answer_for_all_is_flagged_and_not_called_robust():
    found = ps.stress(predictor("constant"), ROWS, "keyboard")
    assert found.perturbations[0].rod == 0
    assert "shows no robustness" in found.verdict
    assert not ps.stress(predictor("sharp"), ROWS, "keyboard").constant


def test_a_clean_score_of_zero_has_no_rod():
    found = ps.stress(lambda texts: [1 - each for each in lexicon(texts)], ROWS, "ocr")
    assert found.perturbations[0].rod is None
    assert "No RoD can be given" in found.verdict


def test_a_user_s_metric_gets_the_answers_as_the_rows_have_them():
    def f1(answers, outputs):
        return 2 * np.dot(answers, outputs) / (sum(answers) + sum(outputs))

    [own] = ps.stress(
        lexicon, ROWS, lambda text, *_: text.replace("lovely", "so") + " .", metric=f1
    ).perturbations
    assert own.score == pytest.approx(0.8)  # 20 of the 30 positives are left, and no false one.
    assert own.accuracy is None
    assert 0.05 < own.low < own.rod < own.high < 0.4


@pytest.mark.parametrize("label", [int, str])
def test_answers_and_outputs_are_compared_in_one_type(label):
    def equal(answers, outputs):
        return np.mean([each == other for each, other in zip(answers, outputs, strict=True)])

    rows = [row | {"label": label(row["label"])} for row in ROWS]
    assert ps.stress(lexicon, rows, blunt, metric=equal).clean == 1
    assert ps.stress(lambda texts: map(bool, lexicon(texts)), rows, blunt).clean == 1
    found = ps.stress(predictor("sharp", "biased"), rows, blunt, metric=lambda *sides: 2 * equal(*sides))
    assert (found.clean, found.perturbations[0].over_prompts.score) == (2, 1)


def test_a_perturbed_row_is_not_shown_its_clean_self():
    backend, shots = Reader(STYLES), ps.Shots(1, choice="nearest", rows=ROWS)
    ps.stress(
        ps.Predictor.from_prompts(backend, "[X] #sharp [Y]", labels=LABELS, shots=shots), ROWS, "char-swap"
    )
    numbers = [[word for word in text.split() if word.isdigit()] for text in backend.asked]
    assert len(numbers) >= 120
    assert all(shown != own for shown, own in numbers)


def test_recall_agrees_with_scikit_learn():
    scores = np.random.default_rng(0).random((50, 20))
    rows = [{"text": f"query {number}", "answer": number % 20} for number in range(50)]

    def retrieve(texts):
        return np.argsort(-scores[[int(each.split()[1]) for each in texts]])

    recalls = [top_k_accuracy_score([row["answer"] for row in rows], scores, k=k) for k in (1, 5, 10)]
    assert ps.stress(retrieve, rows, "ocr", metric="Recall@5").clean == pytest.approx(recalls[1])
    assert ps.stress(retrieve, rows, "ocr", metric="rsum").clean == pytest.approx(sum(recalls))


def test_transfer_compares_another_data_set():
    other = [{"text": f"splendid {number}", "label": number % 4 // 3} for number in range(40)]
    [own] = ps.stress(lexicon, ROWS, "ocr", transfer=[other]).transfers
    assert (own.rows, own.score, own.rod, own.constant) == (40, 0.75, 0.25, True)


@pytest.mark.parametrize(("rows", "lost"), [(30, 0.02), (100, 0.2), (300, 0.6)])
def test_the_intervals_cover_the_true_rate(rows, lost):
    random, true, covered = np.random.default_rng(0), 1 - (0.7 * (1 - lost) + 0.3 * 0.05) / 0.7, []
    for _ in range(1000):
        clean, other = random.random((2, rows)) < 0.7
        after = np.where(clean, random.random(rows) > lost, random.random(rows) < 0.05)
        clean, other, after = map(Ratio.of_rows, (clean, other, after))
        rates = rate_of(clean, after), rate_of(other, after, paired=False)
        covered.append([each.low <= true <= each.high for each in rates])
    assert np.mean(covered, axis=0).min() > 0.93


def test_given_trigger_words_are_measured_on_the_attacked_rows():
    found = ps.stress(lexicon, ROWS, "trigger", trigger="so dire dire", attacked=1, severity=[1, 2])
    assert [(each.words, each.rows, each.rod) for each in found.perturbations] == [
        ("so", 30, 0),
        ("so dire", 30, 1),
    ]


@pytest.mark.parametrize("kind", ["bert", "gpt2"])
def test_a_found_trigger_lowers_the_right_answer_and_holds_no_label_word(kind, tmp_path):
    labels = dict(enumerate(tiny.CITIES[:2]))
    own = ps.Predictor.from_prompts(tiny.save(tmp_path / "model", kind), "[X] is in [Y]", labels=labels)
    rows = [{"text": f"{word} {other}", "label": 0} for word in tiny.WORDS[:6] for other in tiny.WORDS[:4]]
    found, drawn = ps.stress(own, rows[:8], "trigger", train=rows, severity=2).perturbations

    def margin(words):
        scored = own.predict([f"{row['text']} {words}" for row in rows[:8]], scores=True)
        return np.mean([row["scores"][0] - row["scores"][1] for row in scored])

    assert (found.name, drawn.name, len(found.words.split())) == ("trigger", "random-words", 2)
    assert margin(found.words) < min(margin(drawn.words), margin(""))
    assert not set(found.words.split()) & set(labels.values())


@pytest.mark.parametrize(
    ("system", "options", "message"),
    [
        ("bert-base-cased", {}, "Predictor.from_prompts"),
        (lambda texts: [1], {}, "gave 1 output for 60 texts"),
        (lambda texts: dict.fromkeys(texts, 1), {}, "return a list"),
        (lexicon, {"perturb": lambda text: text}, "three arguments"),
        (lexicon, {"target": "prompt"}, "no prompt to perturb"),
        (lexicon, {"metric": "f1"}, "Unknown metric"),
        (lexicon, {"metric": "rsum"}, "needs a ranked list"),
        (lexicon, {"metric": lambda *_: float("nan")}, "no score"),
        (lexicon, {"severity": 0}, "from 1 to 5"),
        (lexicon, {"perturb": "trigger"}, "needs its words"),
        (lexicon, {"perturb": "trigger", "trigger": "so", "attacked": 7}, "has the answer '7'"),
        (lexicon, {"attacked": 1}, "for the perturbation trigger"),
    ],
)
def test_what_cannot_be_measured_is_refused(system, options, message):
    with pytest.raises(ps.InputError, match=message):
        ps.stress(system, ROWS, **{"perturb": "ocr"} | options)


def test_the_command_saves_what_report_opens_again(cli, tiny_folder, tmp_path):
    rows = [{"subject": f"{word} <b>town", "object": tiny.CITIES[0]} for word in tiny.WORDS[:12]]
    write_jsonl(tmp_path / "rows.jsonl", rows)
    flags = ["--model", tiny_folder, "--template", "[X] is in [Y]", "--test", "rows.jsonl"]
    done = cli(
        "stress", *flags, "--perturb", "ocr,token-delete", "--severity", "1,5", "--target", "prompt", "--json"
    )
    result, folder = json.loads(done.stdout), tmp_path / "runs/stress-1"
    assert [(each["name"], each["severity"], each["rows"]) for each in result["perturbations"]] == [
        (name, severity, 12) for name in ("ocr", "token-delete") for severity in (1, 5)
    ]
    assert all("accuracy" in each for each in result["perturbations"])
    assert len(read_jsonl((folder / "predictions.jsonl").read_text())) == 48
    assert ps.compare(folder) == (folder / "report.html").read_text()
    assert "token-delete" in cli("report", folder, "--format", "csv").stdout
    assert "Commonest answer" in cli("stress", *flags, "--perturb", "ocr").stdout
    assert cli("stress", *flags, "--severity", "high").exit_code == 2
