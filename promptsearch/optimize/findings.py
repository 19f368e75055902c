"""The parts of a result that tell how it was chosen: every candidate, and what the stages found."""

from collections.abc import Iterator
from typing import Any

from promptsearch.errors import counted, warn
from promptsearch.evaluation.row_counts import count_rows
from promptsearch.optimize.labelling import offer_rows
from promptsearch.optimize.roles import roles
from promptsearch.optimize.state import Search
from promptsearch.runs.record import Prompt
from promptsearch.scoring.members import on_model
from promptsearch.template import Template


def findings_of(search: Search) -> dict[str, Any]:
    """Give them as fields of the result. Under `prompts`, each record goes by its member."""
    predictor, weights = search.predictor, search.ensemble.weights
    prompts = {member: prompt for own in (search, *search.others) for member, prompt in _prompts(search, own)}
    prompts |= {
        head: Prompt(template=str(head), source="refit", weight=weights[head]) for head in predictor.heads
    }
    check = search.pool.meaning
    marked = [
        one
        for one in prompts
        if (prompts[one].weight or prompts[one].role) and search.pool.may_be_varied(one)
    ]
    if check and set(marked) - {check.reference} and not check.why_unable:
        for template, meaning in check.meanings(marked).items():
            prompts[template].meaning = meaning
    if search.others or predictor.heads:
        prompts = dict(sorted(prompts.items(), key=lambda pair: not pair[1].weight))
    if (unlabelled := search.problem.rows.unlabelled) and "refit" not in search.findings:
        warn(f"Skipped {counted(len(unlabelled), 'training row')} for an empty answer. Try --refit.")
    tables = [search.table, *([] if search.validated_on is None else [search.validated_on])]
    return search.findings | {
        "prompts": prompts,
        "train_rows": count_rows(search.problem.train, tables, "training"),
        "dropped": list(search.pool.dropped.values()) if check and search.pool.counts else None,
        "meaning_unchecked": check.why_unable if check and search.ranking else None,
        **offer_rows(search),
        "generation": search.pool.counts,
        "ranking": search.table.counts or None,
    }


def member_in(search: Search, own: Search, template: Template) -> Template:
    """Give a template of one of the search's models as its predictor holds it."""
    return template if own is search else on_model(template, own.scorer.backend)


def _prompts(search: Search, own: Search) -> Iterator[tuple[Template, Prompt]]:
    """Give the candidates on one model. Only the model that has most weight has the best prompt."""
    weights, ranked, its_roles = (
        search.ensemble.weights,
        {one.template: one for one in own.ranking},
        roles(own),
    )
    totals = [
        round(sum(weights.get(member, 0) for member in one.weights), 6) for one in search.prompts_by_model
    ]
    leads = own is [search, *search.others][totals.index(max(totals))]
    for template in dict.fromkeys([*ranked, *own.pool.sources, *own.prompts_by_model[0].templates]):
        member, role, raced = member_in(search, own, template), its_roles.get(template), ranked.get(template)
        yield (
            member,
            Prompt(
                template=str(member),
                source="start"
                if search.compared_with and template == search.baseline
                else own.pool.source(template),
                role=None if role == "best" and not leads else role,
                score=raced.score if raced else None,
                rows=raced.rows if raced else 0,
                weight=weights.get(member, 0.0),
                round=own.pool.rounds.get(template, 1),
                race=[*raced.earlier, (raced.rows, raced.score)] if raced else [],
            ),
        )
