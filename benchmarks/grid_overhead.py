"""The time and memory of a warm grid against its number of cells, each of 100 facts on a trivial model.

Half of the cells are searches, which are taken from the study's folder, and half are tests of a template.
"""

import tempfile
import time
import tracemalloc
import zlib

from common import record

import promptsearch as ps

ANSWERS = [f"town{number}" for number in range(20)]
RECIPES = {"manual": {}, "raced": {"prompts": ["[X] b [Y]", "[X] c [Y]"], "top_k": 1, "controls": "none"}}


class Hashed(ps.Backend):
    name = "hashed"

    def fingerprint(self) -> str:
        return self.name

    def logprobs(self, clozes: list[ps.Cloze], answers: tuple[str, ...]) -> list[list[float]]:
        return [
            [-zlib.crc32(f"{answer} {cloze.text}".encode()) / 1e9 for answer in answers] for cloze in clozes
        ]


def run(cells: int, folder: str) -> ps.Study:
    def rows(name: str, count: int) -> list[dict[str, str]]:
        return [{"subject": f"{name} {row}", "object": ANSWERS[row % len(ANSWERS)]} for row in range(count)]

    data = {f"r{at}": {"train": rows(f"a{at}", 60), "test": rows(f"b{at}", 100)} for at in range(cells // 10)}
    grid = {"recipes": RECIPES, "seeds": range(5), "out": f"{folder}/study", "cache_dir": folder}
    return ps.probe(data, Hashed(), template="[X] a [Y]", answers=ANSWERS, **grid)


with tempfile.TemporaryDirectory() as folder:
    figures = {}
    for cells in (120, 250, 500):
        run(cells, folder)
        started = time.process_time()
        study = run(cells, folder)
        seconds = time.process_time() - started
        assert (len(study.scores), study.cost.queries) == (cells, 0)
        del study
        tracemalloc.start()
        run(cells, folder)
        peak, _ = tracemalloc.get_traced_memory()[1], tracemalloc.stop()
        figures[cells] = {"ms_a_cell": 1e3 * seconds / cells, "kb_a_cell": peak / 1e3 / cells}
record(
    {
        "cells": figures,
        "500_against_120": {key: figures[500][key] / figures[120][key] for key in figures[500]},
    }
)
