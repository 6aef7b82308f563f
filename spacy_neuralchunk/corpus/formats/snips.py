"""Snips JSON: a dataset of Snips NLU, or a file of the 2017 benchmark."""

from collections.abc import Iterator

from ...spans.chunks import Chunk
from .json_text import Fields
from .records import Source, TextRecord


def is_snips(source: Source) -> bool:
    """Whether the file is JSON with utterances in the Snips format.

    source: The file.
    """
    for utterances in _get_utterances(source.first_object).values():
        match utterances:
            case [{"data": [{"text": str()}, *_]}, *_]:
                return True
    return False


def read_snips(source: Source) -> Iterator[TextRecord]:
    """Read a record per utterance, and add the entities' synonyms and values to `source`.

    source: The file and the reading options.
    """
    entities, slot_entities = source.first_object.get("entities", {}), {}
    synonyms = {
        (name, text.lower()): entry["value"]
        for name, entity in entities.items()
        if entity.get("use_synonyms")
        for entry in entity.get("data", ())
        for text in entry.get("synonyms", ())
    }
    source.unit, by_intent = "utterance", _get_utterances(source.first_object)
    utterances = ((intent, item) for intent, items in by_intent.items() for item in items)
    for number, (intent, utterance) in enumerate(utterances, 1):
        text, values, location = "", {}, source.get_location(number)
        for part in utterance["data"]:
            words, entity = part["text"], part.get("entity")
            if (label := part.get("slot_name", entity)) and words.strip():
                span = Chunk(len(text), len(text) + len(words), str(label))
                values[span] = str(synonyms.get((entity, words.strip().lower()), ""))
                slot_entities[span.label] = entity
            text += words
        yield TextRecord(location, text, list(values), intent=intent, values=values)
    source.synonyms |= {text: str(value) for (_, text), value in synonyms.items()}
    for label, entity in slot_entities.items():
        if entries := entities.get(entity, {}).get("data"):
            source.lookups.setdefault(label, []).extend(str(entry["value"]) for entry in entries)


def _get_utterances(root: Fields) -> Fields:
    """Return the utterances by intent. In a benchmark file that is `root` itself."""
    if isinstance(intents := root.get("intents"), dict):
        return {name: v.get("utterances") for name, v in intents.items() if isinstance(v, dict)}
    return root
