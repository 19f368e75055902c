"""Downloads, against a server on loopback."""

import io
import tarfile
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from filelock import FileLock

import promptsearch as ps
from promptsearch.data.downloads import catalogue
from promptsearch.data.downloads.catalogue import DataSet, Source
from promptsearch.data.downloads.install import install
from promptsearch.data.locate import RelationFiles, find_facts

CONTENT = bytes(range(256)) * 400


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.ranges.append(self.headers["Range"])
        if (body := server.files.get(self.path.rpartition("/")[2])) is None:
            return self.send_error(404)
        tag, start = f'"{hash(body)}"', 0
        if server.resumes and self.headers["If-Range"] == tag:
            start = int(self.headers["Range"].removeprefix("bytes=").rstrip("-"))
        if start >= len(body):
            return self.send_error(416)
        self.send_response(206 if start else 200)
        self.send_header("ETag", tag)
        if md5 := getattr(server, "md5", None):
            self.send_header("Content-MD5", md5)
        self.send_header("Content-Type", server.content_type)
        self.send_header("Content-Length", len(body) - start)
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(body) - 1}/{len(body)}")
        self.end_headers()
        self.wfile.write(body[start : server.break_at])
        server.break_at = None
        return None

    def log_message(self, *details):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.ranges, server.break_at, server.resumes = {"file": CONTENT}, [], None, True
        server.content_type, server.url = "application/octet-stream", f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def data_set(server, members=None):
    return DataSet("sample", "corpora/sample", "", "", "", (Source(f"{server.url}/file", members or {}),))


def zipped(*names):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in names:
            archive.writestr(name, name)
    return buffer.getvalue()


def tarred(*names, link=None):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name in names:
            archive.addfile(tarfile.TarInfo(name))
        if link:
            member = tarfile.TarInfo(link)
            member.type, member.linkname = tarfile.SYMTYPE, "../outside"
            archive.addfile(member)
    return buffer.getvalue()


def installed(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.glob("[!.]*/**/*") if not path.is_dir())


@pytest.mark.parametrize("after_break", ["resumes", "ignores ranges", "has a new file"])
def test_a_broken_download_leaves_nothing_in_place_and_goes_on(server, tmp_path, after_break):
    server.break_at = 70_000
    with pytest.raises(ps.StorageError, match="again to resume"):
        install(data_set(server), tmp_path)
    assert installed(tmp_path) == []
    server.resumes = after_break != "ignores ranges"
    server.files["file"] = CONTENT[::-1] if after_break == "has a new file" else CONTENT
    install(data_set(server), tmp_path)
    assert server.ranges == [None, "bytes=70000-"]
    assert (tmp_path / "corpora/sample/file").read_bytes() == server.files["file"]
    assert not (tmp_path / ".downloads/sample").exists()


def test_a_partial_file_that_is_too_long_is_fetched_anew(server, tmp_path):
    server.break_at = 10
    with pytest.raises(ps.StorageError):
        install(data_set(server), tmp_path)
    (tmp_path / ".downloads/sample/file.part").write_bytes(CONTENT * 2)
    install(data_set(server), tmp_path)
    assert (tmp_path / "corpora/sample/file").read_bytes() == CONTENT


def test_only_the_expected_regular_files_are_unpacked(server, tmp_path):
    server.files["file"] = tarred("top/a.json", "top/run.sh", "top/._a.json", link="top/b.json")
    install(data_set(server, {r"(\w+\.json)": r"facts/\1"}), tmp_path)
    assert installed(tmp_path) == ["corpora/sample/facts/a.json"]


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        (zipped("a.json", "../b.json"), "leads out"),
        (tarred("a.json", "/b.json"), "leads out"),
        (zipped("other.txt"), "has no file like"),
        (zipped("long/" * 30 + "a.json"), "unpacks to over 100 bytes"),
        (zipped("a.json")[:-30], "damaged"),
    ],
    ids=range(5),
)
def test_a_bad_archive_is_discarded(server, tmp_path, monkeypatch, body, problem):
    monkeypatch.setattr("promptsearch.data.downloads.install.MOST_UNPACKED_BYTES", 100)
    server.files["file"] = body
    with pytest.raises(ps.StorageError, match=problem):
        install(data_set(server, {r"(\w+\.json)": r"\1"}), tmp_path)
    assert installed(tmp_path) == []
    assert not (tmp_path / ".downloads/sample/file").exists()


