import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import promptsearch as ps
from promptsearch.perturbations.transformations.catalogue import TRANSFORMATIONS
from promptsearch.perturbations.transformations.reading import asks_the_same
from promptsearch.records import Example, Mark
from promptsearch.tasks.marks import replaced
from tests.scripted import SAMPLES, Scripted
from tests.support import read_jsonl

pytestmark = pytest.mark.usefixtures("parser", "has_wordnet")
NEED_A_MODEL = ("question-back-translation", "question-mlm")
CHANGE_THE_LABEL = ("num-word", "swap-ant", "reverse-target")
WITHOUT_MODELS = [
    (own, each.name) for each in TRANSFORMATIONS for own in each.tasks if each.name not in NEED_A_MODEL
]


def changed(name, task, data=None, **options):
    [path] = SAMPLES.glob(f"{task}.*")
    rows = ps.perturb(
        name, data or path, task=task, **{"train": path, "names": SAMPLES / "names.tsv"} | options
    )
    return [row for row in rows if row["changed"]]


def marked(row, *roles):
    return [
        row["input"][each["start"] : each["end"]] for each in row.get("marks", ()) if each["role"] in roles
    ]


@pytest.mark.slow
def test_all_of_the_paper_s_transformations_are_there():
    assert len({each.name for each in TRANSFORMATIONS}) == 38


@pytest.mark.parametrize(("task", "name"), WITHOUT_MODELS)
def test_each_applies_and_keeps_the_answer_with_its_marks(task, name):
    rows = changed(name, task)
    assert rows
    assert rows == changed(name, task)
    for row in rows:
        old = row["original"]
        assert (row.get("label") != old.get("label")) == (name in CHANGE_THE_LABEL)
        assert marked(row, "answer") == marked(old, "answer")
        assert all(
            marked(row, role) == [row[role]] for role in {"subject", "object", "aspect", "pronoun"} & set(row)
        )
        kinds, were = (
            [each.get("kind") for each in own.get("marks", ()) if each["role"] == "tag"] for own in (row, old)
        )
        assert kinds[: len(were)] == were


@pytest.mark.parametrize(
    ("task", "name", "column", "expected"),
    [
        ("matching", "swap-ant", "input", "Which shops sell an expensive bicycle?"),
        ("aspect", "reverse-target", "input", "The screen is dull but the keyboard is comfortable."),
        ("aspect", "reverse-target", "input", "The charger is reliable."),
        ("aspect", "reverse-non-target", "input", "The screen is bright but the keyboard is uncomfortable."),
        ("sentiment", "double-denial", "input", "I didn't like the music, and the acting was not good."),
        (
            "sentiment",
            "add-sum-person",
            "input",
            "Not even Grace Kelly (an American actress) can save a script this thin.",
        ),
        ("relation", "swap-birth", "input", "Grace Kelly became an actress and was born in Philadelphia ."),
    ],
)
def test_worked_examples(task, name, column, expected):
    assert expected in [row[column] for row in changed(name, task)]


def test_a_label_is_turned_only_where_the_two_sides_agreed_on_a_quantity():
    pairs = [
        ("It has 12 rooms.", "There are 12 rooms.", "entailment"),
        ("It has 12 rooms.", "It has 12 big rooms.", "neutral"),
        ("It has 12 rooms.", "It has rooms.", "entailment"),
        ("It has over 12 rooms.", "It has 12 rooms or so.", "entailment"),
        ("The inn, which has 12 rooms, is old.", "The inn has 12 rooms.", "entailment"),
        ("Chapter 12 is long.", "Chapter 12 has length.", "entailment"),
    ]
    rows = [dict(zip(("premise", "hypothesis", "label"), each, strict=True)) for each in pairs]
    [only] = changed("num-word", "inference", rows)
    assert (only["hypothesis"], only["label"]) == (pairs[0][1], "contradiction")
    assert "12" not in only["input"]


