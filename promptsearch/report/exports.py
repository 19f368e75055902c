"""Tables as CSV, Markdown and LaTeX, in which users' text stays text. Each carries its caveats."""

import csv
import io
import re
from collections.abc import Callable
from itertools import chain, repeat

from promptsearch.report.cells import Table, printable

_BASELINE_COLUMNS = {
    "Baseline": "Seed",
    "Baseline's macro": "Seed's macro",
    "Gain over the baseline": "Gain over the seed",
}
_LATEX = {
    **{sign: "\\" + sign for sign in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After the end of a line, either would be taken for that command's argument.
    "[": "{[}",
    "*": "{*}",
}


def as_csv(table: Table) -> str:
    """A cell that a spreadsheet would take for a formula gets an apostrophe first.

    The remarks stand in a last column of the first row, so that the file stays one table.
    """

    def cell(text: str) -> str:
        is_formula = re.match(r"\s*[=+\-@]", text) and not re.fullmatch(r"[+-]\d+(\.\d+)?", text)
        return "'" * bool(is_formula) + printable(text)

    out = io.StringIO()
    # Quoted, or a spreadsheet that splits at semicolons could find a formula inside a cell.
    writer = csv.writer(out, lineterminator="\n", quoting=csv.QUOTE_ALL)
    # Programs find a column by its name, so these keep the word of the keys in result.json.
    header = [_BASELINE_COLUMNS.get(name, name) for name in table.columns]
    rows = [header, *table.rows]
    if table.remarks and table.rows:
        last = chain(["Caveats", " ".join(table.remarks)], repeat(""))
        rows = [[*row, remark] for row, remark in zip(rows, last, strict=False)]
    writer.writerows(map(cell, row) for row in rows)
    return out.getvalue()


def as_markdown(table: Table) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", printable(text))

    def line(cells: list[str]) -> str:
        return f"| {' | '.join(map(escaped, cells))} |\n"

    rule = "|" + "---|" * table.texts + "---:|" * (len(table.columns) - table.texts) + "\n"
    remarks = "".join(f"\nNote: {escaped(remark)}\n" for remark in table.remarks)
    return line(table.columns) + rule + "".join(map(line, table.rows)) + remarks


def as_latex(table: Table) -> str:
    """It needs the package booktabs."""

    def escaped(text: str) -> str:
        return printable(text).translate(str.maketrans(_LATEX))

    def line(cells: list[str]) -> str:
        return " & ".join(map(escaped, cells)) + " \\\\\n"

    alignment = "l" * table.texts + "r" * (len(table.columns) - table.texts)
    remarks = "".join(f"\\par{{\\footnotesize {escaped(remark)}\\par}}\n" for remark in table.remarks)
    return (
        f"\\begin{{tabular}}{{{alignment}}}\n\\toprule\n{line(table.columns)}\\midrule\n"
        f"{''.join(map(line, table.rows))}\\bottomrule\n\\end{{tabular}}\n{remarks}"
    )


EXPORTS: dict[str, Callable[[Table], str]] = {"csv": as_csv, "markdown": as_markdown, "latex": as_latex}
SUFFIXES = {"html": ".html", "csv": ".csv", "markdown": ".md", "latex": ".tex"}
