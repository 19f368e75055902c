"""Several processes on one study, in a journal and in PostgreSQL."""

import json
import os
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager
from pathlib import Path
from wsgiref.util import setup_testing_defaults

import optuna
import optuna_dashboard
import pytest

import promptsearch as ps
from tests import postgres
from tests.conftest import need
from tests.sweeping import sweep, write_recipe


@pytest.fixture(scope="module")
def database():
    need(postgres.programs(), "PostgreSQL's server programs")
    with postgres.serving() as address:
        yield address


@pytest.fixture(params=["journal", "postgresql", "sqlite"])
def place(request):
    write_recipe()
    storage = request.getfixturevalue("database") if request.param == "postgresql" else None
    storage = "sqlite:///study.db" if request.param == "sqlite" else storage
    return {"storage": storage, "study": uuid.uuid4().hex, "out": "out"}


@contextmanager
def worker(trials, place, hang_in=0):
    command = [sys.executable, "-m", "tests.sweeping", json.dumps([trials, hang_in, place])]
    with subprocess.Popen(
        command, env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    ) as process:
        try:
            while hang_in and not Path("hanging").exists():
                assert process.poll() is None
                time.sleep(0.05)
            yield process
        finally:
            process.kill()


def check(result, finished, lost):
    done = [each.params for each in result.trials if each.state in ("complete", "pruned")]
    gone = [each.params for each in result.trials if each.state == "lost"]
    assert (len(done), len(gone), len(result.trials)) == (finished, lost, finished + lost)
    assert all(done.count(each) == 1 for each in done + gone)


@pytest.mark.slow
def test_killed_in_the_sixth_trial_and_resumed_to_ten(place):
    with worker(10, place, hang_in=6):
        pass
    result = sweep(10, **place)
    check(result, 10, 1)
    assert (result.trials[5].state, result.trials[6].params) == ("lost", result.trials[5].params)


@pytest.mark.slow
def test_a_live_worker_s_trial_is_waited_for_and_taken_over_when_it_is_killed(place):
    with worker(8, place, hang_in=4) as other:

        def kill_before_the_last_free_trial(stage, done, total):
            if "with 6 of 8" in stage:
                other.kill()

        result = sweep(8, progress=kill_before_the_last_free_trial, **place)
    check(result, 8, 1)
    assert result.trials[8].params == result.trials[3].params


@pytest.mark.slow
def test_a_study_with_no_finished_trial_takes_mended_settings(place):
    write_recipe("top_k = [0, -1]")
    with pytest.raises(ps.InputError, match="8 trials in a row"):
        sweep(2, **place)
    write_recipe("top_k = [1, 2]")
    check(sweep(2, **place), 2, 0)


@pytest.mark.slow
def test_two_processes_that_start_together_share_the_total(place):
    with worker(10, place) as one, worker(10, place) as other:
        assert (one.wait(), other.wait()) == (0, 0)
    check(sweep(1, **place), 10, 0)
    assert len(list(Path("out").glob("trial-*"))) == 1


@pytest.mark.slow
def test_the_password_is_neither_stored_nor_shown(cli, database, tiny_folder):
    write_recipe()
    flags = ["sweep", "r.toml", "--trials", 1, "--model", tiny_folder, "--storage"]
    bare = database.replace(f":{postgres.PASSWORD}", "")
    runs = [
        cli(*flags, address)
        for address in (
            database,
            f"{bare}?password={postgres.PASSWORD}",
            database.replace("word", "word-wrong"),
            database.replace("word", "word@more"),
            database.replace("://", ":/"),
            "postgresql://127.0.0.1:1/db?password=a@127.0.0.1:1/s3cret",
        )
    ]
    assert [each.exit_code for each in runs] == [0, 0, 2, 2, 2, 2]
    assert "authentication failed" in runs[2].stderr
    files = [each.read_text() for each in Path("runs").rglob("*") if each.is_file()]
    assert not any("s3cret" in text for text in [*files, *(each.output for each in runs)])


def test_a_journal_that_was_cut_short_is_named():
    write_recipe()
    sweep(1, out="out")
    with Path("out/study.journal").open("a") as journal:
        journal.write('{"op_code":\n{}\n')
    with pytest.raises(ps.StorageError, match=r"study\.journal is damaged"):
        sweep(2, out="out")


def test_optuna_dashboard_opens_the_journal():
    write_recipe()
    sweep(3, out="out")
    storage = optuna.storages.JournalStorage(optuna.storages.journal.JournalFileBackend("out/study.journal"))
    setup_testing_defaults(request := {"PATH_INFO": "/api/studies/0"})
    reply = json.loads(b"".join(optuna_dashboard.wsgi(storage)(request, lambda *status: None)))
    assert (reply["name"], len(reply["trials"])) == ("r", 3)


@pytest.mark.parametrize("storage", ["sqlite:///studies/all.db", "studies/all.log"])
def test_optuna_opens_a_study_where_it_was_told_to_be(storage):
    write_recipe()
    Path("studies").mkdir()
    sweep(2, storage=storage, study="mine", out="out")
    resumed = sweep(3, storage=storage, study="mine", out="out")
    if not storage.startswith("sqlite"):
        storage = optuna.storages.JournalStorage(optuna.storages.journal.JournalFileBackend(storage))
    theirs = optuna.load_study(study_name="mine", storage=storage)
    assert [each.params for each in theirs.trials] == [each.params for each in resumed.trials]
    assert (len(theirs.trials), Path("out/study.journal").exists()) == (3, False)
