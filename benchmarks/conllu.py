"""A CoNLL-U file as paragraphs of text, with annotations at character offsets."""

import lzma
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

SUBJECT, OBJECT = "nsubj", "obj"
MAX_SENTENCES = 50  # per paragraph, since some files have no paragraph markers
Link = tuple[str, int, int]  # a role, the verb's start offset, and the argument's start offset


@dataclass
class Paragraph:
    text: str = ""
    sentence_starts: list[int] = field(default_factory=list)
    tags: dict[tuple[int, int], str] = field(default_factory=dict)  # by start and end offset
    verbs: set[int] = field(default_factory=set)  # start offsets, excluding auxiliaries
    links: set[Link] = field(default_factory=set)
    # From the enhanced dependencies: shared subjects, and antecedents of relative pronouns.
    implied_links: set[Link] = field(default_factory=set)

    def add_sentence(self, rows: list[list[str]]) -> None:
        self.text += " " * bool(self.text)
        self.sentence_starts.append(len(self.text))
        word_offsets = self._add_text(rows)
        words = [row for row in rows if row[0] in word_offsets]
        verbs = {row[0]: word_offsets[row[0]][0] for row in words if row[3] == "VERB"}
        self.verbs.update(verbs.values())
        for word_id, _, _, _, tag, _, head, relation, enhanced, _ in words:
            self.tags[word_offsets[word_id]] = tag
            for links, edges in (
                (self.links, f"{head}:{relation}"),
                (self.implied_links, enhanced),
            ):
                for verb, role, *_ in (edge.split(":") for edge in edges.split("|") if edge != "_"):
                    if verb in verbs and role in (SUBJECT, OBJECT):
                        links.add((role, verbs[verb], word_offsets[word_id][0]))

    def _add_text(self, rows: list[list[str]]) -> dict[str, tuple[int, int]]:
        """Append the text, and return the offsets of each word by ID. A token may have several."""
        word_offsets, last_covered, offset, space = {}, 0, 0, ""
        for word_id, form, *_, misc in rows:
            if "." in word_id:  # an empty node
                continue
            if not word_id.isdigit() or int(word_id) > last_covered:
                last_covered, offset = int(word_id.split("-")[-1]), len(self.text + space)
                self.text += space + form
                space = "" if "SpaceAfter=No" in misc else " "
            if word_id.isdigit():
                word_offsets[word_id] = (offset, offset + len(form))
                offset += len(form)
        return word_offsets


def read_sentences(path: Path) -> list[list[str]]:
    """Return the lines of each sentence of `path`, including its comments."""
    with (lzma.open if path.suffix == ".xz" else open)(path, "rt", encoding="utf-8-sig") as file:
        return [block.strip().split("\n") for block in file.read().strip().split("\n\n")]


def read_paragraphs(path: Path) -> Iterator[Paragraph]:
    paragraph = Paragraph()
    for lines in read_sentences(path):
        is_first = any(line.startswith(("# newpar", "# newdoc")) for line in lines)
        if paragraph.text and (is_first or len(paragraph.sentence_starts) == MAX_SENTENCES):
            yield paragraph
            paragraph = Paragraph()
        paragraph.add_sentence([line.split("\t") for line in lines if not line.startswith("#")])
    yield paragraph
