"""What every kind of back end must do, held against plain transformers on tiny random models."""

from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
import pytest
import torch

import promptsearch as ps
from promptsearch.rankers import zssc
from promptsearch.template import Template
from tests import tiny
from tests.plain import causal_scores, plain_scores, seq2seq_scores
from tests.reviews import reviews
from tests.servers import serving
from tests.support import CITIES, facts, our_scores, predict, tagged

LOCAL = ["bert", *tiny.CAUSAL, "t5 cloze", "t5 instruction", "bart"]
ONE_OF_EACH = ["bert", "gpt2", "t5 cloze", "echo server"]
ANSWERS = [*CITIES[:3], "New York", "New Delhi", "Juliet"]


@dataclass
class Subject:
    kind: str
    parts: tuple
    backend: object

    def expected(self, before, answers, after):
        """In these tests, an input follows the slot wherever a word does."""
        late = any(map(str.isalpha, after))
        if self.kind == "bert":
            return plain_scores(*self.parts, before, answers, after)
        if self.kind == "t5 cloze":
            source = f"{before.rstrip()}<extra_id_0>{after}"
            return seq2seq_scores(*self.parts, source, answers, "<extra_id_0>")
        if self.kind in ("t5 instruction", "bart"):
            blanked = f"{before}___{after}\n\nReply with only the words that belong in place of ___."
            return seq2seq_scores(*self.parts, blanked if late else before.strip(), answers)
        start = self.parts[1]("\n")["input_ids"][0] if "server" in self.kind else None
        return causal_scores(*self.parts, before, answers, after if late else "", start)


@pytest.fixture
def subject(request):
    family, _, style = request.param.partition(" ")
    with ExitStack() as stack:
        if style == "server":
            server = stack.enter_context(serving(family))
            yield Subject(request.param, server.parts, ps.load_model(server.name))
        else:
            parts = tiny.build(family)
            yield Subject(request.param, parts, ps.load_model(*parts, style=style or None))


def over(*kinds):
    return pytest.mark.parametrize("subject", kinds, indirect=True)


@over(*LOCAL, "echo server")
def test_scores_are_those_of_plain_transformers(subject):
    for template, before, after in [
        ("[X] is in [Y] .", "Oslo is in ", " ."),
        ("[X] It was [Y].", "Oslo It was ", "."),
        ("[X] ([Y])", "Oslo (", ")"),
        ("[X]\n[Y]", "Oslo\n", ""),
        ("[X] foot[Y]", "Oslo foot", ""),
        ("[Y] is near [X]", "", " is near Oslo"),
        ("It was [Y] , in [X] .", "It was ", " , in Oslo ."),
    ]:
        if len(after) > 2 and subject.kind in ("t5 instruction", "bart"):
            continue  # The instruction is longer than a tiny model's limit.
        answers = [*ANSWERS, "ball"]
        expected = subject.expected(before, answers, after)
        assert our_scores(subject.backend, template, "Oslo", answers) == pytest.approx(expected, abs=1e-4), (
            template
        )
        assert len(set(expected)) == len(answers)


@over(*ONE_OF_EACH)
def test_an_input_after_the_slot_moves_one_answer_against_another(subject):
    rows = predict(subject.backend, "[Y] is near [X] .", ["Oslo", "great town", "New York", "It"], ANSWERS)
    assert np.ptp([row["scores"]["Rome"] - row["scores"]["Paris"] for row in rows]) > 1e-3


@over(*LOCAL, "echo server", "llama server")
def test_a_row_scores_alike_alone_and_among_others(subject):
    others = ["Rome " * (1 + number % 9) + str(number) for number in range(12)]
    [alone] = predict(subject.backend, "[X] in [Y] .", ["Oslo"], ANSWERS, cache_gb=0)
    among = predict(subject.backend, "[X] in [Y] .", [*others, "Oslo Rome", "Oslo"], ANSWERS, cache_gb=0)[-1]
    assert among["scores"] == pytest.approx(alone["scores"], abs=1e-4)


