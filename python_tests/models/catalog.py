"""Which models there are, and where their files go. Nothing here imports TensorFlow."""

import ast
from pathlib import Path

FAMILIES = Path(__file__).parent / "families"
FROZEN_GRAPH = "frozen.pb"
ANSWERS = "answers.pickle"


def names():
    """Returns FAMILY/MODEL for every model."""
    return [
        f"{path.stem}/{node.name}"
        for path in sorted(FAMILIES.glob("*.py"))
        for node in ast.parse(path.read_text()).body
        if isinstance(node, ast.FunctionDef) and not node.name.startswith("_")
    ]


def cache_entry(name):
    """Returns the model's place under target/, and the files that it is made from."""
    sources = ["exporting", "record", f"families/{name.split('/')[0]}"]
    return f"models/{name}", [f"python_tests/models/{source}.py" for source in sources]
