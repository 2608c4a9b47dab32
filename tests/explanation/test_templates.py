import pytest

from mlam.errors import SettingsError
from mlam.explanation.templates import load_templates
from mlam.settings import ReasonSettings


@pytest.mark.parametrize(
    ("templates", "disabled", "message"),
    [
        ({"persn": "x"}, [], "templates names 'persn'. Expected one of: co_watch, "),
        ({"watch": "{person}"}, [], r"watch has the placeholder \{person\}. Allowed: \{title\}"),
        ({"watch": "{title.__class__}"}, [], "has the placeholder"),
        ({"watch": "{title!r}"}, [], "has the placeholder"),
        ({"watch": "{title:>99}"}, [], "has the placeholder"),
        ({"new": "{}"}, [], "Allowed: none"),
        ({"watch": "Like {title"}, [], "templates.watch: expected '}'"),
        ({"watch": " "}, [], "Expected one line"),
        ({"watch": "a\nb"}, [], "Expected one line"),
        ({"watch": "x" * 71 + "{title}"}, [], "has 71 characters .* at most 70"),
        ({}, ["stories"], "disabled names 'stories'"),
        ({}, ["other"], "disabled names 'other'"),
    ],
)
def test_invalid_settings_are_rejected(templates, disabled, message):
    with pytest.raises(SettingsError, match=message):
        load_templates(ReasonSettings(templates=templates, disabled=disabled, sensitive_terms=[]))
