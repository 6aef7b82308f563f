"""Value lists, synonyms and patterns: what is known of slot values besides the examples."""

import json
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import CorpusError
from ..io.files import read_file_bytes, write_output
from .normalization import make_synonym_key


@dataclass
class Lexicon:
    """The contents of a `values.json` file.

    value_lists: The known values of each label.
    synonyms: For each label, the canonical value of each `make_synonym_key`. The entries under ""
        apply to all labels.
    patterns: The regular expressions that match values of each label.
    """

    value_lists: dict[str, list[str]] = field(default_factory=dict)
    synonyms: dict[str, dict[str, str]] = field(default_factory=dict)
    patterns: dict[str, list[str]] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.synonyms or self.matched_labels)

    @property
    def matched_labels(self) -> set[str]:
        """The labels that have a value list or a pattern, which only a slot filler reads."""
        return {*self.value_lists, *self.patterns}

    def select_labels(self, labels: Collection[str]) -> "Lexicon":
        """Return a copy with all synonyms, and only the value lists and patterns of `labels`."""
        value_lists, patterns = (
            {label: entries for label, entries in table.items() if label in labels}
            for table in (self.value_lists, self.patterns)
        )
        return Lexicon(value_lists, self.synonyms, patterns)

    def get_canonical_value(self, label: str, text: str) -> str:
        """Return the canonical value of `text` as a slot with `label`, or "" if it has none."""
        key = make_synonym_key(text)
        return self.synonyms.get(label, {}).get(key) or self.synonyms.get("", {}).get(key, "")

    def merge_with(self, other: "Lexicon") -> "Lexicon":
        """Return the union. Where synonyms conflict, those of `other` take precedence."""
        merged = Lexicon(dict(self.value_lists), dict(self.synonyms), dict(self.patterns))
        for table, added in (
            (merged.value_lists, other.value_lists),
            (merged.patterns, other.patterns),
        ):
            for label, entries in added.items():
                table[label] = sorted({*table.get(label, ()), *entries})
        for label, synonyms in other.synonyms.items():
            merged.synonyms[label] = self.synonyms.get(label, {}) | synonyms
        return merged

    def to_disk(self, path: Path) -> None:
        """Write the lexicon to `path` as JSON."""
        write_output([json.dumps(vars(self), ensure_ascii=False, indent=1), "\n"], path)

    @classmethod
    def from_disk(cls, path: Path | str | None) -> "Lexicon":
        """Read the JSON file at `path`. None gives an empty lexicon."""
        if path is None:
            return cls()
        try:
            lexicon = cls(**json.loads(read_file_bytes(Path(path))))
            groups = [*lexicon.value_lists.values(), *map(dict.values, lexicon.synonyms.values())]
            groups += lexicon.patterns.values()
            if all(not isinstance(g, str) and set(map(type, g)) == {str} for g in groups):
                return lexicon
        except (ValueError, TypeError, AttributeError):
            pass
        raise CorpusError(path, 'expected JSON such as {"value_lists": {"city": ["Oslo"]}}.')
