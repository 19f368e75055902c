"""Tables as CSV, Markdown and LaTeX, in which users' text stays text. Each carries its caveats."""

import csv
import io
import re
from collections.abc import Callable, Mapping, Sequence
from itertools import chain, repeat, starmap

from promptsearch.data.checks.guards import GUARD_COLUMN, guarded
from promptsearch.report.cells import Table, printable

_BASELINE_COLUMNS = {
    "Baseline": "Seed",
    "Baseline's macro": "Seed's macro",
    "Gain over the baseline": "Gain over the seed",
}
_STARS = "A star marks a difference that is significant at 5%, after any correction that is named above."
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
    # pdfLaTeX has none of these in its usual fonts.
    "±": r"$\pm$",
    "⟨": r"$\langle$",
    "⟩": r"$\rangle$",
    "Δ": r"$\Delta$",
    "→": r"$\rightarrow$",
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


def as_form(rows: Sequence[Mapping[str, str]]) -> str:
    """Write rows as a CSV file for the user to fill in. Our reader gives them back as they were."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    texts = [[row.get(name, "").replace("\0", "") for name in names] for row in rows]
    header, *cells = ([guarded(text) for text in line] for line in [names, *texts])
    if header != names or cells != texts:
        header.append(GUARD_COLUMN)
        cells = [[*line, "" if line == plain else "yes"] for line, plain in zip(cells, texts, strict=True)]
    out = io.StringIO()
    csv.writer(out, lineterminator="\n", quoting=csv.QUOTE_ALL).writerows([header, *cells])
    return "\ufeff" + out.getvalue()  # Without the mark, Excel takes it for Windows-1252.


def as_markdown(table: Table) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", printable(text))

    header, *rows = (f"| {' | '.join(cells)} |\n" for cells in _cells(table, escaped, "**{}**"))
    rule = "|" + "---|" * table.texts + "---:|" * (len(table.columns) - table.texts) + "\n"
    remarks = "".join(f"\nNote: {escaped(remark)}\n" for remark in table.remarks)
    return header + rule + "".join(rows) + remarks


def as_latex(table: Table) -> str:
    """Give only the `tabular`, which needs the package booktabs. Notes and warnings follow as comments."""

    def escaped(text: str) -> str:
        return printable(text).translate(str.maketrans(_LATEX))

    lines = _cells(table, escaped, r"\textbf{{{}}}")
    for cells in lines[1:]:
        cells[table.texts :] = (re.sub(r"(?<!\w)-(?=\d)", "$-$", cell) for cell in cells[table.texts :])
    for row, column in table.significant:
        lines[1 + row][column] += "$^{*}$"
    header, *rows = (" & ".join(cells) + " \\\\\n" for cells in lines)
    alignment = "l" * table.texts + "r" * (len(table.columns) - table.texts)
    remarks = [*table.remarks, _STARS] if table.significant else table.remarks
    # TeX could read ^^M as the end of the comment.
    comments = "".join(f"% {printable(remark).replace('^^', '^ ^')}\n" for remark in remarks)
    return (
        f"\\begin{{tabular}}{{{alignment}}}\n\\toprule\n{header}\\midrule\n"
        f"{''.join(rows)}\\bottomrule\n\\end{{tabular}}\n{comments}"
    )


def as_text(table: Table) -> str:
    """In columns, for `print`."""
    rows = _cells(table, printable, "{}")
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]

    def aligned(place: int, cell: str) -> str:
        return cell.ljust(widths[place]) if place < table.texts else cell.rjust(widths[place])

    return "\n".join("  ".join(starmap(aligned, enumerate(row))).rstrip() for row in rows)


def _cells(table: Table, escaped: Callable[[str], str], bold: str) -> list[list[str]]:
    """The header comes first."""
    best = set(table.best)
    return [
        [
            bold.format(escaped(cell)) if (row, column) in best else escaped(cell)
            for column, cell in enumerate(cells)
        ]
        for row, cells in enumerate([table.columns, *table.rows], -1)
    ]


EXPORTS: dict[str, Callable[[Table], str]] = {"csv": as_csv, "markdown": as_markdown, "latex": as_latex}
SUFFIXES = {"html": ".html", "csv": ".csv", "markdown": ".md", "latex": ".tex"}
