"""What a search for facts adds to its wordings: demonstrations, a head, a ladder, and any relation."""

import json
from collections import Counter
from pathlib import Path
from unittest.mock import ANY

import numpy as np
import pytest
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression

import promptsearch as ps
from promptsearch.ensemblers import answer_head
from promptsearch.report.methods import run_methods
from tests import tiny
from tests.support import CITIES, SKILLS, Proposer, Simulated, facts, tagged, write_jsonl

FAMILIES = ["Abbot", "Birch", "Crane", "Doyle", "Ellis", "Frost"]


def families(count, start=0):
    """A subject's name tells its answer, to whoever has seen another of that name."""
    numbers = range(start, start + count)
    return [
        {"subject": f"{FAMILIES[number % 6]}{number}", "object": CITIES[number % 6]} for number in numbers
    ]


class Copier(ps.Backend):
    """It knows nothing, and gives the answer that it read last."""

    name = "copier"

    def __init__(self):
        self.texts = []

    def fingerprint(self):
        return self.name

    def logprobs(self, clozes, answers):
        self.texts += [cloze.text for cloze in clozes]
        places = np.array([[cloze.before.rfind(answer) for answer in answers] for cloze in clozes])
        return log_softmax(3.0 * (places == places.max(axis=1, keepdims=True)), axis=1)


def with_demonstrations(model, **options):
    rows = {"train": families(120), "test": families(30, 500), "answers": CITIES}
    return ps.search(model, "[X] is in [Y] .", generators=[Proposer("[X] lies in [Y] .")], **rows | options)


def test_the_most_similar_training_facts_become_a_member_and_no_row_sees_its_own_answer():
    result = with_demonstrations(model := Copier())
    assert (result.baselines.seed.accuracy, result.metrics.accuracy) == (pytest.approx(1 / 6), 1)
    assert any(member.endswith("⟨shots 8 similar⟩") for member in result.predictor.prompts)
    subjects = [[line.split()[0] for line in text.split("\n\n")] for text in model.texts]
    assert not any(asked in shown for *shown, asked in subjects)
    tested = {row["subject"] for row in families(30, 500)}
    assert all(tested.isdisjoint(shown) for *shown, _ in subjects)
    assert "tried again after 8 training rows" in run_methods(result)


def test_the_best_other_member_is_tried_with_demonstrations_too():
    rivals = [Proposer(*tagged("good"))]
    options = {"train": facts(200), "test": facts(20, 500), "answers": CITIES, "generators": rivals}
    plan = ps.plan(Simulated(SKILLS), "[X] seed [Y]", **options)
    result = plan.with_stage("add-demonstrations", demonstrations=2, choices=["similar"], templates=2).run()
    assert list(result.demonstrations) == [f"{text} ⟨shots 2 similar⟩" for text in tagged("seed", "good")]


def test_a_member_with_demonstrations_is_stored_and_the_prompts_file_has_plain_templates():
    result = with_demonstrations(Copier())
    result.save("run")
    loaded, asked = ps.Predictor.load("run", Copier()), ["Crane999", "Frost1000"]
    assert loaded.prompts == result.predictor.prompts
    assert [row["prediction"] for row in loaded.predict(asked)] == ["Berlin", "Oslo"]
    plain = ps.evaluate(Copier(), prompts="run/prompts.jsonl", test=families(30, 500), answers=CITIES)
    assert plain.metrics.accuracy == pytest.approx(1 / 6)
    with pytest.warns(ps.PromptsearchWarning, match="lacks .*the members with demonstrations"):
        assert ps.export("run", "text") == "{input} is in"


@pytest.mark.parametrize(
    "options", [{"demonstrations": 0}, {"plain": True}, {"ensemble": "top-1"}, {"shots": 2}]
)
def test_there_are_no_such_members_for_whoever_asks_for_none_one_prompt_or_own_shots(options):
    result = with_demonstrations(Copier(), **options)
    assert result.demonstrations is None
    assert not any("⟨" in member for member in result.predictor.prompts)


def test_each_rung_of_the_ladder_scores_as_its_own_evaluation_does():
    result = with_demonstrations(Copier())
    rungs = {rung.name: rung for rung in result.ladder}
    assert list(rungs) == ["baseline", "best prompt", "wordings", "demonstrations"]
    assert rungs["wordings"].accuracy == with_demonstrations(Copier(), demonstrations=0).metrics.accuracy
    assert (rungs["best prompt"].gain.low, rungs["best prompt"].gain.high) == (0, 0)  # It is the baseline.
    top = rungs["demonstrations"]
    assert (top.gain, top.calibrated_gain) == (result.gain, result.controls["calibrated"].gain)
    result.save("run")
    assert "Gain after calibration" in Path("run/report.html").read_text()


