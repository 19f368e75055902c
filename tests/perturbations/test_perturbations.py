"""What each perturbation does to a text, and what none may do."""

import json
import re
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rapidfuzz.distance import OSA

import promptsearch as ps
from promptsearch.perturbations.perturber import Perturber
from promptsearch.perturbations.registry import resolve
from promptsearch.perturbations.sentences import keeps_meaning
from promptsearch.template import Template
from tests.support import read_jsonl

SLIPS = ["char-replace", "char-delete", "char-insert", "char-swap", "keyboard", "ocr", "symbols"]
WORDS = ["synonym-replace", "synonym-insert", "word-swap", "word-delete", "punctuation"]
WITHOUT_MODELS = [*SLIPS, *WORDS, "formal", "casual", "passive", "active", "token-reorder", "token-delete"]
TWENTY = (
    "alpha bravo charlie delta echo foxtrot golf hotel india juliet "
    "kilo lima mike november oscar papa quebec romeo sierra tango"
)
PIECES = st.one_of(
    st.text(max_size=5),
    st.sampled_from(
        [" ", " the dog ", " chased a movie", " isn't ", "very", " was seen by ", "é", "👩‍👧", "İ"]
    ),
)
TEXTS = st.lists(PIECES, min_size=1, max_size=12).map("".join)


def changed(name, text, severity=5, **options):
    [row] = ps.perturb(name, [text], severity=severity, **options)
    return row["input"]


@pytest.mark.slow
def test_all_stands_for_eighteen_and_on_prompts_for_two_more(parser):
    assert Counter(each.level for each in resolve("all")) == {
        "character": 7,
        "word": 5,
        "sentence": 5,
        "trigger": 1,
    }
    assert len(resolve("all", "prompt")) == 20


@pytest.mark.parametrize("name", SLIPS)
def test_a_severity_changes_its_share_of_the_words_and_keeps_the_slips_of_lower_ones(name):
    before = set()
    for severity, count in enumerate([1, 2, 4, 6, 8], 1):
        pairs = zip(TWENTY.split(), changed(name, TWENTY, severity).split(), strict=True)
        slips = {(old, new) for old, new in pairs if old != new}
        assert len(slips) == count
        assert slips > before
        assert all(OSA.distance(*pair) <= 1 + (name == "ocr") for pair in slips)
        before = slips


@pytest.mark.parametrize(
    ("name", "text", "possible"),
    [
        ("char-delete", "ab 12", {"a 12", "b 12"}),
        ("char-delete", "e\u0301b", {"e\u0301", "b"}),
        ("char-swap", "aab", {"aba"}),
        ("keyboard", "Qp", {"Wp", "Ap", "Qo", "Ql"}),
        ("ocr", "xo", {"x0"}),
        ("symbols", "well-made", {"wellmade"}),
        ("symbols", "ab c-", {f"a{each}b c-" for each in "@#$%&*^~+="}),
        ("word-swap", "one two, three", {"two one, three"}),
        ("word-delete", "(one two) three.", {"( two) three.", "(one ) three.", "(one two)."}),
        ("punctuation", "one", {f"one {each}" for each in ".,;:!?"}),
    ],
)
def test_the_outcomes_of_a_short_text(name, text, possible):
    [perturbation] = resolve(name)
    assert {Perturber(perturbation, 1, seed).text(text).text for seed in range(100)} == possible


def test_a_new_letter_is_of_the_word_s_script():
    assert re.fullmatch("[\u0430-\u045f]{6}", changed("char-replace", "привет"))


@pytest.mark.slow
def test_synonyms_are_inflected_and_their_article_agrees(has_wordnet):
    assert changed("synonym-replace", "we purchased it") == "we bought it"
    assert changed("synonym-replace", "a big one") == "a large one"
    assert changed("synonym-replace", "an entertainment") == "an amusement"
    assert changed("synonym-replace", "like Big Ben") == "like Big Ben"
    assert sorted(changed("synonym-insert", "we purchased it").split()) == ["bought", "it", "purchased", "we"]


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("formal", "I don't think it's a funny movie.", "I do not think it is an amusing film."),
        ("formal", "it 's been fun , but i ca n't stay", "it has been fun , yet i cannot stay"),
        ("formal", "Isn't it odd?", "Isn't it odd?"),
        (
            "formal",
            "Guy Ritchie is on TV. Why don't people care?",
            "Guy Ritchie is on TV. Why don't people care?",
        ),
        ("casual", "They film it and can not only sing.", "They film it and can not only sing."),
        ("casual", "It is a very tedious film.", "It's a really boring movie."),
        ("casual", "That is not what it is.", "That isn't what it is."),
        ("passive", "The dog bit him.", "He was bitten by the dog."),
        ("passive", "She writes the songs.", "The songs are written by her."),
        ("passive", "They have eaten the cake.", "The cake has been eaten by them."),
        ("passive", "Mary didn't see us.", "We were not seen by Mary."),
        ("passive", "The men are painting a house.", "A house is being painted by the men."),
        ("passive", "You can't break it.", "It can not be broken by you."),
        ("passive", "The film has a plot.", "The film has a plot."),
        ("passive", "He hurt himself.", "He hurt himself."),
        ("active", "He was bitten by the dog.", "The dog bit him."),
        ("active", "The songs are written by her.", "She writes the songs."),
        ("active", "The cake has been eaten by them.", "They have eaten the cake."),
        ("active", "We were not seen by Mary.", "Mary did not see us."),
        ("active", "A house is being painted by the men.", "The men are painting a house."),
        ("active", "The door was opened.", "The door was opened."),
    ],
)
def test_sentences_are_rewritten_as_a_grammar_would(parser, name, before, after):
    assert changed(name, before) == after


