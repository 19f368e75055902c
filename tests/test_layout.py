"""The package's modules form no circle."""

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
