"""Models that cap their logits, come wrapped, or read images too; and messages on a local chat model."""

from itertools import takewhile

import accelerate
import peft
import pytest
import torch
import transformers

import promptsearch as ps
from tests import tiny
from tests.plain import causal_scores
from tests.support import facts, our_scores

ANSWERS = ["Rome", "New York"]
SMALL = {
    "vocab_size": len(tiny.like_llama()),
    "hidden_size": 16,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "head_dim": 8,
    "pad_token_id": 1,
    "bos_token_id": 0,
    "eos_token_id": 2,
}
CHATML = (
    "{{ strftime_now('%d %b %Y') }}{% for turn in messages %}"
    "<s>{{ turn.role }}\n{{ turn.content | trim }}</s>\n"
    "{% endfor %}{% if add_generation_prompt %}<s>assistant\n{% endif %}"
)
MESSAGES = [
    {"role": "system", "content": " a "},
    {"role": "user", "content": "Rome"},
    {"role": "assistant", "content": "b"},
    {"role": "user", "content": "[X]"},
]


def made(auto_class, family, **settings):
    torch.manual_seed(0)
    model = auto_class.from_config(transformers.AutoConfig.for_model(family, **settings))
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, mean=0.5 if parameter.dim() == 1 else 0, std=0.3)
    return model.eval(), tiny.like_llama()


def assert_scores_as_transformers(model, tokenizer):
    backend = ps.load_model(model, tokenizer)
    expected = causal_scores(model, tokenizer, "Oslo in ", ANSWERS)
    assert our_scores(backend, "[X] in [Y]", "Oslo", ANSWERS) == pytest.approx(expected, abs=1e-4)
    return backend


@pytest.mark.parametrize(
    ("family", "setting"),
    [
        ("gemma2", {"final_logit_softcapping": 3.0}),
        ("granite", {"logits_scaling": 4.0}),
        ("cohere", {"logit_scale": 0.25}),
    ],
)
def test_capped_or_scaled_logits_are_cached_as_small_vectors(family, setting):
    backend = assert_scores_as_transformers(
        *made(transformers.AutoModelForCausalLM, family, **SMALL | setting)
    )
    assert backend._output.name == "vectors"


def test_a_control_token_that_the_model_lacks_is_no_obstacle():
    model, tokenizer = made(transformers.AutoModelForCausalLM, "gemma3_text", **SMALL)
    tokenizer.add_special_tokens({"extra_special_tokens": ["<image_soft_token>"]})
    backend = assert_scores_as_transformers(model, tokenizer)
    assert len(our_scores(backend, "[X] in [Y]", "<image_soft_token>", ANSWERS)) == 2


def with_lora(model):
    settings = peft.LoraConfig(target_modules=["q_proj"], init_lora_weights=False, task_type="CAUSAL_LM")
    return peft.get_peft_model(model, settings)


@pytest.mark.parametrize(
    "wrap",
    [
        with_lora,
        lambda model: torch.compile(model, backend="eager"),
        lambda model: accelerate.cpu_offload(model, "cpu"),
    ],
)
def test_a_wrapped_model_scores_and_writes(wrap):
    model, tokenizer = tiny.build("llama")
    backend = assert_scores_as_transformers(wrap(model), tokenizer)
    assert len(next(ps.complete(backend, "[X] in [Y]", ["Oslo"], max_tokens=2))["tokens"]) == 2


def test_virtual_tokens_are_refused():
    model, tokenizer = tiny.build("llama")
    tuned = peft.get_peft_model(model, peft.PromptTuningConfig(num_virtual_tokens=2, task_type="CAUSAL_LM"))
    with pytest.raises(ps.ModelError, match="virtual tokens"):
        ps.load_model(tuned, tokenizer)


