"""A Rasa project's synonyms and regexes are assigned to labels."""

import json

import pytest

from spacy_neuralchunk.corpus.lexicon import build_lexicon

EXAMPLES = """\
nlu:
- intent: inform
  examples: |
    - my name is [Anna](name), from [12345](postcode)
    - we use [luis.ai](product) and [C#](language), grade [C](grade)
    - from [NYC]{"entity": "city", "role": "start"} to [Oslo]{"entity": "city", "role": "end"}
    - aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!
"""


@pytest.fixture
def build(read_content):
    """Adds entries of a type, a name and one line to `EXAMPLES`. Returns the lexicon and log."""

    def build_with_entries(*entries, **options):
        blocks = (f"- {key}: {name}\n  examples: |\n    - {line}\n" for key, name, line in entries)
        corpus, messages = read_content(EXAMPLES + "".join(blocks), "nlu.yml", **options), []
        return build_lexicon(corpus, {}, messages.append), messages

    return build_with_entries


def test_synonym_applies_only_to_labels_that_it_was_seen_with(build):
    lexicon, messages = build(("synonym", "luis.ai", "LUIS"), ("synonym", "C#", "c sharp"))
    assert lexicon.get_canonical_value("product", "Luis") == "luis.ai"
    assert lexicon.get_canonical_value("name", "Luis") == ""
    assert lexicon.get_canonical_value("language", "C Sharp") == "C#"
    assert lexicon.get_canonical_value("grade", "C Sharp") == ""
    assert lexicon.value_lists == {"product": ["luis", "luis.ai"], "language": ["C#", "c sharp"]}
    assert messages == []


def test_synonym_applies_to_all_roles_and_to_listed_values(build):
    entries = ("synonym", "New York", "NYC"), ("synonym", "Robert", "Bob")
    lexicon, _ = build(*entries, ("lookup", "name", "Robert"), column="role")
    assert lexicon.get_canonical_value("city.end", "nyc") == "New York"
    assert lexicon.get_canonical_value("name", "bob") == "Robert"


def test_synonyms_without_a_label_are_reported_in_one_message(build):
    lexicon, (message,) = build(("synonym", "wit.ai", "wit"), ("synonym", "lex", "alexa"))
    assert not lexicon and "synonyms of 'wit.ai', 'lex'" in message


def test_regex_is_assigned_by_name_or_by_matching_values(build):
    entries = ("regex", "city", r"\w+burg"), ("regex", "zip", r"\d{5}"), ("regex", "greet", "hey+")
    lexicon, (message,) = build(*entries, column="role")
    expected = {"city.start": [r"\w+burg"], "city.end": [r"\w+burg"], "postcode": [r"\d{5}"]}
    assert lexicon.patterns == expected and "regexes of 'greet'" in message


@pytest.mark.parametrize(
    "pattern, problem",
    [
        (r"(\d", "missing ), unterminated subpattern at position 0"),
        ("((a{999}){999}){999}", "repetitions expand"),
        ("(" * 40 + "a" + ")+" * 40, "repetitions expand"),
        ("a{99999999999}", "too large"),
        ("(a|aa)+$", "times out"),
    ],
)
def test_unusable_regex_is_reported_with_its_line(build, pattern, problem):
    lexicon, (message,) = build(("regex", "postcode", pattern), ("regex", "postcode", r"\d+"))
    assert "nlu.yml, line 10: " in message and problem in message
    assert lexicon.patterns == {"postcode": [r"\d+"]}


def test_regexes_are_read_from_markdown_and_json(read_content):
    example = {"text": "to 123", "entities": [{"start": 3, "end": 6, "entity": "zip"}]}
    data = {"common_examples": [example], "regex_features": [{"name": "zip", "pattern": "[0-9]+"}]}
    files = {
        "nlu.md": "## intent:go\n- to [123](zip)\n## regex:zip\n- [0-9]+",
        "nlu.json": json.dumps({"rasa_nlu_data": data}),
    }
    for name, content in files.items():
        assert build_lexicon(read_content(content, name), {}, print).patterns == {"zip": ["[0-9]+"]}


def test_stories_and_responses_give_one_note(read_path, tmp_path):
    (tmp_path / "nlu.yml").write_text(EXAMPLES)
    for index in range(17):
        (tmp_path / f"stories_{index}.yml").write_text("stories:\n- story: a")
    (tmp_path / "domain.yml").write_text("responses:\n  utter_hi: []")
    (tmp_path / "responses.md").write_text("## ask name\n* faq/name\n  - Bot")
    (note,) = read_path(tmp_path, column="role").notes
    assert note.startswith(f"Left out {tmp_path / 'domain.yml'} and 18 more: ")


def test_stories_in_a_markdown_corpus_give_one_note(read_content):
    corpus = read_content("## intent:go\n- to [Oslo](city)\n## a\n* go\n## b\n* go", "nlu.md")
    assert corpus.notes == [
        f"Skipped 2 story or response section(s), from line 3 of {corpus.path}."
    ]
