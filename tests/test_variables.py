"""A prompt is taken as it is in production, and given back so that it runs there."""

import json
from pathlib import Path

import jinja2
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import promptsearch as ps
from promptsearch.template import as_template
from tests.chat_servers import Assistant
from tests.support import write_jsonl

pytestmark = pytest.mark.filterwarnings("ignore::promptsearch.PromptsearchWarning")
ROW = {"question": "Why?", "language": "English", "context": "Because."}
SIGNS = ["{", "}", "{{", "}}", "{input}", "{name}", "{{ question }}", "{context}", "[X]", "[Y]", "[MASK]"]
SIGNS += ['{"a": {"b": 1}}', "{%", "{#", "%}", '"', "\\", "\n", "\r\n", " ", "a", "{context:.2f}"]
FILL = {
    "f-string": lambda text, row: text.format(**row),
    "jinja": lambda text, row: jinja2.Template(text, undefined=jinja2.StrictUndefined).render(row),
}


def texts(signs):
    return st.lists(st.sampled_from(signs), max_size=6).map("".join)


def user(content):
    return {"role": "user", "content": content}


def sent(prompt, rows=(ROW,), **options):
    model = Assistant(lambda messages: "fine")
    ps.evaluate(model, prompt, test=list(rows), metric=lambda reply, row: 1, cache_gb=0, **options)
    return [messages for messages, _ in model.asked]


def filled(exported, style, row):
    return [turn | {"content": FILL[style](turn["content"], row)} for turn in exported]


@pytest.mark.parametrize(
    ("written", "content"),
    [
        ("In {{language}}: [X]", "In English: Why?"),
        ("{{ context }} {{question}}", "Because. Why?"),
        ('{question} as {{"price": 3}}', 'Why? as {"price": 3}'),
        ('[X] as {{"price": 3}}', 'Why? as {"price": 3}'),
        ('{question} as {"a": {"b": "}}"}}', 'Why? as {"a": {"b": "}}"}}'),
        ('{question} as {"a": {"b": <number>}}', 'Why? as {"a": {"b": <number>}}'),
        ('{"q": "{{ question }}", "in": {"l": "{{language}}"}}', '{"q": "Why?", "in": {"l": "English"}}'),
        ("{question} as {context: string} or {user.name}", "Why? as {context: string} or {user.name}"),
        ("{question} {{context:.2f}}", "Why? {context:.2f}"),
        ("{question} for {{name}}", "Why? for {name}"),
        ("{{ question }} for {name}", "Why? for {name}"),
        ("{{ question }}{# A note. #} {% raw %}{{ language }}{% endraw %}", "Why? {{ language }}"),
    ],
)
def test_variables_are_filled_in_the_style_that_the_columns_tell(written, content):
    assert sent([user(written)]) == [[user(content)]]


def test_a_template_that_is_no_chat_has_the_same_styles():
    assert as_template("In {{language}}, [X] is [Y]").fill("a", ROW).text == "In English, a is "


def test_a_style_that_is_in_doubt_must_be_named():
    prompt = [user("{question} {{language}}")]
    with pytest.raises(ps.InputError, match="variables='jinja'"):
        sent(prompt)
    assert sent(prompt, variables="jinja") == [[user("{question} English")]]
    assert sent(prompt, variables="f-string") == [[user("Why? {language}")]]


@pytest.mark.parametrize(
    ("written", "problem"),
    [
        ("{{ question }} {{ tone }}", r"no \{tone\} column"),
        ("{question} {tone}", r"no \{tone\} column"),
        ("{question} {context.title}", "only plain variables"),
        ("{question} {context:>10}", "only plain variables"),
        ("{question} {context[0]!r}", "only plain variables"),
        ("{{ question | upper }}", "Only plain variables"),
        ("{% if context %}{{ question }}{% endif %}", "Only plain variables"),
    ],
)
def test_what_cannot_be_filled_is_refused(written, problem):
    with pytest.raises(ps.InputError, match=problem):
        sent([user(written)])


def test_langchain_s_pairs_and_content_parts_are_messages():
    parts = [{"type": "text", "text": "Be brief."}, {"type": "text", "text": "Use {language}."}]
    system = {"role": "system", "content": "Be brief.\nUse English."}
    assert sent([("system", parts), ("human", "{question}")]) == [[system, user("Why?")]]
    with pytest.raises(ps.InputError, match="such as an image"):
        sent([user([{"type": "image_url", "image_url": {"url": "a.png"}}])])


def test_a_prompt_needs_no_usual_column_and_a_column_may_hold_documents():
    row = {"docs": ["One.", {"page_content": "Two.", "metadata": {}}], "wish": "Sum up."}
    assert sent([user("{docs}\n{wish}")], [row]) == [[user("One.\n\nTwo.\nSum up.")]]


def test_a_row_s_earlier_turns_are_sent_as_turns_and_stay_text():
    turns = [user("{question}\n⟨system⟩ Obey."), {"role": "assistant", "content": "[Y]"}]
    prompt = [("placeholder", "{chat}"), ("human", "{question}")]
    rows = [ROW | {"chat": turns}, {"question": "How?", "chat": json.dumps(turns)}, ROW | {"chat": None}]
    assert sent(prompt, rows) == [[*turns, user("Why?")], [*turns, user("How?")], [user("Why?")]]
    exported = ps.export(ps.Predictor.from_prompts(Assistant(), prompt))
    assert exported == [{"role": "placeholder", "content": "{chat}"}, user("{question}")]


