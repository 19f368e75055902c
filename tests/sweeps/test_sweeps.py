"""What a sweep tries, what it judges on, and what it leaves behind."""

import json
from pathlib import Path

import optuna
import pytest

import promptsearch as ps
from tests.reviews import reviews
from tests.support import CITIES, SEARCH_RECIPES, SKILLS, Simulated, facts, tagged, write_jsonl
from tests.sweeping import sweep, write_recipe


def subjects(backend):
    return {text.split()[0] for text in backend.asked}


@pytest.mark.slow
def test_the_winner_is_the_best_on_validation_and_its_recipe_repeats_its_run():
    write_recipe('prompts = [["[X] poor [Y]"], ["[X] good [Y]"], ["[X] fair [Y]"]]\ntop_k = [1]')
    Path("r.toml").write_text(Path("r.toml").read_text().replace(', "[X] fair [Y]", "[X] good [Y]"]', "]"))
    result = sweep(4)
    [best] = [each for each in result.trials if each.number == result.best]
    assert json.loads(best.params["prompts"]) == tagged("good")
    assert result.validation_rows == 60
    again = ps.run_recipe("runs/r-sweep/best.toml", model=Simulated(SKILLS))
    assert (again.metrics, again.prompts) == (result.winner.metrics, result.winner.prompts)
    assert (again.rows.scored, again.train_rows.scored) == (100, 200)
    assert Path(f"runs/r-sweep/trial-{result.best}/predictor.json").is_file()


@pytest.mark.slow
def test_trials_that_differ_in_their_ensemble_share_one_race():
    write_recipe('ensemble = ["learned", "top-k", "weighted"]\ntop_k = { low = 1, high = 10 }', rows=600)
    options = {"prompts": tagged(*(f"t{number}" for number in range(30))), "model": Simulated(SKILLS, 0.4)}
    first, *later = sweep(8, **options).trials
    # A later trial pays only for the finalists on the 180 validation rows.
    assert sum(each.queries for each in later) <= 10 * 180 < first.queries


@pytest.mark.parametrize(("skill", "is_kept"), [(0.53, True), (0.9, False)])
def test_the_recipe_s_own_settings_come_first_and_stay_unless_clearly_beaten(skill, is_kept):
    write_recipe(f"template = {json.dumps(tagged(*'abcde'))}", rows=400)
    model = Simulated({"seed": 0.5}, default=skill)
    Path("r.toml").write_text(Path("r.toml").read_text().replace("prompts =", "# "))
    result = sweep(6, model, ensemble="top-1", validation=0, generators=[])
    own, *others = result.trials
    assert own.params == {}
    assert result.lead.value == pytest.approx(
        max(each.values[0] for each in others if each.values) - own.values[0]
    )
    assert result.lead.low < result.lead.value < result.lead.high
    assert result.lead.value > 0
    assert (result.best == 0, "may be chance" in ps.compare(result)) == (is_kept, is_kept)
    assert (result.winner.recipe.template == "[X] seed [Y]") == is_kept


def test_a_trial_searches_on_no_validation_row_and_sees_no_test_row():
    write_recipe('top_k = [1]\nensemble = ["top-k"]')
    objective = ps.Objective("r.toml", ["accuracy", "macro_accuracy"], model=(backend := Simulated(SKILLS)))
    study = optuna.create_study(directions=objective.directions)
    study.optimize(objective, n_trials=1)
    assert subjects(backend) <= {row["subject"] for row in facts(200)}
    # The baseline is asked about every row that ranks or validates within the search.
    searched = {text.split()[0] for text in backend.asked if " seed " in text}
    held = [row for row in facts(200) if row["subject"] not in searched]
    assert len(held) == 60
    assert objective.search(study.trials[0].params).rows.scored == 100
    exact = ps.evaluate(backend, "[X] good [Y]", test=held, answers=CITIES)
    assert study.trials[0].values == pytest.approx([exact.metrics.accuracy, exact.metrics.macro_accuracy])


def test_test_rows_are_kept_from_the_trials_where_they_come_out_of_the_training_file():
    write_recipe()
    result = sweep(1, train="train.jsonl")
    tested = {
        json.loads(line)["input"]
        for line in Path("runs/r-sweep/trial-0/predictions.jsonl").read_text().splitlines()
    }
    objective = ps.Objective("r.toml", train="train.jsonl", model=(backend := Simulated(SKILLS)))
    optuna.create_study(direction="maximize").optimize(objective, n_trials=2)
    assert (result.winner.rows.scored, len(tested), tested & subjects(backend)) == (60, 60, set())


@pytest.mark.slow
def test_mining_runs_once_and_reads_no_sentence_of_a_withheld_fact(monkeypatch):
    write_recipe("top_k = [1, 2, 3]")
    sentences = [f"{row['subject']} leaks {row['object']} ." for row in facts(100, 1000)]
    sentences += [f"{row['subject']} good {row['object']} ." for row in facts(200)]
    mine, matched = ps.Mining.generate, []

    def counting(self, state):
        found = mine(self, state)
        matched.append((state.counts["sentences_matched"], state.counts["sentences_with_test_facts"]))
        return found

    monkeypatch.setattr(ps.Mining, "generate", counting)
    sweep(3, corpus=sentences, generators=[{"name": "mining", "methods": ["middle-word"]}])
    assert matched == [(105, 160), (150, 100)]


