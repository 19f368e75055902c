"""Debiasing at the slot's vector, against its formula in plain transformers."""

import numpy as np
import pytest
import torch

import promptsearch as ps
from tests import tiny
from tests.support import CITIES, facts, search


@pytest.mark.parametrize(
    ("template", "filled", "masked", "slots"),
    [
        ("[X] lies in [Y] .", "New York lies in [MASK] .", "[MASK] lies in [MASK] .", (5, 4)),
        ("[Y] is near [X] .", "[MASK] is near New York .", "[MASK] is near [MASK] .", (1, 1)),
    ],
)
def test_scores_are_those_of_the_published_formula(template, filled, masked, slots):
    model, tokenizer = tiny.build("bert")
    head = model.cls.predictions
    head.decoder.bias.data.normal_()
    with torch.no_grad():
        own, bias = (
            head.transform(model.bert(**tokenizer(text, return_tensors="pt")).last_hidden_state)[0, slot]
            for text, slot in zip((filled, masked), slots, strict=True)
        )
        logits = head.decoder.weight @ (own / own.norm() - bias / bias.norm()) * own.norm()
    expected = logits.log_softmax(-1)[tokenizer.convert_tokens_to_ids(CITIES)].tolist()
    plain = ps.Predictor.from_prompts(ps.load_model(model, tokenizer), template, answers=CITIES)
    [row] = plain.calibrated("debias").predict(["New York"], scores=True)
    assert list(row["scores"].values()) == pytest.approx(expected, abs=1e-4)
    assert row["prediction"] == CITIES[np.argmax(expected)]


def test_a_search_ranks_for_it_on_rows_whose_answers_take_turns_and_its_predictor_keeps_it(tiny_bert):
    class Looking:
        def rank(self, table, templates, *, budget, finalists):
            self.first = {row.answers[0] for row in table.examples[: len(CITIES)]}
            return ps.Accuracy().rank(table, templates, budget=budget, finalists=finalists)

    train = facts(48) + [{"subject": f"t{number}", "object": "Paris"} for number in range(100)]
    test = facts(12, 500)
    result = search(
        tiny_bert, calibrate="debias", train=train, test=test, ranker=(ranker := Looking()), budget=500
    )
    assert (ranker.first, result.cost.choosing <= 500) == (set(CITIES), True)
    alone = {"test": test, "answers": CITIES}
    assert result.baselines.seed == ps.evaluate(tiny_bert, "[X] seed [Y]", **alone).metrics
    debiased = ps.evaluate(tiny_bert, "[X] seed [Y]", calibrate="debias", **alone).metrics
    assert result.baselines.seed_adjusted == debiased != result.baselines.seed
    result.save("run")
    loaded = ps.Predictor.load("run", tiny_bert)
    confidences = [row["confidence"] for row in result.predictions]
    assert [row["confidence"] for row in loaded.predict(test)] == pytest.approx(confidences, abs=1e-5)
    assert loaded.changed(answers=[*CITIES, "New York"]).calibrate == "debias"


def test_it_is_refused_where_there_is_no_such_vector(tiny_bert):
    with pytest.raises(ps.ModelError, match="cannot debias"):
        search(ps.load_model(*tiny.build("gpt2")), calibrate="debias")
    with pytest.raises(ps.ModelError, match="Debiasing needs the vector"):
        search(tiny_bert, calibrate="debias", scoring="sentence")


@pytest.mark.parametrize(
    ("options", "are_tried"),
    [({}, True), ({"calibrate": "debias"}, False), ({"calibrate": "debias", "demonstrations": 2}, True)],
)
def test_a_debiased_search_shows_no_training_answers_unless_it_is_asked_to(tiny_bert, options, are_tried):
    result = ps.search(
        tiny_bert, "[X] seed [Y]", train=facts(60), answers=CITIES, generators=["edits"], **options
    )
    assert bool(result.demonstrations) == are_tried
