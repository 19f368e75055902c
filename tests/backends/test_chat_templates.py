"""An answer is scored where a chat template puts a reply, and no message is lost on the way."""

import pytest
from tokenizers import normalizers, pre_tokenizers

import promptsearch as ps
from promptsearch.messages import message
from promptsearch.migrations import was_misread
from promptsearch.template import as_template
from tests import tiny
from tests.plain import token_scores
from tests.support import our_scores

ANSWERS = ["Rome", "New York", "Oslo"]


def chat_template(header="A\n", before_reply=None, after_reply="</s>", system="<s>S {{ m.content }}</s>"):
    """`header` is the generation prompt. Messages of other roles than the usual three are dropped."""
    return (
        "{% for m in messages %}"
        f"{{% if m.role == 'system' %}}{system}"
        "{% elif m.role == 'user' %}<s>U {{ m.content | trim }}</s>"
        f"{{% elif m.role == 'assistant' %}}{{{{ {before_reply or header!r} }}}}"
        f"{{{{ m.content.split('</think>')[-1] }}}}{after_reply}"
        f"{{% endif %}}{{% endfor %}}{{% if add_generation_prompt %}}{{{{ {header!r} }}}}{{% endif %}}"
    )


def chat_model(family="gpt2", **shape):
    model, tokenizer = tiny.build(family)
    tokenizer.chat_template = chat_template(**shape)
    return model, tokenizer


def reply_scores(model, tokenizer, prefix, replies):
    """Sum the logprobs of the tokens that overlap the reply, in the whole text."""
    scores = []
    for reply in replies:
        encoded = tokenizer(prefix + reply, add_special_tokens=False, return_offsets_mapping=True)
        scored = sum(end > len(prefix) for _, end in encoded["offset_mapping"])
        scores.append(sum(token_scores(model, encoded["input_ids"])[-scored:]))
    return scores


@pytest.mark.parametrize(
    ("header", "before_reply", "expected"),
    [
        pytest.param("A", "A<c>final<m>", "A<c>final<m>", id="a channel, as gpt-oss"),
        pytest.param("A<think></think>", "A<think></think>\n", "A<think></think>\n", id="as GLM-4.5"),
        pytest.param("A<think>\n", "A<think>\n\n</think>\n", "A<think>\n\n</think>\n", id="as Qwen3"),
        pytest.param("A<think>\n", "A", "A<think>\n</think>\n\n", id="a dropped thought, as DeepSeek-R1"),
        pytest.param("A<think>", "A<think>", "A<think></think>\n\n", id="a reply holds its own thought"),
        pytest.param("A<c>t</c>", "A", "A<c>t</c>", id="an empty thought, as Gemma 4"),
        pytest.param("A:", "A: ", "A: ", id="a blank, as Mistral"),
        pytest.param("A: ", "A: ", "A: ", id="a blank in the generation prompt"),
    ],
)
def test_an_answer_follows_what_stands_before_a_reply(header, before_reply, expected):
    parts = chat_model(header=header, before_reply=before_reply)
    assert our_scores(ps.load_model(*parts), "[X]? [Y]", "Rome", ANSWERS) == pytest.approx(
        reply_scores(*parts, f"<s>U Rome?</s>{expected}", ANSWERS), abs=1e-4
    )


def test_writing_starts_after_the_header():
    model, tokenizer = chat_model(header="A", before_reply="A<c>final<m>")
    prompt = tokenizer("<s>U Rome?</s>A<c>final<m>", return_tensors="pt").input_ids
    expected = model(prompt).logits[0, -1].log_softmax(-1).max().item()
    written = next(ps.complete(ps.load_model(model, tokenizer), "[X]? [Y]", ["Rome"], max_tokens=1))
    assert written["log_probabilities"] == pytest.approx([expected], abs=1e-4)


def test_a_reply_after_a_line_break_gets_no_blank_from_sentencepiece(monkeypatch):
    monkeypatch.setattr(tiny, "CHARACTERS", [*tiny.CHARACTERS, "\n"])
    model, tokenizer = chat_model("llama")
    tokenizer.backend_tokenizer.normalizer = normalizers.Sequence([])
    tokenizer.backend_tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first")
    assert our_scores(ps.load_model(model, tokenizer), "[X]? [Y]", "Rome", ANSWERS) == pytest.approx(
        reply_scores(model, tokenizer, "<s>U Rome?</s>A\n", ANSWERS), abs=1e-4
    )


def test_a_reply_without_an_end_of_its_own_ends_with_the_next_turn():
    parts = chat_model(after_reply="")
    assert our_scores(ps.load_model(*parts), "[X]? [Y]", "Rome", ["New", "New York"]) == pytest.approx(
        reply_scores(*parts, "<s>U Rome?</s>A\n", ["New<s>", "New York<s>"]), abs=1e-4
    )


def test_a_developer_s_message_is_sent_as_the_system_s():
    parts, messages = chat_model(), [message("developer", "It was"), message("user", "[X]")]
    assert our_scores(ps.load_model(*parts), messages, "Rome", ANSWERS) == pytest.approx(
        reply_scores(*parts, "<s>S It was</s><s>U Rome</s>A\n", ANSWERS), abs=1e-4
    )


@pytest.mark.parametrize(
    ("system", "earlier", "problem"),
    [
        ("", [message("system", "Rome")], "leaves out message 1, of the role system"),
        (
            "{{ m.content if loop.first }}",
            [message("system", "a"), message("developer", "a")],
            "leaves out message 2",
        ),
        ("", [message("user", "a"), message("assistant", "<think>Hm</think>b")], "a part of message 2"),
    ],
)
def test_content_that_the_template_drops_is_an_error(system, earlier, problem):
    backend = ps.load_model(*chat_model(system=system))
    with pytest.raises(ps.ModelError, match=problem):
        our_scores(backend, [*earlier, message("user", "[X]")], "Rome", ANSWERS)


def test_blanks_and_switches_that_the_template_takes_out_are_no_error():
    parts = chat_model(system="{{ m.content.replace('/no_think', '').replace('\\n\\n', '\\n') | trim }}")
    messages = [message("system", " a\n\nb /no_think"), message("user", "[X]")]
    assert our_scores(ps.load_model(*parts), messages, "Rome", ANSWERS) == pytest.approx(
        reply_scores(*parts, "a\nb<s>U Rome</s>A\n", ANSWERS), abs=1e-4
    )


@pytest.mark.parametrize(
    ("system", "expected"), [("{{ m.content }}", True), ("", False), ("{{ raise_exception('No') }}", False)]
)
def test_a_model_knows_whether_it_takes_a_system_message(system, expected):
    assert ps.load_model(*chat_model(system=system)).takes_a_system_message == expected


@pytest.mark.parametrize(
    ("before_reply", "prompt", "expected"),
    [
        ("A\n", "[X]? [Y]", False),
        ("A\n", [message("developer", "a"), message("user", "[X]")], True),
        ("A\n<m>", "[X]? [Y]", True),
        ("A\n<m>", "[X] is in [Y]", False),
    ],
)
def test_a_model_knows_which_prompts_release_0_2_misread(before_reply, prompt, expected):
    backend = ps.load_model(*chat_model(before_reply=before_reply))
    assert was_misread(backend, as_template(prompt).fill("Rome")) == expected