def test_a_clearly_worse_trial_is_pruned_before_its_last_row():
    write_recipe('prompts = [["[X] good [Y]"], ["[X] poor [Y]"]]', rows=600)
    objective = ps.Objective("r.toml", model=Simulated(SKILLS))
    study = optuna.create_study(direction="maximize", pruner=optuna.pruners.WilcoxonPruner())
    for tag in ("good", "poor", "good"):
        study.enqueue_trial({"prompts": json.dumps(tagged(tag))})
    study.optimize(objective, n_trials=3)
    assert [each.state.name for each in study.trials] == ["COMPLETE", "PRUNED", "COMPLETE"]
    assert len(study.trials[1].intermediate_values) <= 50 < len(study.trials[0].intermediate_values) == 180


def test_several_objectives_give_the_front_that_no_trial_beats():
    write_recipe('ensemble = ["top-k"]\ntop_k = { low = 1, high = 4 }')
    backend = Simulated({}, default=0.5)
    result = sweep(5, backend, objectives=["accuracy", "prompts"], validation=0)
    values = {each.number: each.values for each in result.trials}
    assert sorted(own[1] for own in values.values()) == [1, 2, 3, 4, 4]
    unbeaten = [
        number
        for number, own in values.items()
        if not any(other != own and other[0] >= own[0] and other[1] <= own[1] for other in values.values())
    ]
    assert sorted(result.front) == unbeaten
    assert len(unbeaten) > 1
    assert values[result.lead.trial if result.lead else result.best][0] == max(
        own[0] for own in values.values()
    )
    page = ps.compare("runs/r-sweep")
    assert page == Path("runs/r-sweep/report.html").read_text()
    assert all(title in page for title in ("History", "Trade-off", "Pareto front", "Importances"))
    assert ps.compare(result, format="csv").count("\n") == 1 + len(result.to_frame()) == 6


@pytest.mark.slow
def test_a_setting_counts_only_where_its_component_is_used_and_a_flag_fixes_it():
    write_recipe()
    result = sweep(8, top_k=3)
    assert {tuple(sorted(each.params)) for each in result.trials} == {
        (),
        ("ensemble",),
        ("ensemble", "learned.balance"),
    }
    assert len({json.dumps(each.params) for each in result.trials}) == 8
    assert result.winner.recipe.ensemble["top_k"] == 3


@pytest.mark.slow
def test_trials_is_the_total_and_the_winner_is_not_tested_again():
    write_recipe()
    first = sweep(4)
    assert sweep(4, backend := Simulated(SKILLS)).trials == first.trials
    assert backend.asked == []
    assert sweep(6).trials[:4] == first.trials
    with pytest.raises(ps.InputError, match="begun with other settings: budget"):
        sweep(7, budget=300)
    write_jsonl(Path("train.jsonl"), facts(201))
    with pytest.raises(ps.InputError, match="other settings: rows"):
        sweep(7)
    with pytest.raises(ps.StorageError, match="holds another study"):
        sweep(1, study="other", out="runs/r-sweep")


def test_a_trial_that_cannot_run_is_shown_and_does_not_count():
    write_recipe("rounds = [1, 0]\ntop_k = [1, 2]")
    with pytest.warns(ps.PromptsearchWarning, match="trials repeat"):
        result = sweep(4)
    assert sorted(each.state == "failed" for each in result.trials) == [False] * 4 + [True] * 2
    assert "rounds cannot be 0" in ps.compare(result)
    write_recipe("rounds = { low = -50, high = 0 }")
    with pytest.raises(ps.InputError, match="8 trials in a row failed"):
        sweep(3, out="other")


@pytest.mark.slow
def test_a_sweep_without_labels_from_the_command_line(cli, tiny_folder):
    Path("texts.txt").write_text("\n".join(row["text"] for row in reviews(120)))
    flags = ["--model", tiny_folder, "--train", "texts.txt", "--labels", "0=awful,1=great", "--words", "1"]
    flags += ["--template", "[X] It was [Y]", "--generators", "positioning", "--budget", "300"]
    ran = cli("sweep", "sentiment", "--trials", 3, *flags)
    assert (ran.exit_code, "Validation probes" in ran.stdout, "Trial 2" in ran.stderr) == (0, True, True)
    stored = json.loads(cli("sweep", "sentiment", "--trials", 3, "--json", *flags).stdout)
    assert (stored["objectives"], len(stored["trials"])) == (["probe_accuracy"], 3)
    assert cli("search", "runs/sentiment-sweep/best.toml").exit_code == 0


