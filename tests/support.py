"""Helpers that several test modules share. Child processes import it too, so it must not import torch."""

import json
import random
import subprocess
import sys

import numpy as np
from scipy.special import log_softmax

import promptsearch as ps
from promptsearch.backends.base import Scored
from promptsearch.config.files import read_toml, shipped_recipes
from promptsearch.records import Example
from promptsearch.scoring.cache import ScoreCache
from promptsearch.scoring.calibration import CONTENT_FREE
from promptsearch.scoring.scorer import Scorer
from promptsearch.scoring.table import ScoreTable
from promptsearch.tasks.facts import AnswerSpace
from promptsearch.tasks.grading import grade

CITIES = ["Paris", "Rome", "Berlin", "Madrid", "Vienna", "Oslo"]
SEARCH_RECIPES = [name for name, path in shipped_recipes().items() if "study" not in read_toml(path)]


def predict(backend, template, inputs, answers, **options):
    return ps.Predictor.from_prompts(backend, template, answers=answers).predict(
        inputs, scores=True, **options
    )


def our_scores(backend, template, main_input, answers):
    return list(predict(backend, template, [main_input], answers)[0]["scores"].values())


def predict_in_a_new_process(run, inputs):
    command = [sys.executable, "-m", "promptsearch", "predict", "--run", run, inputs, "--cache-gb", "0"]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Warning" not in process.stderr
    return read_jsonl(process.stdout)


def facts(count, start=0):
    return [
        {"subject": f"s{number}", "object": CITIES[number % len(CITIES)]}
        for number in range(start, start + count)
    ]


def write_jsonl(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def read_jsonl(text):
    return [json.loads(line) for line in text.splitlines()]


class Simulated:
    """A back end for `facts`, whose templates read "[X] tag [Y]" and are right as often as `skills[tag]`."""

    name = "simulated"
    abilities = frozenset({"score"})
    answer_first = "free"

    def __init__(self, skills, default=0.0, seed=0):
        self.skills, self.default, self.seed = skills, default, seed
        self.asked = []

    def settings(self):
        return {}

    def fingerprint(self):
        return f"{self.skills} {self.default} {self.seed}"

    def scored_by(self, scoring):
        return self

    def spell(self, answers):
        return list(answers)

    def count_texts(self, clozes, answers):
        return [1] * len(clozes)

    def score(self, clozes, answers, memo):
        self.asked += [cloze.text for cloze in clozes]
        keys = [f"{self.fingerprint()} {answers} {cloze.text}".encode() for cloze in clozes]
        known = memo.fetch(keys)
        fresh = {
            key: self.logits(cloze.text, answers).tobytes()
            for key, cloze in zip(keys, clozes, strict=True)
            if key not in known
        }
        memo.store(fresh)
        known |= fresh
        return (Scored(np.frombuffer(known[key], np.float32)) for key in keys)

    def logits(self, text, answers):
        subject, tag = text.split(" ")[:2]
        draw = random.Random(f"{self.seed} {text}")
        if subject in CONTENT_FREE:
            return log_softmax([draw.random() for _ in answers]).astype(np.float32)
        truth = answers.index(CITIES[int(subject[1:]) % len(CITIES)])
        wrong = [index for index in range(len(answers)) if index != truth]
        scores = np.array([draw.random() for _ in answers])
        scores[truth if draw.random() < self.skills.get(tag, self.default) else draw.choice(wrong)] += 2
        return log_softmax(scores).astype(np.float32)


def tagged(*tags):
    return [f"[X] {tag} [Y]" for tag in tags]


class Lenient:
    """An entailment model to which every sentence entails every other."""

    def entailment_log_odds(self, pairs, memo):
        return np.ones(len(pairs))


class Proposer:
    def __init__(self, *proposals):
        self.proposals = proposals

    def generate(self, state):
        return self.proposals


SKILLS = {"seed": 0.3, "good": 0.7, "fair": 0.5, "poor": 0.1}


def search(backend=None, **options):
    defaults = {
        "train": facts(100),
        "test": facts(200, start=1000),
        "prompts": tagged("poor", "fair", "good"),
        "answers": CITIES,
    }
    return ps.search(backend or Simulated(SKILLS), "[X] seed [Y]", **defaults | options)


def table_of(backend, rows, answers=CITIES):
    examples = [Example(row["subject"], (row["object"],)) for row in rows]
    space = AnswerSpace(answers, backend.spell)
    return ScoreTable(
        Scorer(backend, ScoreCache(gigabytes=0)), space, grade(examples, space, "row", examples)
    )
