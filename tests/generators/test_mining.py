import gzip
import json
import os
import subprocess
import sys
import unicodedata
from pathlib import Path

import datasets
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import promptsearch as ps
from promptsearch.data import files
from promptsearch.data.corpus import Corpus, decoded
from promptsearch.data.examples import ExampleReader
from promptsearch.data.locate import starter_folder, starter_relations
from promptsearch.data.relations import relation_key
from promptsearch.generators.base import SearchState
from promptsearch.generators.cutting import cut_template
from promptsearch.records import Example
from promptsearch.template import Template
from promptsearch.text import parsing
from promptsearch.text.matching import FactIndex, name_key

SENTENCE = "Barack Obama was born in Hawaii ."
WORDS = SENTENCE.split()
OBAMA = [("Barack Obama", "Hawaii")]
BORN = "[X] was born in [Y] ."


def mine(corpus, train=OBAMA, test=(), relation="P19", **options):
    train, test = (
        [each if isinstance(each, Example) else Example(each[0], (each[1],)) for each in side]
        for side in (train, test)
    )
    state = SearchState(Template("[X] [Y]"), train, FactIndex(test), relation)
    candidates = ps.Mining(corpus, **{"methods": ["middle-word"]} | options).generate(state)
    return {candidate.template: candidate.source for candidate in candidates}, state.counts


def conllu(sentence, heads):
    words = enumerate(zip(sentence.split(), heads, strict=True), 1)
    return (
        "# sent_id = 1\n"
        + "".join(f"{n}\t{word}\t_\t_\t_\t_\t{head}\t_\t_\t_\n" for n, (word, head) in words)
        + "\n"
    )


def rebel_entity(name, identifier, start):
    return {"uri": identifier, "surfaceform": name, "boundaries": [start, start + len(name)]}


WIKI80 = {
    "token": WORDS,
    "h": {"name": "barack obama", "id": "Q76", "pos": [0, 2]},
    "t": {"name": "hawaii", "id": "Q782", "pos": [5, 6]},
    "relation": "place of birth",
}
FEWREL = {"tokens": WORDS, "h": ["barack obama", "Q76", [[0, 1]]], "t": ["hawaii", "Q782", [[5]]]}
ANNOTATED = {
    "wiki-zsl": [
        {
            "tokens": WORDS,
            "vertexSet": [{"kbID": "Q76", "tokenpositions": [0, 1]}, {"kbID": "Q782", "tokenpositions": [5]}],
            "edgeSet": [
                {"kbID": "P19", "left": [0, 1], "right": [5]},
                {"kbID": "P0", "left": [5], "right": [0, 1]},
            ],
        }
    ],
    "fewrel": {"P20": [FEWREL | {"tokens": ["A", "B", "later", "died", "in", "C"]}], "P19": [FEWREL]},
    "wiki80": WIKI80,
    "docred": [
        {
            "sents": [["Obama", "smiled", "."], WORDS],
            "vertexSet": [
                [
                    {"name": "Obama", "sent_id": 0, "pos": [0, 1]},
                    {"name": "Barack Obama", "sent_id": 1, "pos": [0, 2]},
                ],
                [{"name": "Hawaii", "sent_id": 1, "pos": [5, 6]}],
            ],
            "labels": [{"r": "P19", "h": 0, "t": 1}],
        }
    ],
    "rebel": {
        "text": "It was 1961. " + SENTENCE,
        "triples": [
            {
                "subject": rebel_entity("Barack Obama", "Q76", 13),
                "predicate": {"uri": "P19"},
                "object": rebel_entity("Hawaii", "Q782", 38),
            }
        ],
    },
}
PLAIN = {
    "paragraph": f"Dr. Dunham lived there. {SENTENCE} He left Hawaii.",
    "hard-wrapped": (
        "   As is known to all who follow the politics of that country, Barack\n"
        "   Obama was born\n   in Hawaii.\n"
    ),
    "a sentence a line": "So far as anyone can tell, this is about Barack Obama\nHawaii is warm\n" + SENTENCE,
    "wikiextractor": f'<doc id="1" title="Barack Obama left Hawaii">\nBarack Obama\n\n{SENTENCE}\n</doc>\n',
    "wikiextractor's json": json.dumps({"id": "1", "text": "Barack Obama\n\n" + SENTENCE}),
    "lower case": SENTENCE.lower(),
    "many lines with no stops": "this is one more line of a text that has no full stops\n" * 60
    + SENTENCE[:-1],
    "a list as the first field": json.dumps({"links": [{"text": "Hawaii"}], "text": SENTENCE}),
    "conll-u": conllu(SENTENCE, [2, 4, 4, 0, 4, 5, 4]),
}


