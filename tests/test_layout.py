"""The limits that keep the package easy to find one's way in."""

import ast
from pathlib import Path

import grimp
import networkx as nx

PACKAGE = Path(__file__).parents[1] / "promptsearch"
FILES = sorted(PACKAGE.rglob("*.py"))


def test_no_modules_import_each_other_in_a_circle():
    """Imports inside functions and those for type checkers count too."""
    graph = grimp.build_graph("promptsearch", cache_dir=None)
    imports = [
        (module, other)
        for module in graph.modules
        for other in graph.find_modules_directly_imported_by(module)
    ]
    assert len(imports) > len(FILES)
    assert [
        circle for circle in nx.strongly_connected_components(nx.DiGraph(imports)) if len(circle) > 1
    ] == []


def test_no_folder_has_over_24_files():
    folders = {path.parent for root in (PACKAGE, Path(__file__).parent) for path in root.rglob("*.py")}
    assert [folder for folder in folders if len(list(folder.glob("*.py"))) > 24] == []


def test_no_function_has_over_90_lines():
    functions = (
        node
        for path in FILES
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.FunctionDef)
    )
    assert [node.name for node in functions if node.end_lineno - node.lineno >= 90] == []
