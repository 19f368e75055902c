import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

import promptsearch as ps
from promptsearch.scoring.cache import FILE_NAME, ScoreCache
from tests import tiny
from tests.plain import plain_scores
from tests.support import CITIES, facts, our_scores

WRITER = """
import sys
from promptsearch.scoring.cache import ScoreCache
with ScoreCache(sys.argv[1]) as cache:
    for batch in range(int(sys.argv[2]), int(sys.argv[3])):
        cache.put({b"%d" % n: b"%8d" % n * 384 for n in range(20 * batch, 20 * batch + 20)})
        print(batch, flush=True)
"""


def writer(folder, first, last):
    return subprocess.Popen(
        [sys.executable, "-c", WRITER, folder, str(first), str(last)], stdout=subprocess.PIPE
    )


def entries(numbers):
    return {b"%d" % number: b"%8d" % number * 384 for number in numbers}


def intact(cache, numbers):
    found = cache.get([b"%d" % number for number in numbers])
    assert found == entries(map(int, found))
    return sorted(map(int, found))


def cost(model, template="[X] in [Y]", **options):
    spent = ps.evaluate(
        model, template, test=facts(10), controls="none", **{"answers": CITIES} | options
    ).cost
    return spent.queries, spent.cached


def test_a_second_run_asks_nothing_even_with_other_answers(tiny_bert):
    assert cost(tiny_bert) == (10, 0)
    assert cost(tiny_bert) == (0, 10)
    assert cost(tiny_bert, answers=None) == (0, 10)


def test_only_an_edited_template_is_computed_again(tiny_bert):
    assert cost(tiny_bert, None, prompts=["[X] is in [Y]", "[X] lies in [Y]"]) == (20, 0)
    assert cost(tiny_bert, None, prompts=["[X] is in [Y]", "[X] lies near [Y]"]) == (10, 10)


def test_new_weights_at_the_same_path_miss_and_the_same_weights_elsewhere_hit(tmp_path):
    assert cost(tiny.save(tmp_path / "a", seed=1)) == (10, 0)
    assert cost(tiny.save(tmp_path / "a", seed=2)) == (10, 0)
    assert cost(tiny.save(tmp_path / "b", seed=1)) == (0, 10)


def test_another_model_tokenizer_or_setting_misses():
    model, tokenizer = tiny.build()
    assert cost(ps.load_model(model, tokenizer)) == (10, 0)
    assert cost(ps.load_model(*tiny.build("roberta"))) == (10, 0)
    assert cost(ps.load_model(model, tiny.word_piece(lowercase=True))) == (10, 0)
    model.config.layer_norm_eps = 0.1
    assert cost(ps.load_model(model, tokenizer)) == (10, 0)


def test_weights_changed_in_memory_miss():
    model, tokenizer = tiny.build()
    backend = ps.load_model(model, tokenizer)
    our_scores(backend, "[X] in [Y]", "Oslo", CITIES)
    model.bert.encoder.layer[0].output.dense.weight.data *= -3
    expected = plain_scores(model, tokenizer, "Oslo in ", CITIES, "")
    assert our_scores(backend, "[X] in [Y]", "Oslo", CITIES) == pytest.approx(expected, abs=1e-4)


def test_a_cap_of_zero_keeps_nothing(tiny_bert, tmp_path):
    assert cost(tiny_bert, cache_gb=0) == cost(tiny_bert, cache_gb=0) == (10, 0)
    assert not (tmp_path / "cache").exists()


def test_the_cap_holds_and_spares_what_was_used_last(tmp_path):
    with ScoreCache(tmp_path, 0.002) as cache:
        for start in range(0, 3000, 50):
            cache.put(entries(range(start, start + 50)))
            cache.get([b"0"])
        kept = intact(cache, range(3000))
    assert kept[0] == 0
    assert kept[1:] == list(range(kept[1], 3000))
    assert 1.5e6 < (tmp_path / FILE_NAME).stat().st_size <= 2e6


def test_a_lower_cap_shrinks_the_file(tmp_path):
    with ScoreCache(tmp_path) as cache:
        cache.put(entries(range(3000)))
    with ScoreCache(tmp_path, 0.001):
        pass
    assert (tmp_path / FILE_NAME).stat().st_size <= 1e6


def test_two_processes_write_at_once(tmp_path):
    with writer(tmp_path, 0, 150) as one, writer(tmp_path, 50, 200) as other:
        assert (one.wait(), other.wait()) == (0, 0)
    with ScoreCache(tmp_path) as cache:
        assert intact(cache, range(4000)) == list(range(4000))


@pytest.mark.parametrize("batches", [1, 7, 40])
def test_kill_9_loses_no_finished_batch(tmp_path, batches):
    with writer(tmp_path, 0, 2000) as process:
        for _ in range(batches):
            process.stdout.readline()
        process.kill()
        assert process.wait() == -signal.SIGKILL
    with ScoreCache(tmp_path) as cache:
        kept = intact(cache, range(40_000))
    assert kept == list(range(len(kept)))
    assert len(kept) >= 20 * batches
    assert len(kept) % 20 == 0


def test_a_damaged_entry_is_computed_again(tiny_bert, tmp_path):
    cost(tiny_bert)
    with closing(sqlite3.connect(tmp_path / "cache" / FILE_NAME)) as connection, connection:
        connection.execute("UPDATE arrays SET value = zeroblob(length(value)) WHERE id <= 3")
    assert cost(tiny_bert) == (3, 7)
    assert cost(tiny_bert) == (0, 10)


def test_a_damaged_file_is_named_and_left_alone(tmp_path):
    (tmp_path / FILE_NAME).write_bytes(b"not a database" * 100)
    with pytest.raises(ps.StorageError, match=f"{FILE_NAME} is damaged"):
        ScoreCache(tmp_path)
    assert (tmp_path / FILE_NAME).read_bytes() == b"not a database" * 100


@pytest.mark.parametrize(("sound", "damaged"), [(b"CREATE", b"CRE\xa6TE"), (b"checksum", b"checksun")])
def test_a_damaged_schema_is_named_as_damage(tmp_path, sound, damaged):
    with ScoreCache(tmp_path) as cache:
        cache.put({b"key": b"value"})
    file = tmp_path / FILE_NAME
    file.write_bytes(file.read_bytes().replace(sound, damaged))
    with pytest.raises(ps.StorageError, match=f"{FILE_NAME} is damaged"), ScoreCache(tmp_path) as cache:
        cache.get([b"key"])


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ps.StorageError, match="`cache_dir`"):
        ScoreCache(tmp_path / "file" / "cache")


def test_the_cache_never_sits_on_a_network_file_system(tmp_path, monkeypatch):
    shared = tmp_path / "home folders"
    place = str(shared).replace(" ", r"\040")
    table = tmp_path / "mounts"
    table.write_text(f"disk / ext4 rw 0 0\nhost:/ {place} nfs4 rw 0 0\nnone {place}/local tmpfs rw 0 0\n")
    monkeypatch.setattr("promptsearch.data.mounts._MOUNTS", table)
    with pytest.raises(ps.StorageError, match=r"network file system \(nfs4\)"):
        ScoreCache(shared / "me")
    monkeypatch.delenv("PROMPTSEARCH_CACHE")
    monkeypatch.setattr("platformdirs.user_cache_dir", lambda name: shared / name)
    with pytest.warns(ps.PromptsearchWarning, match="keeps no scores"), ScoreCache():
        assert not shared.exists()
    with ScoreCache(shared / "local"):
        assert (shared / "local" / FILE_NAME).is_file()