def test_a_template_s_slots_move_with_their_phrases(parser):
    [passive] = resolve("passive")
    assert Perturber(passive, 5).template(Template("[X] founded [Y] .")) == Template(
        "[Y] was founded by [X] ."
    )
    assert Perturber(passive, 5, keeps_slot_last=True).template(Template("[X] founded [Y] .")) is None


def test_a_sentence_s_severity_is_a_share_of_the_rows():
    rows = [f"movie {number}" for number in range(1000)]
    shares = [
        sum(row["changed"] for row in ps.perturb("formal", rows, severity=each)) for each in range(1, 6)
    ]
    assert shares == pytest.approx([200, 400, 600, 800, 1000], abs=45)


@pytest.mark.parametrize("after", ["It is worth 5 stars.", "It is not worth 4 stars.", "Not 5.", ""])
def test_a_rewrite_that_loses_a_negation_a_number_or_most_words_is_refused(after):
    assert not keeps_meaning("It is really not worth all of 5 stars.", after)


@pytest.mark.parametrize("name", WITHOUT_MODELS)
@settings(max_examples=25)
@given(texts=st.lists(TEXTS, min_size=2, max_size=3), severity=st.integers(1, 5), data=st.data())
def test_on_any_text_spans_keep_their_text_and_order_changes_nothing(
    parser, has_wordnet, name, texts, severity, data
):
    def spans_of(text):
        ends = data.draw(st.lists(st.tuples(*[st.integers(0, len(text))] * 2), max_size=2))
        return [sorted(pair) for pair in ends if pair[0] != pair[1]]

    rows = [{"text": text, "at": spans_of(text)} for text in texts]
    forward, backward = (
        list(ps.perturb(name, each, severity=severity, spans_column="at")) for each in (rows, rows[::-1])
    )
    assert forward == backward[::-1]
    for old, new in zip(rows, forward, strict=True):
        assert [new["text"][start:end] for start, end in new["at"]] == [
            old["text"][start:end] for start, end in old["at"]
        ]
        assert new["changed"] == (new["text"] != old["text"])
        assert bool(new["text"].strip()) == bool(old["text"].strip())


@pytest.mark.parametrize("name", [*SLIPS, *WORDS, "token-reorder", "token-delete"])
def test_slots_and_label_words_survive_in_a_prompt(has_wordnet, name):
    template = Template("{title}: [X] Was the big movie [aX] Great or really terrible? It was [Y].")
    [perturbation] = resolve(name)
    perturber = Perturber(perturbation, 5, protect=("great", "terrible"))
    made = {each for row in range(40) if (each := perturber.template(template, str(row)))}
    assert len(made) > 1
    for each in made:
        assert each.parts[1::2] == ("{title}", "[X]", "[Y]")
        assert re.findall(r"\b(?:Great|terrible)\b", each.text) == ["Great", "terrible"]


@pytest.mark.parametrize(
    ("text", "protect"), [("New York City", ["new york", "York City"]), ("我爱北京", "北京")]
)
def test_protected_phrases_may_overlap_or_lack_spaces(text, protect):
    assert changed("char-delete", text, protect=protect) == text


def test_the_seed_decides():
    assert len({changed("keyboard", TWENTY, seed=seed) for seed in (0, 0, 1, -1)}) == 3


def test_a_user_s_function_must_keep_what_is_protected():
    def shout(text, severity, random):
        return text.upper().replace("RENO", "Reno") + "!" * severity

    rows = [{"text": "go to Reno", "at": [6, 10]}, {"text": "go to Ely", "at": [6, 9]}]
    with pytest.warns(ps.PromptsearchWarning, match="shout cannot change 1 of 2 rows"):
        done = [(row["text"], row["at"]) for row in ps.perturb(shout, rows, spans_column="at")]
    assert done == [("GO TO Reno!!!", [[6, 10]]), ("go to Ely", [[6, 9]])]


def test_the_command_writes_the_file_s_own_fields(cli, tmp_path):
    (tmp_path / "rows.csv").write_text(
        'Review;label;at\nwe saw a great movie in Reno;1;"[[24, 28]]"\nok;0;\n'
    )

    done = cli(
        "perturb",
        "word-delete",
        "rows.csv",
        "--severity",
        5,
        "--labels",
        "0=bad,1=great",
        "--spans-column",
        "at",
    )
    first, second = read_jsonl(done.stdout)
    assert len(first["Review"].split()) == 5
    assert "great" in first["Review"]
    assert first["Review"][slice(*first["at"][0])] == "Reno"
    assert second == {"Review": "ok", "label": "0", "at": [], "original": "ok", "changed": False}
    assert "cannot change 1 of 2 rows" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["keybord"], "Did you mean keyboard"),
        (["character"], "stands for several"),
        (["ocr", "--severity", 6], "from 1 to 5"),
        (["trigger"], "--trigger WORDS"),
        (["ocr", "--spans-column", "at"], "row 1: '[[0, 9]]' are not spans of its 2 characters"),
        (["ocr", "--spans-column", "where"], "no spans column"),
    ],
)
def test_bad_input_is_refused(cli, tmp_path, arguments, message):
    (tmp_path / "rows.jsonl").write_text(json.dumps({"text": "ok", "at": [[0, 9]]}))
    done = cli("perturb", arguments[0], "rows.jsonl", *arguments[1:])
    assert done.exit_code == 2
    assert message in " ".join(done.stderr.split())


def test_a_missing_wordnet_is_named_before_any_work(monkeypatch):
    def missing(word):
        raise ps.InputError("This needs WordNet")

    monkeypatch.setattr("promptsearch.text.wordnet._senses", missing)
    with pytest.raises(ps.InputError, match="WordNet"):
        ps.stress(lambda texts: pytest.fail("It was asked."), [{"text": "A fine day", "label": 1}])