def test_a_file_must_match_the_checksums_that_its_makers_publish(server, tmp_path):
    # As `git hash-object` and `openssl md5 -binary | base64` give them for "hello" and a line break.
    source = Source(f"{server.url}/file", git_hash="ce013625030ba8dba906f756967f9e9ca394464a")
    checked = replace(data_set(server), sources=(source,))
    with pytest.raises(ps.StorageError, match="checksum"):
        install(checked, tmp_path)
    server.md5 = "sZRqySSS0jR8YjW00mERhA=="
    with pytest.raises(ps.StorageError, match="checksum"):
        install(data_set(server), tmp_path)
    server.files["file"] = b"hello\n"
    install(checked, tmp_path)
    assert (tmp_path / "corpora/sample/file").read_bytes() == b"hello\n"


def test_an_error_or_a_web_page_is_not_saved_as_data(server, tmp_path):
    server.content_type = "text/html"
    with pytest.raises(ps.StorageError, match="a web page"):
        install(data_set(server), tmp_path)
    server.files.clear()
    with pytest.raises(ps.StorageError, match="answered 404"):
        install(data_set(server), tmp_path)
    assert installed(tmp_path) == []


def test_a_second_fetch_at_the_same_time_is_refused(server, tmp_path):
    (tmp_path / ".downloads").mkdir()
    with (
        FileLock(tmp_path / ".downloads/sample.lock"),
        pytest.raises(ps.StorageError, match="Another process"),
    ):
        install(data_set(server), tmp_path)


def test_get_shows_the_licence_and_lays_the_files_out_for_mine(server, cli, tmp_path, monkeypatch):
    mirrored = [
        replace(
            each,
            sources=tuple(
                replace(one, url=f"{server.url}/{one.url.rpartition('/')[2]}", git_hash=None)
                for one in each.sources
            ),
        )
        for each in catalogue.DATA_SETS
    ]
    monkeypatch.setattr(catalogue, "DATA_SETS", mirrored)
    server.files = {
        "data.zip": zipped(
            "data/TREx/P20.jsonl",
            "data/Google_RE/place_of_birth_test.jsonl",
            "data/relations.jsonl",
            "data/Squad/test.jsonl",
        ),
        "common_vocab_cased.txt": b"Paris\n",
        "TREx_train.tar.gz": tarred("TREx_train/P20.jsonl"),
        mirrored[1].sources[1].url.rpartition("/")[2]: zipped(
            "LPAQA-x/prompt/mine/P20.jsonl",
            "LPAQA-x/prompt/paraphrase/P20.jsonl",
            "LPAQA-x/prompt/manual_paraphrase/P20.txt",
        ),
    }
    assert cli("data", "get", "lama", "nothing").exit_code == 2
    assert "yes" not in cli("data", "list").stdout.split()
    assert server.ranges == []

    assert "CC BY-NC 4.0" in cli("data", "get", "lama", "lpaqa").stdout.splitlines()[0]
    data = tmp_path / "data"
    assert find_facts("P20") == RelationFiles(
        data / "lpaqa/trex_train/P20.jsonl", data / "lama/trex/P20.jsonl"
    )
    assert len(installed(data)) == 8
    assert cli("data", "list").stdout.split().count("yes") == 2
    assert "Already in" in cli("data", "get", "lama").stdout
    assert len(server.ranges) == 4


def test_wiki_uni_and_mpararel_are_laid_out_for_probe(server, tmp_path):
    server.files["file"] = zipped(
        "FactLM-x/data/LANKA/bert_data/wiki_uni/P19/test.jsonl",
        "FactLM-x/data/LANKA/bert_data/wiki_uni/P19/test.json",
        "mpararel-x/data/mpararel_reviewed/patterns/zh-hans/P19.jsonl",
        "mpararel-x/data/mpararel_reviewed/tuples/zh-hans/P19.jsonl",
        "mpararel-x/data/translations/pararel_bing/de/P19.jsonl",
    )
    for found in map(catalogue.find_data_set, ("wiki-uni", "mpararel")):
        install(replace(found, sources=(replace(found.sources[0], url=f"{server.url}/file"),)), tmp_path)
    assert installed(tmp_path) == [
        "mpararel/zh-hans/facts/P19.jsonl",
        "mpararel/zh-hans/patterns/P19.jsonl",
        "wiki_uni/P19.jsonl",
    ]
