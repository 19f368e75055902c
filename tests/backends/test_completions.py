"""Generated text, against transformers' own `generate`."""

from collections import Counter

import pytest
import torch

import promptsearch as ps
from tests import tiny
from tests.support import read_jsonl

INPUTS = ["Oslo", "Rome is near the town of Paris", "Rome is great", "It was"]


def written(backend, inputs=INPUTS, template="[X] in [Y]", **options):
    return list(ps.complete(backend, template, inputs, **{"max_tokens": 6} | options))


@pytest.fixture(scope="module")
def parts():
    return tiny.build("llama")


@pytest.fixture(scope="module")
def backend(parts):
    return ps.load_model(*parts)


@pytest.mark.parametrize("family", [*tiny.CAUSAL, "t5"])
def test_greedy_text_and_its_log_probabilities_are_those_of_generate(family):
    model, tokenizer = tiny.build(family)
    for text, row in zip(INPUTS, written(ps.load_model(model, tokenizer)), strict=True):
        prompt = tokenizer(f"{text} in", return_tensors="pt", return_token_type_ids=False)
        out = model.generate(**prompt, max_new_tokens=6, output_logits=True, return_dict_in_generate=True)
        ids = [
            each for each in out.sequences[0, -len(out.logits) :].tolist() if each != tokenizer.eos_token_id
        ]
        expected = [
            logits[0].log_softmax(-1)[each].item() for logits, each in zip(out.logits, ids, strict=False)
        ]
        assert row["completion"] == tokenizer.decode(ids, skip_special_tokens=True).strip()
        assert row["log_probabilities"] == pytest.approx(expected, abs=1e-4)
        assert row["finish"] == ("length" if len(ids) == 6 else "stop")


def test_a_stop_string_may_span_tokens_and_is_left_out(backend):
    [greedy] = written(backend, ["Oslo"])
    text, stop = "".join(greedy["tokens"]), greedy["tokens"][1][-1] + greedy["tokens"][2][0]
    [row] = written(backend, ["Oslo"], stop=["never", stop])
    assert (row["completion"], row["finish"]) == (text[: text.index(stop)].strip(), "stop")
    assert row["tokens"] == greedy["tokens"][: len(row["log_probabilities"])] != greedy["tokens"]


def test_the_end_token_ends_a_row_while_others_go_on():
    model, tokenizer = tiny.build("llama")
    with torch.no_grad():
        model.generation_config.eos_token_id = [
            int(model(**tokenizer("Oslo in", return_tensors="pt")).logits[0, -1].argmax())
        ]
    rows = written(ps.load_model(model, tokenizer))
    assert (rows[0]["completion"], rows[0]["tokens"], rows[0]["finish"]) == ("", [], "stop")
    assert any(row["completion"] for row in rows)


def test_a_sample_depends_on_its_seed_and_not_on_its_batch(backend):
    options = {"temperature": 1.0, "cache_gb": 0}
    among, [alone] = written(backend, **options), written(backend, INPUTS[2:3], **options)
    assert (
        among[2]["tokens"] == alone["tokens"] != written(backend, INPUTS[2:3], seed=1, **options)[0]["tokens"]
    )


@pytest.mark.slow
def test_samples_follow_the_tempered_nucleus(parts, backend):
    model, tokenizer = parts
    with torch.no_grad():
        logits = model(**tokenizer("Oslo in", return_tensors="pt")).logits[0, -1]
    shares, tokens = (logits / 0.5).softmax(-1).topk(3)
    top_p = float(shares[:2].sum()) + 1e-4
    rows = written(backend, ["Oslo"], max_tokens=1, temperature=0.5, top_p=top_p, samples=300)
    counts = Counter(row["completion"] for row in rows)
    expected = dict(
        zip(
            tokenizer.batch_decode(tokens[:, None], skip_special_tokens=True),
            (shares / shares.sum()).tolist(),
            strict=True,
        )
    )
    assert {word: count / 300 for word, count in counts.items()} == pytest.approx(expected, abs=0.08)
    assert [row["sample"] for row in rows] == list(range(300))


@pytest.mark.usefixtures("unseen_hooks")
def test_completions_are_cached_by_their_settings(parts, backend):
    first, passes = written(backend), []
    with parts[0].register_forward_pre_hook(lambda *_: passes.append(1)):
        assert (written(backend, seed=5), passes) == (first, [])
        assert len(written(backend, max_tokens=2)[0]["tokens"]) == len(passes) == 2


def test_a_long_input_is_cut_to_leave_room_and_an_empty_one_is_counted(backend):
    with pytest.warns(ps.PromptsearchWarning) as caught:
        long, empty = written(backend, ["great " * 500, ""], max_tokens=20)
    assert (long["truncated"], empty["completion"], len(caught)) == (True, None, 2)


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"template": "[Y] is near [X]"}, "left to right"),
        ({"max_tokens": 0}, "1 or more"),
        ({"max_tokens": 64}, "Lower `max_tokens`"),
        ({"samples": 2}, "temperature"),
        ({"temperature": -1}, "0 or more"),
        ({"top_p": 0}, "above 0"),
        ({"stop": ""}, "cannot be empty"),
        ({"shots": ps.Shots(2)}, "`shots_from`"),
    ],
)
def test_what_cannot_work_is_refused(backend, options, problem):
    with pytest.raises(ps.InputError, match=problem):
        written(backend, **options)


def test_a_masked_model_is_refused_at_the_call(tiny_bert):
    with pytest.raises(ps.ModelError, match="cannot generate"):
        ps.complete(tiny_bert, "[X] in [Y]", INPUTS)


def test_the_command_writes_json_lines(cli, backend, tmp_path):
    (tmp_path / "inputs.txt").write_text("\n".join(INPUTS))
    folder = tiny.save(tmp_path / "model", "llama")
    ran = cli(
        "complete",
        "inputs.txt",
        "--template",
        "[X] in [Y]",
        "--model",
        folder,
        "--max-tokens",
        6,
        "--stop",
        r"\n",
    )
    assert [row["completion"] for row in read_jsonl(ran.stdout)] == [
        row["completion"] for row in written(backend)
    ]
