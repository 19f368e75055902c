import json
import random

import numpy as np
import pytest
from seqeval.metrics import f1_score as seqeval_f1
from sklearn.metrics import accuracy_score, f1_score

import promptsearch as ps
from promptsearch.data.task_formats.tagged import read_columns
from promptsearch.metrics.answers import exact_match, token_f1
from promptsearch.metrics.ratios import Ratio, difference_interval, interval
from promptsearch.tasks.builtin.inventories import SEMEVAL_RELATIONS, relation_words
from promptsearch.text.spans import chunks, joined
from tests.scripted import Scripted


@pytest.mark.parametrize(
    ("answer", "true", "exact", "f1"),
    [
        ("the Denver Broncos.", ["Denver Broncos"], True, 1),
        ("Broncos", ["Denver Broncos"], False, 2 / 3),
        ("in the 10th century", ["10th and 11th centuries", "the 10th century"], False, 0.8),
        ("U.S.", ["US"], True, 1),
        ("twenty-one", ["twenty one"], False, 0),
        ("a b b", ["b c"], False, 0.5),
        ("theatre", ["atre"], False, 0),
    ],
)
def test_squad_s_measures_on_worked_examples(answer, true, exact, f1):
    assert (exact_match(answer, true), token_f1(answer, true)) == (exact, pytest.approx(f1))


def test_reading_counts_refusals_blanks_and_text_from_elsewhere():
    replies = {
        "q1": "Reno",
        "q2": "No answer.",
        "q3": "big Reno",
        "q4": "",
        "q5": "Reno",
        "q6": "unanswerable",
    }
    answers = [["Reno"], [], ["Reno"], ["Reno"], [], ["Reno"]]
    rows = [
        {"context": "It is Reno.", "question": key, "answers": own}
        for key, own in zip(replies, answers, strict=True)
    ]
    result = ps.evaluate(
        Scripted(lambda text: replies[text.split()[0]]), "{question} [X] [Y]", task="reading", test=rows
    )
    assert (result.metrics.exact_match, result.metrics.f1) == pytest.approx((2 / 6, (2 + 2 / 3) / 6))
    assert (result.rows.unparsed, result.rows.outside) == (1, 1)


def test_span_f1_is_seqeval_s_on_conll(shared):
    rows = [row for _, row in read_columns(next((shared / "data/tasks/conll2003").glob("eng.testb*")))]
    rows = list({" ".join(row["tokens"]): row for row in rows}.values())[:1000]
    draw, tags = random.Random(0), ["O", "I-PER", "B-PER", "I-LOC", "I-ORG"]
    guessed = [[draw.choice(tags) if draw.random() < 0.1 else tag for tag in row["ner_tags"]] for row in rows]
    replies = {}
    for row, own in zip(rows, guessed, strict=True):
        text, spans = joined(row["tokens"])
        found = [(spans[first][0], spans[end - 1][1], kind) for first, end, kind in chunks(own)]
        replies[text] = json.dumps(
            [{"entity": text[a:b], "type": kind, "start": a, "end": b} for a, b, kind in found]
        )
    result = ps.evaluate(Scripted(lambda text: replies[text[:-1]]), "[X] [Y]", task="entities", test=rows)
    assert result.metrics.f1 == pytest.approx(seqeval_f1([row["ner_tags"] for row in rows], guessed))
    assert 0.4 < result.metrics.f1 < 0.8


def test_entities_are_found_in_order_and_strays_count_against_precision():
    row = {"tokens": "Jordan Air left Jordan for Ely", "tags": "B-ORG I-ORG O B-LOC O B-LOC"}
    reply = "Jordan Air: organization; Jordan: location; Ely: town; Oslo: location"
    result = ps.evaluate(Scripted(lambda _: reply), "[X] [Y]", task="entities", test=[row])
    assert (result.metrics.f1, result.rows.outside) == (pytest.approx(2 * 2 / (3 + 4)), 1)
    assert {"entity": "Jordan", "type": "LOC", "start": 16, "end": 22} in result.predictions[0]["prediction"]


def test_micro_f1_without_the_null_class_is_scikit_learn_s():
    draw, words = random.Random(0), relation_words(SEMEVAL_RELATIONS)
    true = draw.choices([*SEMEVAL_RELATIONS[:5], "Other"], k=200)
    guessed = [each if draw.random() < 0.5 else draw.choice(SEMEVAL_RELATIONS[:4]) for each in true]
    rows = [{"text": f"{at} <e1>a</e1> <e2>b</e2>", "label": each} for at, each in enumerate(true)]
    model = Scripted(lambda text: words[guessed[int(text.split()[0])]])
    metrics = ps.evaluate(model, "[X] {subject} {object} [Y]", task="relation", test=rows).metrics
    assert metrics.f1 == pytest.approx(f1_score(true, guessed, labels=SEMEVAL_RELATIONS[1:], average="micro"))
    assert metrics.accuracy == pytest.approx(accuracy_score(true, guessed))


def test_tagging_accuracy_is_over_words_and_a_missing_word_is_wrong():
    rows = [
        {"tokens": "Dogs bark ; cats : too", "upos": "NOUN VERB PUNCT NOUN PUNCT ADV"},
        {"tokens": "Go on", "upos": "VERB ADP"},
    ]
    replies = {
        "Dogs": "Dogs: noun; ;: punctuation; cats: verb; :: punctuation; too: ADV",
        "Go": "verb, adverb",
    }
    result = ps.evaluate(Scripted(lambda text: replies[text.split()[0]]), "[X] [Y]", task="pos", test=rows)
    true = [tag for row in rows for tag in row["upos"].split()]
    assert result.metrics.accuracy == accuracy_score(
        true, ["NOUN", "", "PUNCT", "VERB", "PUNCT", "ADV", "VERB", "ADV"]
    )


def test_intervals_of_f1_cover_the_truth():
    draw, covered = np.random.default_rng(0), []
    for _ in range(500):
        sizes = draw.integers(0, 5, 60)
        one, other = (Ratio(2.0 * draw.binomial(sizes, share), 2.0 * sizes) for share in (0.7, 0.6))
        (low, high), (least, most) = interval(one), difference_interval(one, other)
        covered.append((low <= 0.7 <= high, least <= 0.1 <= most))
    assert np.mean(covered, axis=0) == pytest.approx([0.96, 0.96], abs=0.03)
