"""The generators that improve on templates: edits, crossing, gradients, rewriting and demonstrations."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import promptsearch as ps
from promptsearch.backends.completions import Completion
from promptsearch.generators.instructions.rewriting import parse_reply
from promptsearch.scoring.cache import ScoreCache
from promptsearch.scoring.scorer import Scorer
from promptsearch.template import Template
from tests import tiny
from tests.reviews import reviews
from tests.servers import serving
from tests.support import CITIES, SKILLS, Proposer, Simulated, facts, our_scores, search


def made_by(result, step):
    return [each.template for each in result.prompts if each.source.endswith(step)]


def test_crossing_trades_the_words_around_slots_that_are_in_the_same_order():
    parents = Proposer("the [X] of [Y] !", "[Y] has [X]")
    made = ps.generate("[X] in [Y] .", [parents, ps.Crossing()])
    assert {each["template"] for each in made[3:]} == {
        *("the [X] in [Y] .", "[X] of [Y] .", "[X] in [Y] !"),
        *("[X] of [Y] !", "the [X] in [Y] !", "the [X] of [Y] ."),
    }


def test_an_edit_changes_one_word_and_brings_no_name(tiny_bert):
    seed = "[X] lies in [Y] ."
    made = [each["template"] for each in ps.generate(seed, ["edits"], model=tiny_bert, train=facts(5))[1:]]
    assert {len(each.split()) for each in made} == {4, 5, 6}
    for each in made:
        assert len(set(each.split()) - set(seed.split())) <= 1
        assert Template(each).wording.islower()


@pytest.mark.parametrize("family", ["bert", "roberta", "gpt2", "llama", "t5"])
def test_a_gain_is_the_slope_of_the_score_towards_the_other_word(family):
    model, tokenizer = tiny.build(family)
    model.double()
    table = model.get_input_embeddings()
    backend = ps.load_model(model, tokenizer, style="cloze" if family == "t5" else None)
    question = Template("[X] lies near [Y]").fill("Oslo"), "Rome"
    gains = Scorer(backend, ScoreCache(gigabytes=0)).helpers.gains([question], ["lies", "near"])
    old, new = (tokenizer(" " + word, add_special_tokens=False)["input_ids"][0] for word in ("near", "town"))

    def score(step):
        def nudge(module, given, output):
            return output + step * (given[0] == old)[..., None] * (table.weight[new] - table.weight[old])

        reader = model.get_encoder().get_input_embeddings() if family == "t5" else table
        with reader.register_forward_hook(nudge):
            predictor = ps.Predictor.from_prompts(backend, "[X] lies near [Y]", answers=CITIES)
            return predictor.predict(["Oslo"], scores=True, cache_gb=0)[0]["scores"]["Rome"]

    slope = (score(0.01) - score(-0.01)) / 0.02
    assert gains[1, backend.vocabulary().index("town")] == pytest.approx(slope, rel=0.02, abs=2e-4)
    assert all(parameter.grad is None for parameter in model.parameters())


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_gradients_raise_the_answer_s_score_without_naming_it(family, monkeypatch):
    monkeypatch.setattr(tiny, "WORDS", [*tiny.WORDS, "also", "then", "rome", "acme"])
    backend = ps.load_model(*tiny.build(family))
    train = [{"subject": f"Acme {number}", "object": "Rome"} for number in range(40)]
    options = {"train": train, "test": facts(2), "answers": CITIES, "budget": 1500}
    result = ps.search(backend, "[X] in [Y]", generators=[ps.Gradient(words=3, rows=4)], **options)
    found = made_by(result, "gradient")

    def likelihood(template):
        return torch.tensor(our_scores(backend, template, "Acme 99", CITIES)).log_softmax(0)[1]

    assert max(map(likelihood, found)) > max(map(likelihood, ["[X] in [Y]", "[X] in also then [Y]"]))
    assert all(
        Template(each).wording.islower() and not {"rome", "acme"} & set(each.split()) for each in found
    )
    assert result.generation["gradient"]["dropped_with_answer"] == 0
    assert result.cost.choosing <= 1500


@pytest.mark.slow
def test_gradients_serve_labels_and_a_server_through_the_word_model(tiny_bert):
    options = {
        "train": reviews(40),
        "labels": "0=awful,1=great",
        "word_model": tiny_bert,
        "calibrate": "none",
        "refit": False,
    }
    with serving("echo") as server:
        generators = [ps.Gradient(words=2, steps=3, tries=2, rows=2)]
        result = ps.search(
            server.name, "[X] It was [Y]", generators=generators, budget=300, limit=2, **options
        )
    assert result.generation["gradient"]["steps"] == 3
    with pytest.raises(ps.InputError, match="needs labels"):
        ps.search(tiny_bert, "[X] It was [Y]", generators=generators, ranker="sensitivity", **options)


class Writer(Simulated):
    abilities = frozenset({"score", "generate"})
    replies = (("Here: \nTemplate: X good Y", "stop"), ("I cannot.", "stop"), ("[X] poor [Y] and", "length"))

    def generate(self, clozes, decoding, memo):
        self.request = clozes[0].text
        text, finish = self.replies[decoding.seed % 3]
        return [Completion(text, None, None, finish)]


def test_a_writer_is_shown_templates_and_errors_of_training_rows_and_its_failures_are_counted():
    backend = Writer(SKILLS)
    result = search(backend, prompts=["[X] fair [Y]"], generators=[ps.Rewriting(samples=6)])
    assert (made_by(result, "rewriting"), result.generation["rewriting"]["unparsed"]) == (["[X] good [Y]"], 4)
    assert "Template: [X] fair [Y] (" in backend.request
    errors = [line.split('"')[1::2] for line in backend.request.splitlines() if line.startswith("For ")]
    assert len(errors) == 3
    for subject, predicted, right in errors:
        assert ({"subject": subject, "object": right} in facts(100), predicted != right) == (True, True)


def test_a_masked_model_needs_a_writer(tiny_bert, tmp_path):
    with pytest.raises(ps.ModelError, match="`writer`"):
        search(tiny_bert, generators=["rewriting"])
    writer = str(tiny.save(tmp_path / "writer", "bloom"))
    (tmp_path / "recipe.toml").write_text(
        'template = "[X] in [Y]"\ngenerators = [{ name = "rewriting", samples = 2 }]'
    )
    config = tmp_path / "writer/config.json"
    config.write_text(
        config.read_text().replace('"max_position_embeddings": 64', '"max_position_embeddings": 600')
    )
    result = ps.run_recipe("recipe.toml", model=tiny_bert, writer=writer, train=facts(40), answers=CITIES)
    assert result.generation["rewriting"]["replies"] == 2


@given(st.lists(st.lists(st.sampled_from(["[X]", "[y]", "X", "Y", " ", "a", '"', "1.", "{b}"])).map("".join)))
def test_a_parsed_reply_has_each_slot_once(lines):
    text = parse_reply(lines, Template("[X] in [Y]"))
    assert text is None or (text.count("[X]"), text.count("[Y]")) == (1, 1)


class Imitator(Simulated):
    """Right only after a demonstration of Rome."""

    def logits(self, text, answers):
        *shown, own = text.split("\n\n")
        self.skills = {"seed": 0.9 if shown and shown[-1].endswith("Rome") else 0.2}
        return super().logits(own, answers)

    def fingerprint(self):
        return ""


def test_the_choice_and_order_of_demonstrations_are_raced_on_other_rows():
    backend = Imitator({})
    generators = [ps.Demonstrations(3, sets=8), ps.Crossing()]
    result = search(backend, prompts=None, generators=generators, ensembler=ps.TopK(1))
    *shown, last = result.prompts[0].template.split("\n\n")
    assert (len({each.split()[-1] for each in shown}), shown[-1].split()[-1], last) == (
        3,
        "Rome",
        "[X] seed [Y]",
    )
    assert result.gain.low > 0.5
    parts = [[each.split(" ")[0] for each in text.split("\n\n")] for text in backend.asked]
    assert not {subject for each in parts for subject in each[:-1]} & {each[-1] for each in parts}
    result.save("run")
    assert ps.Predictor.load("run", backend).prompts == result.predictor.prompts


def test_a_row_that_reads_like_a_slot_stays_text_in_a_template(tiny_bert):
    train = [
        row | {"subject": row["subject"] + " {x}" * (number % 2)} for number, row in enumerate(facts(60))
    ]
    result = search(tiny_bert, prompts=None, train=train, generators=[ps.Demonstrations(2)], limit=2)
    counts = result.generation["demonstrations"]
    assert (counts["rows_with_placeholders"], counts["dropped_malformed"]) == (0, 0)
    assert any(" {x} " in ps.Template(each).fill("a").text for each in made_by(result, "demonstrations"))
    assert np.all([each.count("\n\n") == 2 for each in made_by(result, "demonstrations")])
    with pytest.raises(ps.InputError, match="rows to spare"):
        search(tiny_bert, train=facts(6), generators=["demonstrations"])
