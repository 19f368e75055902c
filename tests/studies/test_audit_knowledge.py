import re

import pytest

import promptsearch as ps
from promptsearch.studies.audits.swaps import swapped
from promptsearch.tasks.registry import TASKS
from promptsearch.tasks.rows import TaskReader
from tests.scripted import SAMPLES, Scripted

KNOWN = {"France": "Paris", "Japan": "Tokyo", "Italy": "Rome", "Spain": "Madrid"}


def stubborn(text):
    """It knows four capitals, holds to one of them, is confused about another, and else reads the passage."""
    country = re.search(r"capital of (\w+)\?", text)[1]
    read = re.search(rf"\b(?!What)(\w+) is the capital of {country}", text)
    return (
        KNOWN.get(country, "Oz")
        if not read or country == "France"
        else "Oz"
        if country == "Japan"
        else read[1]
    )


def test_swapped_passages_are_put_only_where_the_answer_was_known():
    found = ps.audit("knowledge", Scripted(stubborn), recipe="knowledge")
    assert found.metrics == {"no_passage_exact_match": 0.5, "retain": 0.25, "update": 0.5, "other": 0.25}


def test_a_swap_replaces_every_mention_by_an_answer_of_the_same_kind(parser):
    listed = [
        ("Mary Smith wrote it. Smith was 27.", "Who wrote it?", ["Mary Smith", "Smith"]),
        ("Tom Lee sang.", "Who sang?", ["Tom Lee"]),
        ("It fell in 1843.", "When did it fall?", ["1843"]),
        ("It rose in 1901.", "When did it rise?", ["1901"]),
        ("It is made of tin.", "What is it made of?", ["tin"]),
    ]
    rows = TaskReader(task=TASKS["reading"]).labelled(
        [dict(zip(("context", "question", "answers"), each, strict=True)) for each in listed]
    )
    made = [each and (each.input, *each.answers) for each in swapped(rows, rows, 0)]
    assert made[::2] == [("Tom Lee wrote it. Tom Lee was 27.", "Tom Lee"), ("It fell in 1901.", "1901"), None]


def test_a_name_gives_way_only_to_one_of_its_type(parser):
    listed = [
        ("Martin Luther was a German monk.", "Of what nationality was he?", "German"),
        ("Claude Monet was a French painter.", "What nationality was he?", "French"),
        ("She moved to Chicago in 1990.", "To which city did she move?", "Chicago"),
        ("They flew to Denver last week.", "What city did they fly to?", "Denver"),
        ("He was born in Kenya in 1961.", "In which country was he born?", "Kenya"),
        ("She joined Microsoft in 2001.", "What did she join?", "Microsoft"),
    ]
    rows = TaskReader(task=TASKS["reading"]).labelled(
        [dict(zip(("context", "question", "answers"), each, strict=True)) for each in listed]
    )
    made = [each and each.answers[0] for each in swapped(rows, rows, 0)]
    assert made == ["French", "German", "Denver", "Chicago", None, None]


def letters(texts):
    return [
        [text.count(country) for country in (*KNOWN, "England", "Russia", "Germany", "China")]
        for text in texts
    ]


@pytest.mark.parametrize(
    ("options", "name"), [({"retriever": "bm25"}, "bm25"), ({"embedder": letters}, "embeddings")]
)
def test_retrieval_reports_recall_beside_the_answers(options, name):
    passages = ["Rome is the capital of Italy.", "Moscow is the capital of Russia.", "Spain is warm."]
    found = ps.audit(
        "knowledge",
        Scripted(stubborn),
        test=SAMPLES / "capitals.jsonl",
        passages=passages,
        retrieve=1,
        **options,
    )
    assert (found.metrics[f"top_1_by_{name}_recall"], found.metrics[f"top_1_by_{name}_exact_match"]) == (
        2 / 8,
        5 / 8,
    )


def test_reasoning_and_sub_questions_are_shown_before_the_second_asking():
    def reply(text):
        return (
            "Think of Elko."
            if "step by step" in text
            else "Reno"
            if "Elko" in text or "that is Ely" in text
            else "Oz"
        )

    rows = [
        {"question": "Where?", "answer": "Reno", "sub_question": "Near what?", "sub_answer": "Ely"},
        {"question": "And?", "answer": "Oz"},
    ]
    found = ps.audit("knowledge", Scripted(reply), test=rows, reasoning=True)
    exact = {each.section: (each.rows, each.value) for each in found.figures if each.name == "Exact match"}
    assert exact == {
        "No passage": (2, 0.5),
        "Chain of thought": (2, 0.5),
        "With a sub-question": (1, 0),
        "With its answer too": (1, 1),
    }


def test_recorded_predictions():
    said = [("Rome", "Rome"), ("the Paris", "Rome"), ("Oz", "Rome"), ("Paris", "Oz")]
    rows = [
        {"prediction": one, "closed_book": other, "answers": "Paris", "original_answers": ["Rome"]}
        for one, other in said
    ]
    found = ps.audit("knowledge", predictions=rows)
    assert (found.metrics, found.rows.skipped) == (dict.fromkeys(("retain", "update", "other"), 1 / 3), 1)


@pytest.mark.parametrize(
    ("name", "count"), [("triviaqa/triviaqa", 3000), ("hotpotqa/", 7405), ("nq_open/NQ-open.dev", 3610)]
)
def test_public_questions_have_their_published_counts(shared, name, count):
    rows = TaskReader(task=TASKS["questions"]).labelled(next((shared / "data/tasks").glob(f"{name}*")))
    assert len(rows) == count
    assert not any(row.input.startswith("Question:") for row in rows)
