"""Logprobs as an array, against plain transformers."""

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoModelForMaskedLM, AutoTokenizer

import promptsearch as ps
from promptsearch import scores as scoring
from tests import tiny
from tests.support import CITIES, Simulated, facts, tagged

TEMPLATES = ["[X] is located in [Y] .", "The town of [X] lies in [Y] ."]
ROWS = [{"subject": "Reno", "object": "Nevada"}, {"subject": "Munich", "object": "Bavaria"}]


@pytest.mark.real
@torch.no_grad()
def test_bert_s_are_those_of_plain_transformers(bert):
    answers = ["Nevada", "Bavaria", "Texas"]
    model, tokenizer = (kind.from_pretrained(bert.name) for kind in (AutoModelForMaskedLM, AutoTokenizer))

    def plain(template, subject):
        ids = tokenizer(
            template.replace("[X]", subject).replace("[Y]", "[MASK]"), return_tensors="pt"
        ).input_ids
        [logits] = model(ids).logits[ids == tokenizer.mask_token_id]
        return logits.log_softmax(-1)[tokenizer.convert_tokens_to_ids(answers)].tolist()

    expected = [[plain(template, row["subject"]) for row in ROWS] for template in TEMPLATES]
    assert abs(np.asarray(ps.score(bert, TEMPLATES, ROWS, answers=answers)) - expected).max() < 1e-4


@pytest.mark.real
@torch.no_grad()
def test_gpt2_s_are_too_for_answers_of_several_tokens():
    name, answers = "openai-community/gpt2", ["Nevada", "Bavaria", "New South Wales"]
    model, tokenizer = AutoModelForCausalLM.from_pretrained(name), AutoTokenizer.from_pretrained(name)

    def plain(template, subject, answer):
        before = tokenizer(template.replace("[X]", subject).partition(" [Y]")[0]).input_ids
        ids = torch.tensor([before + tokenizer(f" {answer}").input_ids])
        steps = model(ids).logits[0, :-1].log_softmax(-1).gather(1, ids[0, 1:, None])
        return float(steps[len(before) - 1 :].sum())

    expected = [[[plain(own, row["subject"], each) for each in answers] for row in ROWS] for own in TEMPLATES]
    assert abs(np.asarray(ps.score(name, TEMPLATES, ROWS, answers=answers)) - expected).max() < 1e-4


def test_the_axes_stay_as_they_were_given_and_what_is_unknown_is_nan(tiny_bert):
    templates, answers = ["[X] in [Y]", "[X] of [Y]", "[X] in [Y]"], ["Rome", "東京", "Paris"]
    rows = [{"x": "s1", "y": "Paris"}, {"x": "", "y": "Rome"}, {"x": "s2", "y": "Oslo"}]
    scores = ps.score(tiny_bert, templates, rows, answers=answers)
    assert (scores.templates, scores.inputs, scores.answers) == (templates, ["s1", "", "s2"], answers)
    unknown = np.isnan(np.asarray(scores))
    assert unknown.tolist() == [[[False, True, False], [True] * 3, [False, True, False]]] * 3
    assert np.isnan(scores.ranks).tolist() == [[False, True, True]] * 3
    assert (
        scores.gold_logprobs[1, 0]
        == scores.to_frame().query("template == '[X] of [Y]' and answer == 'Paris'").logprob.iloc[0]
    )
    assert repr(scores) == "<Scores of 3 templates × 3 rows × 3 answers>"


def test_the_top_answers_and_ranks_are_those_of_the_whole_array_and_of_predictions():
    model, rows = Simulated({"a": 0.5}), facts(20)
    whole = np.asarray(ps.score(model, "[X] a [Y]", rows, answers=CITIES))[0]
    top = ps.score(model, "[X] a [Y]", rows, answers=CITIES, top_k=5)
    order, gold = np.argsort(-whole), whole[range(20), [CITIES.index(row["object"]) for row in rows]]
    assert top.top_answers[0].tolist() == np.array(CITIES)[order[:, :5]].tolist()
    assert (top.gold_logprobs[0].tolist(), top.ranks[0].tolist()) == (
        gold.tolist(),
        (whole >= gold[:, None]).sum(1).tolist(),
    )
    result = ps.evaluate(model, "[X] a [Y]", test=rows, answers=CITIES)
    predicted = result.predictor.predict(rows, top_k=5)
    for place, row in enumerate(result.predictions):
        assert (row["rank"], row["logprob"]) == (top.ranks[0, place], pytest.approx(gold[place], abs=1e-5))
        assert dict(row["top"]) == pytest.approx(
            dict(zip(top.top_answers[0, place], top.top_logprobs[0, place], strict=True)), abs=1e-5
        )
        assert predicted[place]["top"] == row["top"]
    with pytest.raises(ps.InputError, match="Only the top answers"):
        np.asarray(top)


def test_a_score_that_missed_the_shortlist_does_not_pass_for_a_logprob():
    answers, parts = [f"New {city}" for city in CITIES], tiny.build("gpt2")
    exact = np.asarray(ps.score(ps.load_model(*parts), "[X] in [Y]", ["s1"], answers=answers))
    with pytest.warns(ps.PromptsearchWarning, match="some scores are NaN"):
        rough = np.asarray(
            ps.score(model := ps.load_model(*parts, shortlist=2), "[X] in [Y]", ["s1"], answers=answers)
        )
    known = ~np.isnan(rough)
    assert (known.sum(), rough[known]) == (2, pytest.approx(exact[known], abs=1e-4))
    [row] = ps.evaluate(
        model, "[X] in [Y]", test=[{"x": "s1", "y": answers[-1]}], answers=answers
    ).predictions
    assert [logprob is None for _, logprob in row["top"]] == [False, False, True, True, True]


def test_too_many_scores_are_refused_before_any_query(monkeypatch):
    monkeypatch.setattr(scoring, "_MOST_CELLS", 100)
    with pytest.raises(ps.InputError, match="top_k=10"):
        ps.score(model := Simulated({}), tagged("a", "b"), facts(10), answers=CITIES)
    assert not model.asked
    with pytest.raises(ps.InputError, match="takes no 'calibrate'"):
        ps.score(model, "[X] a [Y]", facts(2), answers=CITIES, calibrate="null")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_a_study_on_cuda_has_the_logprobs_of_the_cpu(tmp_path):
    models = [tiny.save(tmp_path / family, family) for family in ("bert", "gpt2")]
    options = {"template": "[X] in [Y]", "answers": CITIES, "cache_gb": 0}
    on_cpu, on_cuda = (ps.probe(facts(12), models, device=device, **options) for device in ("cpu", "cuda"))
    assert on_cuda.summaries[0].settings["device"].startswith("cuda")
    assert list(on_cuda.to_frame("predictions").logprob) == pytest.approx(
        list(on_cpu.to_frame("predictions").logprob), abs=1e-3
    )
