"""English words that mark a construction which dependency labels do not distinguish."""

GENITIVE_PREPOSITION = "of"
NEGATIVE_CONJUNCTIONS = frozenset(["neither", "nor"])
DISJUNCTIONS = frozenset(["or", "nor"])  # the scope of a negation extends across them
NEGATIVE_QUANTIFIERS = frozenset(["no", "none", "neither", "nothing"])
NEGATIVE_PHRASES = frozenset(["rather than", "far from", "anything but", "less than", "instead of"])
EXCLUDING_WORDS = frozenset(["not", "than"])  # before a conjunct
PRO_FORMS = frozenset(["one", "ones", "none"])  # tagged as nouns
FOCUS_ADVERBS = frozenset(["only", "just", "merely"])  # "not only" negates nothing
RELATIVE_PRONOUNS = frozenset(["who", "whom", "which", "that"])
ANAPHORIC_PRONOUNS = frozenset(["it", "they", "them"])
# A relative clause uses these as adverbs, not as objects: "the day we left".
ADVERBIAL_NOUNS = frozenset(["time", "day", "night", "year", "moment", "way", "reason", "place"])
TIME_NOUNS = frozenset(
    "monday tuesday wednesday thursday friday saturday sunday january february march april june "  # noqa: SIM905
    "july august september october november december noon midnight tomorrow".split()
)
PERSONAL_PRONOUNS = frozenset(["i", "we", "you", "he", "she", "everyone", "everybody"])
DEFINITE_DETERMINERS = frozenset(["the", "this", "these", "their", "its"])
# The prepositions before what a feeling is about: "happy with", "impressed by".
STIMULUS_PREPOSITIONS = frozenset(["with", "by", "about", "in", "at", "of"])
HYPOTHETICAL_MARKERS = frozenset(["if", "unless", "whether", "provided", "hopefully", "supposedly"])
HYPOTHETICAL_MODALS = frozenset(["would", "'d", "’d", "could", "should", "might", "may", "ought"])
# The lemmas of verbs whose complement is not asserted.
DESIRE_VERBS = frozenset(["wish", "hope", "want", "need", "expect", "suppose", "wonder"])
ADVICE_VERBS = frozenset(["recommend"])  # asserted even after "would"
# The lemmas of verbs whose negation applies to their complement: "I don't think it is good".
NEGATION_RAISING_VERBS = frozenset(
    ["think", "believe", "say", "find", "feel", "seem", "call", "appear"]
)