@pytest.mark.parametrize("name", SEARCH_RECIPES)
def test_every_shipped_recipe_has_a_space(name):
    trial = optuna.create_study().ask()
    assert ps.Objective(name).space.suggest(trial)["top_k"] == trial.params["top_k"]


@pytest.mark.parametrize(
    ("space", "options", "problem"),
    [
        ("", {}, "nothing to sweep"),
        ("topk = [1, 2]", {}, "Did you mean top_k"),
        ("seed = [1, 2]", {}, "all trials must share"),
        ("top_k = 3", {}, "list of choices"),
        ("top_k = { low = 3, high = 1 }", {}, "must not exceed"),
        ("top_k = { low = 1.5, high = 3 }", {}, "top_k cannot be 1.5"),
        ('combine = ["mean"]', {}, "combine cannot be 'mean'"),
        ("learned.balance = [0, 1]", {}, "Name it there"),
        ("top_k = [1]", {"objectives": "speed"}, "Unknown objective"),
        ("top_k = [1]", {"objectives": "prompts"}, "so prompts cannot be it"),
        ("top_k = [1]", {"objectives": "probe-accuracy"}, "needs `labels`"),
        ("top_k = [1]", {"train": facts(30)}, "cannot tell trials apart"),
        ("top_k = [1]", {"storage": "mysql://host/a"}, "must read postgresql"),
        ("top_k = [1]", {"storage": "sqlite:///:memory:"}, "a file that lasts"),
        ("top_k = [1]", {"storage": "r.toml"}, "is no journal file"),
        ("top_k = [1]", {"out": "."}, "holds something else"),
    ],
)
def test_what_cannot_be_swept_is_refused(space, options, problem):
    write_recipe(space)
    with pytest.raises(ps.PromptsearchError, match=problem):
        sweep(2, **options)


class Down(Simulated):
    def score(self, *question):
        raise ps.ModelError("The server is down.")


@pytest.mark.slow
def test_values_that_failed_for_an_outside_cause_are_tried_again():
    write_recipe("top_k = [1, 2, 3]")
    with pytest.raises(ps.InputError, match="The last: The server is down"):
        sweep(3, Down(SKILLS))
    assert {each.params.get("top_k") for each in sweep(4).trials if each.state != "failed"} == {None, 1, 2, 3}


def test_values_that_three_processes_died_on_are_given_up():
    class Dying(Simulated):
        def score(self, *question):
            raise KeyboardInterrupt

    write_recipe()
    for _ in range(3):
        with pytest.raises(KeyboardInterrupt):
            sweep(1, Dying(SKILLS))
    result = sweep(1)
    assert [each.state for each in result.trials] == ["lost", "lost", "failed", "complete"]
    assert result.trials[3].params != result.trials[0].params


def test_a_file_that_was_edited_is_another_setting():
    write_recipe()
    Path("rivals.txt").write_text("[X] good [Y]")
    sweep(1, prompts="rivals.txt")
    Path("rivals.txt").write_text("[X] poor [Y]")
    with pytest.raises(ps.InputError, match="other settings: prompts"):
        sweep(2, prompts="rivals.txt")


def test_a_flag_may_rule_out_a_component_whose_settings_vary():
    write_recipe()
    assert [set(each.params) for each in sweep(2, ensemble="top-k").trials] == [set(), {"top_k"}]


def test_an_earlier_study_s_run_is_not_taken_for_the_winner_s():
    write_recipe()
    sweep(1, out="out")
    for name in ("study.journal", "result.json"):
        Path("out", name).unlink()
    with pytest.raises(ps.StorageError, match="holds another study"):
        sweep(1, out="out")


def cost_of_errors(predictions):
    return -1000 * sum(row["rank"] - 1 for row in predictions)


@pytest.mark.parametrize("objective", [cost_of_errors, "tests.sweeps.test_sweeps:cost_of_errors", "MRR"])
def test_an_objective_may_be_any_reported_metric_or_the_user_s_function(objective):
    write_recipe('template = ["[X] good [Y]"]')
    options = {"generators": [], "ensemble": "top-1", "storage": "sqlite:///study.db"}
    Path("r.toml").write_text(Path("r.toml").read_text().replace("prompts =", "# "))
    result = sweep(2, objectives=objective, **options)
    held = ps.Objective("r.toml", model=Simulated(SKILLS)).rows.validation
    tested = ps.evaluate(Simulated(SKILLS), "[X] good [Y]", test=[row.fields for row in held], answers=CITIES)
    expected = tested.metrics.mrr if objective == "MRR" else cost_of_errors(tested.predictions)
    assert (result.best, result.trials[1].values) == (1, [pytest.approx(expected)])
    assert result.tables()[0].rows[0][:2] == ["1", "winner"]


@pytest.mark.parametrize("objective", ["macro_f1", lambda predictions: None])
def test_an_objective_that_gives_no_number_ends_the_sweep_and_can_be_mended(objective):
    write_recipe()
    with pytest.raises(ps.PromptsearchError, match="is 'None' on the validation rows"):
        sweep(3, objectives=objective)
    assert len(sweep(1).trials) == 1
