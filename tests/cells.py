"""A notebook's cells run in this process, which is quicker than a kernel and takes any object."""

import ast
import json
from pathlib import Path

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"


def run_cells(name, **parameters):
    """Run each code cell, render what it shows, and return the notebook's variables."""
    names = {}
    for cell in json.loads((NOTEBOOKS / f"{name}.ipynb").read_text())["cells"]:
        if cell["cell_type"] != "code":
            continue
        tree = ast.parse("".join(cell["source"]))
        last = tree.body.pop().value if isinstance(tree.body[-1], ast.Expr) else None
        exec(compile(tree, cell["id"], "exec"), names)
        shown = last and eval(compile(ast.Expression(last), cell["id"], "eval"), names)
        if hasattr(shown, "to_json") and hasattr(shown, "save"):
            shown.to_json()
        elif hasattr(shown, "_repr_html_"):
            shown._repr_html_()
        if "parameters" in cell["metadata"].get("tags", ()):
            assert set(parameters) <= set(names)
            names |= parameters
    return names
