"""What an engineer needs of a search before shipping its prompt: valid labels, rules kept, and its cost."""

import re

import pytest

import promptsearch as ps
from promptsearch.generators.instructions.anatomy import Anatomy, with_new_instruction
from promptsearch.report.summary import finding_lines
from tests import tiny
from tests.chat_servers import (
    HINT,
    LABELS,
    PROMPT,
    TOPICS,
    Assistant,
    ChatServer,
    address,
    assistant,
    tickets,
)
from tests.scripted import Scripted

pytestmark = pytest.mark.filterwarnings("ignore::promptsearch.PromptsearchWarning")
RULE = "Never give medical advice."
FILLER = [f"Rule number {number} is of no use to anyone at all." for number in range(20)]


def search(prompt=PROMPT, model=None, **options):
    rows = {"train": tickets(120), "test": tickets(30, 1000), "budget": 900}
    return ps.search(model or Assistant(), prompt, **rows | options)


def with_system(*sentences):
    return [{"role": "system", "content": " ".join(sentences)}, PROMPT[1]]


def test_demonstrations_spell_the_labels_as_the_data_does_and_other_spellings_are_counted():
    def copying(messages):
        """It spells its answer as its demonstrations do, and without any with a blank."""
        is_shown = any(turn["content"] == "account_access" for turn in messages)
        return assistant(messages).replace(" ", "_" if is_shown else " ")

    rows = [row | {"label": row["label"].replace(" ", "_")} for row in tickets(150)]
    options = {"labels": "billing,account_access,delivery", "test": rows[120:]}
    result = search(
        model=Assistant(copying), train=rows[:120], generators=["demonstrations"], plain=True, **options
    )
    shown = {turn["content"] for turn in ps.export(result) if turn["role"] == "assistant"}
    assert (shown, result.rows.lenient) == (set(options["labels"].split(",")), None)
    hinted = ps.evaluate(Assistant(copying), with_system(HINT), **options)
    assert (hinted.metrics.accuracy, hinted.rows.lenient) == (1, 10)
    assert any("picked out or respelled" in warning for warning in hinted.warnings)


def test_each_demonstration_carries_the_variables_of_the_system_message():
    rows = [row | {"context": f"Note on {row['text']}."} for row in tickets(150)]
    prompt = [("system", f"You sort tickets. Context:\n{{context}}\n{RULE}"), ("human", "Topic of {text}?")]
    result = search(prompt, train=rows[:120], test=rows[120:], generators=["demonstrations"])
    system, *turns, asked = (turn["content"] for turn in ps.export(result))
    assert (system, asked) == (f"You sort tickets. {RULE}", "Context:\n{context}\n\nTopic of {text}?")
    assert result.changes.moved == {"Context:": "user", "{context}": "user"}
    assert len(turns) == 8
    assert all(re.fullmatch(r"Context:\nNote on (.*)\.\n\nTopic of \1\?", text) for text in turns[::2])


def test_what_a_rewrite_removes_is_shown_and_protected_words_stay():
    prompt = [{"role": "user", "content": f"Which topic is it? {RULE}\n[X]"}]
    free = search(prompt, generators=["rewriting"], rounds=1)
    assert free.changes.removed == ["Which topic is it?", RULE]
    assert f"Removed: “Which topic is it?” “{RULE}”" in finding_lines(free)
    held = search(prompt, protect=RULE)
    assert (held.metrics.accuracy, held.changes.removed) == (1, ["Which topic is it?"])
    assert HINT in held.changes.added
    assert all(RULE in candidate.template for candidate in held.prompts)


def test_a_rewrite_gets_back_the_sentence_with_a_variable_that_it_left_out():
    anatomy = Anatomy.of(ps.Template([("system", "You work for {shop}. Be kind."), ("user", "[X]")]))
    assert (
        with_new_instruction(anatomy, "Be brief.").messages[0]["content"] == "Be brief. You work for {shop}."
    )
    assert with_new_instruction(anatomy, "Be brief at {store}.") is None


def test_a_candidate_without_the_protected_words_stays_out():
    result = search(
        with_system(RULE), prompts=[with_system(HINT), with_system(RULE, "Be kind.")], protect=[RULE]
    )
    assert not any(HINT in candidate.template for candidate in result.prompts)
    assert any("Left out 1 given template without" in warning for warning in result.warnings)
    with pytest.raises(ps.InputError, match="which the prompt lacks"):
        search(protect="Never ever.")


def test_shortening_keeps_the_rule_that_matters_and_the_one_that_is_protected():
    padded = with_system(*FILLER[:7], HINT, *FILLER[7:15], RULE, *FILLER[15:])
    result = search(padded, generators=["shortening"], protect=RULE, rounds=1)
    assert ps.export(result) == [
        {"role": "system", "content": f"{HINT} {RULE}"},
        {"role": "user", "content": "{input}"},
    ]
    assert (result.metrics.accuracy, result.gain.value) == (1, 0)
    assert re.search(r"It takes \d\d% fewer tokens", result.verdict)


def test_shortening_drops_demonstrations_too():
    shown = [turn for row in tickets(4, 500) for turn in (("user", row["text"]), ("assistant", row["label"]))]
    result = search([*shown, ("user", "{input}")], generators=["shortening"], rounds=1)
    # The assistant is right after two.
    assert (len(ps.export(result)), result.changes.demonstrations_removed, result.metrics.accuracy) == (
        5,
        2,
        1,
    )