@over(*LOCAL)
@pytest.mark.usefixtures("unseen_hooks")
def test_an_input_arrives_as_text(subject):
    model, tokenizer = subject.parts
    seen = []
    marks = set(tokenizer.all_special_ids) - {tokenizer.unk_token_id}

    def marks_for(text):
        # A new back end, since one that has read a text's first tokens does not read them again.
        backend = ps.load_model(model, tokenizer)
        seen.clear()
        predict(backend, "[X] in [Y] .", [text], CITIES)
        return [token for token in seen if token in marks]

    with model.register_forward_pre_hook(
        lambda _, __, given: seen.extend(
            given["input_ids"].flatten().tolist() if "input_ids" in given else []
        ),
        with_kwargs=True,
    ):
        usual = marks_for("Oslo")
        for text in ["[MASK] <mask>", "a [SEP] </s> <s> b", "<extra_id_0>", "[Y] [X] {0} }{"]:
            assert marks_for(text) == usual
            assert "".join(text.split()) in "".join(tokenizer.decode(seen).split())


@over(*LOCAL)
def test_only_the_input_is_cut_and_the_row_says_so(subject):
    with pytest.warns(ps.PromptsearchWarning, match="input of 1 row"):
        long, short = predict(subject.backend, "Oslo [X] It was [Y] .", ["great " * 2000, "great"], CITIES)
    assert (long["truncated"], "truncated" in short) == (True, False)
    kept = [
        subject.expected("Oslo " + "great " * count + "It was ", CITIES, " .")
        for count in range(56, 61)
        if fits(subject, count)
    ]
    assert list(long["scores"].values()) == pytest.approx(kept[-1], abs=1e-4)
    with pytest.raises(ps.InputError, match="no room"):
        predict(subject.backend, "[X] " + "great " * 100 + "[Y]", ["Oslo"], CITIES)


def fits(subject, count):
    ending = {"bert": " Rome .", "t5 cloze": " Rome .", "t5 instruction": "", "bart": ""}.get(
        subject.kind, " Rome"
    )
    return (
        len(subject.parts[1]("Oslo " + "great " * count + "It was" + ending)["input_ids"]) <= tiny.MOST_TOKENS
    )


@over(*ONE_OF_EACH, "llama server", "chat server")
def test_a_second_run_asks_nothing_and_the_price_is_not_exceeded(subject):
    options = {"test": facts(6), "answers": [*CITIES, "New York"], "controls": "none"}
    if subject.kind == "chat server":  # It lists only 20 tokens, and one of the answers must be among them.
        options["answers"].append(
            next(ps.complete(subject.backend, "[X] in [Y]", ["s1"], max_tokens=1, cache_gb=0))["completion"]
        )
    cold, warm = (ps.evaluate(subject.backend, "[X] in [Y]", **options) for _ in range(2))
    price = subject.backend.count_texts([Template("[X] in [Y]").fill("s1")], tuple(options["answers"]))
    assert 0 < cold.cost.queries <= 6 * price[0]
    assert (warm.cost.queries, warm.cost.cached, warm.predictions) == (0, cold.cost.queries, cold.predictions)


@over(*ONE_OF_EACH, "llama server", "chat server")
@pytest.mark.parametrize(
    ("ranker", "ensembler"), [("accuracy", "learned"), ("sensitivity", "weighted"), ("zssc", "top-k")]
)
@pytest.mark.slow
def test_every_ranker_and_ensembler_runs_on_the_generators_templates(
    subject, tiny_bert, ranker, ensembler, monkeypatch
):
    monkeypatch.setattr(zssc, "synonyms", lambda word: ["ball"])
    rows = [row | {"text": row["text"].replace("terrible", "awful")[5:]} for row in reviews(34)]
    result = ps.search(
        subject.backend,
        "[X] . It was [Y] .",
        train=rows[:30],
        test=rows[30:],
        labels="0=awful,1=great",
        generators=[ps.Synonyms(most=1), "positioning", "subordination"][
            :: 2 if "server" in subject.kind else 1
        ],
        word_model=tiny_bert,
        words=1 if "server" in subject.kind else 2,
        ranker=ranker,
        ensembler={"name": ensembler, "top_k": 2},
        calibrate="none",
        budget={"chat server": 50, "llama server": 50, "echo server": 150}.get(subject.kind, 600),
    )
    assert {prompt.source.rpartition(">")[2] for prompt in result.prompts} >= {"seed", "subordination"}
    assert sum(prompt.rows > 0 for prompt in result.prompts) > 1
    assert result.cost.choosing <= result.recipe.budget
    assert sum(result.predictor.prompts.values()) == pytest.approx(1)


