"""The data sets that `data get` knows, at their makers' addresses."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from promptsearch.errors import unknown


@dataclass(frozen=True)
class Source:
    """One download. With `members` it is an archive: each pattern's groups are put into that path."""

    url: str
    members: Mapping[str, str] = field(default_factory=dict)
    git_hash: str | None = None
    """The name of its content in its makers' repository."""


@dataclass(frozen=True)
class DataSet:
    name: str
    folder: str
    content: str
    authors: str
    licence: str
    sources: tuple[Source, ...]


_LAMA = "https://dl.fbaipublicfiles.com/LAMA"
_RAW = "https://raw.githubusercontent.com"
_THUNLP = "https://thunlp.oss-cn-qingdao.aliyuncs.com"
_LPAQA_COMMIT = "3204221b47e66caa9bc3aebbcc4b2c2600dbaa1b"
_BEAR_COMMIT = "725b4e3139d0a5fdf914b0419ba744273dddc689"
_REDOCRED_COMMIT = "ccfb54f5ddf5836027c87badda10f6dfc56efaac"
_FEWREL_COMMIT = "278a2315d2138810a379cd8d5718914dc56e2582"
_FACTLM_COMMIT = "e631878829cb3ba938fa0ea209ecdb711a07fb2a"
_MPARAREL_COMMIT = "7153b7bdc86901fbe23d0c2909a4f2d4609b09d9"
_UNSTATED = "none stated; ask the authors before any use beyond research"

DATA_SETS = (
    DataSet(
        name="lama",
        folder="lama",
        content="T-REx and Google-RE test facts, manual templates, the common vocabulary",
        authors="Petroni et al. 2019",
        licence="CC BY-NC 4.0 (no commercial use)",
        sources=(
            Source(
                f"{_LAMA}/data.zip",
                {
                    r"TREx/(P\d+\.jsonl)": r"trex/\1",
                    r"Google_RE/(\w+\.jsonl)": r"google_re/\1",
                    r"(relations\.jsonl)": r"\1",
                },
            ),
            Source(f"{_LAMA}/common_vocab_cased.txt"),
        ),
    ),
    DataSet(
        name="lpaqa",
        folder="lpaqa",
        content="Training facts and weighted prompts for T-REx",
        authors="Jiang, Xu, Araki and Neubig 2020",
        licence=_UNSTATED,
        sources=(
            Source(
                f"{_RAW}/jzbjyb/LPAQA/{_LPAQA_COMMIT}/TREx_train.tar.gz",
                {r"(P\d+\.jsonl)": r"trex_train/\1"},
                "056b8337f4f4812756ab5e279bca89f46ef255cf",
            ),
            Source(
                f"https://github.com/jzbjyb/LPAQA/archive/{_LPAQA_COMMIT}.zip",
                {
                    rf"prompt/{kind}/(P\d+\.\w+)": rf"prompts/{kind}/\1"
                    for kind in ("mine", "paraphrase", "manual_paraphrase")
                },
            ),
        ),
    ),
    DataSet(
        name="bear",
        folder="bear",
        content="Facts of 60 relations, each with its list of answers",
        authors="Wiland, Ploner and Akbik 2024",
        licence=_UNSTATED,
        sources=(
            Source(
                f"https://github.com/lm-pub-quiz/BEAR/archive/{_BEAR_COMMIT}.zip",
                {r"BEAR/(P\d+\.jsonl)": r"\1", r"BEAR/(metadata_relations\.json)": r"\1"},
            ),
        ),
    ),
    DataSet(
        name="pararel",
        folder="pararel",
        content="Paraphrased templates for T-REx",
        authors="Elazar et al. 2021",
        licence="MIT (the repository)",
        sources=(
            Source(
                "https://github.com/yanaiela/pararel/archive/main.zip",
                {r"graphs_json/(P\d+\.jsonl)": r"patterns/\1"},
            ),
        ),
    ),
    DataSet(
        name="wiki-uni",
        folder="wiki_uni",
        content="Facts of T-REx's relations whose objects are equally common",
        authors="Cao et al. 2021",
        licence=_UNSTATED,
        # Its makers' own file is on Google Drive, which hands large files only to a browser.
        sources=(
            Source(
                f"https://github.com/salesforce/FactLM/archive/{_FACTLM_COMMIT}.zip",
                {r"wiki_uni/(P\d+)/test\.jsonl": r"\1.jsonl"},
            ),
        ),
    ),
    DataSet(
        name="mpararel",
        folder="mpararel",
        content="T-REx's facts and paraphrased templates in 45 languages",
        authors="Fierro and Søgaard 2022",
        licence=_UNSTATED,
        sources=(
            Source(
                f"https://github.com/coastalcph/mpararel/archive/{_MPARAREL_COMMIT}.zip",
                {
                    rf"mpararel_reviewed/{theirs}/([a-z-]+)/(P\d+\.jsonl)": rf"\1/{ours}/\2"
                    for theirs, ours in (("tuples", "facts"), ("patterns", "patterns"))
                },
            ),
        ),
    ),
    DataSet(
        name="redocred",
        folder="corpora/redocred",
        content="Wikipedia documents annotated with relations",
        authors="Tan et al. 2022; Yao et al. 2019",
        licence="MIT (the repository); the text is Wikipedia's",
        sources=tuple(
            Source(
                f"{_RAW}/tonytan48/Re-DocRED/{_REDOCRED_COMMIT}/data/{split}_revised.json", git_hash=content
            )
            for split, content in (
                ("train", "1ba485adf8e4cb789c441de2f6fe41de95690caa"),
                ("dev", "56c7700aaa9a6f9b1c99f0cdf0b576890fddcadc"),
                ("test", "f59191a3f954ee623ed67cb5740a6e1aedd13a0b"),
            )
        ),
    ),
    DataSet(
        name="fewrel",
        folder="corpora/fewrel",
        content="Wikipedia sentences for 80 relations",
        authors="Han et al. 2018",
        licence="MIT (the repository); the text is Wikipedia's",
        sources=tuple(
            Source(f"{_RAW}/thunlp/FewRel/{_FEWREL_COMMIT}/data/{split}_wiki.json", git_hash=content)
            for split, content in (
                ("train", "4fee283724b455bab1fcbf76bfdef02283bb44f5"),
                ("val", "fe103ba5f52de1f0c070d66c7a8ba9de20c9f96c"),
            )
        ),
    ),
    DataSet(
        name="wiki80",
        folder="corpora/wiki80",
        content="FewRel's sentences in OpenNRE's format",
        authors="Han et al. 2019",
        licence=_UNSTATED,
        sources=tuple(
            Source(f"{_THUNLP}/opennre/benchmark/wiki80/wiki80_{split}.txt") for split in ("train", "val")
        ),
    ),
    DataSet(
        name="wikipedia-wikidata",
        folder="corpora/wikipedia_wikidata",
        content="Distantly annotated Wikipedia sentences, in Wiki-ZSL's format",
        authors="Sorokin and Gurevych 2017; Zhu et al. 2019",
        licence=_UNSTATED,
        sources=(Source(f"{_THUNLP}/gpgnn_data.zip", {r"(\w+\.json)": r"\1"}),),
    ),
)


def find_data_set(name: str) -> DataSet:
    for data_set in DATA_SETS:
        if data_set.name == name.lower():
            return data_set
    raise unknown("data set", name, (data_set.name for data_set in DATA_SETS))