def test_a_head_on_a_model_that_knows_nothing_is_scikit_learns_regression(monkeypatch):
    random = np.random.default_rng(0)
    answers = random.integers(3, size=300)
    vectors = random.normal(size=(300, 5)) + np.eye(5)[answers]
    head = answer_head.fit_answer_head(vectors, np.zeros((300, 3)), answers.tolist())
    centred = vectors - vectors.mean(axis=0)
    features = np.column_stack([centred / np.sqrt((centred**2).sum(axis=1).mean()), np.ones(300)])
    theirs = LogisticRegression(C=1 / (2 * answer_head._PENALTY), fit_intercept=False, tol=1e-8).fit(
        features, answers
    )
    ours = log_softmax(vectors @ head[:, :-2].T + head[:, -2], axis=1)
    assert ours == pytest.approx(theirs.predict_log_proba(features), abs=0.02)


def test_a_head_leaves_rare_answers_alone():
    vectors, scores = np.random.default_rng(0).normal(size=(7, 4)), np.zeros((7, 9))
    assert answer_head.fit_answer_head(vectors, scores, [5, 5, 5, 1, 1, 2, 3])[:, -1].tolist() == [5]
    assert answer_head.fit_answer_head(vectors, scores, list(range(7))) is None


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_a_head_learns_from_the_slots_vector_and_is_stored(family):
    model = ps.load_model(*tiny.build(family))
    words = ["great", "awful", "town"]
    rows = [
        {"subject": f"{words[number % 3]} {number}", "object": CITIES[number % 3]} for number in range(150)
    ]
    options = {"prompts": ["[X] near [Y]"], "answers": CITIES, "train": rows[:120], "test": rows[120:]}
    result = ps.search(model, "[X] in [Y]", refit=True, **options)
    assert result.ladder[-1].name == "head"
    assert result.metrics.accuracy > result.ladder[-2].accuracy + 0.2
    result.save("run")
    again = ps.evaluate(ps.Predictor.load("run", model), test=rows[120:])
    assert again.metrics.accuracy == result.metrics.accuracy


def books(count, start, authors):
    return [
        {"subject": f"town {start + number}", "object": authors[number % len(authors)]}
        for number in range(count)
    ]


def test_answers_of_several_tokens_skip_no_row_and_the_test_answers_join_only_at_the_test(tiny_bert):
    known, unseen = ["Paris Rome", "Oslo Berlin", "Madrid"], ["Vienna Paris Oslo", "Rome Rome"]

    class Looking:
        def generate(self, state):
            self.answers = set(state.table.space.answers)
            return tagged("near")

    test = books(10, 100, [*known, *unseen])
    result = ps.search(
        tiny_bert, "[X] in [Y]", train=books(60, 0, known), test=test, generators=[looking := Looking()]
    )
    assert looking.answers == set(known)
    assert (result.rows.scored, result.rows.skipped, result.train_rows.skipped) == (10, 0, 0)
    assert set(result.predictor.answers) == {*known, *unseen}
    assert "at the test also the test answers" in result.recipe.answers.source
    plain = ps.evaluate(tiny_bert, "[X] in [Y]", test=test, answers=[*known, *unseen])
    assert result.baselines.seed.accuracy == plain.metrics.accuracy
    result.save("run")
    assert ps.evaluate(ps.Predictor.load("run", tiny_bert), test=test).metrics == result.metrics.model_copy(
        update={"oracle_accuracy": ANY, "oracle_templates": ANY}
    )


@pytest.mark.parametrize(
    ("long", "more", "is_open"), [(2, {}, False), (3, {}, True), (3, {"relation": "P19"}, False)]
)
def test_the_models_words_stay_for_up_to_a_twentieth_of_longer_answers_and_for_lamas_relations(
    tiny_bert, long, more, is_open
):
    train = [row | more for row in [*facts(40 - long), *books(long, 0, ["Paris Rome"])]]
    result = ps.search(tiny_bert, "[X] in [Y]", train=train, test=facts(2, 100), prompts=tagged("near"))
    assert (result.train_rows.skipped == 0) == is_open


def test_a_sweep_judges_its_trials_on_rows_whose_answers_no_training_row_has(tiny_bert):
    authors = [f"{one} {other} {last}" for one in CITIES for other in CITIES for last in CITIES[:3]]
    recipe = {"template": "[X] in [Y]", "prompts": tagged("near"), "sweep": {"top_k": [2]}}
    rows = {"train": books(100, 0, authors), "test": books(4, 200, authors[100:])}
    assert ps.sweep(recipe, 1, model=tiny_bert, out="out", **rows).winner.rows.scored == 4


