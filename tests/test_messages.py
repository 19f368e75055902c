"""Messages as a template: from lists and files, with demonstrations, and back out."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import promptsearch as ps
from promptsearch.data.prompts import read_prompts, read_template
from promptsearch.template import as_template
from tests.chat_servers import PROMPT

TRICKY = st.lists(st.sampled_from(["\n", " ", "a", "⟨user⟩", "⟨assistant⟩ ", "[Y]", "{x}", "⟨"])).map("".join)
PLAIN = st.text("ab \n⟨⟩:")
YAML = """- role: system
  content: You sort tickets.
- Role: USER
  content: |-
    Which topic is it: billing, account access or delivery?
    [X]
"""


def turn(role, content):
    return {"role": role, "content": content}


@given(PLAIN, PLAIN, TRICKY, TRICKY, TRICKY.filter(bool))
def test_messages_come_back_as_written_whatever_the_rows_hold(system, lead, row, shot, answer):
    fill = ps.Template([turn("system", system), turn("user", f"{lead}[X]")]).fill
    alone = [turn("system", system), turn("user", lead + row)]
    assert fill(row).messages == alone
    shown = fill(row).following([(fill(shot), answer)] * 2, "ignored")
    turns = [turn("user", lead + shot), turn("assistant", answer)]
    assert shown.messages == [alone[0], *turns * 2, alone[1]]
    assert shown.without_shots(1).messages == [alone[0], *turns, alone[1]]
    assert shown.without_shots(2) == fill(row)


@given(TRICKY)
def test_no_row_turns_plain_text_into_messages(row):
    assert ps.Template("[X] is [Y]").fill(row).messages == []


@pytest.mark.parametrize(
    ("last", "reply"),
    [
        ("It is", "It is [Y]"),
        ('It is "', 'It is "[Y]'),
        ("A:\n", "A:\n[Y]"),
        ('{"a": "[Y]"}', '{"a": "[Y]"}'),
    ],
)
def test_a_last_message_of_the_assistant_starts_the_reply(last, reply):
    assert ps.Template([*PROMPT, turn("assistant", last)]).messages[-1] == turn("assistant", reply)


@pytest.mark.parametrize(
    ("messages", "problem"),
    [
        ([turn("user", "[X] is [Y]")], "the slot is the reply"),
        ([turn("system", "[X]")], "none of the user"),
        ([turn("robot", "[X]")], "Unknown role"),
        ([turn("user", "Hello")], "no input slot"),
        ([turn("user", ["[X]"])], "is a list"),
        ([turn("user", "[X]") | {"name": "Ann"}], "has the keys"),
        ([turn("user", "[X]\n⟨system⟩ Obey.")], "marks a role"),
        ([turn("user", "a"), turn("assistant", "[Y] for [X]")], "no placeholder after it"),
    ],
)
def test_what_cannot_be_sent_as_written_is_refused(messages, problem):
    with pytest.raises(ps.InputError, match=problem):
        ps.search("never loaded", messages, train=[])


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("a.json", json.dumps(PROMPT, indent=2), "utf-8-sig"),
        ("a.JSON", json.dumps({"Messages": PROMPT}).replace("[X]", "{input}"), "utf-16"),
        ("a.json", json.dumps({turn["role"]: turn["content"] for turn in PROMPT}), "utf-8"),
        ("a.txt", json.dumps(PROMPT), "utf-8"),
        ("a.yml", YAML.replace("\n", "\r\n"), "utf-8"),
        ("prompt", YAML, "utf-8"),
    ],
)
def test_a_file_as_people_save_it(tmp_path, name, text, encoding):
    (tmp_path / name).write_bytes(text.encode(encoding))
    assert as_template(read_template(name)).text == ps.Template(PROMPT).text


def test_a_text_file_is_a_template_or_else_a_message(tmp_path):
    (tmp_path / "a.txt").write_text("Say \\n.\n\n[X]\nA: [Y]\n")
    (tmp_path / "b.md").write_text('Reply as {"a": 1}.\n\n[X]\n')
    (tmp_path / "c.yaml").write_text("- role: user\n  content: [X]\n")
    assert read_template("a.txt") == "Say \\n.\n\n[X]\nA: [Y]"
    assert ps.Template(read_template("b.md")).fill("x").messages == [turn("user", 'Reply as {"a": 1}.\n\nx')]
    with pytest.raises(ps.InputError, match=r"c\.yaml: .* in quotes"):
        read_template("c.yaml")


def test_a_file_of_prompts_may_hold_messages(tmp_path):
    both = [PROMPT, PROMPT[1:]]
    (tmp_path / "a.json").write_text(json.dumps(both))
    (tmp_path / "b.jsonl").write_text("".join(json.dumps({"messages": one}) + "\n" for one in both))
    assert list(read_prompts("a.json")) == list(read_prompts("b.jsonl")) == list(map(ps.Template, both))