def test_an_antonym_contradicts_only_what_is_said_of_the_subject():
    pairs = [("The spring is hot.", "It is hot."), ("The town includes hot springs.", "It has hot springs.")]
    rows = [{"premise": premise, "hypothesis": other, "label": "entailment"} for premise, other in pairs]
    assert [row["hypothesis"] for row in changed("swap-ant", "inference", rows)] == ["The spring is cold."]


def test_a_name_of_two_types_goes_only_where_the_context_tells_which():
    def tagged(text, tags):
        return {"tokens": text.split(), "tags": tags.split()}

    train = [tagged("Leeds won", "B-ORG O"), tagged("in Leeds", "O B-LOC")]
    rows = [
        tagged("Japan won", "B-LOC O"),
        tagged("Rain in Japan", "O O B-LOC"),
        tagged("Sony won", "B-ORG O"),
    ]
    found = changed("cross-category", "entities", rows, train=train, names=None)
    assert [row["input"] for row in found] == ["Rain in Leeds"]


def test_a_city_of_birth_stays_a_city():
    def born(place, relation="per:city_of_birth"):
        spans = {"subj_start": 0, "subj_end": 0, "obj_start": 2, "obj_end": 2}
        types = {"subj_type": "PERSON", "obj_type": "LOCATION"}
        return {"token": ["He", "of", place], "relation": relation, **spans, **types}

    train = [born("Reno"), *(born(f"Land{number}", "per:country_of_birth") for number in range(9))]
    [row] = changed("swap-ent-same-type", "relation", [born("Ely")], train=train, names=None)
    assert row["object"] == "Reno"


def test_a_translated_question_must_ask_the_same():
    old = "What dynasty inspired the big government?"
    assert asks_the_same(old, "What dynasty has inspired this large government?")
    assert not asks_the_same(old, "What dynasty did the big government inspire?")
    assert not asks_the_same(old, "What inspired the big government?")


def test_a_distractor_goes_before_the_answer_s_sentence_and_lacks_the_answer():
    row = {
        "context": "It rained. Ada Byron wrote the notes in 1843.",
        "question": "When did Ada Byron write the notes?",
    }
    [new] = changed("add-sent-diverse", "reading", [row | {"answers": ["1843"]}])
    added = new["input"].removeprefix("It rained. ").removesuffix(" Ada Byron wrote the notes in 1843.")
    assert added.split()[1:5] == ["wrote", "the", "notes", "in"]
    assert not any(each in added for each in ("Ada", "1843"))
    assert not changed("add-sent-diverse", "reading", [row | {"answers": []}])


@pytest.mark.real
def test_a_masked_model_rewords_a_question():
    row = {"context": "It began in Reno.", "question": "Where did the fire begin?", "answers": ["Reno"]}
    assert changed("question-mlm", "reading", [row])[0]["question"] == "Where did the fire start?"


def test_plain_perturbations_spare_entities_and_keep_one_tag_for_each_word():
    assert all(
        marked(row, "tag") == marked(row["original"], "tag") for row in changed("word-delete", "entities")
    )
    assert all(marked(row, "tag") == row["input"].split() for row in changed("keyboard", "pos"))


@given(st.text(min_size=4, max_size=30), st.data())
def test_a_mark_follows_any_replacements_that_leave_it_alone(text, data):
    spans = st.lists(st.integers(0, len(text)), min_size=2, max_size=2, unique=True).map(sorted)
    mark = Mark(*data.draw(spans), "aspect")
    changes = [(*each, data.draw(st.text(max_size=3))) for each in data.draw(st.lists(spans, max_size=3))]
    outside = [each for each in changes if each[1] <= mark.start or each[0] >= mark.end]
    new = replaced(Example(text, marks=(mark,)), outside)
    assert new is None or new.text_of(new.marks[0]) == text[mark.start : mark.end]