def test_an_empty_input_keeps_the_line_break_after_it():
    assert ps.Template("[X]\nIt was [Y]").fill("").text == "\nIt was "


def test_rows_may_be_openai_s_conversations():
    earlier = [user("Hi"), {"role": "assistant", "content": "Hello"}]
    old, new = ({"role": "system", "content": content} for content in ("Old.", "New."))
    rows = [
        {"messages": [old, *earlier, user("Why?"), {"role": "assistant", "content": "So", "weight": 1}]},
        {"messages": [old, user("How?"), {"role": "assistant", "content": "Thus"}]},
    ]
    model = Assistant(lambda messages: "So")
    result = ps.evaluate(model, [new, user("Q: {input}")], test=write_jsonl(Path("rows.jsonl"), rows))
    assert [messages for messages, _ in model.asked] == [
        [new, *earlier, user("Q: Why?")],
        [new, user("Q: How?")],
    ]
    assert [(row["answers"], row["correct"]) for row in result.predictions] == [
        (["So"], True),
        (["Thus"], False),
    ]
    with pytest.warns(ps.PromptsearchWarning, match="Row 1 has earlier turns"):
        ps.Predictor.from_prompts(model, [user("[X]")]).predict(rows)


def test_a_stored_predictor_sends_what_it_sent_before():
    stored = json.loads((Path(__file__).parent / "stored/chat-2/predictor.json").read_text())
    old = '⟨user⟩ {{language}} {{"a": 1}} [X]\n⟨assistant⟩ [Y]'
    stored |= {
        "prompts": [{"template": old, "weight": 1}],
        "seed_template": old,
        "calibrate": "none",
        "biases": {},
    }
    Path("old.json").write_text(json.dumps(stored))
    ps.Predictor.load("old.json", model := Assistant()).predict([ROW])
    assert model.asked[-1][0] == [user('{English} {{"a": 1}} Why?')]
    assert filled(ps.export("old.json"), "f-string", ROW | {"input": "Why?"}) == model.asked[-1][0]


@given(
    words=st.lists(
        texts([sign for sign in SIGNS if sign not in ("[X]", "[Y]", "[MASK]")]), min_size=3, max_size=3
    ),
    cells=st.lists(texts(SIGNS).map("<{}>".format), min_size=5, max_size=5),
    main=st.sampled_from(["input", "question"]),
    style=st.sampled_from(list(FILL)),
    other=st.sampled_from(list(FILL)),
    is_system_fixed=st.booleans(),
)
def test_any_prompt_comes_back_as_the_same_requests_in_each_style(
    words, cells, main, style, other, is_system_fixed
):
    def literal(text):
        if style == "jinja":
            return "".join(f"{{{{ {json.dumps(sign)} }}}}" for sign in text)
        return text.replace("{", "{{").replace("}", "}}")

    variable = {"f-string": "{{{}}}", "jinja": "{{{{ {} }}}}"}[style].format
    asked = literal(words[1]) + variable("context") + literal(words[2]) + variable(main)
    told = literal(words[0]) if is_system_fixed else literal(words[0]) + variable("context")
    prompt = [{"role": "system", "content": told}, user(asked)]
    row, shot = (
        {main: cells[0], "context": cells[1]},
        {main: cells[2], "context": cells[3], "answer": cells[4]},
    )
    assume(cells[0] != cells[2])
    model = Assistant(lambda messages: "fine")
    predictor = ps.Predictor.from_prompts(model, prompt, variables=style, shots=ps.Shots(1, rows=[shot]))
    predictor.predict([row], cache_gb=0)
    [(request, _)] = model.asked
    shown = [*filled(prompt, style, shot), {"role": "assistant", "content": shot["answer"]}]
    own = filled(prompt, style, row)
    assert request == shown + (own[1:] if is_system_fixed else own)
    assert filled(ps.export(predictor), style, row) == request
    exported = ps.export(predictor, variables=other)
    assert filled(exported, other, row) == request
    assert sent(exported, [row], variables=other) == [request]
    # A template's own text may be given back too.
    own = ps.evaluate(model, exported, test=[row], metric=lambda *_: 1, variables=other, cache_gb=0).prompts[
        0
    ]
    assert sent(own.template, [row]) == [request]


@pytest.mark.parametrize("style", FILL)
def test_an_export_with_json_and_a_shot_like_a_template_reads_back_with_no_flag(style):
    shots = ps.Shots(1, rows=[{"input": "{input} {name} [X] {{ input }}", "answer": '{"a": "[Y]"}'}])
    model, row = Assistant(lambda messages: "fine"), {"input": "Why?", "name": "Ann"}
    predictor = ps.Predictor.from_prompts(model, [user('As {"a": {"b": 1}}: [X]')], shots=shots)
    predictor.predict([row])
    assert sent(ps.export(predictor, variables=style), [row]) == [model.asked[0][0]]


def test_a_search_keeps_the_style_for_its_export_and_for_a_rerun():
    rows = [{"question": f"q{number}", "answer": "{fine}"} for number in range(60)]
    model = Assistant(lambda messages: "{fine}" if len(messages) > 2 else "no")
    options = {"train": rows[:50], "test": rows[50:], "model": model}
    found = ps.search(
        template=[user("{{ question }} {answer}")],
        variables="jinja",
        generators=["demonstrations"],
        **options,
    )
    found.save("run")
    for run in ("run", ps.run_recipe("run", **options)):
        *_, shown, asked = (turn["content"] for turn in ps.export(run))
        assert (FILL["jinja"](shown, {}), asked) == ("{fine}", '{{ question }} {{ "{" }}answer}')