@pytest.mark.parametrize("name", ANNOTATED)
@pytest.mark.parametrize("pack", [str.encode, lambda text: gzip.compress(text.encode("utf-16"))])
def test_an_annotated_corpus_is_told_by_its_content_and_needs_no_training_fact(tmp_path, name, pack):
    (tmp_path / "corpus").write_bytes(pack(json.dumps(ANNOTATED[name])))
    assert mine(tmp_path / "corpus", train=[])[0] == {BORN: "middle-word"}


@pytest.mark.parametrize("name", ANNOTATED)
def test_an_annotated_test_fact_is_left_out(tmp_path, name):
    (tmp_path / "corpus").write_text(json.dumps(ANNOTATED[name]))
    # DocRED has no identifiers, but gives an entity's other names.
    fact = (
        Example("Obama", ("Hawaii",))
        if name == "docred"
        else Example("POTUS 44", ("HI",), ids=("Q76", "Q782"))
    )
    templates, counts = mine(
        [tmp_path / "corpus", ["Ada grew up in London."]], train=[("Ada", "London")], test=[fact]
    )
    assert list(templates) == ["[X] grew up in [Y] ."]
    assert counts["sentences_with_test_facts"] >= 1


@pytest.mark.parametrize("name", PLAIN)
def test_plain_text_is_matched_against_the_training_facts(tmp_path, name):
    (tmp_path / "corpus").write_text(PLAIN[name])
    templates, counts = mine(tmp_path / "corpus")
    assert (list(templates), counts["sentences_matched"]) == ([BORN], 1)


@pytest.mark.parametrize("characters", [150, 333, 1000])
def test_a_long_file_is_cut_between_paragraphs_and_keeps_its_line_numbers(tmp_path, monkeypatch, characters):
    monkeypatch.setattr(files, "_BYTES_PER_CHUNK", characters)
    texts = [f"Paragraph {n} begins on a line that is rather full and\nends on the next." for n in range(60)]
    (tmp_path / "wrapped").write_text("\n\n".join(texts))
    (tmp_path / "records").write_text("".join(json.dumps({"text": each}) + "\n\n" for each in texts) + "{")
    read = [each.text for each in decoded(Corpus([tmp_path / "wrapped"]))]
    assert read == [each.replace("\n", " ") for each in texts]
    with pytest.raises(ps.InputError, match="line 121: not valid JSON"):
        mine(tmp_path / "records")


def test_a_line_past_the_limit_is_refused_by_its_number(tmp_path):
    (tmp_path / "corpus").write_text("Short.\n" * 9000 + "a" * 10_000_001)
    with pytest.raises(ps.InputError, match="line 9001: a row of over 10,000,000 characters"):
        mine(tmp_path / "corpus")


def test_a_test_fact_is_known_in_decomposed_unicode():
    both = unicodedata.normalize("NFD", "Barack Obama left Hawaii, and Zürich is in Switzerland.")
    templates, counts = mine([SENTENCE, both], test=[Example("Zürich", ("Switzerland",))])
    assert (list(templates), counts["sentences_with_test_facts"]) == ([BORN], 1)


def test_wiki80_s_names_are_known_beyond_t_rex():
    assert list(mine([WIKI80 | {"relation": "residence"}], train=[], relation="P551")[0]) == [BORN]


def test_corpora_in_memory_and_from_the_datasets_library(tmp_path):
    dataset = datasets.Dataset.from_dict({"text": ["Nothing.", SENTENCE]})
    dataset.save_to_disk(tmp_path / "saved" / "train")
    dataset.to_parquet(tmp_path / "part.parquet")
    for corpus in (
        dataset,
        dataset.to_iterable_dataset(),
        pd.DataFrame(dataset),
        [SENTENCE],
        [WIKI80],
        tmp_path / "saved",
        ["part.parquet"],
    ):
        assert list(mine(corpus)[0]) == [BORN]


