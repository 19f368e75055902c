import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import promptsearch as ps
from tests import tiny

TEXTS = [f"{('Rome Oslo', 'foot ball')[number % 2]} {number}" for number in range(24)]
NAMES = ["town", "football"] * 12


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return str(tiny.save_embedder(tmp_path_factory.mktemp("embedder")))


def test_it_works_in_a_pipeline_under_cross_validation(model):
    pipeline = make_pipeline(
        FunctionTransformer(lambda table: table[["body"]]), ps.PromptClassifier(model=model)
    )
    table = pd.DataFrame({"body": TEXTS, "id": range(24)})
    assert cross_val_score(pipeline, table, NAMES, cv=2, error_score="raise").min() > 0.9


def test_labels_keep_their_type_and_probabilities_follow_the_classes(model):
    classifier = ps.PromptClassifier({7: "town", 3: "football"}, model=model).fit(
        TEXTS, [7, 3] * 10 + [None] * 4
    )
    probabilities = classifier.predict_proba(TEXTS[:2])
    assert (classifier.classes_.tolist(), classifier.predict(TEXTS[:2]).tolist()) == ([3, 7], [7, 3])
    assert probabilities.sum(axis=1) == pytest.approx([1, 1])
    confidences = [row["confidence"] for row in classifier.predictor_.predict(TEXTS[:2])]
    assert [probabilities[0, 1], probabilities[1, 0]] == pytest.approx(confidences, abs=1e-5)
    assert (classifier.record_.refit.rows, classifier.record_.refit.labelled) == (24, 20)


def test_it_needs_no_y_and_pickles_without_the_models_weights(model):
    classifier = ps.PromptClassifier(["town", "football"], model=model).fit(np.array(TEXTS))
    pickled = pickle.dumps(classifier)
    assert b"torch." not in pickled  # The provenance names only its version.
    assert pickle.loads(pickled).predict_proba(TEXTS) == pytest.approx(
        classifier.predict_proba(TEXTS), abs=1e-6
    )
    with pytest.raises(NotFittedError):
        clone(classifier).predict(TEXTS)


@pytest.mark.parametrize(
    ("labels", "texts", "truths", "message"),
    [
        (None, TEXTS, None, "Give the labels' names"),
        (["a", "b"], TEXTS, NAMES, "which labels= lacks"),
        (["a", "b"], "one text", None, "a list of texts"),
        (["a", "b"], [[1, 2], [3, 4]], None, "a list of texts"),
    ],
)
def test_unsuitable_input_is_refused(labels, texts, truths, message):
    with pytest.raises(ps.InputError, match=message):
        ps.PromptClassifier(labels, model="no such model").fit(texts, truths)


def test_an_indicator_matrix_gives_one_back(model):
    texts = [*TEXTS, *(f"Rome foot Oslo ball {number}" for number in range(12))]
    marks = np.array([[1, 0], [0, 1]] * 12 + [[1, 1]] * 12)
    classifier = ps.PromptClassifier(["town", "football"], model=model).fit(texts, marks)
    assert classifier.classes_.tolist() == ["town", "football"]
    assert (classifier.predict(texts) == marks).mean() > 0.8
    listed = [row["prediction"] for row in classifier.predictor_.predict(texts)]
    assert [[name in row for name in classifier.classes_] for row in listed] == classifier.predict(
        texts
    ).tolist()
    frame = pd.DataFrame(marks, columns=["town", "football"])
    scores = cross_val_score(
        ps.PromptClassifier(model=model),
        texts,
        frame,
        cv=KFold(2, shuffle=True, random_state=0),
        scoring="f1_micro",
        error_score="raise",
    )
    assert scores.min() > 0.8
    with pytest.raises(ps.InputError, match="another order"):
        ps.PromptClassifier(["football", "town"], model=model).fit(texts, frame)


def test_the_none_label_is_one_of_the_classes(model):
    classifier = ps.PromptClassifier(model=model, none_label="other").fit(TEXTS, NAMES)
    assert classifier.classes_.tolist() == ["football", "other", "town"]
    assert classifier.predict(TEXTS[:2]).tolist() == NAMES[:2]
