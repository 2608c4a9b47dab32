"""Imports point one way, along the path of the data."""

import ast
import subprocess
import sys
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "mlam"
SHARED = {"errors", "progress", "resources", "scratch", "settings"}
# A package may import those before it.
LAYERS = [
    *("data", "model", "ranking", "explanation", "training", "datasets", "ingestion", "storage"),
    *("evaluation", "distributed", "explore", "spark", "commands", "cli"),
]
PLATFORM_FREE = LAYERS[: LAYERS.index("storage")]


def list_imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_packages_import_only_lower_layers():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(LAYERS)
    for index, layer in enumerate(LAYERS):
        for path in (PACKAGE / layer).rglob("*.py"):
            for top, inner, *_ in (f"{name}.".split(".") for name in list_imports(path)):
                assert top != "mlam" or inner in {*LAYERS[: index + 1], *SHARED}, path
                is_platform = top in ("pyspark", "mlflow", "deltalake")
                assert not (is_platform and layer in PLATFORM_FREE), path


def test_workers_and_help_import_no_heavy_modules():
    for module, heavy_modules in (
        ("mlam.distributed.udfs", {"mlflow", "sklearn", "deltalake", "matplotlib", "torch"}),
        ("mlam.cli", {"numpy", "pydantic", "pyspark", "torch"}),
    ):
        code = f"import sys, {module}; print(*sys.modules)"
        loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
        assert not heavy_modules & set(loaded)
