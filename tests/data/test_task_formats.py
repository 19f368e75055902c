import json

import pandas as pd
import pytest
from datasets import ClassLabel, Dataset, Features, List, Value
from hypothesis import given
from hypothesis import strategies as st

import promptsearch as ps
from promptsearch.data.names import read_names
from promptsearch.data.task_formats.detection import task_of
from promptsearch.tasks.builtin.replies import parse_items
from promptsearch.tasks.registry import TASKS
from promptsearch.tasks.rows import TaskReader, as_row
from tests.scripted import SAMPLES

# From the data's own README: the file, its task, its rows, and then its marks or its words.
COUNTS = [
    ("mrqa/SQuAD", "reading", 10_507),
    ("squad/xquad", "reading", 1190),
    ("squad/dev-v2", "reading", 6078),
    ("mrqa/bioasq", "reading", 100),
    ("quoref/quoref_original", "reading", 415),
    ("quoref/quoref_test", "reading", 700),
    ("mnli/dev", "inference", 9815),
    ("snli/train", "inference", 1666),
    ("snli/test.revised", "inference", 1600),
    ("hans_templates/dev", "inference", 1222),
    ("advglue/dev", "inference", 121 + 162 + 148 + 81),
    ("advglue/dev", "matching", 78),
    ("advglue/dev", "sentiment", 148),
    ("mrpc/msr_paraphrase_test", "matching", 1725),
    ("qqp/eval", "matching", 2000),
    ("paws_qqp/dev", "matching", 677),
    ("contrast_imdb/test_contrast", "sentiment", 488),
    ("semeval2014/Laptop_Train", "aspect", 2358),
    ("semeval2014/Laptops_Test", "aspect", 654),
    ("semeval2014/Restaurants_Train", "aspect", 3693),
    ("semeval2014/Restaurants_Test", "aspect", 1134),
    ("arts/laptop_test_enriched", "aspect", 638),
    ("arts/rest_test_enriched", "aspect", 1120),
    ("conll2003/eng.testa", "pos", 3250, 51_362),
    ("conll2003/eng.testb", "entities", 3453),
    ("conll2003/eng.train", "pos", 1440, 20_315),
    ("bc5cdr/test", "entities", 4797),
    ("bc5cdr/CDR", "entities", 50, 925),
    ("msra/msra_test_bio.head", "entities", 1000),
    ("ud_ewt/en_ewt-ud-test", "pos", 2077, 25_094),
    ("daily547/daily547", "pos", 547, 7707),
    ("daily547/oct27", "pos", 1000, 14_619 - 2),  # Two tokens are white space.
    ("semeval2010_task8/TEST", "relation", 2717, 2 * 2717),
    ("wsc/WSC", "winograd", 285, 285),
    ("wsc/winograd", "winograd", 273, 273),
    ("wsc_perturbed/enhanced", "winograd", 285, 285),
]
SAMPLE_TASKS = {path.stem: path for path in sorted(SAMPLES.iterdir()) if path.stem in TASKS}


def read(task, data, **options):
    return TaskReader(task=TASKS[task], **options).labelled(data)


def marked(example):
    return [(example.text_of(each), each.kind or each.role) for each in example.marks]


@pytest.fixture
def public(shared):
    return lambda name: next((shared / "data/tasks").glob(f"{name}*"))


@pytest.mark.parametrize("case", COUNTS, ids=lambda case: f"{case[0]}-{case[1]}")
@pytest.mark.slow
def test_public_files_have_their_published_counts(public, case):
    name, task, count, *marks = case
    rows = read(task, public(name))
    assert len(rows) == count
    assert all(row.input and row.answers for row in rows)
    assert marks in ([], [sum(len(row.marks) for row in rows)])


@pytest.mark.slow
def test_the_finer_counts_of_public_files(public):
    def variants(name, task):
        return (
            pd.Series([key for row in read(task, public(name)) for key in row.variants])
            .value_counts()
            .tolist()
        )

    assert variants("arts/laptop_test_enriched", "aspect") == [638, 466, 135]
    assert variants("wsc_perturbed/enhanced", "winograd") == [285, 283, 283, 220, 155]
    assert sum(row.answers == ("unanswerable",) for row in read("reading", public("squad/dev-v2"))) == 3168
    assert sum(len(row.input) for row in read("entities", public("msra/msra_test_bio.last"))) == 6185
    assert len({row.input for row in read("aspect", public("arts/laptop_test_sent_towe"))}) == 331
    assert len(read("inference", public("advglue/dev"), relation="rte")) == 81
    assert read("matching", public("paws_qqp/dev"))[0].input.startswith("What were")
    assert len(read_names(public("rockner_entities/PERSON"))) == 9524
    assert {each.kind for each in read_names(public("rockner_entities/LOC.instances"))} == {"LOC"}


@pytest.mark.parametrize("task", SAMPLE_TASKS)
def test_rows_can_be_written_and_read_again(task):
    rows = read(task, SAMPLE_TASKS[task])
    again = read(task, [json.loads(json.dumps(as_row(each, TASKS[task]))) for each in rows])
    assert [(*each.question, each.answers, each.marks) for each in again] == [
        (*each.question, each.answers, each.marks) for each in rows
    ]


@pytest.mark.parametrize("task", sorted(SAMPLE_TASKS.keys() - {"sentiment", "winograd"}))
def test_a_file_tells_its_task(task):
    assert task_of(SAMPLE_TASKS[task], by_columns=True) == task


