"""What is particular to sequence-to-sequence models."""

import pytest

import promptsearch as ps
from tests import tiny
from tests.plain import seq2seq_scores
from tests.support import our_scores, predict

ANSWERS = ["Rome", "New York", "New Delhi", "Juliet"]


@pytest.mark.usefixtures("unseen_hooks")
def test_an_input_is_encoded_and_projected_once_for_all_answers():
    model, tokenizer = tiny.build("t5")
    backend, rows = ps.load_model(model, tokenizer), []
    for name in ("encoder.block.0", "decoder.block.0.layer.1.EncDecAttention.k"):
        model.get_submodule(name).register_forward_pre_hook(lambda _, given: rows.append(len(given[0])))
    predict(backend, "[X] in [Y] .", ["Oslo", "Rome town", "Paris"], ANSWERS)
    assert rows == [3, 3]


def test_a_whole_reply_includes_the_token_that_ends_it():
    parts = tiny.build("t5")
    by_style = {
        "cloze": seq2seq_scores(*parts, "Oslo in<extra_id_0> .", ANSWERS, "<extra_id_0>", "<extra_id_1>"),
        "instruction": seq2seq_scores(*parts, "Oslo in", ANSWERS, whole=True),
    }
    for style, expected in by_style.items():
        backend = ps.load_model(*parts, style=style).scored_by("sentence")
        assert our_scores(backend, "[X] in [Y] .", "Oslo", ANSWERS) == pytest.approx(expected, abs=1e-4)


def test_a_slot_inside_an_instruction_is_a_blank(monkeypatch):
    monkeypatch.setattr(tiny, "MOST_TOKENS", 128)
    parts = tiny.build("t5")
    message = "___ is near Oslo\n\nReply with only the words that belong in place of ___."
    found = our_scores(ps.load_model(*parts, style="instruction"), "[Y] is near [X]", "Oslo", ANSWERS)
    assert found == pytest.approx(seq2seq_scores(*parts, message, ANSWERS), abs=1e-4)


def test_a_cloze_needs_a_sentinel():
    with pytest.raises(ps.ModelError, match="no sentinel"):
        ps.load_model(*tiny.build("bart"), style="cloze")