def test_a_folder_is_walked_and_other_files_are_counted(tmp_path):
    folder = tmp_path / "corpus"
    (folder / "AA").mkdir(parents=True)
    (folder / "AA" / "wiki_00").write_text(SENTENCE)
    (folder / "AA" / "loop").symlink_to(folder)
    (folder / "names.json").write_text('{"P19": ["place of birth"]}')
    (folder / "picture.png").write_bytes(b"\x89PNG\0\0\0\r")
    with pytest.warns(ps.PromptsearchWarning, match="2 files in no corpus format"):
        templates, counts = mine(folder)
    assert (list(templates), counts["passages"]) == ([BORN], 1)
    with pytest.raises(ps.InputError, match="not a corpus"):
        mine(folder / "names.json")


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (json.dumps(WIKI80) + "\n{broken", "line 2: not valid JSON"),
        (json.dumps(WIKI80) + "\n" + json.dumps(WIKI80 | {"token": ["short"]}), "line 2: a broken record"),
        (json.dumps(ANNOTATED["docred"] * 2)[:-40], "line 1: not valid JSON"),
        (PLAIN["conll-u"] + "1\tword\n", "line 10: 2 columns"),
        (conllu("a b", [0, 7]), "line 3: a word's number or head"),
        ("Nothing to see.", "names both the subject and the object"),
    ],
)
def test_a_broken_or_useless_corpus_is_explained(tmp_path, content, problem):
    (tmp_path / "corpus").write_text(content)
    with pytest.raises(ps.InputError, match=f"corpus.*{problem}"):
        mine(tmp_path / "corpus")


def test_a_sentence_that_also_states_a_test_fact_is_left_out():
    text = f"Barack Obama flew to Hawaii and Ada to LONDON. Ada saw London. {SENTENCE}"
    templates, counts = mine([text], test=[("Ada", "London")])
    assert (list(templates), counts["sentences_with_test_facts"]) == ([BORN], 2)


def test_names_match_whole_words_in_their_case_and_apart():
    sentences = [
        "Readingtown grew in Berkshire.",
        "He was reading books in Berkshire.",
        "Nevada County is large.",
        "Reading lies in Berkshire.",
    ]
    templates, counts = mine(sentences, train=[("Reading", "Berkshire"), ("Nevada County", "Nevada")])
    assert (list(templates), counts["sentences_matched"]) == (["[X] lies in [Y] ."], 1)


@given(st.text(), st.text(), st.sampled_from(["São Paulo", "İzmir", "St. John's", "ΟΔΟΣ", "北京"]))
@pytest.mark.slow
def test_a_match_points_at_its_name_in_any_text(before, after, name):
    text = f"{before} {name} near Oslo {after}"
    [pair] = FactIndex([Example(name, ("Oslo",))]).pairs(text)
    assert {name_key(text[start:end]) for start, end in pair.subjects} == {name_key(name)}


def test_a_dependency_path_from_a_stored_parse(tmp_path):
    (tmp_path / "corpus").write_text(conllu("The capital of France is Paris .", [2, 5, 2, 3, 0, 5, 5]))
    templates, counts = mine(tmp_path / "corpus", train=[("France", "Paris")], methods=["dependency-path"])
    assert (templates, counts["sentences_parsed"]) == ({"capital of [X] is [Y] .": "dependency-path"}, 0)


@pytest.mark.usefixtures("parser")
def test_only_matched_sentences_reach_the_parser(monkeypatch):
    parsed, parse = [], parsing.parse
    monkeypatch.setattr(parsing, "parse", lambda sentences: parsed.extend(sentences) or parse(sentences))
    text = f"France is large. The capital of France is Paris. Paris is old. {SENTENCE}"
    templates, _ = mine(
        [text], train=[("France", "Paris"), *OBAMA], methods=["middle-word", "dependency-path"]
    )
    assert templates == {"capital of [X] is [Y] .": "dependency-path", BORN: "middle-word+dependency-path"}
    assert parsed == ["The capital of France is Paris.", SENTENCE]


def test_without_the_parser_middle_words_go_on(monkeypatch):
    monkeypatch.setattr(parsing, "PARSER", "no_such_parser")
    with pytest.warns(ps.PromptsearchWarning, match="spacy download"):
        assert mine([SENTENCE], methods=["middle-word", "dependency-path"])[0] == {BORN: "middle-word"}
    with pytest.raises(ps.InputError, match="spacy download"):
        mine([SENTENCE], methods=["dependency-path"])


