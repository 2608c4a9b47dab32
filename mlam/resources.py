"""The conf/ and schemas/ directories: in the installed package, or beside it in a checkout."""

from pathlib import Path


def get_resource_path(directory: str, name: str = "") -> Path:
    package = Path(__file__).parent
    root = package if (package / directory).is_dir() else package.parent
    return root / directory / name
