import json

import pytest
import transformers

import promptsearch as ps
from promptsearch.backends.checkpoints import load_seq2seq
from tests import tiny
from tests.support import CITIES, our_scores


@pytest.fixture
def folder(tmp_path):
    return tiny.save(tmp_path / "model")


@pytest.mark.parametrize("name", ["no/such/folder", "not a name", ""])
def test_an_unknown_model_is_named(name):
    with pytest.raises(ps.ModelError, match=f"Cannot load the model '{name}'"):
        ps.load_model(name)


def test_a_model_of_another_kind_is_refused(tmp_path):
    transformers.ViTConfig().save_pretrained(tmp_path / "images")
    with pytest.raises(ps.ModelError, match="not a language model"):
        ps.load_model(tmp_path / "images")


@pytest.mark.parametrize("family", ["gpt2", "t5"])
def test_a_folder_s_kind_is_detected(tmp_path, family):
    loaded, in_memory = (
        ps.load_model(tiny.save(tmp_path / "model", family)),
        ps.load_model(*tiny.build(family)),
    )
    expected = our_scores(in_memory, "[X] in [Y]", "Oslo", CITIES)
    assert our_scores(loaded, "[X] in [Y]", "Oslo", CITIES) == pytest.approx(expected, abs=1e-4)


def test_flan_t5_s_quicker_activation_gives_the_scores_of_its_own(tmp_path, monkeypatch):
    tokenizer, settings = tiny.SEQ2SEQ["t5"]
    monkeypatch.setitem(tiny.SEQ2SEQ, "t5", (tokenizer, settings | {"feed_forward_proj": "gated-gelu"}))
    named, in_memory = ps.load_model(tiny.save(tmp_path / "model", "t5")), ps.load_model(*tiny.build("t5"))
    assert named._model.config.dense_act_fn != in_memory._model.config.dense_act_fn
    expected = our_scores(in_memory, "[X] in [Y]", "Oslo", CITIES)
    assert our_scores(named, "[X] in [Y]", "Oslo", CITIES) == pytest.approx(expected, abs=1e-4)


@pytest.mark.real
def test_a_revision_is_asked_of_the_hub_and_kept(tmp_path):
    name = "google-t5/t5-small"
    with pytest.raises(ps.ModelError, match="at no-such-branch"):
        ps.load_model(name, revision="no-such-branch")
    ps.Predictor.from_prompts(ps.load_model(name, revision="main"), "[X] in [Y]", answers=CITIES).save(
        "p.json"
    )
    assert ps.Predictor.load("p.json").backend.settings()["revision"] == "main"


def test_a_checkpoint_without_its_head_is_refused(folder):
    model, tokenizer = tiny.build()
    model.bert.save_pretrained(folder)
    with pytest.raises(ps.ModelError, match="scores would be random"):
        ps.load_model(folder)
    with pytest.raises(ps.ModelError, match="not a language model"):
        ps.load_model(model.bert, tokenizer)


def test_a_translator_without_its_decoder_is_refused(tmp_path):
    folder = tiny.save(tmp_path / "t5", "t5")
    transformers.T5EncoderModel.from_pretrained(folder).save_pretrained(folder)
    with pytest.raises(ps.ModelError, match="lacks the weights 'decoder"):
        load_seq2seq(str(folder), "t5")


def test_a_folder_without_a_tokenizer_is_refused(tmp_path):
    tiny.build()[0].save_pretrained(tmp_path / "bare")
    with pytest.raises(ps.ModelError, match="tokenizer"):
        ps.load_model(tmp_path / "bare")


def test_damaged_weights_are_refused(folder):
    (folder / "model.safetensors").write_bytes(b"broken")
    with pytest.raises(ps.ModelError, match="Cannot load"):
        ps.load_model(folder)


@pytest.mark.parametrize("content", [b"", b"version https://git-lfs.github.com/spec/v1"])
def test_weights_that_never_arrived_are_refused(folder, content):
    (folder / "model.safetensors").unlink()
    (folder / "pytorch_model.bin").write_bytes(content)
    with pytest.raises(ps.ModelError, match="Cannot load"):
        ps.load_model(folder)


def test_code_in_a_model_folder_is_not_run(folder, tmp_path):
    (folder / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (folder / "config.json").write_text(
        json.dumps({"model_type": "custom", "auto_map": {"AutoConfig": "custom.Config"}})
    )
    with pytest.raises(ps.ModelError):
        ps.load_model(folder)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"device": "cuda:99"}, "not available"),
        ({"device": "abacus"}, "not available"),
        ({"dtype": "int8"}, "Unknown dtype"),
        ({"revision": "main"}, "no revisions"),
        ({"style": "chatty"}, "Unknown style"),
        ({"style": "instruction"}, "takes no instructions"),
        ({"shortlist": 0}, "1 or more"),
        ({"concurrency": 0}, "from 1 to"),
        ({"timeout": float("nan")}, "above 0"),
    ],
)
def test_a_bad_option_is_refused(tiny_folder, options, problem):
    with pytest.raises(ps.ModelError, match=problem):
        ps.load_model(tiny_folder, **options)


def test_half_precision_is_close_but_has_its_own_cache_entries(tiny_folder, tiny_bert):
    full = our_scores(tiny_bert, "[X] in [Y]", "Oslo", CITIES)
    half = ps.load_model(tiny_folder, dtype="bfloat16")
    assert ps.evaluate(half, "[X] in [Y]", test=[{"x": "Oslo", "y": "Rome"}], answers=CITIES).cost.cached == 0
    assert our_scores(half, "[X] in [Y]", "Oslo", CITIES) == pytest.approx(full, abs=0.2)


def test_a_bare_transformers_model_is_pointed_to_load_model():
    model, _ = tiny.build()
    with pytest.raises(ps.ModelError, match="needs its tokenizer"):
        ps.load_model(model)
    with pytest.raises(ps.ModelError, match="load_model"):
        ps.evaluate(model, "[X] in [Y]", test=[{"x": "Oslo", "y": "Rome"}])


def test_loading_prints_nothing(folder, capfd):
    capfd.readouterr()
    ps.load_model(folder)
    assert capfd.readouterr() == ("", "")
