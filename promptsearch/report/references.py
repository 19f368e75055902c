"""The papers behind the methods, as citations and as BibTeX."""

import re
from typing import NamedTuple

_CITATION = re.compile(r"\[@([\w;@ ]+)\]")


class Paper(NamedTuple):
    authors: str
    """Each with the family name first, and parted by semicolons."""
    year: int
    title: str
    venue: str

    @property
    def cited(self) -> str:
        names = [author.partition(",")[0].strip() for author in self.authors.split(";")]
        return f"{' and '.join(names) if len(names) < 3 else names[0] + ' et al.'} {self.year}"

    def entry(self, key: str) -> str:
        kind, place = ("inproceedings", "booktitle") if self.venue in _CONFERENCES else ("article", "journal")
        authors = self.authors.replace(";", " and").replace("ü", '{\\"u}').replace("ø", "{\\o}")
        fields = {"author": authors, "title": f"{{{self.title}}}", place: self.venue, "year": self.year}
        return (
            f"@{kind}{{{key},\n"
            + "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items())
            + "}\n"
        )


_CONFERENCES = {"ACL", "EMNLP", "NAACL", "ICML", "ICLR", "LREC-COLING"}
_CONFERENCES |= {f"Findings of {name}" for name in _CONFERENCES}
PAPERS = {
    "agrawal2025": Paper(
        "Agrawal, L. A.; Tan, S.; Soylu, D.; others",
        2025,
        "GEPA: Reflective Prompt Evolution Can Outperform Reinforcement Learning",
        "arXiv:2507.19457",
    ),
    "bonett2012": Paper(
        "Bonett, D. G.; Price, R. M.",
        2012,
        "Adjusted Wald Confidence Interval for a Difference of Binomial Proportions Based on Paired Data",
        "Journal of Educational and Behavioral Statistics",
    ),
    "cao2021": Paper(
        "Cao, B.; Lin, H.; Han, X.; Sun, L.; Yan, L.; Liao, M.; Xue, T.; Xu, J.",
        2021,
        "Knowledgeable or Educated Guess? Revisiting Language Models as Knowledge Bases",
        "ACL",
    ),
    "chakraborty2023": Paper(
        "Chakraborty, M.; Kulkarni, A.; Li, Q.",
        2023,
        "Zero-shot Approach to Overcome Perturbation Sensitivity of Prompts",
        "ACL",
    ),
    "chen2023": Paper(
        "Chen, X.; Ye, J.; Zu, C.; Xu, N.; Zheng, R.; Peng, M.; Zhou, J.; Gui, T.; Zhang, Q.; Huang, X.",
        2023,
        "How Robust is GPT-3.5 to Predecessors? A Comprehensive Study on Language Understanding Tasks",
        "arXiv:2303.00293",
    ),
    "elazar2021": Paper(
        "Elazar, Y.; Kassner, N.; Ravfogel, S.; Ravichander, A.; Hovy, E.; Schütze, H.; Goldberg, Y.",
        2021,
        "Measuring and Improving Consistency in Pretrained Language Models",
        "TACL",
    ),
    "fei2022": Paper(
        "Fei, Y.; Nie, P.; Meng, Z.; Wattenhofer, R.; Sachan, M.",
        2022,
        "Beyond Prompting: Making Pre-trained Language Models Better Zero-shot Learners "
        "by Clustering Representations",
        "EMNLP",
    ),
    "fierro2022": Paper(
        "Fierro, C.; Søgaard, A.",
        2022,
        "Factual Consistency of Multilingual Pretrained Language Models",
        "Findings of ACL",
    ),
    "holm1979": Paper(
        "Holm, S.",
        1979,
        "A Simple Sequentially Rejective Multiple Test Procedure",
        "Scandinavian Journal of Statistics",
    ),
    "jiang2020": Paper(
        "Jiang, Z.; Xu, F. F.; Araki, J.; Neubig, G.",
        2020,
        "How Can We Know What Language Models Know?",
        "TACL",
    ),
    "petroni2019": Paper(
        'Petroni, F.; Rockt{\\"a}schel, T.; Riedel, S.; Lewis, P.; Bakhtin, A.; Wu, Y.; Miller, A.',
        2019,
        "Language Models as Knowledge Bases?",
        "EMNLP",
    ),
    "poerner2019": Paper(
        "Poerner, N.; Waltinger, U.; Schütze, H.",
        2019,
        "BERT is Not a Knowledge Base (Yet): Factual Knowledge vs. Name-Based Reasoning in Unsupervised QA",
        "arXiv:1911.03681",
    ),
    "sclar2023": Paper(
        "Sclar, M.; Choi, Y.; Tsvetkov, Y.; Suhr, A.",
        2023,
        "Quantifying Language Models' Sensitivity to Spurious Features in Prompt Design or: "
        "How I learned to start worrying about prompt formatting",
        "arXiv:2310.11324",
    ),
    "shin2020": Paper(
        "Shin, T.; Razeghi, Y.; Logan IV, R. L.; Wallace, E.; Singh, S.",
        2020,
        "AutoPrompt: Eliciting Knowledge from Language Models with Automatically Generated Prompts",
        "EMNLP",
    ),
    "si2023": Paper(
        "Si, C.; Gan, Z.; Yang, Z.; Wang, S.; Wang, J.; Boyd-Graber, J.; Wang, L.",
        2023,
        "Prompting GPT-3 To Be Reliable",
        "ICLR",
    ),
    "sorensen2022": Paper(
        "Sorensen, T.; Robinson, J.; Rytting, C.; others",
        2022,
        "An Information-theoretic Approach to Prompt Engineering Without Ground Truth Labels",
        "ACL",
    ),
    "wiland2024": Paper(
        "Wiland, J.; Ploner, M.; Akbik, A.",
        2024,
        "BEAR: A Unified Framework for Evaluating Relational Knowledge in Causal and Masked Language Models",
        "Findings of NAACL",
    ),
    "xu2024": Paper(
        "Xu, Z.; Peng, K.; Ding, L.; Tao, D.; Lu, X.",
        2024,
        "Take Care of Your Prompt Bias! Investigating and Mitigating Prompt Bias "
        "in Factual Knowledge Extraction",
        "LREC-COLING",
    ),
    "zhang2023": Paper(
        "Zhang, Z.; Zhang, G.; Hou, B.; Fan, W.; Li, Q.; Liu, S.; Zhang, Y.; Chang, S.",
        2023,
        "Certified Robustness for Large Language Models with Self-Denoising",
        "arXiv:2307.07171",
    ),
    "zhao2021": Paper(
        "Zhao, Z.; Wallace, E.; Feng, S.; Klein, D.; Singh, S.",
        2021,
        "Calibrate Before Use: Improving Few-Shot Performance of Language Models",
        "ICML",
    ),
    "zhong2021": Paper(
        "Zhong, Z.; Friedman, D.; Chen, D.",
        2021,
        "Factual Probing Is [MASK]: Learning vs. Learning to Recall",
        "NAACL",
    ),
    "zhou2024": Paper(
        "Zhou, H.; Wan, X.; Proleev, L.; Mincu, D.; Chen, J.; Heller, K.; Roy, S.",
        2024,
        "Batch Calibration: Rethinking Calibration for In-Context Learning and Prompt Engineering",
        "ICLR",
    ),
}


def with_citations(text: str) -> str:
    """Write out the keys in a text.

    >>> with_citations("We use T-REx [@petroni2019; @bonett2012].")
    'We use T-REx (Petroni et al. 2019; Bonett and Price 2012).'
    """

    def cited(found: re.Match[str]) -> str:
        return f"({'; '.join(PAPERS[key].cited for key in keys)})" if (keys := _keys(found)) else found[0]

    return _CITATION.sub(cited, text)


def bibtex(text: str) -> str:
    """Give the entries that a text cites."""
    keys = sorted({key for found in _CITATION.finditer(text) for key in _keys(found)})
    return "\n".join(PAPERS[key].entry(key) for key in keys)


def _keys(citation: re.Match[str]) -> list[str]:
    """A user's name for something may look like a citation."""
    return [key for key in re.findall(r"\w+", citation[1]) if key in PAPERS]