@over(*ONE_OF_EACH)
def test_demonstrations_are_text_before_the_row(subject):
    shots = ps.Shots(1, rows=[{"x": "Rome", "y": "New York"}], separator=" ")
    predictor = ps.Predictor.from_prompts(subject.backend, "[X] in [Y] .", answers=ANSWERS, shots=shots)
    [row] = predictor.predict(["Oslo"], scores=True)
    expected = subject.expected("Rome in New York . Oslo in ", ANSWERS, " .")
    assert list(row["scores"].values()) == pytest.approx(expected, abs=1e-4)


@over(*ONE_OF_EACH)
def test_whole_sentences_are_another_score_with_its_own_cache_entries(subject):
    options = {"prompts": tagged("is in", "was in"), "test": facts(3), "answers": CITIES, "controls": "none"}
    slot, whole = (ps.evaluate(subject.backend, scoring=each, **options) for each in ("slot", "sentence"))
    assert (slot.recipe.scoring, whole.recipe.scoring) == ("slot", "sentence")
    assert whole.cost.queries == 2 * 3 * len(CITIES)
    assert subject.backend.settings()["scoring"] == "slot"


@over(*LOCAL)
def test_the_vocabulary_is_whole_words(subject):
    assert {"Paris", "great"} <= set(subject.backend.vocabulary())
    assert not set(subject.backend.vocabulary()) & {
        ".",
        "##ball",
        "[MASK]",
        "<mask>",
        "<s>",
        "<extra_id_0>",
        "",
    }


@over("bert", "gpt2", "bloom", "t5 cloze")
@pytest.mark.parametrize("scoring", ["slot", "sentence"])
def test_out_of_memory_halves_the_batch_and_goes_on(subject, scoring):
    backend, inputs = subject.backend.scored_by(scoring), [f"town {number}" for number in range(10, 30)]
    expected = [row["scores"] for row in predict(backend, "[X] in [Y]", inputs, ANSWERS, cache_gb=0)]
    room = 40

    def allocate(module, args, given):
        if max(given[name].numel() for name in given if name.endswith("input_ids")) > room:
            raise torch.OutOfMemoryError

    subject.parts[0].register_forward_pre_hook(allocate, with_kwargs=True)
    with pytest.warns(ps.PromptsearchWarning, match="Memory ran out"):
        found = [row["scores"] for row in predict(backend, "[X] in [Y]", inputs, ANSWERS, cache_gb=0)]
    assert found == [pytest.approx(each, abs=1e-4) for each in expected]
    room = 0
    with pytest.raises(ps.ModelError, match="single text"):
        predict(backend, "[X] in [Y]", inputs, ANSWERS, cache_gb=0)


@over("bert", "gpt2", "t5 cloze")
def test_a_model_in_training_mode_is_scored_without_dropout_and_left_so(subject):
    expected = subject.expected("Oslo in ", ANSWERS, "")
    model = subject.parts[0].train()
    assert our_scores(subject.backend, "[X] in [Y]", "Oslo", ANSWERS) == pytest.approx(expected, abs=1e-4)
    assert all(module.training for module in model.modules())


@over("bert", "gpt2", "t5 cloze")
def test_a_nan_is_an_error(subject):
    list(subject.parts[0].parameters())[3].data[:] = np.nan
    with pytest.raises(ps.ModelError, match="not a number"):
        predict(subject.backend, "[X] in [Y]", ["Oslo"], CITIES)


@over("bert", "llama", "t5 cloze")
def test_unknown_tokens_are_counted(subject):
    rows = [{"x": "北京", "y": "Rome"}, {"x": "Oslo", "y": "Rome"}]
    assert ps.evaluate(subject.backend, "[X] in [Y]", test=rows, answers=CITIES).rows.with_unknown_tokens == 1


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("family", ["bert", "gpt2", "t5"])
@pytest.mark.parametrize("scoring", ["slot", "sentence"])
def test_cuda_gives_the_scores_of_the_cpu(tmp_path, family, scoring):
    folder = tiny.save(tmp_path / "model", family)
    on_cpu, on_gpu = (
        predict(
            ps.load_model(folder, device=device).scored_by(scoring),
            "[X] in [Y]",
            ["Oslo"],
            ANSWERS,
            cache_gb=0,
        )
        for device in ("cpu", "cuda")
    )
    assert on_gpu[0]["scores"] == pytest.approx(on_cpu[0]["scores"], abs=1e-3)
