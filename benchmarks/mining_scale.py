"""Time and memory of mining P131 from a corpus, and from one ten times its size, each in its own process."""

import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import DATA, facts, peak_megabytes, record

import promptsearch as ps
from promptsearch.data.examples import ExampleReader
from promptsearch.data.files import read_json
from promptsearch.generators.base import SearchState
from promptsearch.template import Template
from promptsearch.text import parsing
from promptsearch.text.matching import FactIndex


def respelled(text: str, copy: int) -> str:
    """Each copy gets words of its own, so that a larger corpus has new words and templates too."""
    return re.sub(r"\b[a-z]{7,}\b", lambda word: word[0] + "abcdefghij"[copy], text)


def write_corpus(folder: Path, copies: int) -> None:
    """One annotated and one plain file, so that it is the files that grow, and not their number."""
    documents = read_json(next((DATA / "corpora/redocred").glob("dev_revised.json*")))
    prose = "\n\n".join(" ".join(map(" ".join, each["sents"])) for each in documents)
    varied = [
        each | {"sents": [[respelled(word, copy) for word in words] for words in each["sents"]]}
        for copy in range(copies)
        for each in documents
    ]
    (folder / "annotated.json").write_text(json.dumps(varied))
    (folder / "plain.txt").write_text("\n\n".join(respelled(prose, copy) for copy in range(copies)), "utf-8")


def mine(folder: Path) -> dict[str, object]:
    train, test = (
        ExampleReader().labelled(facts(part, "P131")) for part in ("lpaqa/trex_train", "lama/trex")
    )
    state = SearchState(Template("[X] [Y]"), train, FactIndex(test), "P131")
    parsing.parse(["Loading spaCy is not part of the time."])
    parsing.split_sentences("Nor is this.")
    started = time.perf_counter()
    ps.Mining(folder).generate(state)
    size = sum(path.stat().st_size for path in folder.iterdir()) / 1e6
    return {
        "megabytes_read": size,
        "seconds": time.perf_counter() - started,
        "peak_megabytes": peak_megabytes(),
        **state.counts,
    }


def in_new_process(*arguments: object) -> str:
    return subprocess.run(
        [sys.executable, __file__, *map(str, arguments)], stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def measure(copies: int) -> dict[str, float]:
    # The writing has a process too, since a child starts with its parent's peak memory.
    with tempfile.TemporaryDirectory() as folder:
        in_new_process(folder, copies)
        return json.loads(in_new_process(folder))


match sys.argv[1:]:
    case [folder, copies]:
        write_corpus(Path(folder), int(copies))
    case [folder]:
        print(json.dumps(mine(Path(folder))))
    case _:
        once, tenfold = measure(1), measure(10)
        ratios = {key: tenfold[key] / once[key] for key in ("seconds", "peak_megabytes")}
        record({"ratios": ratios, "once": once, "tenfold": tenfold})