def test_stress_judges_a_transformed_row_by_its_new_label():
    always_yes = ps.Predictor.from_prompts(Scripted(lambda text: "yes"), task="inference")
    found = {
        each.name: each for each in ps.stress(always_yes, SAMPLES / "inference.tsv", "task").perturbations
    }
    assert (found["num-word"].rows, found["num-word"].clean, found["num-word"].score) == (2, 1, 0)
    assert (found["add-sent"].rows, found["add-sent"].rod) == (12, 0)


def test_a_transformation_of_another_task_is_refused_and_an_idle_one_explained():
    predictor = ps.Predictor.from_prompts(Scripted(lambda text: "positive"), task="sentiment")
    with pytest.raises(ps.InputError, match="oov transforms only the rows of `task='entities'`"):
        ps.stress(predictor, SAMPLES / "sentiment.tsv", "oov")
    assert "needs `names`" in ps.stress(predictor, SAMPLES / "sentiment.tsv", "swap-movie").warnings[0]


def test_the_robust_ranker_takes_a_transformation():
    rows = [{"premise": f"p{at}", "hypothesis": "h", "label": "entailment"} for at in range(60)]
    model = Scripted(lambda text: "no" if "#frail" in text and "triangle" in text else "yes")
    frail, firm = (f"#{tag} [X] {{hypothesis}} [Y]" for tag in ("frail", "firm"))
    result = ps.search(
        model,
        frail,
        task="inference",
        train=rows,
        prompts=[firm],
        ranker=ps.Robust(["add-sent"]),
        calibrate="none",
    )
    assert [(each.template, each.score) for each in result.prompts] == [(firm, 1), (frail, 0)]


def test_the_protocol_gives_mean_and_spread_over_prompts_on_the_rows_that_apply(cli):
    def reply(text):
        own = text.rpartition("\n\n")[2]
        return "no" if own.startswith("#b") and "triangle" in own else "yes"

    path = SAMPLES / "inference.tsv"
    data = {"test": path, "train": path, "prompts": [f"#{tag} [X] {{hypothesis}} [Y]" for tag in "ab"]}
    rows = [{"premise": f"p{at}", "hypothesis": "h", "label": "entailment"} for at in range(9)]
    sets = [data, data | {"name": "own", "test": rows, "perturb": ["add-sent"]}]
    found = ps.protocol(models=[Scripted(reply)], sets=sets, shots=[0, 1], clean_shots=[6], limit=4)
    cells = {(each.data, each.transformation, each.shots): each for each in found.cells}
    added = cells["own", "add-sent", 1]
    assert (added.rows, added.original.mean, added.transformed.scores, added.rod) == (4, 1, [1, 0], 0.5)
    assert added.transformed.spread == pytest.approx(0.5**0.5)
    assert (cells["inference", "num-word", 0].rows, cells["inference", "num-word", 0].tried) == (2, 12)
    assert [key[1] for key in cells if key[2] == 6] == ["none", "none"]
    found.save("run")
    assert "50.0 ± 70.7" in cli("report", "run", "--format", "markdown").stdout


@pytest.mark.slow
def test_the_shipped_protocol_covers_the_nine_tasks(monkeypatch, tiny_folder):
    monkeypatch.setattr("promptsearch.perturbations.sources.DEFAULT_MODEL_FOR_LABELS", str(tiny_folder))
    monkeypatch.setattr("promptsearch.perturbations.sentences._sentences", lambda text: [])
    found = ps.protocol("protocol", models=[Scripted(lambda text: "none")])
    assert len({each.task for each in found.cells}) == 9
    assert len({each.transformation for each in found.cells if each.rows}) >= 37
    assert "model-written" in found.page()


def test_perturb_writes_rows_that_its_task_reads(cli):
    rows = read_jsonl(cli("perturb", "ent-typos", SAMPLES / "entities.conll").stdout)
    replies = {
        row["input"]: json.dumps([each | {"entity": "?", "type": each["kind"]} for each in row["marks"]])
        for row in rows
    }
    assert (
        ps.evaluate(
            Scripted(lambda text: replies[text[:-1]]), "[X] [Y]", task="entities", test=rows
        ).metrics.f1
        == 1
    )
