"""Which demonstrations a row is shown, and in what order."""

import json
import re
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import promptsearch as ps
from promptsearch.template import Template
from tests.support import CITIES, Simulated, facts, predict_in_a_new_process, read_jsonl, tagged, write_jsonl

TOPICS = [
    "red apple pie",
    "green apple",
    "red car",
    "blue sky",
    "dark night",
    "cold rain",
    "old road",
    "new hat",
]
ROWS = [{"text": text, "label": int(number < 2)} for number, text in enumerate(TOPICS)]
LABELS = "0=bad|awful,1=good"


class Listener(Simulated):
    def logits(self, text, answers):
        return np.zeros(len(answers), np.float32)


def shown(inputs, k, rows=ROWS, seed=0, **options):
    """For each input, its demonstrations' texts and words."""
    backend, shots = Listener({}), ps.Shots(k, rows=rows, **options)
    ps.Predictor.from_prompts(backend, "<[X]=[Y]>", labels=LABELS, shots=shots, seed=seed).predict(inputs)
    return [re.findall(r"<(.*?)=(.*?)>\n\n", text) for text in backend.asked]


def test_random_shots_are_the_same_for_all_rows_and_follow_the_seed_not_the_file():
    one, other = shown(["a", "b"], 3)
    assert len(set(one)) == 3
    assert one == other == shown(["a"], 3, ROWS[::-1])[0] != shown(["a"], 3, seed=1)[0]
    assert all(word == ("good" if "apple" in text else "bad") for text, word in one)


@pytest.mark.parametrize("choice", ["random", "balanced", "nearest"])
def test_a_row_is_never_shown_to_itself_however_it_is_spelled(choice):
    inputs = [text.upper() + "!" for text in TOPICS]
    for text, own in zip(TOPICS, shown(inputs, 4, ROWS + ROWS, choice=choice), strict=True):
        assert len(dict(own)) == 4
        assert text not in dict(own)


def test_balanced_shots_take_the_labels_in_turn():
    other, own = shown(["a"], 4, choice="balanced")[0], shown(TOPICS, 2, choice="balanced")
    assert Counter(word for _, word in other) == {"good": 2, "bad": 2}
    assert all(sorted(word for _, word in each) == ["bad", "good"] for each in own)


def test_the_order_is_as_asked():
    def texts(**options):
        return [text for text, _ in shown(["apple pie , red"], 3, **options)[0]]

    assert texts(choice="nearest")[-1] == "red apple pie"
    assert set(texts(choice="nearest")) == set(TOPICS[:3])
    assert texts(choice="nearest", order="nearest-first") == texts(choice="nearest")[::-1]
    assert [word for _, word in shown(["a"], 8, order="by-answer")[0]] == ["bad"] * 6 + ["good"] * 2


def test_a_search_shows_training_rows_and_no_test_row():
    backend = Listener({})
    result = ps.search(
        backend,
        "[X] a [Y]",
        prompts=tagged("b"),
        train=facts(40),
        answers=CITIES,
        shots=ps.Shots(5, choice="nearest"),
    )
    demonstrated = {line.split()[0] for text in backend.asked for line in text.split("\n\n")[:-1]}
    assert demonstrated
    assert not demonstrated & {row["input"] for row in result.predictions}
    assert result.recipe.shots["k"] == 5


@pytest.mark.parametrize("choice", ["random", "balanced", "nearest"])
def test_a_saved_predictor_keeps_its_demonstrations(tiny_bert, choice):
    result = ps.evaluate(
        tiny_bert,
        "[X] in [Y]",
        test=facts(9),
        train=facts(20),
        answers=CITIES,
        shots=ps.Shots(2, choice=choice),
    )
    result.save("run")
    again = ps.evaluate(ps.Predictor.load("run"), test=facts(9))
    assert (again.predictions, again.cost.queries) == (result.predictions, 0)
    assert ps.evaluate(result.predictor, test=facts(9), shots=0, controls="none").cost.queries == 9


