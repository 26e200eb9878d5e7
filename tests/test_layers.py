"""Imports run one way, in the order of the table in docs/architecture.md."""

import ast
import re
from importlib.util import resolve_name
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGE = "causallearn_pnlflow"


def layers():
    """The row of each folder and top-level module."""
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    cells = re.findall(r"^\| (`.*?) \|", page.split("\n## ")[0], re.MULTILINE)
    return {name: row for row, cell in enumerate(cells) for name in re.findall(r"`(\w+)", cell)}


def imported(path):
    """The package's parts that a module imports, also inside functions."""
    package = ".".join(path.parent.relative_to(ROOT).parts)
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = ""
            if isinstance(node, ast.ImportFrom):
                prefix = resolve_name("." * node.level + (node.module or ""), package) + "."
            names = [(prefix + alias.name).split(".") for alias in node.names]
            yield from (name[1] for name in names if name[0] == PACKAGE and len(name) > 1)


def test_no_module_imports_a_later_layer():
    rows, source = layers(), ROOT / PACKAGE
    upwards = [
        f"{path.relative_to(source)} imports {part}"
        for path in set(source.rglob("*.py")) - {source / "__init__.py"}
        for part in imported(path)
        if rows.get(part, 0) > rows[path.relative_to(source).parts[0].removesuffix(".py")]
    ]
    assert upwards == []
    assert "results" in imported(source / "plots/notebook.py")
