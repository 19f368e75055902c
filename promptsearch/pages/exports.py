"""Tables as CSV, Markdown and LaTeX, in which users' text stays text."""

import csv
import io
import re
from collections.abc import Callable

from promptsearch.pages.cells import Table, printable

_LATEX = {
    **{each: "\\" + each for each in "&%$#_{}"},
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
    """A cell that a spreadsheet would take for a formula gets an apostrophe first."""

    def cell(text: str) -> str:
        is_formula = re.match(r"\s*[=+\-@]", text) and not re.fullmatch(r"[+-]\d+(\.\d+)?", text)
        return "'" * bool(is_formula) + printable(text)

    out = io.StringIO()
    # Quoted, or a spreadsheet that splits at semicolons could find a formula inside a cell.
    writer = csv.writer(out, lineterminator="\n", quoting=csv.QUOTE_ALL)
    writer.writerows(map(cell, row) for row in [table.columns, *table.rows])
    return out.getvalue()


def as_markdown(table: Table) -> str:
    def line(cells: list[str]) -> str:
        escaped = (re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", printable(each)) for each in cells)
        return f"| {' | '.join(escaped)} |\n"

    rule = "|" + "---|" * table.texts + "---:|" * (len(table.columns) - table.texts) + "\n"
    return line(table.columns) + rule + "".join(map(line, table.rows))


def as_latex(table: Table) -> str:
    """It needs the package booktabs."""

    def line(cells: list[str]) -> str:
        return " & ".join(printable(each).translate(str.maketrans(_LATEX)) for each in cells) + " \\\\\n"

    alignment = "l" * table.texts + "r" * (len(table.columns) - table.texts)
    return (
        f"\\begin{{tabular}}{{{alignment}}}\n\\toprule\n{line(table.columns)}\\midrule\n"
        f"{''.join(map(line, table.rows))}\\bottomrule\n\\end{{tabular}}\n"
    )


EXPORTS: dict[str, Callable[[Table], str]] = {"csv": as_csv, "markdown": as_markdown, "latex": as_latex}
SUFFIXES = {"html": ".html", "csv": ".csv", "markdown": ".md", "latex": ".tex"}
