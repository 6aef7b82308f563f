"""English content words that occur in texts on any subject, and so make no term."""

from ..base import split_words

# A term starts after such an adjective.
MODIFIERS = split_words(
    "actual additional bad best better bigger certain current different earlier entire excellent "
    "existing favorite favourite following given good great greater higher huge important "
    "interesting larger largest later latest lower main new nice old older overall particular past "
    "possible present previous recent remaining resulting significant similar smaller specific "
    "typical usual worse worst"
)
# Such a noun is no term, alone or with a number: "Table 2", "May 1".
NOUNS = split_words(
    "addition case chapter day eq equation example fact fig figure hour instance kind minute month "
    "page part people percent place reason ref section sort table thing time today tomorrow way "
    "week year yesterday "
    "amount afternoon evening hundred lack lot million morning night number thousand use variety "
    "monday tuesday wednesday thursday friday saturday sunday january february march april may "
    "june july august september october november december"
)
