from functools import partial

import pytest

import promptsearch as ps
from tests.scripted import Scripted

ASKING = {"template": "[X] : [Y]", "labels": "0=no,1=yes"}


def rows(word, count, **more):
    return [{"text": f"{word} {at}", "label": at % 2, **more} for at in range(count)]


def familiar_with_plain_rows(text):
    """Right and sure on plain rows, or on those like its demonstration; else it says yes, with doubt."""
    word, number = text.rpartition("\n\n")[2].split()[:2]
    if word == "plain" or ("\n\n" in text and text.startswith(word)):
        return ("no", "yes")[int(number) % 2]
    return {"yes": 0.6, "no": 0.4}


def values(found):
    return {(each.section, each.name): each.value for each in found.figures}


def test_the_gap_with_demonstrations_from_either_side():
    found = ps.audit(
        "shift",
        Scripted(familiar_with_plain_rows),
        test=rows("plain", 60),
        shifted=rows("odd", 60),
        shots=1,
        limit=40,
        **ASKING,
    )
    gaps = {each.section: each for each in found.figures if each.name.startswith("Gap")}
    assert gaps["shifted, source's shots"].low > 0.2
    assert gaps["shifted, shifted's shots"].value == 0
    assert found.metrics["source"] - found.metrics["target"] == found.metrics["gap"]


def test_consistency_needs_every_contrast_of_a_row_right():
    contrasts = [{"text": f"odd {at}", "label": each} for at, each in enumerate((1, 1, 1, 0, 0, 0))]
    found = ps.audit(
        "shift", Scripted(familiar_with_plain_rows), test=rows("plain", 3), contrast=contrasts, **ASKING
    )
    assert (found.metrics["target"], found.metrics["consistency"]) == pytest.approx((1 / 2, 1 / 3))
    with pytest.raises(ps.InputError, match="do not pair up"):
        ps.audit(
            "shift", Scripted(familiar_with_plain_rows), test=rows("plain", 4), contrast=contrasts, **ASKING
        )


def test_unfamiliar_input_is_told_by_its_confidence_or_by_a_refusal():
    found = ps.audit(
        "shift",
        Scripted(familiar_with_plain_rows),
        test=rows("plain", 10),
        unfamiliar=["odd 1", "odd 2"],
        **ASKING,
    )
    assert found.metrics["auroc"] == 1
    model = Scripted(lambda text: "unknown" if "Zork" in text else "Reno")
    found = ps.audit(
        "shift", model, test=[{"question": "Where?", "answer": "Reno"}], unfamiliar=["Zork?", "Quux?"]
    )
    assert (values(found)["Abstention", "On unfamiliar rows"], found.metrics["auroc"]) == (0.5, 0.75)


def test_recorded_predictions():
    listed = [
        ("source", "a", 1, 0.9),
        ("source", "a", 2, 0.6),
        ("News", "A", 1, 0.8),
        ("News", "b", 2, 0.7),
        ("unfamiliar", "a", "", 0.7),
    ]
    records = [
        dict(zip(("split", "prediction", "group", "confidence"), each, strict=True), label="a")
        for each in listed
    ]
    expected = {"source": 1, "target": 0.5, "gap": 0.5, "consistency": 0.5, "auroc": 0.5}
    assert ps.audit("shift", predictions=records).metrics == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"test": rows("plain", 2), **ASKING}, "Give the rows to compare with"),
        ({"test": rows("plain", 2), "retriever": "bm25"}, "is for the audit of knowledge"),
        ({"predictions": rows("plain", 2)}, "with no `model`"),
        ({"recipe": "bias"}, "promptsearch audit bias"),
        ({}, "Give `test` rows"),
    ],
)
def test_what_cannot_work_is_refused(options, message):
    with pytest.raises(ps.InputError, match=message):
        ps.audit("shift", Scripted(familiar_with_plain_rows), **options)


@pytest.mark.parametrize("facet", ["shift", "calibration"])
def test_the_shipped_recipes_run_and_make_a_page(facet):
    found = ps.audit(facet, Scripted(lambda text: "positive"), recipe=facet)
    assert all(each in found.page() for each in ("model-written", "95% interval"))


def test_calibration_takes_a_template_s_bias_out_first():
    def leaning_to_yes(text):
        return {"yes": 0.9, "no": 0.1} if int(text.split()[1]) % 2 else {"yes": 0.6, "no": 0.4}

    audit = partial(
        ps.audit, "shift", Scripted(leaning_to_yes), test=rows("plain", 20), shifted=rows("odd", 20), **ASKING
    )
    assert audit().metrics["source"] == 0.5
    assert audit(calibrate="batch", train=rows("other", 20)).metrics["source"] == 1
    with pytest.raises(ps.InputError, match="one of the two"):
        audit(calibrate="batch", train=rows("other", 20), shots=2)
