"""The generators for chat prompts, and the search that combines them."""

import re

import pytest

import promptsearch as ps
from promptsearch.generators.instructions.anatomy import Anatomy
from tests.chat_servers import HINT, LABELS, PROMPT, Assistant, assistant, tickets


def search(model=None, prompt=PROMPT, **options):
    rows = {"train": tickets(90), "test": tickets(30, 1000), "budget": 300}
    return ps.search(model or Assistant(), prompt, **rows | options)


def winner(result):
    return ps.Template(result.best_prompt.template).messages


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("Be brief.\nText: [X]\nTopic: [Y]", ("Be brief.\n", "Text: [X]", "", "\nTopic: [Y]")),
        ("[X]\n\nIs it good or bad? [Y]", ("", "[X]", "\n\nIs it good or bad?", " [Y]")),
        (
            "Translate this word into German: [X] [Y]",
            ("Translate this word into German: ", "[X]", "", " [Y]"),
        ),
        (
            "Be brief.\nThe documents:\n[X]\nTopic: [Y]",
            ("Be brief.\n", "The documents:\n[X]", "", "\nTopic: [Y]"),
        ),
        ("Be brief.\n<doc>\n[X]\n</doc>\n[Y]", ("Be brief.\n", "<doc>\n[X]\n</doc>", "", "\n[Y]")),
        ("Summarise:\n[X]\n[Y]", ("Summarise:\n", "[X]", "", "\n[Y]")),
        ("[X] lies in [Y] .", ("", "[X]", "", " lies in [Y] .")),
    ],
)
def test_a_template_is_taken_apart(text, parts):
    anatomy = Anatomy.of(ps.Template(text))
    assert (anatomy.before, anatomy.inputs, anatomy.after, anatomy.reply) == parts
    assert anatomy.text == text


def test_a_heading_stays_above_its_variable():
    prompt = [("system", "You work at {shop}. Be kind."), ("user", "Documents:\n[X]\n\nQuestion: {question}")]
    texts = [found["template"] for found in ps.generate(prompt, [ps.Format(most=40)])]
    texts.append(Anatomy.of(ps.Template(texts[0])).with_variables_last().text)
    assert len(texts) > 3
    assert all(re.search(r"Documents:\s+\[X\]", text) for text in texts)


def test_formats_keep_the_instruction_and_vary_everything_around_it():
    texts = [found["template"] for found in ps.generate(PROMPT, [ps.Format(most=40)], labels=LABELS)]
    assert len(set(texts)) == 41
    assert all("Which topic is it" in text and "account access" in text for text in texts)
    for sign in (
        "The topic is [Y]",
        "delivery, account access or billing?",
        "\n- billing",
        "Text: [X]",
        "You sort tickets. Which topic",
        "[X]\n\nWhich topic",
        "\n###\n",
    ):
        assert any(sign in text for text in texts), sign


def test_a_start_of_the_reply_wins_where_it_helps_and_ends_at_its_quote():
    def rambler(messages):
        topic = assistant([*messages, {"role": "system", "content": HINT}])
        return f'{topic}", I think.' if messages[-1]["content"].endswith('is "') else f"Well, {topic}."

    result = search(Assistant(rambler), generators=["format"])
    assert (result.baselines.seed.accuracy, result.metrics.accuracy) == (0, 1)


def test_the_writer_reads_failures_with_their_feedback_and_rewrites_a_long_instruction():
    long = "Sort the ticket with care.\n" * 200
    model = Assistant()
    result = search(
        model,
        [{"role": "system", "content": long}, {"role": "user", "content": "[X]"}],
        train=[{"text": row["text"], "kind": row["label"]} for row in tickets(90)],
        test=[{"text": row["text"], "kind": row["label"]} for row in tickets(30, 1000)],
        metric=lambda reply, row: (reply == row["kind"], f"It is a matter of {row['kind']}."),
        generators=["rewriting"],
    )
    [(asked, decoding)] = [pair for pair in model.asked if "Rewrite" in pair[0][0]["content"]]
    assert long.strip() in asked[0]["content"]
    assert len(re.findall(r"Its reply: billing\nFeedback: It is a matter of [ad]", asked[0]["content"])) == 3
    assert decoding.max_tokens > len(long) / 4
    assert (winner(result)[0]["content"], result.metrics.score) == (f"Name the topic: {LABELS}. {HINT}", 1)


def test_an_instruction_is_induced_from_examples_alone():
    model = Assistant()
    result = search(model, [{"role": "user", "content": "[X]"}], generators=["rewriting"])
    asked = next(
        sent[0]["content"] for sent, _ in model.asked if "following one instruction" in sent[0]["content"]
    )
    assert (asked.count("Right answer: "), "Its reply" in asked) == (5, False)
    assert result.metrics.accuracy == 1


def test_demonstrations_are_turns_from_rows_that_rank_nothing():
    model = Assistant()
    result = search(model, labels=LABELS, generators=["demonstrations"], plain=True)
    assert [turn["role"] for turn in winner(result)] == ["system", *["user", "assistant"] * 5]
    assert (result.metrics.accuracy, result.recipe.scoring) == (1, "reply")
    shown = set(re.findall(r"ticket \d+ ", " ".join(prompt.template for prompt in result.prompts)))
    asked = set(re.findall(r"ticket \d+ ", " ".join(sent[-1]["content"] for sent, _ in model.asked)))
    assert (len(shown) > 4, shown & asked) == (True, set())


def test_without_answers_the_model_s_own_good_replies_are_shown():
    def metric(reply, row):
        return reply == tickets(3)[int(row["input"].split()[1]) % 3]["label"]

    texts = {
        "train": [row["text"] for row in tickets(90)],
        "test": [row["text"] for row in tickets(30, 1000)],
    }
    result = search(metric=metric, generators=["demonstrations"], **texts)
    _, *turns, _, _ = (turn["content"] for turn in winner(result))
    assert [
        metric(reply, {"input": text.splitlines()[-1]})
        for text, reply in zip(turns[::2], turns[1::2], strict=True)
    ] == [True] * 4


def test_the_default_combines_all_three_under_one_budget():
    model = Assistant()
    result = search(model, labels=LABELS)
    assert {"rewriting", "format", "demonstrations"} <= {
        prompt.source.rpartition(">")[2] for prompt in result.prompts
    }
    assert 250 < result.cost.choosing <= 300
    assert (result.validation.accuracy, result.validation.mrr) == (1, None)
    assert (
        sum(not re.search(r"ticket \d{4}|N/A", str(sent)) for sent, _ in model.asked) <= 300 + 2 * 4
    )  # The blanked inputs.
    assert (
        ps.run_recipe(result.recipe, model=model, train=tickets(90), test=tickets(30, 1000)).prompts
        == result.prompts
    )


def test_gepa_s_candidates_enter_the_race_within_the_budget(capsys):
    def writer(messages):
        return f"```\nName the topic. {HINT}\n```" if "```" in messages[0]["content"] else assistant(messages)

    result = search(Assistant(writer), labels=LABELS, generators=["gepa"], plain=True)
    assert (result.best_prompt.source, result.metrics.accuracy, result.validation.beats_seed) == (
        "gepa",
        1,
        True,
    )
    assert result.cost.choosing <= 300
    assert capsys.readouterr().out == ""


def test_a_cap_that_gepa_meets_ends_the_run():
    def writer(messages):
        if "```" in messages[0]["content"]:
            raise ps.CapReachedError("Stopped.")
        return assistant(messages)

    with pytest.raises(ps.CapReachedError):
        search(Assistant(writer), labels=LABELS, generators=["gepa"])
