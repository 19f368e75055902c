import gc
import os
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from typer.testing import CliRunner

import promptsearch as ps
from promptsearch.cli import app
from promptsearch.text import wordnet
from promptsearch.text.parsing import has_parser
from tests import tiny
from tests.servers import serving
from tests.support import Lenient

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """Files with slow tests go first, so that the processes end at about the same time."""
    slow = {item.path for item in items if item.get_closest_marker("real") or item.get_closest_marker("slow")}
    items.sort(key=lambda item: item.path not in slow)


def pytest_collection_finish():
    """Importing torch makes millions of objects that last, and every full collection would visit them all."""
    gc.freeze()
    gc.set_threshold(100_000)


def need(present, what):
    """Skip without it, except where every test must run."""
    if not present:
        (pytest.fail if os.environ.get("PROMPTSEARCH_TEST_ALL") else pytest.skip)(f"needs {what}")


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    """No test reads or writes the user's own cache, data, key or working folder."""
    monkeypatch.setenv("PROMPTSEARCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PROMPTSEARCH_DATA", str(tmp_path / "data"))
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "data").mkdir()
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _undrawn(request, monkeypatch):
    """Hundreds of saved pages go unread, and each takes a while to draw. The golden runs draw every kind."""
    if request.path.parent.name != "report" and request.path.name != "test_golden.py":
        monkeypatch.setattr("promptsearch.report.drawing.as_svg", lambda chart: "<svg/>")


@pytest.fixture(autouse=True)
def _lenient(request, monkeypatch):
    """Only a test of real models loads the entailment model. To the others, every template means the same."""
    if not request.node.get_closest_marker("real"):
        monkeypatch.setattr("promptsearch.optimize.meaning.load_judge", Lenient)


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).resolve().parents[2] / "shared"
    need((folder / "data").is_dir(), "the public data sets and reference values in ../shared")
    return folder


@pytest.fixture
def unseen_hooks(monkeypatch):
    """For hooks that only watch the shortcuts, which a model with a hook would not take."""
    monkeypatch.setattr("promptsearch.backends.huggingface.identity.foreign_code", lambda model: None)


@pytest.fixture
def parser():
    need(has_parser(), "spaCy's parser, which `make setup` installs")


@pytest.fixture
def has_wordnet():
    try:
        found = wordnet.synonyms("great")
    except ps.InputError:
        found = []
    need(found, "WordNet, which `make setup` installs")


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    return tiny.save(tmp_path_factory.mktemp("tiny-bert"))


@pytest.fixture(scope="session")
def tiny_bert(tiny_folder):
    return ps.load_model(tiny_folder)


@pytest.fixture(scope="session")
def bert():
    return ps.load_model("google-bert/bert-base-cased")


@pytest.fixture
def serve(monkeypatch):
    """Start a mock server for the length of the test. A failed request is tried again at once."""
    monkeypatch.setattr("promptsearch.backends.served.failures._FIRST_WAIT", 0.001)
    with ExitStack() as stack:
        yield lambda server: stack.enter_context(serving(server))


@pytest.fixture
def cli():
    return lambda *arguments: CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
