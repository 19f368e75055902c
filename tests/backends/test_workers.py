"""Real Dask processes on loopback give what one process gives."""

import json
import os
import signal
import socket
import sys
from pathlib import Path

import pytest
from distributed import Client, LocalCluster

import promptsearch as ps
from promptsearch.backends import remote, workers
from promptsearch.generators import mining
from tests import tiny
from tests.support import CITIES, facts, our_scores, tagged, write_jsonl

CORPUS = [
    f"{each['subject']} {words} {each['object']} ."
    for words in ("lies in", "is near", "was near", "is a city of")
    for each in facts(90)
]


@pytest.fixture(scope="module")
def client():
    place = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **place) as cluster, Client(cluster) as opened:
        yield opened


@pytest.fixture
def spread(client, tiny_folder):
    model = ps.load_model(tiny_folder, scheduler=client.scheduler.address)
    yield model
    model.copies.workers._client.close()


def ensure_two_workers(client):
    """Dask now and then fails to restart a worker that a test has killed."""
    try:
        client.wait_for_workers(2, timeout=30)
    except TimeoutError:
        client.cluster.scale(len(client.cluster.workers) + 1)
        client.wait_for_workers(2, timeout=120)


def search(model, **options):
    generators = [ps.Mining(CORPUS, methods=["middle-word"])]
    rows = {"train": facts(90), "test": facts(60, 100), "answers": CITIES}
    return ps.search(model, "[X] in [Y]", generators=generators, cache_gb=0, **rows, **options)


def assert_same(result, alone):
    assert [(each.template, each.score) for each in result.prompts] == [
        (each.template, each.score) for each in alone.prompts
    ]
    assert (result.generation, result.cost.queries) == (alone.generation, alone.cost.queries)
    assert result.predictor.prompts == pytest.approx(alone.predictor.prompts, abs=1e-3)
    for row, own in zip(result.predictions, alone.predictions, strict=True):
        assert row == own | {"confidence": pytest.approx(own["confidence"], abs=1e-3)}


