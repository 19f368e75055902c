"""What is remembered of a model's files holds only while they are the same."""

import os
import time

import accelerate
import pytest
import torch

import promptsearch as ps
from promptsearch.backends import loading, notes
from promptsearch.backends.huggingface import identity, slot_forward
from tests import tiny
from tests.support import CITIES, our_scores


def scores(folder, **options):
    return our_scores(ps.load_model(folder, **options), "[X] in [Y]", "Oslo", CITIES)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(notes, "_SETTLED_NANOSECONDS", 10**7)
    saved = tiny.save(tmp_path / "model")
    time.sleep(0.05)
    return saved


def test_a_second_load_hashes_no_weights_and_checks_no_shortcut(folder, monkeypatch):
    first = scores(folder)
    monkeypatch.setattr(identity, "weights_digest", pytest.fail)
    monkeypatch.setattr(slot_forward, "agrees", pytest.fail)
    assert scores(folder) == first


def test_weights_overwritten_in_place_miss_even_with_their_old_time(folder):
    first, file = scores(folder), folder / "model.safetensors"
    before = file.stat()
    with file.open("r+b") as opened:
        opened.seek(-before.st_size // 2 // 4 * 4, os.SEEK_END)
        opened.write(torch.full([before.st_size // 8], 0.25).numpy().tobytes())
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    time.sleep(0.05)
    assert (file.stat().st_size, file.stat().st_ino) == (before.st_size, before.st_ino)
    assert scores(folder) != pytest.approx(first, abs=1e-3)


def test_nothing_is_noted_of_files_that_have_just_changed(tmp_path):
    (tmp_path / "weights").write_bytes(b"new")
    for value in (1, 2):
        assert notes.Notes.on(tmp_path, time.time_ns(), []).recall("digest", value.__int__) == value


def test_a_damaged_note_is_found_out_again(folder):
    first = scores(folder)
    [note] = (notes.default_cache_dir() / "models-v1").iterdir()
    note.write_text(note.read_text()[:20])
    assert scores(folder) == first


def test_the_device_auto_gives_the_same_scores(folder):
    assert scores(folder, device="auto") == pytest.approx(scores(folder, device="cpu"), abs=1e-4)


def test_an_offloaded_model_leaves_no_note_for_a_whole_one(folder, monkeypatch):
    def offloaded(*given):
        model, tokenizer = load(*given)
        return accelerate.cpu_offload(model, "cpu"), tokenizer

    load = loading._load_named
    with monkeypatch.context() as patch:
        patch.setattr(loading, "_load_named", offloaded)
        ps.load_model(folder).fingerprint()
    later = ps.load_model(folder).fingerprint()
    assert later == ps.load_model(*load(str(folder), "cpu", "float32", None)).fingerprint()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_an_accelerator_s_checksum_sees_an_edit_or_a_swap(dtype):
    weight = torch.randn(6, 4, generator=torch.Generator().manual_seed(0)).to(dtype)
    edited = weight.clone()
    edited[2, 1] *= 1.01
    versions = weight, edited, weight.flip(0), weight.flip(1), weight.clone()
    assert len({identity.checksum_of([one, torch.tensor(1)]) for one in versions}) == 4