@pytest.mark.slow
def test_the_flags_reach_a_run_and_a_new_process(cli, tiny_folder, tmp_path):
    write_jsonl(tmp_path / "facts.jsonl", facts(9))
    flags = ["--template", "[X] in [Y]", "--model", tiny_folder, "--train", "facts.jsonl", "--shots", 2]
    flags += ["--shot-choice", "nearest", "--shot-order", "by-answer"]
    result = json.loads(cli("evaluate", *flags, "--test", "facts.jsonl", "--out", "run", "--json").stdout)
    assert result["recipe"]["shots"]["order"] == "by-answer"
    direct = read_jsonl(cli("predict", *flags, "facts.jsonl").stdout)
    assert predict_in_a_new_process("run", "facts.jsonl") == [pytest.approx(row, abs=1e-5) for row in direct]
    assert "need a number of --shots" in cli("predict", *flags[:4], *flags[8:], "facts.jsonl").stderr


def test_demonstrations_that_do_not_fit_are_dropped_and_counted(tiny_bert):
    rows = [row | {"subject": f"{number} " + "great " * 50} for number, row in enumerate(facts(30))]
    options = {"test": facts(2), "train": rows, "answers": CITIES}
    for shots in (2, 30):
        counts = ps.evaluate(tiny_bert, "[X] in [Y]", shots=shots, **options).rows
        assert (counts.truncated, counts.dropped_shots) == (0, 2)


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"shots": 9}, "there are 8 usable"),
        ({"shots": -1}, "from 0 to"),
        ({"shots": 2, "ranker": "sensitivity"}, "`shots_from`"),
    ],
)
def test_shots_that_cannot_be_had_are_refused(options, problem):
    with pytest.raises(ps.InputError, match=problem):
        ps.search(
            Listener({}), "[X] a [Y]", train=ROWS, test=[{"text": "a", "label": 0}], labels=LABELS, **options
        )


@given(
    st.sampled_from(["[X] a [Y] b", "[Y] a [X]", "[X][Y][X]"]),
    st.lists(st.text(min_size=1), min_size=2, max_size=4),
    st.integers(1, 5),
)
def test_spans_point_at_their_inputs_among_demonstrations_and_after_a_cut(template, inputs, most):
    fill, times = Template(template).fill, template.count("[X]")
    cloze = fill(inputs[-1]).following([(fill(each), "answer") for each in inputs[:-1]], "\n")
    assert [cloze.text[slice(*span)] for span in cloze.inputs] == [
        each for each in inputs for _ in range(times)
    ]
    later = [(fill(each), "answer") for each in inputs[1:-1]]
    assert cloze.without_shots(min(1, len(inputs) - 1)) == fill(inputs[-1]).following(later, "\n")
    cut = cloze.without_shots(len(inputs) - 1).with_inputs_cut(most)
    assert cut == fill(cut.text[slice(*cut.inputs[0])])


def test_shots_are_read_from_the_columns_that_are_named():
    backend, rows = Listener({}), [{"text": "no", "label": 0, "body": "yes", "mood": 1}]
    options = {"shots": ps.Shots(1, rows=rows), "input_column": "body", "answer_column": "mood"}
    ps.Predictor.from_prompts(backend, "[X]=[Y]", labels=LABELS, **options).predict(["a"])
    assert backend.asked == ["yes=good\n\na="]


def test_a_row_that_gets_fewer_shots_is_announced():
    with pytest.warns(ps.PromptsearchWarning, match="one fewer"):
        assert len(shown(TOPICS[:1], len(ROWS))[0]) == len(ROWS) - 1


def test_a_baseline_with_a_column_that_the_shots_lack_is_refused():
    predictor = ps.Predictor.from_prompts(
        Listener({}), "[X] [Y]", labels=LABELS, shots=ps.Shots(1, rows=ROWS)
    )
    with pytest.raises(ps.InputError, match="no column 'title'"):
        ps.evaluate(predictor, test=[ROWS[0] | {"title": "a"}], baseline="{title} [X] [Y]")
