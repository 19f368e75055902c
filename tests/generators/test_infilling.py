"""Templates that a masked model writes into blanks."""

import pytest
import torch

import promptsearch as ps
from promptsearch.scoring.cache import ScoreCache
from promptsearch.scoring.scorer import Scorer
from promptsearch.template import Template
from tests import tiny
from tests.support import Proposer, facts, search

SEED = "[X] in [Y] ."


def written(model, train, seed=SEED, **settings):
    made = ps.generate(seed, [ps.Infilling(**settings)], model=model, train=train)
    return [each["template"] for each in made[1:]]


@pytest.mark.parametrize("family", ["bert", "roberta"])
def test_each_blank_is_scored_as_by_plain_transformers(family):
    model, tokenizer = tiny.build(family)
    backend, mask = ps.load_model(model, tokenizer), tokenizer.mask_token_id
    pieces = ["Oslo", "", " near", " Rome ."]
    [ours] = Scorer(backend, ScoreCache(gigabytes=0)).helpers.fill_blanks([pieces])
    ids = tokenizer("Oslo was is near town Rome .", return_tensors="pt")["input_ids"]
    was, is_, town = (tokenizer(f" {word}")["input_ids"][1] for word in ("was", "is", "town"))
    ids[torch.isin(ids, torch.tensor([was, is_, town]))] = mask
    plain = model(input_ids=ids).logits[ids == mask].log_softmax(-1)
    assert ours[:, backend.vocabulary().index("town")] == pytest.approx(plain[:, town].tolist(), abs=1e-4)


def test_no_answer_name_or_repeated_word_is_written(monkeypatch):
    monkeypatch.setattr(tiny, "WORDS", [*tiny.WORDS, "rome", "acme"])
    train = [{"subject": f"Acme {number} [MASK] _", "object": "town"} for number in range(5)]
    made = written(ps.load_model(*tiny.build("bert")), train, most=60)
    assert len(made) > 40
    for each in made:
        words = Template(each).wording.removeprefix("The").split()
        assert len(set(words)) == len(words)
        assert not {"town", "acme", "Rome", "_"} & set(words)


def test_it_is_the_default_for_a_seed_without_rivals_and_keeps_to_the_budget(tiny_bert):
    result = search(tiny_bert, prompts=None, limit=5, budget=2000)
    assert [made["name"] for made in result.recipe.generators] == ["infilling", "type-words"]
    assert {"seed", "infilling", "type-words"} <= {prompt.source for prompt in result.prompts}
    tight = search(tiny_bert, prompts=None, limit=5, budget=150)
    assert list(tight.generation) == ["infilling"]
    assert tight.generation["infilling"]["forms_over_budget"] > 0
    assert (tight.cost.choosing <= 150, tight.prompts[0].rows >= 10) == (True, True)


def test_only_rows_that_rank_and_have_a_listed_answer_are_written_about(tiny_bert):
    class Looking:
        def generate(self, state):
            self.sampled = {row.input for row, _ in state.samples(100)}
            self.ranking = {row.input for row in state.table.examples}
            return ["[X] near [Y]"]

    unlisted = [{"subject": f"t{number}", "object": "New York"} for number in range(20)]
    search(tiny_bert, generators=[looking := Looking()], train=facts(48) + unlisted, limit=2)
    assert len(looking.sampled) == 36
    assert looking.sampled == {each for each in looking.ranking if each.startswith("s")}


@pytest.mark.slow
def test_as_a_default_refiner_it_spares_a_causal_model_the_costly_forms(tiny_bert):
    backend = ps.load_model(*tiny.build("gpt2"))
    result = search(backend, generators=[Proposer()], rounds=2, word_model=tiny_bert, limit=2, budget=1500)
    assert result.generation["infilling"]["dropped_answer_first"] > 0
    assert not any(Template(each.template).answer_first for each in result.prompts)


def test_what_cannot_be_filled_is_refused(tiny_bert):
    with pytest.raises(ps.InputError, match="has other inputs"):
        written(tiny_bert, [{"subject": "s", "object": "Rome", "year": "1"}], "[X] in {year} [Y]")
    with pytest.raises(ps.InputError, match="no rivals"):
        ps.search(tiny_bert, "[X] in {year} [Y]", train=[row | {"year": "1"} for row in facts(40)])
    with pytest.raises(ps.ModelError, match="exceeds the model's 64 tokens"):
        written(tiny_bert, [{"subject": "x" * 70, "object": "Rome"}])
    with pytest.raises(ps.InputError, match="greater than 0"):
        written(tiny_bert, facts(3), most=0)


@pytest.mark.real
def test_bert_writes_the_sentence_that_the_seed_garbles(bert):
    people = {"Jean Dupont": "France", "Hiro Tanaka": "Japan", "Hans Weber": "Germany"}
    train = [{"subject": person, "object": country} for person, country in people.items()]
    assert any("citizen of [Y]" in each for each in written(bert, train, "[X] is [Y] citizen ."))
