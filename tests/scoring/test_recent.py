"""What a warm run does not work out again."""

import weakref

import numpy as np

import promptsearch as ps
from promptsearch.backends.base import Scored
from promptsearch.generators.cutting import Cutter
from promptsearch.scoring import recent
from tests.support import CITIES, SKILLS, Simulated, facts, table_of, tagged


def test_scores_over_a_long_list_are_read_out_once_within_a_limit(monkeypatch):
    answers, [template] = [*CITIES, *map(str, range(600))], map(ps.Template, tagged("good"))
    monkeypatch.setattr(recent, "_MOST_SCORES", 10 * len(answers))
    table = table_of(model := Simulated(SKILLS), facts(30), answers)
    few, more = (np.array(list(table.scores([template], rows))) for rows in (5, 10))
    assert (len(model.asked), few.tolist()) == (10, more[:5].tolist())
    for _ in range(2):
        whole = np.array(list(table.scores([template], 30)))
    assert len(model.asked) == 10 + 20 + 20
    assert (
        whole.tolist() == np.array(list(table_of(model, facts(30), answers).scores([template], 30))).tolist()
    )


def test_a_recent_score_does_not_keep_its_batch_in_memory():
    answers, batch = tuple(map(str, range(600))), np.ones((128, 600), np.float32)
    scores, lines = recent.RecentScores(model := Simulated(SKILLS)), [Scored(batch[0])]
    list(scores.recall(model, ["cloze"], answers, lambda _: iter([lines.pop()])))
    batch = weakref.ref(batch)
    [kept] = scores.recall(model, ["cloze"], answers, None)
    assert (batch(), kept.scores.sum()) == (None, 600)


def test_a_corpus_is_mined_again_only_if_it_or_the_facts_change(monkeypatch):
    calls, cut = [], Cutter.__call__
    monkeypatch.setattr(Cutter, "__call__", lambda *given: calls.append(1) or cut(*given))
    rows = facts(60)

    def mined(verb, test):
        corpus = [f"{row['subject']} {verb} {row['object']} ." for row in rows]
        miner = ps.Mining(corpus, methods=["middle-word"])
        found = ps.search(
            Simulated(SKILLS), "[X] seed [Y]", generators=[miner], train=rows[:50], test=test, answers=CITIES
        )
        return {prompt.template for prompt in found.prompts}, found.generation

    first = mined("adjoins", rows[50:])
    assert (mined("adjoins", rows[50:]), len(calls)) == (first, 1)
    assert "[X] borders [Y] ." in mined("borders", rows[50:])[0]
    assert mined("adjoins", rows[55:])[1]["mining"]["sentences_with_test_facts"] == 5
