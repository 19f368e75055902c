"""Reading what earlier releases stored. Each function takes a file's content, and gives today's layout.

Nothing that was stored is dropped from a result. Only the newest format of each file is written.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from promptsearch.backends.instructions import dangles
from promptsearch.cloze import Cloze

RETIRED_OPTIONS = ("skip_unlisted",)
_TYPED_CAP = re.compile(r" --(max-requests|max-cost|prices)[ =]([\d.,e+-]+)(?= |$)")
_KIND_OF_MEMBER = re.compile(r" ⟨(soft|refit|naive Bayes|contrast)[^⟩]*⟩$")
# The options that each stage took over from the recipe.
_STAGES = {
    "choose-baseline": (),
    "find-label-words": ("words", "word_source"),
    "generate": ("generators", "without_seed", "wording"),
    "race": ("ranker", "exhaustive", "rounds", "refiners"),
    "combine": ("ensemble", "prediction_budget"),
    "calibrate": ("calibrate",),
    "validate": ("validation",),
    "tune-soft-prompt": ("soft_prompt",),
    "fit-prior": ("prior",),
    "refit": ("refit", "shares"),
}


def recipe_file(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Drop the keys that never had an effect."""
    return {key: value for key, value in settings.items() if key not in RETIRED_OPTIONS}


def recorded_recipe(recipe: Any) -> Any:
    """Give a search's recipe of format 1 or 2 its plan. Settings that no option had keep today's defaults."""
    if not isinstance(recipe, Mapping) or not isinstance(recipe.get("ranker"), Mapping) or "plan" in recipe:
        return recipe
    options = {key: value for key, value in recipe.items() if value is not None}
    # Format 1 does not tell which options were defaults. In format 2, a false one was no choice.
    asked = {key: value for key, value in options.items() if value is not False} | (recipe.get("asked") or {})
    for key in options.keys() & {"generators", "refiners"}:
        named = {own if isinstance(own, str) else own["name"] for own in asked.get(key) or ["default"]}
        if "default" in named:
            options[key] = [own if own["name"] in named else own | {"optional": True} for own in options[key]]
    options.setdefault("refit", False)
    generators = [*options.get("generators", ()), *options.get("refiners", ())]
    if recipe.get("task") in ("facts", "lama") and generators and "{" not in str(recipe.get("template")):
        # Mining and translation that were named alone went unchecked, as LPAQA has them.
        is_published = all(own["name"] in ("mining", "back-translation") for own in generators)
        options |= {"wording": "any"} if is_published else {}
    plan = [
        {"stage": name} | {key: options[key] for key in keys if key in options}
        for name, keys in _STAGES.items()
    ]
    if recipe["ranker"].get("name") == "calibrated":
        plan.append({"stage": "fit-temperature"})
    known = ["controls", *(key for keys in _STAGES.values() for key in keys)]
    marked = {key: options[key] for key in ("generators", "refiners") if key in options}
    return {**recipe, **marked, "plan": plan, "chosen": [key for key in known if asked.get(key) is not None]}


def caps_in(command: str) -> dict[str, str]:
    """Give the caps of a result before format 3, which only its command holds."""
    return {name.replace("-", "_"): value for name, value in _TYPED_CAP.findall(command)}


def predictor(content: Any) -> Any:
    """Give each member its kind, which before format 3 only the mark after its words told."""
    prompts = content.get("prompts") if isinstance(content, dict) else None
    for prompt in prompts if isinstance(prompts, list) else ():
        if isinstance(prompt, dict) and (mark := _KIND_OF_MEMBER.search(str(prompt.get("template")))):
            prompt.setdefault("kind", mark[1])
    return content


def is_fingerprint_of(model: Any, fingerprint: str | None, stored: Any) -> bool:
    """Before 0.3, an embedding model's was that of its transformer alone, which stands before the plus."""
    now = model.fingerprint()
    return fingerprint in (now, now.partition(" + ")[0] if stored.release is None else now)


def why_fits_are_void(stored: Any, readings: Sequence[tuple[Any, Cloze]]) -> str | None:
    """Give a warning if the release that stored a predictor had other scores than its models give today.

    `readings` has each template's model, with the template as that reads it.
    """
    if stored.release is not None:
        return None
    for model, cloze in readings:
        if was_misread(model, cloze):
            return (
                f"The predictor was made by a release before 0.3, which ran {model.name} wrongly. Its "
                "prompts are kept, but nothing that was fitted to their scores is. Search again for the best."
            )
    has_fits = (
        stored.biases or stored.prior is not None or (stored.temperature, stored.threshold) != (1, None)
    )
    if stored.format == 1 and has_fits and any(_was_asked_wrongly(*reading) for reading in readings):
        method = "batch" if stored.calibrate == "none" else stored.calibrate
        return (
            "The predictor was fitted by release 0.1, which scored its answers wrongly: without their "
            "ends, in a thought or as half a sentence. Its calibration, prior and temperature are "
            f"dropped. To fit the calibration again, give --calibrate={method} and --train, or call "
            f"calibrated({method!r}, train). For the others, run the search or the audit again."
        )
    return None


def was_misread(model: Any, cloze: Cloze) -> bool:
    """Tell whether release 0.2 gave this cloze other scores under the same fingerprint."""
    if hasattr(model, "_described"):  # It only pooled an embedding model's states.
        return bool(model._described().has_additions)
    if hasattr(model, "_ignores_padding"):  # It gave an entailment model the tokenizer's pad token.
        pad_id = model._tokens.tokenizer.pad_token_id or 0
        is_expected = pad_id == getattr(model._model.config.get_text_config(), "pad_token_id", None)
        return not is_expected and not model._ignores_padding(pad_id)
    chat = model._chat if hasattr(model, "_is_message") else None
    if chat is None or not (cloze.is_chat or model._is_message(cloze)):
        return False
    # It put a reply in another place, cut it into other tokens, or renamed a role.
    has_a_developer = any(turn["role"] == "developer" for turn in cloze.messages)
    return bool(chat.has_a_longer_header or chat.anchor or has_a_developer)


def _was_asked_wrongly(model: Any, cloze: Cloze) -> bool:
    """Release 0.1 scored no answer's end, sent half a sentence as a message, and scored inside a thought."""
    if server := getattr(model, "_server", None):
        return cloze.ended or bool(server.usual.chat and dangles(cloze))
    chat = getattr(model, "_chat", None)
    return cloze.ended or bool(chat and chat.skips_a_thought and model._is_message(cloze))