def test_distinct_facts_count_and_not_repeats():
    train = [("Ada", "London"), ("Bo", "Oslo"), ("Cy", "Oslo")]
    sentences = [f"In {year} Ada moved to London." for year in range(9)] + [
        "Bo grew up in Oslo.",
        "Cy grew up in Oslo.",
    ]
    assert list(mine(sentences, train)[0]) == ["[X] grew up in [Y] .", "[X] moved to [Y] ."]
    assert list(mine(sentences, train, most=1)[0]) == ["[X] grew up in [Y] ."]


def test_a_name_stays_only_if_unrelated_facts_share_it():
    train = [("Reno", "Nevada"), ("Provo", "Utah")]
    sentences = [
        "Reno is in the U.S. state of Nevada.",
        "Provo is in the U.S. state of Utah.",
        "Reno is near Lake Tahoe in Nevada.",
    ]
    assert list(mine(sentences, train)[0]) == ["[X] is in the U.S. state of [Y] ."]


@pytest.mark.parametrize(
    ("between", "expected"),
    [
        (" (born 2 June 1938 in ", "[X] ( born in [Y] ) ."),
        (" was born on June 2, 1938, in ", BORN),
        (" (1900–1980) was born in ", BORN),
        (") was born in ", BORN),
        ('" is a census - designated place in Elko County , ', "[X] is a census-designated place in [Y] ."),
        (" is a census-designated place in ", "[X] is a census-designated place in [Y] ."),
        ("’s home is ", "[X] 's home is [Y] ."),
        (", ", None),
        (" is in the ", None),
        (" one two three four five six seven eight nine ten eleven ", None),
        (" lives in <unk> near ", None),
        (" wrote [Y] and {name} in ", None),
        (" left. Then came ", None),
    ],
)
def test_pruning(between, expected):
    text = f"A{between}B"
    assert cut_template(text, (0, len(text)), (0, 1), (len(text) - 1, len(text))) == expected


@given(
    st.lists(
        st.sampled_from([*"()[]{},.\"'- ", "[X]", "[Y]", "Kent", "town", "in", " 1938"]), max_size=14
    ).map(" ".join)
)
def test_a_mined_template_always_has_just_its_two_slots(between):
    text = f"A {between} B"
    template = cut_template(text, (0, len(text)), (len(text) - 1, len(text)), (0, 1))
    assert template is None or (Template(template).inputs == {"[X]"} and template.count("[") == 2)


@pytest.mark.slow
def test_the_hash_seed_changes_no_candidate():
    code = """
from tests.generators.test_mining import *
folder = starter_folder() / "P131"
train = ExampleReader().labelled(folder / "train.tsv")
print(mine(folder / "sentences.conllu", train, methods=["middle-word", "dependency-path"]))
"""
    root = Path(__file__).parents[2]
    one, other = (
        subprocess.run(
            [sys.executable, "-c", code],
            env=os.environ | {"PYTHONHASHSEED": seed},
            cwd=root,
            capture_output=True,
            check=True,
        ).stdout
        for seed in "12"
    )
    assert one == other
    assert one.count(b"[X]") == 40


def test_the_starter_set_has_five_relations():
    assert starter_relations() == ["P19", "P103", "P131", "P159", "P176"]


@pytest.mark.parametrize("relation", starter_relations())
def test_a_starter_relation_is_split_and_mines_without_the_parser(relation):
    folder = starter_folder() / relation
    train, test = (ExampleReader().labelled(folder / name) for name in ("train.tsv", "test.tsv"))
    assert len({(each.input, each.answers) for each in train + test}) >= 200
    assert not {each.input for each in train} & {each.input for each in test}
    templates, counts = mine(
        folder / "sentences.conllu", train, test, relation, methods=["middle-word", "dependency-path"]
    )
    assert len(templates) == 40
    assert counts["sentences_parsed"] == 0
    assert counts["sentences_with_test_facts"] >= 6


@pytest.mark.parametrize(
    ("name", "statements", "p131_sentences"),
    [
        ("wikizsl_sample", 203, 19),
        ("fewrel", 11_200, 0),
        ("wiki80", 9520, 118),
        ("rebel", 2868, None),
        ("redocred", None, 1344),
    ],
)
def test_the_public_corpora_give_their_published_counts(shared, name, statements, p131_sentences):
    passages = list(decoded(Corpus([shared / "data/corpora" / name])))
    p131 = {
        each.text for each in passages if "P131" in (relation_key(said.relation) for said in each.statements)
    }
    assert statements in (None, sum(len(each.statements) for each in passages))
    assert p131_sentences in (None, len(p131))