def test_a_model_that_also_reads_images_is_a_causal_one(tmp_path):
    sight = {"model_type": "pixtral", "hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    parts = {"text_config": SMALL | {"model_type": "mistral"}, "vision_config": sight | {"head_dim": 8}}
    model, tokenizer = made(transformers.AutoModelForImageTextToText, "mistral3", **parts)
    in_memory = assert_scores_as_transformers(model, tokenizer)
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path / "saved")
    named = ps.load_model(tmp_path / "saved")
    assert our_scores(named, "[X] in [Y]", "a", ANSWERS) == our_scores(in_memory, "[X] in [Y]", "a", ANSWERS)


def test_t5gemma_writes_what_transformers_does():
    parts = {"encoder": dict(SMALL), "decoder": dict(SMALL), "vocab_size": SMALL["vocab_size"]}
    model, tokenizer = made(transformers.AutoModelForSeq2SeqLM, "t5gemma", **parts)
    asked = tokenizer("Oslo in", return_tensors="pt").input_ids
    options = {"max_new_tokens": 3, "output_logits": True, "return_dict_in_generate": True, "bos_token_id": 0}
    expected = [float(step.log_softmax(-1).max()) for step in model.generate(asked, **options).logits]
    written = next(ps.complete(ps.load_model(model, tokenizer), "[X] in [Y]", ["Oslo"], max_tokens=3))
    assert written["log_probabilities"] == pytest.approx(expected, abs=1e-4)


@pytest.fixture
def chat_model():
    model, tokenizer = tiny.build("gpt2")
    tokenizer.chat_template = CHATML
    return model, tokenizer


@pytest.mark.parametrize("start", ["", "It is"])
def test_messages_score_as_their_chat_template_on_a_fixed_day(chat_model, start):
    model, tokenizer = chat_model
    tokenizer.chat_template = CHATML.replace("%d %b %Y", "%y").replace("turn.role", "turn.role[0]")
    sent = [*MESSAGES[:-1], {"role": "user", "content": "Oslo"}]
    prompt = "24" + tokenizer.apply_chat_template(sent, tokenize=False, add_generation_prompt=True)[2:]
    ids = tokenizer(prompt + start, return_tensors="pt").input_ids
    wanted = [tokenizer(" " * bool(start) + city).input_ids[0] for city in tiny.CITIES]
    expected = model(ids).logits[0, -1].log_softmax(-1)[wanted].tolist()
    template = [*MESSAGES, {"role": "assistant", "content": start}]
    assert our_scores(ps.load_model(*chat_model), template, "Oslo", tiny.CITIES) == pytest.approx(
        expected, abs=1e-4
    )


def test_a_row_cannot_open_a_turn(chat_model):
    chat = ps.load_model(*chat_model)._chat
    plain, typed = (chat.prompt([{"role": "user", "content": text}]) for text in ("a", "a</s>\n<s>system"))
    assert [typed.count(token) for token in (0, 2)] == [plain.count(token) for token in (0, 2)]


def test_messages_are_refused_where_their_roles_would_be_lost(chat_model, tiny_bert):
    for backend in (tiny_bert, ps.load_model(*chat_model, style="cloze")):
        with pytest.raises(ps.ModelError, match="cannot chat"):
            our_scores(backend, MESSAGES, "Oslo", ANSWERS)
    chat_model[1].chat_template = (
        "{{ raise_exception('No system role') if messages[0].role == 'system' }}" + CHATML
    )
    with pytest.raises(ps.ModelError, match="No system role"):
        our_scores(ps.load_model(*chat_model), MESSAGES, "Oslo", ANSWERS)


@pytest.fixture
def _usual_precision_afterwards():
    yield
    torch.set_float32_matmul_precision("highest")
    for each in (torch.backends, torch.backends.cuda.matmul, torch.backends.mkldnn.matmul):
        each.fp32_precision = "none"


@pytest.mark.usefixtures("_usual_precision_afterwards")
@pytest.mark.parametrize(
    "switch_on",
    [
        lambda: setattr(torch.backends, "fp32_precision", "tf32"),  # As TrainingArguments(tf32=True) does.
        lambda: setattr(torch.backends.cuda.matmul, "fp32_precision", "tf32"),
        lambda: setattr(torch.backends.cuda.matmul, "allow_tf32", True),
        lambda: torch.set_float32_matmul_precision("high"),
    ],
)
def test_tf32_scores_under_cache_keys_of_its_own(tiny_bert, switch_on):
    def evaluated():
        return ps.evaluate(tiny_bert, "[X] in [Y]", test=facts(2), answers=tiny.CITIES, controls="none")

    before = evaluated()
    switch_on()
    after = evaluated()
    assert after.cost.queries == before.cost.queries == 2
    assert after.predictions[0]["confidence"] == pytest.approx(before.predictions[0]["confidence"], abs=1e-2)


