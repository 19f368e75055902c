import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptsearch import InputError
from promptsearch.template import Template, columns_of

hostile = st.lists(
    st.sampled_from(["[X]", "[Y]", "[MASK]", "{name}", "{0}", "}{", " ", "\\1"]) | st.text()
).map("".join)


def completed(cloze):
    return cloze.text[: cloze.slot] + "§" + cloze.text[cloze.slot :]


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("[X] is in [Y] .", "Reno is in § ."),
        ("[MASK] contains [X]", "§ contains Reno"),
        ("[X][Y][X]", "Reno§Reno"),
        ('Say {"a": 1} {0} {} [X] {kind} [Y]', 'Say {"a": 1} {0} {} Reno city §'),
    ],
)
def test_slots_may_stand_anywhere_and_other_braces_stay(template, expected):
    assert completed(Template(template).fill("Reno", {"kind": "city"})) == expected


@pytest.mark.parametrize(
    ("template", "problem"),
    [
        ("[X] is in", "no answer slot"),
        ("[X] [Y] [MASK]", "2 answer slots"),
        ("It is [Y]", "no input slot"),
        ("", "no answer slot"),
    ],
)
def test_a_template_needs_its_slots(template, problem):
    with pytest.raises(InputError, match=problem):
        Template(template)


def test_mask_and_y_make_the_same_template():
    assert Template(" [X] in [MASK] ") == Template("[X] in [Y]")


def test_columns_are_the_named_braces():
    assert columns_of([Template("{b} {0} [X] [Y]"), Template("{a} [Y]")]) == ["a", "b"]


@given(hostile, hostile)
def test_data_is_only_ever_text(main, other):
    cloze = Template("a [X] b [Y] c {name}").fill(main, {"name": other})
    assert completed(cloze) == f"a {main} b § c {other}"
    assert [cloze.text[start:end] for start, end in cloze.inputs] == [main, other]


@given(hostile, hostile, st.integers(0, 30))
def test_cutting_takes_only_the_ends_of_inputs(main, other, most):
    cloze = Template("a [X][Y]{name} c").fill(main, {"name": other}).with_inputs_cut(most)
    kept_main, kept_other = (cloze.text[start:end] for start, end in cloze.inputs)
    assert completed(cloze) == f"a {kept_main}§{kept_other} c"
    assert main.startswith(kept_main)
    assert other.startswith(kept_other)
    assert max(len(kept_main), len(kept_other)) <= most
