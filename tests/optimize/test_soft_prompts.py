"""Soft prompts: their scores, their tuning, their files, and the commands that use them."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file, save_file

import promptsearch as ps
from promptsearch.backends.huggingface.soft_prompts.steering import shape_for
from promptsearch.backends.huggingface.soft_prompts.tuning import Tuner
from promptsearch.scoring.cache import MemoryCache
from promptsearch.scoring.members import SoftTemplate
from promptsearch.scoring.meter import Meter
from tests import tiny
from tests.reviews import reviews
from tests.support import CITIES, facts, predict_in_a_new_process, search, write_jsonl

TEMPLATE = "[X] lies in [Y] ."


def mostly(answer, count, start=0):
    """Rows from which a soft prompt can learn which answer is common."""
    return [row | {"object": answer} if place % 5 else row for place, row in enumerate(facts(count, start))]


def softly(backend, **options):
    """The rows are mostly of an answer that the template does not give."""
    [given] = ps.Predictor.from_prompts(backend, TEMPLATE, answers=CITIES).predict(["s1"])
    answer = next(city for city in CITIES if city != given["prediction"])
    rows = {"train": mostly(answer, 80), "test": mostly(answer, 20, 100), "answers": CITIES}
    return ps.search(backend, TEMPLATE, soft_prompt=True, **{"generators": []} | rows | options)


@pytest.mark.parametrize(
    ("family", "tokens", "places", "read"),
    [
        ("bert", "[CLS] Rome lies in [MASK] . [SEP]", [0, 1, 2, 3, 4, 5, 6], 4),
        ("gpt2", None, [1, 2, 3], 2),
    ],
)
def test_scores_are_those_of_plain_transformers_with_the_vectors_added(family, tokens, places, read):
    model, tokenizer = tiny.build(family)
    vectors = np.random.default_rng(0).normal(size=shape_for(model)).astype(np.float32)
    if tokens:
        ids, block = tokenizer.convert_tokens_to_ids(tokens.split()), model.bert.encoder.layer[-1]
    else:
        ids, block = tokenizer("Rome lies in")["input_ids"], model.transformer.h[-1]
    offsets = torch.tensor(vectors[0, places])
    with block.register_forward_pre_hook(lambda _, given: (given[0] + offsets, *given[1:])), torch.no_grad():
        expected = model(torch.tensor([ids])).logits[0, read].log_softmax(-1)
    answers = [tokenizer(f" {city}", add_special_tokens=False)["input_ids"][0] for city in CITIES]

    hard = ps.Predictor.from_prompts(ps.load_model(model, tokenizer), TEMPLATE, answers=CITIES)
    before, soft, after = (
        list(predictor.predict(["Rome"], scores=True)[0]["scores"].values())
        for predictor in (hard, hard.with_template(SoftTemplate(TEMPLATE, vectors)), hard)
    )
    assert soft == pytest.approx(expected[answers].tolist(), abs=1e-4)
    assert after == before != pytest.approx(soft, abs=1e-2)


@pytest.mark.parametrize("family", [*tiny.FAMILIES, *tiny.CAUSAL])
def test_tuning_over_remembered_lower_layers_gives_the_vectors_of_whole_passes(family):
    model, tokenizer = tiny.build(family)
    backend = ps.load_model(model, tokenizer)
    if family == "albert":
        with pytest.raises(ps.ModelError, match="plain stack of layers"):
            Tuner(model, shortcuts=True)
        return
    exercises = [backend._exercise(ps.Template(TEMPLATE).fill(f"s{row}"), "New York") for row in range(4)]
    weights = [weight.clone() for weight in model.parameters()]
    short, whole = (Tuner(model, shortcuts=allowed).fit(exercises, exercises, 0) for allowed in (True, False))
    assert short.epochs == whole.epochs > 0
    assert np.abs(short.vectors - whole.vectors).mean() < 0.05 * np.abs(whole.vectors).mean()
    assert all(map(torch.equal, weights, model.parameters()))
    assert all(weight.grad is None for weight in model.parameters())


def test_a_causal_model_learns_an_answer_of_several_tokens():
    backend = ps.load_model(*tiny.build("gpt2"))
    lessons = [(ps.Template(TEMPLATE).fill(f"s{row}"), "New York") for row in range(32)]
    tuned = backend.tune(lessons[8:], lessons[:8], 0, Meter(MemoryCache()))
    hard = ps.Predictor.from_prompts(backend, TEMPLATE, answers=["New York", "Rome"])
    before, after = (
        predictor.predict(["s99"], scores=True)[0]["scores"]["New York"]
        for predictor in (hard, hard.with_template(SoftTemplate(TEMPLATE, tuned.vectors)))
    )
    assert after > before + 0.05


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_it_learns_what_the_words_cannot_say_and_a_warm_run_tunes_nothing(family):
    backend = ps.load_model(*tiny.build(family))
    cold, warm = (softly(backend, ensembler="top-1") for _ in range(2))
    assert cold.soft_prompt.share > 0
    assert cold.metrics.mrr > cold.baselines.seed.mrr
    assert f"{TEMPLATE} ⟨soft⟩" in cold.predictor.prompts
    assert (warm.cost.queries, warm.predictions) == (0, cold.predictions)
    assert cold.cost.queries > cold.soft_prompt.rows * cold.soft_prompt.epochs


def test_tuning_stops_where_the_validation_rows_say_so(tiny_bert):
    lessons = [(ps.Template(TEMPLATE).fill(f"s{row}"), "Paris") for row in range(8)]
    exercises, contrary = ([tiny_bert._exercise(cloze, city) for cloze, _ in lessons] for city in CITIES[:2])
    tuner = Tuner(tiny_bert._model, shortcuts=True)
    agreeing, opposed = tuner.fit(exercises, exercises, 0), tuner.fit(exercises, contrary, 0)
    assert opposed.epochs < agreeing.epochs == 10


@pytest.mark.slow
def test_the_run_folder_holds_the_vectors_and_every_command_uses_them(tiny_folder, cli):
    result = softly(ps.load_model(tiny_folder), controls="all")
    result.save("run")
    assert ("untrained_model" in result.controls, result.soft_prompt.share > 0) == (True, True)
    rows = [{"subject": row["input"], "object": row["answers"][0]} for row in result.predictions]
    test = write_jsonl(Path("test.jsonl"), rows)
    confidences = pytest.approx([row["confidence"] for row in result.predictions], abs=1e-5)
    assert [row["confidence"] for row in predict_in_a_new_process("run", test)] == confidences
    assert [
        row["confidence"] for row in pickle.loads(pickle.dumps(result.predictor)).predict(rows)
    ] == confidences
    evaluated = json.loads(cli("evaluate", "--run", "run", "--test", test, "--json").stdout)
    assert (evaluated["metrics"]["mrr"], evaluated["gain"]) == (result.metrics.mrr, result.gain.model_dump())
    assert ps.stress(result.predictor, rows, "char-insert").clean == result.metrics.accuracy
    assert json.loads(Path("run/predictor.json").read_text())["format"] == 3


def test_vectors_that_are_missing_or_changed_are_refused_and_words_alone_do_not_pass_for_them(tiny_bert):
    result = softly(tiny_bert)
    result.save("run")
    with pytest.raises(ps.InputError, match="is a soft prompt, whose vectors are in its run folder"):
        ps.Predictor.from_prompts(tiny_bert, prompts="run/prompts.jsonl", answers=CITIES)
    with pytest.raises(ps.InputError, match="only its input can be perturbed"):
        ps.stress(result.predictor, facts(5), "keyboard", target="prompt")
    (calibrated := result.predictor.calibrated("null")).save("other.json")
    [row] = ps.Predictor.load("other.json", tiny_bert).predict(["s1"])
    assert row == pytest.approx(calibrated.predict(["s1"])[0])
    file = Path("run/predictor.safetensors")
    save_file({name: vectors + 1 for name, vectors in load_file(file).items()}, file)
    for damage in (lambda: None, lambda: file.write_bytes(b"x"), file.unlink):
        damage()
        with pytest.raises(ps.InputError, match=r"predictor\.safetensors, which is missing or has others"):
            ps.Predictor.load("run", tiny_bert)


@pytest.mark.parametrize("budget", [250, 500])
def test_a_budget_covers_tuning_too(tiny_bert, budget):
    result = softly(tiny_bert, prompts=["[X] near [Y]", "[X] in [Y]"], budget=budget, prior=True)
    assert (result.cost.choosing <= budget, result.soft_prompt.rows >= 20) == (True, True)


@pytest.mark.slow
def test_thorough_mixes_several_and_top_1_takes_one_alone(tiny_bert):
    rivals = {"prompts": ["[X] near [Y]", "[X] in [Y]"], "ensembler": ps.TopK(3), "without_seed": True}
    mixed = softly(tiny_bert, preset="thorough", rounds=1, controls="none", **rivals)
    assert len(mixed.predictor.soft_prompts) > 1
    assert list(softly(tiny_bert, ensembler="top-1").predictor.prompts) == [f"{TEMPLATE} ⟨soft⟩"]


@pytest.mark.slow
def test_it_serves_labels_a_dry_run_and_a_sweep(tiny_bert):
    options = {"labels": "0=awful,1=great", "words": 1, "generators": [], "train": reviews(120)}
    assert ps.search(tiny_bert, "[X] It was [Y] .", soft_prompt=True, **options).soft_prompt.rows > 50
    assert softly(tiny_bert, dry_run=True).estimate.queries >= softly(tiny_bert).cost.queries
    recipe = {"model": tiny_bert, "template": TEMPLATE, "prompts": ["[X] in [Y]"], "answers": CITIES}
    recipe |= {
        "train": mostly("Rome", 120),
        "test": mostly("Rome", 9, 200),
        "sweep": {"soft_prompt": [False, True]},
    }
    objective = ps.Objective(recipe)
    assert [bool(objective.search({"soft_prompt": on}).soft_prompt) for on in (False, True)] == [False, True]
    assert {trial.state for trial in ps.sweep(recipe, 2).trials} <= {"complete", "pruned"}


def test_where_it_cannot_work_it_is_refused_or_named(tiny_bert):
    with pytest.raises(ps.ModelError, match="needs a local masked or causal model"):
        search(soft_prompt=True)
    for options, problem in [
        ({"validation": 0}, "only if validation supports it"),
        ({"scoring": "sentence"}, "goes with neither"),
        ({"calibrate": "debias"}, "goes with neither"),
    ]:
        with pytest.raises(ps.InputError, match=problem):
            softly(tiny_bert, **options)
    assert any("No soft prompt was tuned" in line for line in softly(tiny_bert, train=facts(25)).warnings)