@pytest.mark.parametrize(
    "tags", ["I-PER I-PER B-PER O I-LOC", "B-PER I-PER B-PER O B-LOC", "B-PER E-PER S-PER O S-LOC"]
)
def test_every_tagging_scheme_gives_the_same_entities(tmp_path, tags):
    lines = [
        f"{word} X {tag}" for word, tag in zip(["Al", "Roe", "Bo", "in", "Reno"], tags.split(), strict=True)
    ]
    (path := tmp_path / "a.txt").write_text("-DOCSTART- X O\n\n" + "\r\n".join(lines), encoding="utf-16")
    assert marked(read("entities", path)[0]) == [("Al Roe", "PER"), ("Bo", "PER"), ("Reno", "LOC")]


def test_chinese_characters_are_joined_without_spaces():
    [row] = read("entities", [{"tokens": list("我在北京"), "tags": ["O", "O", "B-LOC", "I-LOC"]}])
    assert (row.input, marked(row)) == ("我在北京", [("北京", "LOC")])


def test_tacred_s_ends_are_inclusive_and_its_brackets_restored():
    spans = {
        "subj_start": 0,
        "subj_end": 1,
        "obj_start": 3,
        "obj_end": 3,
        "subj_type": "PERSON",
        "obj_type": "NUMBER",
    }
    [row] = read(
        "relation", [{"token": ["Al", "Roe", "-LRB-", "42", "-RRB-"], "relation": "per:age", **spans}]
    )
    assert (row.input, marked(row)) == ("Al Roe ( 42 )", [("Al Roe", "PERSON"), ("42", "NUMBER")])
    assert len(TASKS["relation"].fitted([row], None).labels) == 42


def test_hugging_face_s_layouts_are_read():
    answers = [{"text": ["Ely"], "answer_start": [8]}, {"text": [], "answer_start": []}]
    one, other = read(
        "reading", [{"context": "Ely, or Ely", "question": "Where?", "answers": each} for each in answers]
    )
    assert (one.marks[0].span, other.answers) == ((8, 11), ("unanswerable",))
    features = Features(tokens=List(Value("string")), ner_tags=List(ClassLabel(names=["O", "B-LOC"])))
    rows = [{"tokens": ["in", "Reno"], "ner_tags": [0, 1]}]
    assert marked(read("entities", Dataset.from_list(rows, features))[0]) == [("Reno", "LOC")]
    with pytest.raises(ps.InputError, match="the tags are numbers"):
        read("entities", rows)


@pytest.mark.parametrize(
    ("task", "text", "message"),
    [
        (
            "reading",
            '{"data": [{"paragraphs": [{"qas": [{"question": "Q"}]}]}]}',
            "SQuAD at its first row: 'context'",
        ),
        ("aspect", "<sentences><sentence><text>a</sentence>", "not valid XML"),
        (
            "aspect",
            '<!DOCTYPE a [<!ENTITY b "c">]><sentences><sentence/></sentences>',
            "defines XML entities",
        ),
        ("entities", "a O\n" * 20 + "b c O\n", "line 21: 3 columns, not 2"),
        ("entities", "<collection><schema/></collection>", "which is for `task='winograd'`"),
        ("entities", '{"tokens": ["a", "b"], "tags": ["O"]}', "2 tokens have 1 tags"),
        ("entities", '{"text": "ab", "marks": [{"start": 1, "end": 9}]}', "not marks in its 2 characters"),
        ("inference", "premise\tlabel\na\tneutral\n", "no {hypothesis} column"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(tmp_path, task, text, message):
    (path := tmp_path / "broken").write_text(text)
    with pytest.raises(ps.InputError, match=message):
        read(task, path)


@pytest.mark.parametrize(
    "reply",
    [
        '[{"entity": "Al", "type": "person"}, {"entity": "Reno", "type": "place"}]',
        "Here:\n```json\n[{'Entity':'Al', 'Type':'person'}, {entity: \"Reno\", type: \"place\"},]\n```",
        '{"entities": [{"text": "Al", "label": "person"}, {"text": "Reno", "label": "place"',
        '{"person": ["Al"], "place": ["Reno"]}',
        '[["Al", "person"], ["Reno", "place"]]',
        "Al: person; Reno: place.",
        "1. Al (person)\n2. Reno (place)",
        "person: Al\nplace: Reno",
    ],
)
def test_replies_are_parsed_leniently(reply):
    assert [each[:2] for each in parse_items(reply, {"person", "place"})] == [
        ("Al", "person"),
        ("Reno", "place"),
    ]


def test_no_entities_differs_from_no_answer():
    assert [parse_items(each, ()) for each in ("[]", "None.", "There are no entities here.")] == [[]] * 3
    assert [parse_items(each, ()) for each in ("", "Al and Reno", "[1, 2]")] == [None] * 3


@given(
    st.lists(st.text(max_size=4) | st.sampled_from([*'[]{}":;,|()/\n', "entity", "type", '"a"'])).map("".join)
)
def test_any_reply_gives_items_or_none(reply):
    items = parse_items(reply, {"a"})
    assert items is None or all(isinstance(each.text, str) and isinstance(each.tag, str) for each in items)


def test_named_columns_win_over_the_usual_ones():
    row = {
        "input": "x",
        "mine": "Al Bo",
        "subject": "Al",
        "object": "Bo",
        "label": "x",
        "gold": "y",
        "marks": 7,
    }
    [example] = read("relation", [row], input_column="mine", answer_column="gold")
    assert (example.input, example.answers) == ("Al Bo", ("y",))
