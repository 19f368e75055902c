"""A task of the user's stays theirs, whatever it is named, and its own score is the one that counts."""

import pytest

import promptsearch as ps
from tests import tiny
from tests.reviews import reviews
from tests.support import facts, tagged

WORDS = {"0": "awful", "1": "great"}


@pytest.mark.parametrize("name", ["sentiment", "reading", "facts", "mine"])
def test_a_task_is_saved_and_loaded_as_it_was_made(name, tiny_bert):
    task = ps.Task(name, ["[X] is [Y] ."], labels=WORDS)
    predictor = ps.Predictor.from_prompts(tiny_bert, task=task)
    predictor.save("predictor.json")
    loaded = ps.Predictor.load("predictor.json")
    assert (type(loaded.space.task), loaded.space.task) == (ps.Task, predictor.space.task)
    assert ps.evaluate(loaded, test=reviews(6)).metrics == ps.evaluate(predictor, test=reviews(6)).metrics


def test_a_task_with_labels_is_judged_by_its_own_score(tiny_bert):
    class Lenient(ps.Task):
        def score(self, answer, true):
            return 1.0 if answer in true else 0.25

    result = ps.evaluate(tiny_bert, task=Lenient("lenient", ["[X] is [Y] ."], labels=WORDS), test=reviews(8))
    assert result.metrics.accuracy < 1
    assert result.metrics.score == pytest.approx(0.25 + 0.75 * result.metrics.accuracy)


def test_controls_that_a_written_task_cannot_show_are_not_run():
    options = {
        "task": ps.Task("own", tagged("in", "near"), max_tokens=2),
        "train": facts(40),
        "generators": [],
    }
    model = ps.load_model(*tiny.build("gpt2"))
    plain = ps.search(model, **options, cache_gb=0)
    with pytest.warns(ps.PromptsearchWarning, match="`controls` has no effect here"):
        asked = ps.search(model, **options, controls="all", cache_gb=0)
    assert (asked.controls, asked.cost.queries) == (None, plain.cost.queries)
