"""The 41 relations of T-REx: each one's Wikidata name, and a baseline template."""

from typing import NamedTuple

from promptsearch.data.columns import Column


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
# Wiki80 gives names alone, and has these relations besides.
_OTHER_NAMES = {
    "P6": "head of government",
    "P22": "father",
    "P25": "mother",
    "P26": "spouse",
    "P40": "child",
    "P57": "director",
    "P58": "screenwriter",
    "P59": "constellation",
    "P84": "architect",
    "P86": "composer",
    "P102": "member of political party",
    "P105": "taxon rank",
    "P118": "league",
    "P123": "publisher",
    "P135": "movement",
    "P137": "operator",
    "P150": "contains administrative territorial entity",
    "P155": "follows",
    "P156": "followed by",
    "P175": "performer",
    "P177": "crosses",
    "P206": "located in or next to body of water",
    "P241": "military branch",
    "P306": "operating system",
    "P355": "subsidiary",
    "P400": "platform",
    "P403": "mouth of the watercourse",
    "P410": "military rank",
    "P412": "voice type",
    "P460": "said to be the same as",
    "P466": "occupant",
    "P551": "residence",
    "P641": "sport",
    "P674": "characters",
    "P706": "located on terrain feature",
    "P710": "participant",
    "P750": "distributor",
    "P800": "notable work",
    "P921": "main subject",
    "P931": "place served by transport hub",
    "P974": "tributary",
    "P991": "successful candidate",
    "P1344": "participant of",
    "P1346": "winner",
    "P1408": "licensed to broadcast to",
    "P1411": "nominated for",
    "P1435": "heritage designation",
    "P1877": "after a work by",
    "P1923": "participating team",
    "P2094": "competition class",
    "P3373": "sibling",
    "P3450": "sports season of league or competition",
    "P4552": "mountain range",
}
_NAMES = {identifier: relation.name for identifier, relation in RELATIONS.items()} | _OTHER_NAMES
_IDS_BY_NAME = {name.upper(): identifier for identifier, name in _NAMES.items()}


def relation_key(relation: str) -> str:
    """One spelling per relation, since some corpora give Wikidata's identifier and some its name."""
    spelled = " ".join(relation.rpartition("=")[2].replace("_", " ").upper().split())
    return _IDS_BY_NAME.get(spelled, spelled)


def relation_column(relation: str | None) -> Column:
    """The one that the relation names, as prop=capital does, or else one with a usual name."""
    named = (relation or "").rpartition("=")[0].strip()
    return Column("relation", ("predicate_id", "relation"), "Check --relation", named or None)
