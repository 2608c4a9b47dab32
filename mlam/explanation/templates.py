"""The templates of conf/reasons.yaml, with a team's replacements applied and validated."""

from dataclasses import dataclass, replace
from enum import IntEnum, auto
from functools import cache
from string import Formatter
from typing import Self

import yaml

from mlam.errors import SettingsError
from mlam.resources import get_resource_path
from mlam.settings import ReasonSettings

MAX_LINE_LENGTH = 80
# The least room that a template must leave for each of its placeholders.
MIN_VALUE_LENGTH = 10
PLACEHOLDERS = ("title", "person", "word", "second_word", "genre")


class TemplateId(IntEnum):
    """The names of conf/reasons.yaml. Those before TRENDING are personal: they name a watch."""

    TWO_WORDS = 0
    ONE_WORD = auto()
    PERSON = auto()
    GENRE = auto()
    NEXT_IN_SERIES = auto()
    SAME_SERIES = auto()
    CO_WATCH = auto()
    SUCCESSOR = auto()
    WATCH = auto()
    TRENDING = auto()
    POPULAR = auto()
    NEW = auto()
    PROMOTED = auto()
    OTHER = auto()


@dataclass(frozen=True)
class Template:
    """A line is `literals[0] + value of placeholders[0] + literals[1] + ...`."""

    name: str
    reason_type: str
    literals: tuple[str, ...]
    placeholders: tuple[str, ...]
    enabled: bool

    @classmethod
    def from_text(cls, name: str, reason_type: str, text: str, enabled: bool = True) -> Self:
        try:
            fields = list(Formatter().parse(text))
        except ValueError as error:
            raise SettingsError(f"Setting score.reasons.templates.{name}: {error}.") from None
        literals, placeholders = [""], []
        for literal, placeholder, format_spec, conversion in fields:
            literals[-1] += literal
            if placeholder is not None:
                # A format spec or a conversion stays in the name, which validation then rejects.
                suffix = f"!{conversion}" if conversion else format_spec and f":{format_spec}"
                placeholders.append(f"{placeholder}{suffix}")
                literals.append("")
        return cls(name, reason_type, tuple(literals), tuple(placeholders), enabled)

    @property
    def literal_length(self) -> int:
        return sum(map(len, self.literals))


def load_templates(settings: ReasonSettings) -> list[Template]:
    """Return the templates in the order of `TemplateId`. Raises SettingsError for a bad setting."""
    defaults = _load_defaults()
    reason_types = {template.reason_type for template in defaults.values()}
    switchable = (reason_types | set(defaults)) - {"other"}
    for setting, actual, expected in (
        ("templates", settings.templates, set(defaults)),
        ("disabled", settings.disabled, switchable),
    ):
        if unknown := sorted(set(actual) - expected):
            raise SettingsError(
                f"Setting score.reasons.{setting} names {unknown[0]!r}. "
                f"Expected one of: {', '.join(sorted(expected))}."
            )
    templates = []
    for template_id in TemplateId:
        default = template = defaults[template_id.name.lower()]
        if (text := settings.templates.get(default.name)) is not None:
            template = Template.from_text(default.name, default.reason_type, text)
            _validate_template(template, text, default.placeholders)
        enabled = not {default.name, default.reason_type} & set(settings.disabled)
        templates.append(replace(template, enabled=enabled))
    return templates


@cache
def _load_defaults() -> dict[str, Template]:
    config = yaml.safe_load(get_resource_path("conf", "reasons.yaml").read_bytes())
    return {
        name: Template.from_text(name, reason_type, text)
        for reason_type, texts in config.items()
        for name, text in texts.items()
    }


def _validate_template(template: Template, text: str, allowed: tuple[str, ...]) -> None:
    setting = f"Setting score.reasons.templates.{template.name}"
    if unknown := [name for name in template.placeholders if name not in allowed]:
        expected = ", ".join(f"{{{name}}}" for name in allowed) or "none"
        raise SettingsError(f"{setting} has the placeholder {{{unknown[0]}}}. Allowed: {expected}.")
    if not text.strip() or len(text.splitlines()) > 1 or text.endswith("\n"):
        raise SettingsError(f"{setting} is {text!r}. Expected one line of text.")
    limit = MAX_LINE_LENGTH - MIN_VALUE_LENGTH * len(template.placeholders)
    if template.literal_length > limit:
        raise SettingsError(
            f"{setting} has {template.literal_length} characters besides its placeholders. "
            f"Expected at most {limit}, so that a line fits in {MAX_LINE_LENGTH}."
        )
