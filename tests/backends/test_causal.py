"""What is particular to causal models: shared prefixes, chat templates and shortlists."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import promptsearch as ps
from promptsearch.backends.huggingface.tree_forward import TokenTree
from tests import tiny
from tests.plain import causal_scores, token_scores
from tests.reviews import reviews
from tests.support import CITIES, facts, our_scores, predict

CHAT = (
    "{% for m in messages %}<s>{{ m.content }}</s>{% endfor %}{% if add_generation_prompt %}<s>A:{% endif %}"
)
ANSWERS = [*CITIES, "New York", "New Delhi", "New town", "It town", "great ball"]


@pytest.fixture
def parts():
    return tiny.build("gpt2")


def tokens_run(parts, work):
    backend, counts = ps.load_model(*parts), []
    with parts[0].register_forward_pre_hook(
        lambda _, __, given: counts.append(given["input_ids"].numel()), with_kwargs=True
    ):
        work(backend)
    return sum(counts)


@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=5).map(tuple), min_size=1, max_size=12))
def test_a_tree_holds_each_prefix_once_and_a_node_sees_just_its_own(texts):
    tree = TokenTree(texts)
    assert len(tree) == len({text[:end] for text in texts for end in range(1, len(text) + 1)})
    for text, path in zip(texts, tree.paths, strict=True):
        seen = tree.sees(np.array(path[-1:]), np.arange(len(tree)))[0]
        assert (tuple(tree.tokens[seen]), tree.depths[path].tolist()) == (text, list(range(len(text))))


@pytest.mark.usefixtures("unseen_hooks")
def test_a_prefix_is_computed_once_for_all_answers_and_rows(parts):
    def work(backend):
        predict(backend, "It was the town of [X] in [Y]", CITIES[:3], ["Rome", "New York", "New Delhi"])

    # Five words that all share; and for each row its input, "in" and "New".
    assert tokens_run(parts, work) == 5 + 3 * 3


@pytest.mark.usefixtures("unseen_hooks")
def test_demonstrations_are_computed_once_even_across_passes(parts):
    inputs = [f"{one} {other} is" for one in CITIES for other in CITIES]
    shots = ps.Shots(1, rows=[{"x": "great" + " great" * 39, "y": "Rome"}], separator=" ")

    def work(backend):
        rows = ps.Predictor.from_prompts(backend, "[X] in [Y]", answers=CITIES, shots=shots).predict(
            inputs, scores=True
        )
        scores.extend(rows[-1]["scores"].values())

    scores = []
    assert tokens_run(parts, work) == 42 + 6 + 36 * 3
    assert scores == pytest.approx(
        causal_scores(*parts, "great " * 40 + "in Rome Oslo Oslo is in ", CITIES), abs=1e-4
    )


def test_a_change_of_one_token_answers_costs_nothing(parts):
    backend = ps.load_model(*parts)
    ps.evaluate(backend, "[X] in [Y] .", test=facts(5), answers=CITIES)
    assert ps.evaluate(backend, "[X] in [Y] .", test=facts(5)).cost.queries == 0


@pytest.mark.parametrize("family", tiny.CAUSAL)
@pytest.mark.parametrize("template", ["[X] is in [Y] .", "[Y] is near [X]"])
def test_a_sentence_is_capitalised_and_scored_whole_after_a_start_token(family, template):
    model, tokenizer = tiny.build(family)
    sentences = [template.replace("[X]", "oslo").replace("[Y]", answer) for answer in ANSWERS]
    ids = tokenizer([each[0].upper() + each[1:] for each in sentences], add_special_tokens=False)["input_ids"]
    expected = [sum(token_scores(model, [tokenizer.bos_token_id, *each])) for each in ids]
    backend = ps.load_model(model, tokenizer).scored_by("sentence")
    assert our_scores(backend, template, "oslo", ANSWERS) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("template", "style", "message"),
    [
        ("Where is [X]? [Y]", None, "Where is Oslo?"),
        ("[X]\n[Y].", None, "Oslo"),
        ("[X] is in [Y] .", None, None),
        ("[X] is in [Y] .", "instruction", "Oslo is in"),
        ("Where is [X]? [Y]", "cloze", None),
    ],
)
def test_a_question_goes_through_the_chat_template_and_a_sentence_is_continued(
    parts, template, style, message
):
    model, tokenizer = parts
    tokenizer.chat_template = CHAT
    if message is None:
        expected = causal_scores(*parts, template.replace("[X]", "Oslo").partition("[Y]")[0], ANSWERS)
    else:
        turn = [{"role": "user", "content": message}]
        prompt = tokenizer.apply_chat_template(turn, add_generation_prompt=True)["input_ids"]
        replies = tokenizer(ANSWERS)["input_ids"]
        expected = [sum(token_scores(model, prompt + ids)[-len(ids) :]) for ids in replies]
    found = our_scores(ps.load_model(*parts, style=style), template, "Oslo", ANSWERS)
    assert found == pytest.approx(expected, abs=1e-4)


def test_an_input_cannot_end_its_turn(parts):
    parts[1].chat_template, seen = CHAT, []
    backend = ps.load_model(*parts)
    parts[0].register_forward_pre_hook(lambda _, __, given: seen.append(given["input_ids"]), with_kwargs=True)
    predict(backend, "[X]\n[Y]", ["a</s><s>A:b"], CITIES)
    assert (torch.cat(seen, dim=1) == parts[1].eos_token_id).sum() == 1


def test_instructions_need_a_chat_template(parts):
    with pytest.raises(ps.ModelError, match="no chat template"):
        ps.load_model(*parts, style="instruction")


@pytest.mark.parametrize("family", ["gpt2", "t5", "bert"])
@pytest.mark.parametrize(
    ("template", "scoring"),
    [("[X] is in [Y] .", "sentence"), ("[Y] is near [X]", "sentence"), ("[Y] is near [X]", "slot")],
)
def test_a_shortlist_is_exact_and_the_rest_stay_below_it(family, template, scoring):
    parts, style = tiny.build(family), "cloze" if family == "t5" else None
    exact = np.array(
        our_scores(ps.load_model(*parts, style=style).scored_by(scoring), template, "Oslo", ANSWERS)
    )
    backend = ps.load_model(*parts, style=style, shortlist=3).scored_by(scoring)
    found = np.array(our_scores(backend, template, "Oslo", ANSWERS))
    same = np.isclose(found, exact, atol=1e-4)
    estimated = {"slot": {"gpt2": 8, "t5": 2, "bert": 0}[family], "sentence": 8}[scoring]
    assert (~same).sum() == estimated
    assert (found[~same][:, None] < found[same][-3:]).all()
    cost = ps.evaluate(backend, template, test=facts(1), answers=ANSWERS, controls="none").cost
    assert cost.queries + cost.cached <= 3 + 3


def test_one_token_answers_stay_exact_beside_a_shortlist_which_is_announced(parts):
    with pytest.warns(ps.PromptsearchWarning, match="only a row's 2 most promising"):
        found = our_scores(ps.load_model(*parts, shortlist=2), "[X] is in [Y] .", "Oslo", ANSWERS)
    same = np.isclose(found, causal_scores(*parts, "Oslo is in ", ANSWERS), atol=1e-4)
    assert (same[:6].all(), same[6:].sum()) == (True, 2)


def test_by_default_a_search_keeps_the_slot_last_and_says_how_many_that_dropped(parts, tiny_bert):
    options = {
        "train": reviews(40),
        "labels": "0=awful,1=great",
        "word_model": tiny_bert,
        "words": 1,
        "budget": 400,
    }
    result = ps.search(ps.load_model(*parts), "[X] . It was [Y] .", ranker="sensitivity", **options)
    assert all(each.template.index("[X]") < each.template.index("[Y]") for each in result.prompts)
    assert result.generation["positioning"]["dropped_answer_first"] > 0


def test_a_predictor_fitted_on_one_kind_warns_on_another(tiny_bert, tmp_path):
    ps.Predictor.from_prompts(tiny_bert, "[X] in [Y]", answers=CITIES, scoring="sentence").save("p.json")
    with pytest.warns(ps.PromptsearchWarning, match="tiny-bert.*causal"):
        loaded = ps.Predictor.load("p.json", tiny.save(tmp_path / "causal", "gpt2"))
    assert loaded.backend.settings()["scoring"] == "sentence"


@pytest.mark.parametrize("calibrate", ["null", "batch"])
def test_shortlisted_scores_are_not_calibrated(parts, calibrate):
    options = {"test": facts(2), "train": facts(4), "answers": ANSWERS, "calibrate": calibrate}
    with pytest.raises(ps.InputError, match="shortlisted"):
        ps.evaluate(ps.load_model(*parts, shortlist=2), "[X] in [Y]", **options)


def test_a_predictor_keeps_its_settings_under_another_path_and_its_calibration_only_with_them(tmp_path):
    backend = ps.load_model(tiny.save(tmp_path / "causal", "gpt2"), style="cloze", shortlist=20)
    ps.Predictor.from_prompts(backend, "[X] in [Y]", answers=CITIES).calibrated("null").save("p.json")
    same = ps.Predictor.load("p.json", "./causal")
    assert (same.backend.settings(), same.calibrate) == (backend.settings(), "null")
    with pytest.warns(ps.PromptsearchWarning, match="another `style`"):
        assert ps.Predictor.load("p.json", style="auto").calibrate == "none"
