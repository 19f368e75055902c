"""Certificates, held against every change that a toy language allows."""

import json
import zlib
from collections import Counter
from functools import cache
from itertools import combinations, product

import pytest
from scipy.stats import binomtest

import promptsearch as ps
from promptsearch.metrics.certificates import lower_bound
from tests import tiny
from tests.support import write_jsonl

LENGTH = 8


def toy(text):
    """Mostly the commoner letter, with some quirks."""
    quirk = zlib.crc32(text.encode()) % 11 == 0
    return int((text.count("a") >= text.count("b")) != quirk)


@cache
def vote(words, kept):
    """The majority over all maskings, or None for a tie."""
    votes = Counter(
        toy(" ".join(word if at in places else "_" for at, word in enumerate(words)))
        for places in combinations(range(LENGTH), kept)
    )
    return None if votes[0] == votes[1] else int(votes[1] > votes[0])


def wrong_certificates(kept, samples):
    language = list(product("ab", repeat=LENGTH))
    rows = [{"text": " ".join(words), "label": toy(" ".join(words))} for words in language]
    found = ps.certify(lambda texts: map(toy, texts), rows, keep=kept / LENGTH, samples=samples, mask="_")
    given = [row for row in found.predictions if row["radius"] is not None]
    wrong = [
        row
        for row in given
        if any(
            sum(map(str.__ne__, other, row["input"].split())) <= row["radius"]
            and vote(other, kept) != row["prediction"]
            for other in language
        )
    ]
    return wrong, given


@pytest.mark.parametrize(("kept", "farthest"), [(1, 2), (2, 1), (3, 1)])
def test_no_exact_certificate_is_wrong(kept, farthest):
    wrong, given = wrong_certificates(kept, samples=100)
    assert wrong == []
    assert all(row["exact"] for row in given)
    assert max(row["radius"] for row in given) >= farthest


def test_sampled_certificates_are_wrong_less_often_than_alpha():
    wrong, given = wrong_certificates(3, samples=40)
    assert not any(row["exact"] for row in given)
    assert len(given) > 100
    assert len(wrong) <= 0.05 * 2**LENGTH


@pytest.mark.parametrize("votes", [0, 1, 57, 100])
def test_the_bound_is_clopper_and_pearson_s(votes):
    expected = binomtest(votes, 100, alternative="greater").proportion_ci(0.95).low
    assert lower_bound(votes, 100, 0.05) == pytest.approx(expected, abs=1e-9)


def test_the_curve_of_a_worked_example():
    # With one of ten words kept, nine votes in ten outlast three changes, and an even split is no answer.
    texts = {"a a a a a a a a a b": 1, "a a a a a b b b b b": 1, "b b b b b b b b b b": 1, "a " * 201: 1}
    rows = [{"text": text, "label": label} for text, label in texts.items()]
    found = ps.certify(lambda texts: [int(each == "a") for each in texts], rows, keep=0.1)
    assert [(row["prediction"], row["radius"]) for row in found.predictions] == [(1, 3), (None, None), (0, 4)]
    assert (found.certified[0], found.certified[30], found.certified[31]) == (1 / 3, 1 / 3, 0)
    assert (found.rows.skipped, found.rows.unanswered) == (1, 1)


def test_denoising_shows_the_word_model_s_guesses(tiny_bert):
    seen = []
    row = {"text": " ".join(tiny.WORDS[:3]), "label": 0}
    ps.certify(
        lambda texts: [seen.append(each) or 0 for each in texts], [row], denoise=True, word_model=tiny_bert
    )
    assert [each.split()[place] for place, each in enumerate(seen[1:])] == tiny.WORDS[:3]
    assert all(
        len(each.split()) == 3 and set(each.split()) <= set(tiny_bert.vocabulary()) for each in seen[1:]
    )


def test_the_command_saves_what_report_opens_again(cli, tiny_folder, tmp_path):
    write_jsonl(tmp_path / "rows.jsonl", [{"subject": " ".join(tiny.WORDS[:6]), "object": tiny.CITIES[0]}])
    flags = ["--model", tiny_folder, "--template", "[X] is in [Y]", "--test", "rows.jsonl"]
    assert json.loads(cli("certify", *flags, "--denoise", "--json").stdout)["rows"]["scored"] == 1
    assert ps.compare(folder := tmp_path / "runs/certify-1") == (folder / "report.html").read_text()
    assert "Words replaced" in cli("certify", *flags).stdout
    assert "keep cannot be 0" in cli("certify", *flags, "--keep", 0).stderr
