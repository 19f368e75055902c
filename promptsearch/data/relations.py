"""The 41 relations of T-REx: each one's Wikidata name, and a seed template."""

from typing import NamedTuple


class Relation(NamedTuple):
    name: str
    seed: str


RELATIONS = {
    "P17": Relation("country", "[X] is in the country of [Y] ."),
    "P19": Relation("place of birth", "The birthplace of [X] is [Y] ."),
    "P20": Relation("place of death", "[X] passed away in [Y] ."),
    "P27": Relation("country of citizenship", "[X] is a citizen of [Y] ."),
    "P30": Relation("continent", "[X] is on the continent of [Y] ."),
    "P31": Relation("instance of", "[X] is an example of a [Y] ."),
    "P36": Relation("capital", "[X] has its capital at [Y] ."),
    "P37": Relation("official language", "[X] has [Y] as an official language ."),
    "P39": Relation("position held", "[X] held office as [Y] ."),
    "P47": Relation("shares border with", "[X] borders on [Y] ."),
    "P101": Relation("field of work", "[X] is known for work in [Y] ."),
    "P103": Relation("native language", "[X] grew up speaking [Y] ."),
    "P106": Relation("occupation", "[X] made a living as a [Y] ."),
    "P108": Relation("employer", "[X] is an employee of [Y] ."),
    "P127": Relation("owned by", "The owner of [X] is [Y] ."),
    "P131": Relation("located in the administrative territorial entity", "[X] is a place in [Y] ."),
    "P136": Relation("genre", "[X] is known for the [Y] genre ."),
    "P138": Relation("named after", "[X] takes its name from [Y] ."),
    "P140": Relation("religion", "The religion of [X] is [Y] ."),
    "P159": Relation("headquarters location", "[X] has its head office in [Y] ."),
    "P176": Relation("manufacturer", "The maker of [X] is [Y] ."),
    "P178": Relation("developer", "The developer of [X] is [Y] ."),
    "P190": Relation("twinned administrative body", "[X] is twinned with the city of [Y] ."),
    "P264": Relation("record label", "[X] has recorded for the [Y] label ."),
    "P276": Relation("location", "The location of [X] is [Y] ."),
    "P279": Relation("subclass of", "[X] is a kind of [Y] ."),
    "P361": Relation("part of", "[X] forms one part of [Y] ."),
    "P364": Relation("original language of film or TV show", "[X] was filmed in the [Y] language ."),
    "P407": Relation("language of work or name", "[X] is in the [Y] language ."),
    "P413": Relation("position played on team / speciality", "On the field , [X] played as a [Y] ."),
    "P449": Relation("original network", "[X] was first broadcast by [Y] ."),
    "P463": Relation("member of", "[X] holds membership in [Y] ."),
    "P495": Relation("country of origin", "[X] originally comes from [Y] ."),
    "P527": Relation("has part", "One component of [X] is [Y] ."),
    "P530": Relation("diplomatic relation", "[X] has an embassy in [Y] ."),
    "P740": Relation("location of formation", "[X] got its start in [Y] ."),
    "P937": Relation("work location", "[X] lived and worked in [Y] ."),
    "P1001": Relation("applies to jurisdiction", "[X] has authority in [Y] ."),
    "P1303": Relation("instrument", "[X] performs on the [Y] ."),
    "P1376": Relation("capital of", "[X] is the seat of government of [Y] ."),
    "P1412": Relation("languages spoken, written or signed", "[X] spoke and wrote in [Y] ."),
}
_IDS_BY_NAME = {relation.name.upper(): identifier for identifier, relation in RELATIONS.items()}


def relation_key(relation: str) -> str:
    """One spelling per relation, since some corpora give Wikidata's identifier and some its name."""
    spelled = " ".join(relation.replace("_", " ").upper().split())
    return _IDS_BY_NAME.get(spelled, spelled)
