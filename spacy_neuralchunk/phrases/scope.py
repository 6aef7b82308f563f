"""The tree and the cached phrases of a Doc, and selection of the phrases within a Span."""

from bisect import bisect_left
from collections.abc import Callable
from operator import itemgetter
from typing import TypeVar

from spacy.tokens import Doc, Span

from ..dependency_rules.parses import is_parsed
from ..dependency_rules.token_tree import TokenTree
from ..dependency_rules.trees import Trees
from ..errors import NeuralChunkError
from ..pipeline.syntax import get_syntax, predict_bundled_syntax
from ..pipeline.syntax_columns import DerivedColumns, Syntax
from ..pipeline.token_annotations import TokenAnnotations
from ..spans.group_index import get_group_index
from ..text.sentences import TokenTable
from .parsed_docs import get_chunked_doc

T = TypeVar("T", bound=tuple[object, ...])


def get_results_in_span(
    doc_or_span: Doc | Span, key: str, find_results: Callable[[Doc, str, Syntax], list[T]]
) -> list[T]:
    """Return the results that lie within a range. They are computed once for the whole Doc.

    doc_or_span: The range.
    key: The span group that holds the chunks.
    find_results: Returns sorted tuples that begin with a start and an end. They must hold no Span,
        which would keep the Doc alive.
    """
    if not isinstance(doc_or_span, Doc | Span):
        raise NeuralChunkError(f"Expected a Doc or a Span, not {type(doc_or_span).__name__}.")
    span = doc_or_span[:]
    doc = get_chunked_doc(span, key)
    cache = get_group_index(doc, key, span.start, span.end).derived
    if find_results not in cache:
        if (syntax := get_syntax(doc, key)) is None:
            raise NeuralChunkError(
                f"No model predicts the syntax of '{doc.lang_}': the bundled model supports "
                "only English. Train a chunker on a treebank."
            )
        cache[find_results] = find_results(doc, key, syntax)
    results = cache[find_results]
    first, stop = (bisect_left(results, i, key=itemgetter(0)) for i in (span.start, span.end))
    return [result for result in results[first:stop] if result[1] <= span.end]


def build_token_tree(doc: Doc, syntax: Syntax) -> TokenTree:
    """Return the tree of `doc` that its `syntax` was derived from.

    The syntax of a format 2 model has no tree. The result is then the Doc's own parse, or the
    bundled network's, or else a tree without arcs.
    """
    if isinstance(syntax.columns, DerivedColumns):
        return TokenTree(syntax.columns.trees, syntax.start, syntax.end)
    if len(doc) and not is_parsed(doc):
        table = TokenTable([doc])
        if predicted := predict_bundled_syntax(table, table.find_sentence_starts()):
            annotations = TokenAnnotations([doc])
            starts = annotations.add_sentence_starts(predicted.sentence_starts, predicted, None)
            annotations.add_trees(predicted, starts)
            return TokenTree(Trees(annotations.select_parses()[0], doc.vocab), 0, len(doc))
    return TokenTree(Trees.from_docs([doc]), 0, len(doc))
