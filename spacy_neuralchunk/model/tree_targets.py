"""The training targets of the dependency and clause heads, as `TreeColumn` describes them."""

from collections.abc import Sequence

import numpy as np
from spacy.attrs import DEP, HEAD, IS_PUNCT, MORPH, POS, SENT_START, TAG
from spacy.tokens import Doc
from spacy.training import Example

from ..dependency_rules.parses import is_parsed
from ..inference.vocabulary import SyntaxVocabulary, index_names
from ..networks.labels import UNKNOWN_LABEL, TreeColumn
from ..networks.layout import Ints
from ..spans import alignment
from ..spans.chunks import CLAUSES_KEY, UNKNOWN

_CLAUSE_COLUMNS = [TreeColumn.CLAUSE_STARTS, TreeColumn.CLAUSE_ENDS]
_SUBTOKEN_RELATION = "dep"  # from a word's other subtokens to its last


def build_tree_targets(
    examples: Sequence[Example], vocabulary: SyntaxVocabulary, visible: Ints
) -> Ints:
    """Return the targets [visible tokens, len(TreeColumn)].

    examples: A batch. A reference without a parse, or without clauses, has unknown targets.
    vocabulary: The classes of the heads.
    visible: [visible tokens] The indices of the predicted tokens that the network reads.
    """
    references = [example.reference for example in examples]
    parts = np.split(_encode_docs(references, vocabulary), np.cumsum(list(map(len, references))))
    subtoken_id = index_names(vocabulary.relations).get(_SUBTOKEN_RELATION, UNKNOWN_LABEL)
    for i, example in enumerate(examples):
        if not alignment.has_same_tokens(example):
            parts[i] = _project_targets(parts[i], example, subtoken_id)
    targets = np.concatenate(parts)
    new_index = np.full(len(targets), -1)
    new_index[visible] = np.arange(len(visible))
    heads = new_index[visible + targets[visible, TreeColumn.HEAD]]
    return _set_heads(select_rows(targets, visible), heads)


def select_rows(targets: Ints, kept: Ints) -> Ints:
    """Return some rows of a tree array, with each clause shrunk to its remaining words.

    targets: [tokens, len(TreeColumn)] The offsets of the heads are not adjusted.
    kept: The indices of the rows, in ascending order.
    """
    if not len(result := targets.take(kept, 0)):
        return result
    all_opens, all_closes = (targets[:, column].clip(min=0) for column in _CLAUSE_COLUMNS)
    depth = np.append(0, np.cumsum(all_opens - all_closes))  # before each token, and at the end
    # The minimum depth between two remaining words is the number of clauses that contain both.
    shared = np.minimum.reduceat(depth, np.append(0, kept + 1))
    covering = depth[kept] + all_opens[kept]
    for column, outer in zip(_CLAUSE_COLUMNS, (shared[:-1], shared[1:]), strict=True):
        np.copyto(result[:, column], covering - outer, where=result[:, column] >= 0)
    return result


def _encode_docs(docs: Sequence[Doc], vocabulary: SyntaxVocabulary) -> Ints:
    attributes, strings = [TAG, POS, MORPH, DEP, HEAD, SENT_START], docs[0].vocab.strings
    table = np.concatenate([doc.to_array(attributes).reshape(-1, len(attributes)) for doc in docs])
    targets = np.full((len(table), len(TreeColumn)), UNKNOWN_LABEL)
    for column, keys, names in (
        (TreeColumn.TAG, table[:, :2], vocabulary.word_tags),
        (TreeColumn.MORPH, table[:, 2:3], vocabulary.morphs),
        (TreeColumn.RELATION, table[:, 3:4], vocabulary.relations),
    ):
        _, firsts, inverse = np.unique(keys.sum(1), return_index=True, return_inverse=True)
        ids = index_names(names)
        ids["_"] = ids.get("", UNKNOWN_LABEL)  # spaCy's string for an empty analysis
        found = (" ".join(strings[key] for key in row) for row in keys[firsts].tolist())
        targets[:, column] = np.array([ids.get(name, UNKNOWN_LABEL) for name in found])[inverse]
    heads, relations = table[:, 4].view(np.int64), targets[:, TreeColumn.RELATION]
    relations[relations == 0] = UNKNOWN_LABEL
    relations[(heads == 0) & (table[:, 3] > 0)] = 0
    # A sentence's first token usually starts its sequence, where the flag is not predicted.
    targets[:, TreeColumn.STARTS_SENTENCE] = np.where(table[:, 5] == 1, UNKNOWN_LABEL, 0)
    targets[~np.repeat(list(map(is_parsed, docs)), list(map(len, docs)))] = UNKNOWN_LABEL
    targets[:, TreeColumn.HEAD] = heads

    for doc, rows in zip(docs, np.split(targets, np.cumsum(list(map(len, docs)))), strict=False):
        if CLAUSES_KEY in doc.spans:
            rows[:, _CLAUSE_COLUMNS] = 0
            for span in sorted(doc.spans[CLAUSES_KEY], key=lambda span: span.label_ == UNKNOWN):
                rows[[span.start, span.end - 1], _CLAUSE_COLUMNS] += 1
                if span.label_ == UNKNOWN:
                    rows[span.start : span.end, _CLAUSE_COLUMNS] = -len(doc.spans[CLAUSES_KEY])
    return targets


def _project_targets(targets: Ints, example: Example, subtoken_id: int) -> Ints:
    """Project the reference's `targets` onto the predicted tokens of `example`.

    A word's last subtoken takes its place in the tree, and the others attach to that one with the
    relation `subtoken_id`. The parts of a word with inner punctuation have unknown annotation.
    """
    covering = alignment.find_covering_tokens(example)
    index, is_covered = np.arange(len(covering)), covering >= 0
    last_subtoken = np.full(len(targets) + 1, -1)
    np.maximum.at(last_subtoken, covering[is_covered], index[is_covered])
    projected = np.vstack([targets, np.zeros(len(TreeColumn), np.int64)])[covering]
    is_last, is_first = last_subtoken[covering] == index, np.diff(covering, prepend=-1) != 0
    heads = last_subtoken[covering + projected[:, TreeColumn.HEAD] * is_last]
    projected[~is_last, TreeColumn.RELATION] = subtoken_id
    projected[~is_last, TreeColumn.CLAUSE_ENDS] = projected[~is_first, TreeColumn.CLAUSE_STARTS] = 0
    is_parsed_word = projected[:, TreeColumn.TAG] >= 0
    projected[~is_first & is_parsed_word, TreeColumn.STARTS_SENTENCE] = 0
    is_split = ~(is_first & is_last)
    is_compound = np.isin(covering, covering[is_split & (example.x.to_array(IS_PUNCT) > 0)])
    projected[is_compound, : TreeColumn.RELATION] = UNKNOWN_LABEL
    projected[(is_compound | ~is_parsed_word) & ~is_last, TreeColumn.RELATION] = UNKNOWN_LABEL
    projected[~is_covered] = UNKNOWN_LABEL
    return _set_heads(projected, heads)


def _set_heads(targets: Ints, heads: Ints) -> Ints:
    """Write the indices `heads` [tokens] as offsets. -1 stands for a token that is absent."""
    targets[heads < 0, TreeColumn.RELATION] = UNKNOWN_LABEL
    is_known = targets[:, TreeColumn.RELATION] != UNKNOWN_LABEL
    targets[:, TreeColumn.HEAD] = (heads - np.arange(len(heads))) * is_known
    return targets
