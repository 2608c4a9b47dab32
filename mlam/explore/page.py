"""Renders explanations as HTML: a standalone page, or a fragment for a notebook."""

from functools import cache
from typing import TYPE_CHECKING

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from mlam.explore import presentation

if TYPE_CHECKING:
    from mlam.explore.results import Comparison, Lists


def render_html(report: Comparison | Lists, standalone: bool) -> str:
    return _load_template().render(report=report, standalone=standalone).strip()


@cache
def _load_template() -> Template:
    environment = Environment(
        loader=PackageLoader("mlam.explore", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["signed"] = presentation.format_signed
    return environment.get_template("page.html", globals={"presentation": presentation})
