"""Sentences that a writer rewrites: what is kept, what is rejected, and what that costs."""

import pytest

import promptsearch as ps
from promptsearch.perturbations.sentences import Rewriter
from promptsearch.scoring.cache import MemoryCache
from promptsearch.scoring.meter import Meter
from tests.scripted import Scripted

pytestmark = pytest.mark.usefixtures("parser")


class Writer(ps.Backend):
    """Each sentence has a reply for each attempt, of which the last is repeated."""

    name, abilities, takes_a_reply_start = "writer", frozenset({"chat"}), False

    def __init__(self, replies):
        self.replies, self.asked = replies, []

    def fingerprint(self):
        return repr(self.replies)

    def write(self, cloze, decoding):
        self.asked.append(cloze.messages)
        replies = self.replies[cloze.messages[-1]["content"]]
        return replies[min(decoding.seed, len(replies) - 1)]


def by_topic(texts):
    return [[1, 0] if "car" in text.split() else [0, 1] for text in texts]


def rewritten(name, replies, texts=None, **options):
    writer = replies if isinstance(replies, Writer) else Writer(replies)
    options |= {"severity": 5, "writer": writer, "embedder": by_topic}
    return [row["input"] for row in ps.perturb(name, texts or list(writer.replies)[:1], **options)]


@pytest.mark.parametrize(
    ("name", "old", "new", "fault"),
    [
        ("formal", "The dog bit him.", "The dog bit him!", "had the same words"),
        ("formal", "The dog bit him.", "The dog did not bite him.", "changed a negation"),
        ("formal", "The dog bit him.", "A car hit him.", "strayed in meaning"),
        ("formal", "The dog bit him.", "", "were empty or cut"),
        ("formal", "Der Hund biss ihn gestern.", "The dog bit him yesterday.", "were in another language"),
        ("passive", "The dog bit him.", "The hound bit him.", "were not passive"),
        ("passive", "The dog bit him.", "He was bitten by the cat.", "brought new words"),
        ("active", "He was bitten by the dog.", "He was bitten by the hound.", "were not active"),
    ],
)
def test_a_faulty_rewrite_is_tried_again_and_counted(name, old, new, fault):
    with pytest.warns(
        ps.PromptsearchWarning, match=f"Of 3 rewrites for {name}, these were rejected: 3 {fault}"
    ):
        assert rewritten(name, {old: [new]}) == [old]


def test_a_later_attempt_may_pass_and_each_sentence_is_rewritten_alone():
    replies = {"the dog bit him .": ["The dog bit him.", "He was bitten by the dog."]}
    texts = ["the dog bit him . it was late ."]
    assert rewritten("passive", replies, texts) == ["he was bitten by the dog. it was late ."]


@pytest.mark.parametrize(
    ("name", "old", "start", "rest"),
    [
        ("passive", "At noon, she writes the songs.", "At noon, the songs are", " written by her."),
        ("passive", "They will see us.", "We", " will be seen by them."),
        ("active", "He was bitten by the old dog.", "The old dog", " bit him."),
    ],
)
def test_a_change_of_voice_is_begun_with_the_new_subject(name, old, start, rest):
    writer = Writer({start: [rest]})
    writer.takes_a_reply_start = True
    assert rewritten(name, writer, [old]) == [start + rest]


def test_protected_words_may_move_but_not_go():
    old = "Ada thanked Bo."
    assert rewritten("passive", {old: ["Bo was thanked by Ada."]}, protect=["Ada", "Bo"]) == [
        "Bo was thanked by Ada."
    ]
    assert rewritten("passive", {old: ["Bo was thanked by her."]}, protect=["Ada", "Bo"]) == [old]


def test_a_round_trip_returns_to_the_sentence_s_own_language():
    class Translating(Writer):
        def write(self, cloze, decoding):
            asks_which = "Name the language" in cloze.text
            return "German." if asks_which else super().write(cloze, decoding)

    writer = Translating(
        {
            "Der Hund biss ihn gestern.": ["The dog bit him."],
            "The dog bit him.": ["Der Hund hat ihn gebissen."],
        }
    )
    assert rewritten("back-translation", writer) == ["Der Hund hat ihn gebissen."]
    assert [messages[0]["content"].split(".")[0].split()[-1] for messages in writer.asked] == [
        "English",
        "German",
    ]


def test_rewrites_are_cached_and_count_in_a_stress_test_s_cost():
    writer = Writer({"It is a big mess.": ["It is a large mess."]})
    options = {"severity": 5, "writer": writer, "embedder": by_topic}
    rows = [{"text": "It is a big mess.", "label": "yes"}]

    def has_big(texts):
        return ["yes" if "big" in text else "no" for text in texts]

    first, second = (ps.stress(has_big, rows, "formal", **options) for _ in range(2))
    assert (first.perturbations[0].rod, first.writer, first.cost.queries) == (1, "writer", 1)
    assert (second.cost.queries, second.cost.cached) == (0, 1)
    assert rewritten("formal", writer) == ["It is a large mess."]
    assert len(writer.asked) == 1


def test_a_writer_that_no_perturbation_uses_is_named():
    with pytest.warns(ps.PromptsearchWarning, match="`writer` has no effect here"):
        list(ps.perturb("keyboard", ["It is a mess."], writer=Scripted(str)))


@pytest.mark.real
def test_translators_reword_a_sentence_around_what_is_protected_and_only_once():
    rows = [
        {"text": text, "label": "a"}
        for text in ("The movie is really very funny.", "We bought a big house in Reno.")
    ]
    first, second = (
        ps.stress(
            lambda texts: ["a"] * len(texts),
            rows,
            "back-translation",
            severity=5,
            protect="Reno",
            embedder=by_topic,
        )
        for _ in range(2)
    )
    assert first.predictions
    assert all("funny" in row["after"] or "Reno" in row["after"] for row in first.predictions)
    assert (first.cost.queries, second.cost.queries, second.predictions) == (4, 0, first.predictions)


@pytest.mark.real
def test_a_rewriter_that_outlives_a_run_asks_through_the_next_run_s_meter():
    rewriter = Rewriter(embedder=by_topic)
    for text in ("The movie is very funny.", "We bought a big house."):
        rewriter.meter = meter = Meter(MemoryCache())
        rewriter.prepare("back-translation", [text])
        assert meter.queries == 2
