"""The labels and tags of the usual data sets, and words for their codes."""

import re
from collections.abc import Iterable


def _table(text: str) -> dict[str, str]:
    return dict(name.strip().split(" ", 1) for name in text.split("|"))


_SEMEVAL_PAIRS = (
    *("Cause-Effect", "Component-Whole", "Content-Container", "Entity-Destination", "Entity-Origin"),
    *("Instrument-Agency", "Member-Collection", "Message-Topic", "Product-Producer"),
)
SEMEVAL_RELATIONS = (
    "Other",
    *(f"{semeval_pair}({way})" for semeval_pair in _SEMEVAL_PAIRS for way in ("e1,e2", "e2,e1")),
)
_OF_PEOPLE = """age alternate_names cause_of_death charges children cities_of_residence city_of_birth
city_of_death countries_of_residence country_of_birth country_of_death date_of_birth date_of_death employee_of
origin other_family parents religion schools_attended siblings spouse stateorprovince_of_birth
stateorprovince_of_death stateorprovinces_of_residence title"""
_OF_ORGANISATIONS = """alternate_names city_of_headquarters country_of_headquarters dissolved founded
founded_by member_of members number_of_employees/members parents political/religious_affiliation shareholders
stateorprovince_of_headquarters subsidiaries top_members/employees website"""
TACRED_RELATIONS = (
    "no_relation",
    *(f"per:{name}" for name in _OF_PEOPLE.split()),
    *(f"org:{name}" for name in _OF_ORGANISATIONS.split()),
)

ENTITY_WORDS = _table(
    """PER person|LOC location|ORG organization|MISC miscellaneous|GPE country or city|NORP group
    |FAC facility"""
)
CONLL_TYPES = ("PER", "LOC", "ORG", "MISC")
UNIVERSAL_TAGS = _table(
    """ADJ adjective|ADP preposition|ADV adverb|AUX auxiliary|CCONJ conjunction|DET determiner
    |INTJ interjection|NOUN noun|NUM number|PART particle|PRON pronoun|PROPN name|PUNCT punctuation
    |SCONJ subordinator|SYM symbol|VERB verb|X other"""
)
PENN_TAGS = _table(
    """CC conjunction|CD number|DT determiner|EX existential|FW foreign word|IN preposition|JJ adjective
    |JJR comparative adjective|JJS superlative adjective|LS list marker|MD modal|NN noun
    |NNS plural noun|NNP name|NNPS plural name|PDT predeterminer|POS possessive ending|PRP pronoun
    |PRP$ possessive pronoun|RB adverb|RBR comparative adverb|RBS superlative adverb|RP particle
    |SYM symbol|TO to|UH interjection|VB verb|VBD past verb|VBG gerund|VBN participle|VBP present verb
    |VBZ third-person verb|WDT wh-determiner|WP wh-pronoun|WP$ wh-possessive|WRB wh-adverb|. full stop
    |, comma|: colon|( opening bracket|) closing bracket|-LRB- left bracket|-RRB- right bracket
    |`` opening quote|'' closing quote|" quote|$ currency|# hash|HYPH hyphen|NFP other punctuation
    |ADD address|AFX affix|GW word part"""
)
TWEET_TAGS = _table(
    """N noun|O pronoun|^ name|S possessive noun|Z possessive name|V verb|A adjective|R adverb
    |! interjection|D determiner|P preposition|& conjunction|T particle|X existential|# hashtag
    |@ mention|~ discourse marker|U address|E emoticon|$ number|, punctuation|G other|L noun with verb
    |M name with verb|Y existential with verb"""
)


def code_words(code: str) -> str:
    """
    >>> code_words("WORK_OF_ART"), code_words("per:stateorprovince_of_birth")
    ('work of art', "person's state of birth")
    """
    text = code.lower().replace("per:", "person's ").replace("org:", "organization's ")
    return " ".join(re.sub("[_-]", " ", text.replace("orprovince", "").replace("/", " or ")).split()) or code


def relation_words(codes: Iterable[str]) -> dict[str | int, str]:
    """
    >>> relation_words(["Cause-Effect(e2,e1)"])
    {'Cause-Effect(e2,e1)': 'effect and cause'}
    """

    def words(code: str) -> str:
        if pair := re.fullmatch(r"(\w+)-(\w+)\(e([12]),\s*e[12]\)", code, re.IGNORECASE):
            return " and ".join(pair.group(1, 2)[:: 1 if pair[3] == "1" else -1]).lower()
        return code_words(code)

    return {code: words(code) for code in codes}
