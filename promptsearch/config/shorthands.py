"""From the recipe's shorthands, such as `corpus` and `top_k`, to the settings that they stand for."""

from collections.abc import Mapping, Sequence
from typing import Any

from promptsearch.choices import DEFAULT, as_table, name_of
from promptsearch.config.recipe import Recipe, Shorthands
from promptsearch.errors import InputError
from promptsearch.idle import warn_of_idle
from promptsearch.messages import marks_in
from promptsearch.tasks.demonstrations import Shots

PERTURBING = ("perturb", "severity", "target")


def expanded(recipe: Recipe) -> Recipe:
    """Give the same recipe with no shorthand of the method left."""
    if recipe.exhaustive and recipe.budget is not None:
        raise InputError("An exhaustive ranking has no budget. Give --exhaustive or --budget, not both.")
    recipe = _as_one_prompt(recipe) if recipe.plain else recipe
    generators, refiners = _generators(recipe), recipe.refiners
    if generators is None and recipe.prompts is not None:
        generators = []  # Given prompts take the place of the default generators.
    return recipe.replace(
        **dict.fromkeys(Shorthands.model_fields),
        generators=generators and _with_their_settings(generators, recipe),
        refiners=refiners and _with_their_settings(refiners, recipe),
        ranker=_ranker(recipe),
        ensemble=_with(recipe.ensemble, top_k=recipe.top_k, combine=recipe.combine),
    )


def shots_of(options: Mapping[str, Any]) -> Shots | None:
    """Make one value of the options `shots`, `shot_choice`, `shot_order` and `shots_from`."""
    shots, choice, order, rows = map(options.get, ("shots", "shot_choice", "shot_order", "shots_from"))
    if shots is None or isinstance(shots, Shots):
        if any(option is not None for option in (choice, order, rows)):
            raise InputError("--shot-choice, --shot-order and --shots-from need a number of --shots.")
        return shots
    if shots == 0:
        warn_of_idle({"shot_choice": choice, "shot_order": order, "shots_from": rows})
    return Shots(shots, choice=choice or "random", order=order, rows=rows)


def robust_ranker(recipe: Recipe) -> Any:
    """Give the recipe's ranker if that is `robust`, and else a plain one, with the shorthands for it."""
    ranker = recipe.ranker if name_of(recipe.ranker) == "robust" else "robust"
    writer = recipe.writer if isinstance(ranker, str | Mapping) else None
    return _with(ranker, writer=writer, **{key: getattr(recipe, key) for key in PERTURBING})


def _as_one_prompt(recipe: Recipe) -> Recipe:
    plain = {
        "ensemble": "top-1",
        "top_k": 1,
        "calibrate": "none",
        "words": 1,
        "refit": False,
        "demonstrations": 0,
    }
    plain |= dict.fromkeys(("prior", "soft_prompt"), False) | dict.fromkeys(("unlabelled", "shares"))
    given = recipe.given()
    if name_of(recipe.ensemble) == "top-k" and as_table(recipe.ensemble).get("top_k") == 1:
        del given["ensemble"]  # As a run records top-1.
    if more := [key for key, value in plain.items() if given.get(key, value) != value]:
        raise InputError(f"--plain gives one prompt and no more. Drop it, or --{more[0].replace('_', '-')}.")
    return recipe.replace(**plain | {"top_k": None})


def _ranker(recipe: Recipe) -> Any:
    if name_of(recipe.ranker) == "robust":
        return robust_ranker(recipe)
    if given := [key for key in PERTURBING if getattr(recipe, key) is not None]:
        raise InputError(f"--{given[0]} is for --ranker=robust. To test a result, use: promptsearch stress")
    return recipe.ranker


def _generators(recipe: Recipe) -> list[Any] | None:
    """Add those that a shorthand asks for. None leaves them to the defaults."""
    generators = list(recipe.generators or ())
    if recipe.generators is None and recipe.corpus is not None:
        generators.append("mining")
    miners = [generator for generator in generators if name_of(generator) == "mining"]
    if any("corpus" not in as_table(miner) for miner in miners) if recipe.corpus is None else not miners:
        raise InputError("--corpus and the generator mining go together. Give both or neither.")
    names = list(map(name_of, generators))
    if (recipe.paraphrase or recipe.pivots) and "back-translation" not in names:
        generators.append("back-translation")
    writing = {"rewriting", *["gepa"] * (DEFAULT not in names)}
    if recipe.writer and writing.isdisjoint([*names, *map(name_of, recipe.refiners or ())]):
        generators.append("rewriting")
    if recipe.generators is not None:
        return generators
    # A corpus for facts adds to the default generators, and so does a writer in a thorough search or a chat.
    are_facts = recipe.prompts is None and recipe.labels is None and recipe.task in (None, "facts", "lama")
    joins = are_facts and (recipe.corpus is not None or recipe.preset == "thorough")
    is_chat = bool(marks_in(str(recipe.template))) or recipe.metric is not None
    joins = joins or (is_chat and recipe.prompts is None)
    return [*generators, *[DEFAULT] * joins] if generators else None


def _with_their_settings(generators: Sequence[Any], recipe: Recipe) -> list[Any]:
    settings: dict[str | None, dict[str, Any]] = {
        "rewriting": {"model": recipe.writer},
        "gepa": {"model": recipe.writer},
        "mining": {"corpus": recipe.corpus},
        "back-translation": {"of": recipe.paraphrase, "pivots": recipe.pivots},
    }
    return [_with(generator, **settings.get(name_of(generator), {})) for generator in generators]


def _with(component: Any, **settings: Any) -> Any:
    if not (given := as_table(settings)):
        return component
    if not isinstance(component, str | Mapping | None):
        raise InputError(f"{type(component).__name__} is made already. Give it {next(iter(given))} yourself.")
    return as_table(component or {}) | given
