"""Rasa projects: the locations of examples."""

import json

import pytest

YAML = """\
version: "3.1"
nlu:
- synonym: NYC
  examples: |
    - big\u2028    apple
- intent: greet
  examples: |  # a comment

    - hi
    # - skipped

    - hello
- intent: book
  examples:
  - text: |
      fly to [Oslo](city)
    metadata: {source: test}
  - text: fly home
---
nlu:
- intent: leave
  examples: "- bye"
"""
MARKDOWN = """\
<!-- a comment
of two lines -->
## synonym:NYC
- big apple

## intent:greet
- hi <!-- a --> <!-- b
c -->
<!--
--> - hello
- good day
"""
EXAMPLES = [{"text": text, "intent": "greet"} for text in ("hi", "hello")]
JSON = json.dumps({"rasa_nlu_data": {"common_examples": EXAMPLES}}, indent=1)


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("nlu.yml", YAML, ["line 9", "line 12", "line 16", "line 18", "line 22"]),
        ("nlu.md", MARKDOWN, ["line 7", "line 10", "line 11"]),
        ("nlu.json", JSON, ["example 1", "example 2"]),
    ],
    ids=["yaml", "markdown", "json"],
)
def test_examples_have_their_line_or_record_number(read_content, name, content, expected):
    corpus = read_content(content, name)
    assert list(map(str, corpus.locations)) == [f"{corpus.path}, {item}" for item in expected]
