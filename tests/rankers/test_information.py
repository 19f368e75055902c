import numpy as np
import pytest

import promptsearch as ps
from promptsearch.rankers.information import information
from tests.reviews import LABELS, STYLES, Reader, reviews, styled


def test_information_is_a_bit_for_sure_and_varied_answers_and_zero_for_constant_ones():
    sure, constant = [[50, 0], [0, 50]], [[50, 0], [50, 0]]
    assert information(np.array([sure, constant], float).swapaxes(0, 1)) == pytest.approx(
        [np.log(2), 0], abs=1e-9
    )


def test_templates_are_ranked_where_no_input_holds_a_label_word():
    result = ps.search(
        Reader(STYLES | {"faint": (0.3, 0, 1)}),
        *styled("faint"),
        prompts=styled("constant", "inverted", "biased", "sharp"),
        labels=LABELS,
        train=[row["text"] for row in reviews(90, keywords=False)],
        refit=False,
    )
    ranked = [prompt.template for prompt in result.prompts]
    assert result.recipe.ranker["name"] == "information"
    assert set(ranked[:2]) == set(styled("sharp", "biased"))
    assert set(ranked[-2:]) == set(styled("constant", "inverted"))
    assert not any("probe" in warning for warning in result.warnings)