def tasks_done(client):
    return list(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


@pytest.mark.slow
def test_two_workers_give_one_process_s_templates_and_predictions(client, spread, tiny_bert, monkeypatch):
    alone, before = search(tiny_bert), tasks_done(client)
    monkeypatch.setattr(mining, "_CHARACTERS_PER_SHARD", 500)
    # Only this process is kept from the work.
    monkeypatch.setattr(spread._forward, "vectors", None)
    monkeypatch.setattr(mining.Cutter, "_cut", None)
    assert_same(search(spread), alone)
    assert len(alone.prompts) > 2
    assert all(now > then for now, then in zip(tasks_done(client), before, strict=True))
    assert list(client.run(lambda: len(remote._loaded)).values()) == [1, 1]


def test_a_broken_line_that_a_worker_finds_is_explained(spread):
    Path("corpus.jsonl").write_text('{"text": "Fine."}\n{broken')
    with pytest.raises(ps.InputError, match=r"corpus\.jsonl, line 2: not valid JSON"):
        ps.search(spread, "[X] in [Y]", generators=[ps.Mining("corpus.jsonl")], train=facts(90))


@pytest.mark.parametrize("stage", ["Mining", "Ranking"])
@pytest.mark.slow
def test_a_worker_killed_mid_run_changes_nothing(client, spread, tiny_bert, monkeypatch, stage):
    ensure_two_workers(client)
    monkeypatch.setattr(mining, "_CHARACTERS_PER_SHARD", 500)
    living = list(client.run(os.getpid).values())

    def kill_one(name, done, total):
        if name == stage and done and len(living) == 2:
            os.kill(living.pop(), signal.SIGKILL)

    assert_same(search(spread, progress=kill_one), search(tiny_bert))
    assert len(living) == 1


@pytest.mark.parametrize("family", ["gpt2", "t5"])
@pytest.mark.slow
def test_writing_models_score_and_write_alike(client, family):
    folder, inputs = tiny.save(Path(family), family), [each["subject"] for each in facts(40)]

    def outcome(model):
        predictor = ps.Predictor.from_prompts(model, "[X] in [Y]", answers=CITIES)
        written = ps.complete(model, "[X] in [Y]", inputs, max_tokens=3, temperature=1, cache_gb=0)
        confidences = [each["confidence"] for each in predictor.predict(inputs, cache_gb=0)]
        return [each["completion"] for each in written], confidences

    texts, confidences = outcome(ps.load_model(folder))
    assert outcome(ps.load_model(folder, scheduler=client)) == (texts, pytest.approx(confidences, abs=1e-4))


@pytest.mark.slow
def test_an_embedding_model_scores_alike(client, tmp_path):
    folder = tiny.save_embedder(tmp_path / "model", dense=True)
    spread = ps.load_model(folder, scheduler=client.scheduler.address)
    found, expected = (our_scores(model, "[X] in [Y]", "Oslo", CITIES) for model in (spread, folder))
    spread.copies.workers._client.close()
    assert found == pytest.approx(expected, abs=1e-4)


@pytest.mark.slow
def test_a_study_s_cells_are_scored_by_the_workers_and_fill_the_cache(client, spread, tiny_bert):
    ensure_two_workers(client)
    names = ("P19", "P20", "P131")
    for number, name in enumerate(names):
        write_jsonl(Path(f"data/bear/{name}.jsonl"), facts(10, 10 * number))
    metadata = {name: {"templates": tagged("in", "of"), "answer_space_labels": CITIES} for name in names}
    Path("data/bear/metadata_relations.json").write_text(json.dumps(metadata))
    alone, before = ps.probe("bear", tiny_bert, cache_gb=0), sum(tasks_done(client))
    ps.probe("bear", tiny_bert, relations=["P20"])
    study = ps.probe("bear", spread)
    for ours, theirs in zip(study.predictions, alone.predictions, strict=True):
        nested = {"top": None, "fields": None}
        assert ours | nested == pytest.approx(theirs | nested, abs=1e-4)
    assert (study.cost.queries, study.cost.cached) == (alone.cost.queries * 2 / 3, alone.cost.queries / 3)
    assert ps.probe("bear", spread).cost.queries == 0
    assert sum(tasks_done(client)) >= before + 4  # Two relations by two templates.


@pytest.mark.slow
def test_a_worker_with_other_weights_is_refused(client):
    model = ps.load_model(tiny.save(Path("model")), scheduler=client)
    tiny.save(Path("other"), seed=1).joinpath("model.safetensors").replace("model/model.safetensors")
    with pytest.raises(ps.ModelError, match="differs from this process's"):
        search(model)


@pytest.mark.slow
def test_the_flag_starts_workers_of_its_own(cli, tiny_folder):
    write_jsonl(Path("facts.jsonl"), facts(40))
    flags = [
        "evaluate",
        "--template",
        "[X] in [Y]",
        "--test",
        "facts.jsonl",
        "--model",
        tiny_folder,
        "--json",
    ]
    spread, alone = (json.loads(cli(*flags, "--cache-gb", 0, *own).stdout) for own in (["--workers", 1], []))
    assert (spread["metrics"], spread["recipe"]["model_settings"]["device"]) == (alone["metrics"], "workers")


def test_a_scheduler_that_does_not_answer_is_named(tiny_folder, monkeypatch):
    monkeypatch.setattr(workers, "_SECONDS_TO_CONNECT", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        model = ps.load_model(tiny_folder, scheduler=f"tcp://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(ps.ModelError, match="Check that the scheduler runs"):
            search(model)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"workers": 0}, "from 1 to 256"),
        ({"workers": 2, "scheduler": "tcp://127.0.0.1:1"}, "not both"),
        ({"workers": 2, "tokenizer": object()}, "by its name or folder"),
    ],
)
def test_what_workers_cannot_do_is_refused(tiny_folder, options, message):
    with pytest.raises(ps.PromptsearchError, match=message):
        ps.load_model(tiny_folder, **options)


def test_a_recipe_file_names_no_scheduler():
    Path("r.toml").write_text('scheduler = "tcp://127.0.0.1:1"')
    with pytest.raises(ps.InputError, match="Pass `scheduler`"):
        ps.run_recipe("r.toml")


def test_without_dask_one_process_works_and_workers_name_the_remedy(tiny_folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert search(ps.load_model(tiny_folder)).rows.scored == 60
    with pytest.raises(ps.InputError, match="pip install distributed"):
        ps.load_model(tiny_folder, workers=2)


@pytest.mark.slow
def test_a_malformed_address_is_named(tiny_folder):
    with pytest.raises(ps.InputError, match="tcp://HOST:PORT"):
        search(ps.load_model(tiny_folder, scheduler="127.0.0.1"))
