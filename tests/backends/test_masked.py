"""What is particular to masked models, on a tiny one of each family."""

import pytest
import torch
import transformers

import promptsearch as ps
from tests import tiny
from tests.plain import plain_scores, pseudo_log_likelihood
from tests.support import CITIES, our_scores, predict


@pytest.fixture(scope="module", params=tiny.FAMILIES)
def parts(request):
    return tiny.build(request.param)


@pytest.fixture(scope="module")
def backend(parts):
    return ps.load_model(*parts)


@pytest.fixture
def seen(parts, unseen_hooks):
    """Every sequence of token ids that reaches the model."""
    texts = []
    with parts[0].register_forward_pre_hook(
        lambda _, __, given: texts.extend(given["input_ids"].tolist()), with_kwargs=True
    ):
        yield texts


@pytest.mark.parametrize(
    ("template", "before", "after"),
    [
        ("[X] is in [Y] .", "Oslo is in ", " ."),
        ("[X] It was [Y].", "Oslo It was ", "."),
        ("[Y] is near [X]", "", " is near Oslo"),
        ("[X] ([Y]) is", "Oslo (", ") is"),
        ("[X]\n[Y]", "Oslo\n", ""),
    ],
)
def test_scores_are_those_of_plain_transformers(parts, backend, template, before, after):
    answers = [*CITIES, "New York", "New Delhi", "Romeo"]
    expected = plain_scores(*parts, before, answers, after)
    assert our_scores(backend, template, "Oslo", answers) == pytest.approx(expected, abs=1e-4)
    assert len(set(expected)) == len(answers)


def test_a_token_across_the_join_is_scored_whole(parts, backend):
    answers = ["ball", "Rome", "s"]
    expected = plain_scores(*parts, "Oslo foot", answers, "")
    assert our_scores(backend, "[X] foot[Y]", "Oslo", answers) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("text", ["[MASK]", "<mask>", "a [SEP] </s> <s> [PAD] b", "[Y] [X]", "{0} }{"])
def test_an_input_arrives_as_text(parts, backend, seen, text):
    tokenizer = parts[1]
    predict(backend, "[X] in [Y] .", [text], CITIES)
    [ids] = seen
    assert [token for token in ids[1:-1] if token in tokenizer.all_special_ids] == [tokenizer.mask_token_id]
    assert "".join(text.lower().split()) in "".join(tokenizer.decode(ids).lower().split())


def test_only_the_input_is_cut_and_the_row_says_so(parts, backend, seen):
    with pytest.warns(ps.PromptsearchWarning, match="input of 1 row"):
        long, short = predict(backend, "Oslo [X] It was [Y] .", ["great " * 2000, "great"], CITIES)
    assert long["truncated"]
    assert "truncated" not in short
    assert max(map(len, seen)) == tiny.MOST_TOKENS
    expected = plain_scores(*parts, "Oslo " + "great " * (tiny.MOST_TOKENS - 7) + "It was ", CITIES, " .")
    assert list(long["scores"].values()) == pytest.approx(expected, abs=1e-4)


def test_a_row_scores_alike_alone_and_among_longer_ones(parts, seen, monkeypatch):
    monkeypatch.setattr(parts[1], "padding_side", "left")
    backend = ps.load_model(*parts)
    others = ["Rome " * (1 + number % 9) + str(number) for number in range(31)]
    [alone] = predict(backend, "[X] in [Y] .", ["Oslo"], CITIES, cache_gb=0)
    among = predict(backend, "[X] in [Y] .", [*others, "Paris", "Oslo"], CITIES, cache_gb=0)[-1]
    assert among["scores"] == pytest.approx(alone["scores"], abs=1e-4)
    assert not any(parts[1].pad_token_id in ids for ids in seen)


def test_answers_of_one_length_share_one_text(backend, seen):
    predict(backend, "[X] in [Y] .", ["Oslo", "Rome", "Oslo"], [*CITIES, "New York", "New Delhi"])
    assert len(seen) == 4


@pytest.mark.parametrize(
    ("family", "feed_forward", "head"),
    [
        ("bert", "bert.encoder.layer.1.intermediate", "cls.predictions.transform"),
        ("roberta", "roberta.encoder.layer.1.intermediate", "lm_head.dense"),
        ("distilbert", "distilbert.transformer.layer.1.ffn", "vocab_transform"),
        ("modernbert", "head", "head.dense"),
    ],
)
@pytest.mark.usefixtures("unseen_hooks")
def test_the_end_of_the_model_runs_at_the_slot_only(family, feed_forward, head):
    model, tokenizer = tiny.build(family)
    backend, positions = ps.load_model(model, tokenizer), []
    for name in (feed_forward, head):
        model.get_submodule(name).register_forward_pre_hook(
            lambda _, given: positions.append(given[0][..., 0].numel())
        )
    predict(backend, "[X] is in [Y] .", ["Oslo", "Rome", "Paris"], CITIES)
    assert positions == [3, 3]


def test_a_tokenizer_without_offsets_works():
    tokenizer, (model, _) = transformers.PerceiverTokenizer(), tiny.build("roberta")
    with torch.no_grad():
        at_mask = model(**tokenizer("AL[MASK]V", return_tensors="pt")).logits[0, 3].log_softmax(-1)
    expected = at_mask[tokenizer.convert_tokens_to_ids(["A", "G"])].tolist()
    assert not tokenizer.is_fast
    assert our_scores(ps.load_model(model, tokenizer), "[X][Y]V", "AL", ["A", "G"]) == pytest.approx(
        expected, abs=1e-4
    )


def test_unknown_tokens_are_counted(tiny_bert):
    rows = [
        {"subject": "北京", "object": "Rome"},
        {"subject": "Oslo", "object": "東京"},
        {"subject": "Oslo", "object": "Oslo"},
    ]
    result = ps.evaluate(tiny_bert, "[X] in [Y]", test=rows, answers=[*CITIES, "東京"])
    assert (result.rows.scored, result.rows.skipped, result.rows.with_unknown_tokens) == (2, 1, 1)
    assert "1 answer that the model cannot spell: '東京'" in result.warnings[0]
    assert "no token for some of the text in 1 test row" in result.warnings[-1]


def test_an_uncased_model_is_not_marked_wrong_for_case():
    backend = ps.load_model(*tiny.build("distilbert"))
    best = predict(backend, "[X] in [Y]", ["Oslo"], ["paris", "rome"])[0]["prediction"]
    result = ps.evaluate(
        backend,
        "[X] in [Y]",
        test=[{"x": "Oslo", "y": best.title()}],
        answers=["paris", "rome", "Paris", "Rome"],
    )
    assert (result.metrics.accuracy, result.recipe.answers.size) == (1, 2)


@pytest.mark.parametrize("template", ["[X] is in [Y] .", "[Y] is near [X]"])
def test_a_sentence_is_scored_word_by_word_as_in_plain_transformers(parts, backend, template):
    answers = ["Rome", "New York", "romeo"]
    expected = [
        pseudo_log_likelihood(*parts, template.replace("[X]", "oslo").replace("[Y]", each))
        for each in answers
    ]
    found = our_scores(backend.scored_by("sentence"), template, "oslo", answers)
    assert found == pytest.approx(expected, abs=1e-3)
