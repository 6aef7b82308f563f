"""Language-specific rules."""

from .base import LanguageRules
from .en import ENGLISH

_DEFAULT_RULES = LanguageRules()


def get_language_rules(lang: str | None) -> LanguageRules:
    """Return the rules for the spaCy language code `lang`, or the language-neutral defaults."""
    return ENGLISH if lang == "en" else _DEFAULT_RULES