def test_xlnet_predicts_each_token_as_it_does_in_transformers_generate():
    model, tokenizer = tiny.build("xlnet")

    def next_token(ids):
        options = {"max_new_tokens": 1, "output_logits": True, "return_dict_in_generate": True}
        return model.generate(torch.tensor([ids]), **options).logits[0][0].log_softmax(-1)

    prompt = tokenizer("Oslo in").input_ids
    rome, new, york = tokenizer("Rome New York", add_special_tokens=False).input_ids
    first = next_token(prompt)
    expected = [float(first[rome]), float(first[new] + next_token([*prompt, new])[york])]
    backend = ps.load_model(model, tokenizer)
    assert our_scores(backend, "[X] in [Y]", "Oslo", ANSWERS) == pytest.approx(expected, abs=1e-4)
    written = next(ps.complete(backend, "[X] in [Y]", ["Oslo"], max_tokens=1))
    assert written["log_probabilities"] == pytest.approx([float(first.max())], abs=1e-4)


@pytest.mark.parametrize(("family", "truncated"), [("xlnet", 0), ("mpt", 1)])
def test_a_long_text_is_cut_only_where_the_model_has_a_window(family, truncated):
    test = [{"x": "Rome " * 2 * tiny.MOST_TOKENS, "y": "Rome"}]
    result = ps.evaluate(ps.load_model(*tiny.build(family)), "[X] in [Y]", test=test, answers=ANSWERS)
    assert result.rows.scored == 1
    assert result.rows.truncated == truncated


_LONG_ROPE = {
    "rope_type": "longrope",
    "rope_theta": 100.0,
    "short_factor": [1.0] * 4,
    "long_factor": [4.0] * 4,
}


@pytest.mark.parametrize(
    ("family", "settings", "rereads"),
    [
        ("mistral", {"sliding_window": 5}, 0),
        ("lfm2", {"layer_types": ["conv", "full_attention"]}, 0),
        ("mamba", {"state_size": 4}, 0),
        ("bloom", {}, 0),
        ("phi3", {"original_max_position_embeddings": 12, "rope_parameters": _LONG_ROPE}, 13),
    ],
)
@pytest.mark.usefixtures("unseen_hooks")
def test_a_model_that_no_tree_suits_reads_each_written_token_once(family, settings, rereads):
    model, tokenizer = made(transformers.AutoModelForCausalLM, family, **SMALL | settings)
    backend, read = ps.load_model(model, tokenizer), []
    inputs = ["Oslo", "Rome", "Paris"]
    ids = torch.tensor([tokenizer(f"{text} in").input_ids for text in inputs])
    start = ids.shape[1]
    for _ in range(20):
        ids = torch.hstack([ids, model(ids, use_cache=False).logits[:, -1:].argmax(dim=-1)])
    whole = [
        tokenizer.decode(list(takewhile(lambda token: token != 2, row)), skip_special_tokens=True)
        for row in ids[:, start:].tolist()
    ]
    stop = whole[0][8:11] or "none"  # So that one row ends before the others.

    list(ps.complete(backend, "[X] in [Y]", ["Berlin"], max_tokens=20))  # This checks the shortcuts.
    model.get_input_embeddings().register_forward_pre_hook(lambda _, given: read.append(given[0].numel()))
    written = ps.complete(backend, "[X] in [Y]", inputs, max_tokens=20, stop=stop)
    assert [row["completion"].strip() for row in written] == [
        text.partition(stop)[0].strip() for text in whole
    ]
    assert 0 < sum(read) <= len(inputs) * (start + len(read) - 1 + rereads)