def test_with_pairs_alone_mine_starts_from_the_corpus_and_gains_over_the_bare_pair(
    cli, tiny_folder, monkeypatch
):
    monkeypatch.setattr("promptsearch.text.parsing.has_parser", lambda: False)
    verbs = ["lies in", "is near", "was built in", "is a town of"]
    sentences = [
        f"{row['subject']} {verbs[number % 4]} {row['object']} ." for number, row in enumerate(facts(40))
    ]
    Path("corpus.txt").write_text("\n".join(sentences))
    rows = ["--train", write_jsonl(Path("pairs.jsonl"), facts(70)), "--model", tiny_folder, "--budget", 700]
    ran = cli("mine", "--relation", "R7", *rows, "--corpus", "corpus.txt", "--json", "--out", "run")
    result = json.loads(ran.stdout)
    assert result["recipe"]["template"] == ps.Predictor.load("run").seed_template.text == "[X] [Y] ."
    assert result["starting_template"] in [f"[X] {verb} [Y] ." for verb in verbs]
    again = ps.run_recipe("run")
    assert (again.starting_template, again.metrics.accuracy) == (
        result["starting_template"],
        result["metrics"]["accuracy"],
    )


def test_mine_needs_no_corpus_and_goes_on_where_the_data_folders_tells_nothing(cli, tiny_folder):
    flags = ["--train", write_jsonl(Path("pairs.jsonl"), facts(50)), "--model", tiny_folder, "--budget", 500]
    without = cli("mine", "--relation", "author", *flags)
    assert (without.exit_code, "Nothing is mined" in without.stderr) == (0, True)
    assert "Found to start from" in without.stdout
    Path("data/corpora").mkdir()
    Path("data/corpora/other.txt").write_text("It speaks of something else.")
    beside = cli("mine", "--relation", "author", *flags)
    assert (beside.exit_code, "goes on without it. No sentence" in beside.stderr) == (0, True)


def test_an_instruct_model_gets_questions():
    class Instructed(Copier):
        takes_instructions = True

    def generators(model):
        plan = ps.plan(model, "[X] was born in [Y] .", train=facts(40), answers=CITIES)
        return [generator["name"] for generator in plan.stages[0].generators]

    assert set(generators(Instructed())) - set(generators(Copier())) == {"questions"}
    made = [one["template"] for one in ps.generate("[X] was born in [Y] .", ["questions"])]
    assert "Where was [X] born? [Y]" in made


def test_a_member_with_demonstrations_keeps_to_the_prediction_budget():
    result = with_demonstrations(Copier(), prediction_budget=1)
    assert list(result.predictor.prompts) == ["[X] is in [Y] . ⟨shots 8 similar⟩"]


def test_a_stress_test_perturbs_the_inputs_and_the_words_of_such_a_member():
    predictor, test = with_demonstrations(Copier()).predictor, families(12, 700)
    for target in ("input", "prompt"):
        assert ps.stress(predictor, test, "keyboard", target=target).clean == 1


def test_calibration_has_its_own_rung_so_that_the_best_prompt_gets_no_credit_for_it(tiny_bert):
    rows = {"test": facts(30, 100), "train": facts(60), "answers": CITIES}
    result = ps.search(tiny_bert, "[X] in [Y]", prompts=tagged("near"), calibrate="null", **rows)
    alone = ps.evaluate(tiny_bert, "[X] in [Y]", calibrate="null", **rows)
    assert [rung.name for rung in result.ladder[:3]] == ["baseline", "calibration", "best prompt"]
    assert result.ladder[1].accuracy == alone.metrics.accuracy


@pytest.mark.filterwarnings("error:.*never sees the words")
def test_a_generated_sentence_ends_where_a_causal_model_stops_reading():
    class Writer(Proposer):
        screened = True

    model, writer = ps.load_model(*tiny.build("gpt2")), Writer("[X] is near the [Y] town .")
    result = ps.search(model, "[X] is in [Y] .", train=facts(40), answers=CITIES, generators=[writer])
    assert {prompt.template for prompt in result.prompts} >= {"[X] is near the [Y] ."}


def test_many_answers_of_several_words_are_cheap_and_none_takes_the_rows_by_its_bias(tiny_bert):
    authors = [f"{first} {last}" for first in CITIES[:5] for last in CITIES[1:]]
    rows = {"train": books(100, 0, authors), "test": books(50, 100, authors)}
    result = ps.search(tiny_bert, "[X] in [Y]", generators=[Proposer(*tagged("near", "of"))], **rows)
    plain = ps.evaluate(tiny_bert, "[X] in [Y]", test=rows["test"], answers=authors)

    def rows_of_the_favourite(found):
        return max(Counter(row["prediction"] for row in found.predictions).values())

    assert rows_of_the_favourite(plain) > 40
    assert rows_of_the_favourite(result) < 25
    # One text for each row, answer and template would be 11,250.
    assert result.cost.queries + result.cost.cached < 1000


def test_a_cold_search_has_nothing_from_the_cache(tiny_bert):
    result = ps.search(tiny_bert, "[X] is in [Y] .", train=facts(60), test=facts(10, 100), answers=CITIES)
    assert result.cost.cached == 0