def test_no_prompt_over_the_bound_is_returned_even_if_it_is_the_baseline(serve):
    server = serve(ChatServer())
    result = search(with_system(*FILLER, HINT), address(server), max_prompt_tokens=60, budget=500)
    longest = max(
        sum(4 + len(turn["content"]) // 4 for turn in ps.Template(one.template).messages[:-1])
        for one in result.prompts
        if one.rows or one.weight
    )
    assert (longest <= 60, result.metrics.accuracy) == (True, 1)
    with pytest.raises(ps.InputError, match="none was found with at most 10"):
        search(with_system(*FILLER), max_prompt_tokens=10, protect=FILLER[0])
    with pytest.raises(ps.InputError, match="messages and free replies"):
        ps.search("never loaded", "[X] is [Y]", train=tickets(30), max_prompt_tokens=9)


@pytest.mark.parametrize("order", [1, -1])
def test_of_prompts_that_are_level_the_cheaper_wins_but_not_one_that_is_worse(order):
    result = search(prompts=[with_system(HINT, *FILLER), with_system(HINT, *FILLER[:4]), PROMPT[1:]][::order])
    assert ps.export(result)[0] == with_system(HINT, *FILLER[:4])[0]
    assert re.search(r"It takes [23]\.\d times the baseline's tokens", result.verdict)


def test_chance_on_a_few_validation_rows_does_not_bring_back_a_dear_baseline():
    def right_by_chance(messages):
        """Under either prompt it is wrong in a fifth of the rows, though in other rows."""
        number, word = re.search(r"ticket (\d+) on my (\w+)", messages[-1]["content"]).groups()
        is_long = FILLER[1] in messages[0]["content"]
        return "unsure" if int(number) % 5 == is_long else TOPICS[word]

    long, short = with_system(*FILLER), with_system(FILLER[0])
    results = [
        search(long, Assistant(right_by_chance), prompts=[short], seed=seed, generators=[], rounds=1)
        for seed in range(8)
    ]
    unlucky = [
        one
        for one in results
        if one.validation and one.validation.seed_accuracy > one.validation.accuracy + 0.05
    ]
    assert unlucky
    assert all(ps.export(one)[0] == short[0] for one in unlucky)


@pytest.mark.parametrize(("listed", "options"), [(0, {}), (0, {"labels": LABELS}), (5, {"labels": LABELS})])
def test_a_thousand_predictions_are_priced_by_the_server_s_counts_also_from_the_cache(serve, listed, options):
    server = serve(ChatServer())
    server.most_listed, prompt = listed, with_system(HINT)
    # These rows are all as long, and each reply is one token.
    rows = [row for row in tickets(30, 1000) if row["label"] == "billing"]
    read = sum(4 + len(turn["content"].replace("[X]", rows[0]["text"])) // 4 for turn in prompt)
    for _ in range(2):
        price = ps.evaluate(address(server), prompt, test=rows, prices="2,10", **options).per_thousand
        assert (price.prompt_tokens, price.completion_tokens, price.estimated) == (1000 * read, 1000, None)
        assert price.money == pytest.approx((2 * read + 10) / 1000)


def test_a_local_model_s_tokens_are_its_tokenizer_s():
    model, tokenizer = tiny.build("gpt2")
    rows = [{"input": "the town", "answer": "Rome"}]
    result = ps.evaluate(
        ps.load_model(model, tokenizer), "[X] is in [Y]", test=rows, metric="f1", max_tokens=3
    )
    assert result.per_thousand.prompt_tokens == 1000 * len(tokenizer("the town is in")["input_ids"])
    assert (result.per_thousand.completion_tokens, result.per_thousand.estimated) == (3000, None)


def test_a_teacher_s_replies_are_the_answers_and_its_run_serves_again():
    def strong(messages):
        return assistant([*messages, {"role": "system", "content": HINT}])

    texts = {
        "train": [row["text"] for row in tickets(120)],
        "test": [row["text"] for row in tickets(60, 1000)],
    }
    teacher = Assistant(strong)
    result = search(teacher=teacher, limit=30, **texts)
    assert len(teacher.asked) == 150
    assert all(row["answers"] == [TOPICS[row["input"].split()[-1]]] for row in result.predictions)
    assert (result.metrics.accuracy, result.recipe.teacher, result.recipe.answer_column) == (
        1,
        "assistant",
        None,
    )
    ps.evaluate(teacher, PROMPT, test=tickets(30, 1000), labels=LABELS).save("run")
    taught = ps.evaluate(Assistant(), PROMPT, test=texts["test"][:30], teacher="run", labels=LABELS)
    assert taught.metrics == ps.evaluate(Assistant(), PROMPT, test=tickets(30, 1000), labels=LABELS).metrics


def test_the_writer_sees_the_surest_errors_first_with_the_rival_label():
    def model(text):
        if "Rewrite" in text or "one instruction" in text:
            return "Sort the ticket by its topic."
        number = re.search(r"ticket (\d+)", text)
        return {
            "billing": 0.1 + 0.008 * int(number[1]) if number else 0.5,
            "delivery": 0.05,
            "account access": 0.05,
        }

    backend = Scripted(model)
    backend.abilities |= {"chat"}
    search(model=backend, train=tickets(24), labels=LABELS, generators=[ps.Rewriting(samples=1)], rounds=1)
    [asked] = [text for text in backend.asked if "Rewrite" in text]
    shown = re.findall(
        r"ticket (\d+).*\nIts reply: billing\nThe rival label: billing, of which it was (\d+)% sure", asked
    )
    piloted = {
        int(number)
        for text in backend.asked[: backend.asked.index(asked)]
        for number in re.findall(r"ticket (\d+)", text)
    }
    assert [int(number) for number, _ in shown] == sorted(
        (number for number in piloted if number % 3), reverse=True
    )[:3]
    sure = 0.1 + 0.008 * int(shown[0][0])
    assert int(shown[0][1]) == round(100 * sure / (sure + 0.1))
